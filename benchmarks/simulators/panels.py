"""Simulated panels that mix growth, shifts, cycles, the calendar, zeros and ceilings."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

Rng = np.random.Generator


@dataclass(frozen=True)
class SimulatedPanel:
    """``draw`` gives one outcome, (series, times). The last ``horizon`` times are the future."""

    times: pd.DatetimeIndex
    horizon: int
    draw: Callable[[], np.ndarray]
    known: dict[str, np.ndarray] = field(default_factory=dict)

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        y = self.draw()
        keys = {
            "unique_id": np.arange(len(y)).repeat(y.shape[1]),
            "ds": np.tile(self.times, len(y)),
        }
        rows = pd.DataFrame(keys | {"y": y.ravel()} | {k: x.ravel() for k, x in self.known.items()})
        is_past = rows["ds"] < self.times[-self.horizon]
        return rows[is_past], rows[~is_past].drop(columns="y") if self.known else None


def _times(rng: Rng, n: int, freq: str) -> tuple[pd.DatetimeIndex, np.ndarray]:
    start = pd.Timestamp("2020-01-01") + pd.Timedelta(days=int(rng.integers(1000)))
    return pd.date_range(start, periods=n, freq=freq), np.arange(n)


def _cycle(rng: Rng, t: np.ndarray, period: float, size: float, n_series: int = 1) -> np.ndarray:
    return np.exp(size * np.sin(2 * np.pi * (t / period + rng.random((n_series, 1)))))


def _noisy(rng: Rng, centres: np.ndarray, noise: float) -> Callable[[], np.ndarray]:
    return lambda: centres * rng.lognormal(0, noise, centres.shape)


def throttled_spiky_growth(rng: Rng) -> SimulatedPanel:
    """Accounts grow and spike. Half of them are throttled at about their latest level."""
    times, t = _times(rng, 36, "MS")
    centres = rng.lognormal(4, 0.7, (150, 1)) * 1.015**t * _cycle(rng, t, 12, 0.08)
    caps = np.where(np.arange(150) % 2, centres[:, 22].round(), np.inf)[:, None]
    calm = _noisy(rng, centres, 0.1)
    return SimulatedPanel(
        times, 6, lambda: np.minimum(calm() * (1 + 4 * (rng.random(centres.shape) < 0.03)), caps)
    )


def lines_with_own_seasons(rng: Rng) -> SimulatedPanel:
    """Straight lines that rise or fall, each with its own additive season and the month's days."""
    times, t = _times(rng, 60, "MS")
    lines = 100 + rng.normal(0.5, 0.8, (60, 1)).clip(-0.8) * t + np.log(_cycle(rng, t, 12, 12, 60))
    centres = lines * times.days_in_month.to_numpy() / 30
    return SimulatedPanel(times, 12, lambda: centres + rng.normal(0, 4, centres.shape))


def shops(rng: Rng) -> SimulatedPanel:
    """Shops grow through a year's cycle, close on Sundays, run promotions and change level."""
    times, t = _times(rng, 850, "D")
    promotion = rng.random((10, 850)) < 0.08
    step = np.where(t < rng.integers(500, 800, (10, 1)), 1, rng.choice([0.6, 1, 1.7], (10, 1)))
    calendar = np.where(times.day == 15, 1.6, 1) * (times.dayofweek != 6)
    cycles = _cycle(rng, t, 365.25, 0.2) * _cycle(rng, t, 7, 0.15, 10)
    centres = 80 * 1.0004**t * cycles * step * calendar * (1 + 0.8 * promotion)
    return SimulatedPanel(times, 28, _noisy(rng, centres, 0.1), {"promotion": promotion})


def mixed_movers(rng: Rng) -> SimulatedPanel:
    """Counts from 0.02 to 20 a day with a weekly cycle. One item in ten has stopped selling."""
    times, t = _times(rng, 300, "D")
    is_alive = (t < rng.integers(180, 250, (100, 1))) | (np.arange(100)[:, None] % 10 > 0)
    rates = np.geomspace(0.02, 20, 100)[:, None] * _cycle(rng, t, 7, 0.3) * is_alive
    return SimulatedPanel(times, 14, lambda: rng.poisson(rates).astype(float))


def hourly_load(rng: Rng) -> SimulatedPanel:
    """A daily cycle, lower weekends, a cooling load above 22 degrees, and one outage of a day."""
    times, t = _times(rng, 24 * 60, "h")
    days = rng.normal(0, 4, (4, 60)).repeat(24, axis=1)
    temperature = 20 + np.log(_cycle(rng, t, 24, 4)) + days
    centres = 50 * _cycle(rng, t, 24, 0.3, 4) * np.where(times.dayofweek < 5, 1, 0.7)
    centres *= (1 + 0.04 * np.maximum(temperature - 22, 0)) * np.where(t // 24 == 52, 0.2, 1)
    return SimulatedPanel(times, 48, _noisy(rng, centres, 0.05), {"temperature": temperature})


def signed_weeks(rng: Rng) -> SimulatedPanel:
    """Weekly net flows about zero, with a yearly cycle, a slow trend and a shift in some."""
    times, t = _times(rng, 200, "W-MON")
    shift = (t > rng.integers(120, 170, (30, 1))) * rng.choice([-8, 0, 0, 8], (30, 1))
    centres = np.log(_cycle(rng, t, 52.18, 4)) + 0.02 * (t - 100) + shift
    return SimulatedPanel(times, 13, lambda: centres + rng.normal(0, 1.5, centres.shape))


PANELS = {
    make.__name__: make
    for make in (
        throttled_spiky_growth,
        lines_with_own_seasons,
        shops,
        mixed_movers,
        hourly_load,
        signed_weeks,
    )
}
