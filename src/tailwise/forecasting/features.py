"""The named features of a window. ``benchmarks/forecast_ablation.py`` measures what each earns.

Arrays are time-major, so that each weighted mean is one matrix product: (n,) for a window, or
(S, n) for each step. Values are on the scale of ``Past.z``. NaN is unknown.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from tailwise.arrays import Floats32, Ints
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.past import (
    LEAST_WEIGHT,
    Past,
    by_cycle,
    flushed,
    quantiles,
    ratio,
    recent_means,
)
from tailwise.forecasting.seasons import calendar
from tailwise.forecasting.structure.outlook import Outlook

#: A "forecast" is a value and a "move" a change that the network may follow, by any share. A
#: "level" is a value and a "spread" a distance that it only reads. "plain" is of unit size.
Kind = Literal["forecast", "move", "level", "spread", "plain"]
Found = Iterator[tuple[Kind, np.ndarray]]

_FEW_VALUES = 8
_SHIFT_SIZE = 5.0
_N_CYCLES, _N_RANKED_CYCLES = 14, 7
_CYCLE_DECAYS = (1e-8, 0.6, 0.9)  # The weight that a cycle keeps with each later one.
_WINDOW_LEVELS = np.array([0.5, 0.0, 1.0, 0.1, 0.25, 0.75, 0.9, 0.97], np.float32)
_PHASE_LEVELS = np.array([0.5, 0.1, 0.8, 1.0], np.float32)


@dataclass(frozen=True)
class Profile:
    """A weighted mean of past cycles, and how each cycle differed from the mean before it."""

    season: int
    latest: Floats32  # (season, n)
    errors: Floats32  # (cycles - 1, season * n)
    paired: Floats32
    at_target: Ints  # (S, n): each step's place in ``latest``

    @cached_property
    def usual_error(self) -> Floats32:
        memory = self.season * max(2, len(self.errors) / 4)
        return self.mean_errors(np.abs(self.errors), [memory])[0]

    def coming_error(self, half_life: float, shifted: np.ndarray) -> Floats32:
        """Return the usual error. After a level shift, add how far off the latest values are."""
        return np.hypot(self.usual_error, shifted * self.mean_errors(self.errors, [half_life])[0])

    def mean_errors(self, errors: Floats32, half_lives: list[float]) -> Floats32:
        n = self.latest.shape[1]
        return recent_means(errors.reshape(-1, n), self.paired.reshape(-1, n), half_lives)


@dataclass(frozen=True)
class Sources:
    """What the features of n windows are read from."""

    past: Past
    ahead: Ints  # (S, n)
    origins: Ints
    grid: CovariateGrid
    statics: Floats32
    baselines: Floats32
    outlook: Outlook
    horizon: int
    seasons: tuple[int, ...]
    windows: tuple[int, ...]
    cycles: tuple[float, ...]

    @cached_property
    def by_season(self) -> list[tuple[int, Floats32, Floats32, Ints]]:
        """For each season: its length, the values and flags by cycle, and each step's place."""
        past, found, n = self.past, [], len(self.origins)
        for season in (s for s in self.seasons if 1 < s <= len(past.z)):
            n_cycles = min(-(-len(past.z) // season), _N_CYCLES)
            z, seen = (by_cycle(part, n_cycles, season) for part in (past.z, past.seen))
            found.append((season, z, seen, (self.ahead - 1) % season * n + np.arange(n)))
        return found

    @cached_property
    def profiles(self) -> list[Profile]:
        """One for each season and decay."""
        found = []
        for season, z, seen, at_target in self.by_season:
            ages = np.arange(len(z))[:, None] - np.arange(len(z))
            for decay in _CYCLE_DECAYS:
                weights = flushed(np.where(ages >= 0, decay ** np.abs(ages), 0))
                total = weights @ seen
                means = (weights @ z) / np.maximum(total, LEAST_WEIGHT)
                paired = seen[1:] * (total[:-1] > 0)
                latest = np.where(total[-1] > 0, means[-1], np.nan).reshape(season, -1)
                found.append(
                    Profile(season, latest, (z[1:] - means[:-1]) * paired, paired, at_target)
                )
        return found


def structure(sources: Sources) -> Found:
    """The structural forecast, its band and its parts, and the chances of a zero and a shift."""
    outlook, past = sources.outlook, sources.past
    sums = past.transformed(outlook.components().cumsum(axis=2).T)
    yield "forecast", sums[-1]
    yield from (("move", part) for part in np.diff(sums, axis=0))
    low, high = past.transformed(outlook.sizes(np.array([-1.0, 1.0])).T)
    yield from (("level", high), ("spread", np.maximum(high - low, 0) / 2))
    yield "plain", outlook.chances.T
    # Large enough that a first level shift counts as unfamiliar.
    yield "plain", _SHIFT_SIZE * outlook.shifted[:, 0]


def baselines(sources: Sources) -> Found:
    """Each simple forecast, and its usual error."""
    for point, error in sources.baselines:
        yield from (("forecast", point), ("spread", error))


def last_values(sources: Sources) -> Found:
    """The two values before the last, how old the last is, and whether there are only a few."""
    past = sources.past
    yield from (("level", z) for z in np.where(past.seen[-3:-1] > 0, past.z[-3:-1], np.nan))
    yield "plain", np.log1p(past.age)
    # The count itself would tell the periods of a short history apart, so only a low one shows.
    yield "plain", np.log(np.maximum(_FEW_VALUES / past.count, 1))
    yield "plain", past.lowest == past.highest


def moving_averages(sources: Sources) -> Found:
    """Exponentially weighted means, and the recent size of one step's change."""
    past = sources.past
    half_lives = np.geomspace(0.7, max(len(past.z) / 4, 8), 5).tolist()
    yield from (("forecast", mean) for mean in recent_means(past.z, past.seen, half_lives))
    changes, paired = past.changes(1)
    yield "spread", recent_means(np.abs(changes), paired, [max(4, sources.horizon / 2)])[0]


def seasonal_profiles(sources: Sources) -> Found:
    """Weighted means of past cycles at the step's phase, and how far off they have lately been."""
    for profile in sources.profiles:
        season = profile.season
        half_lives = [0.1, max(season / 8, 1.5), max(season / 2, 4.0)]
        yield "forecast", profile.latest.take(profile.at_target)
        yield from (("move", x) for x in profile.mean_errors(profile.errors, half_lives))
        yield "spread", profile.mean_errors(np.abs(profile.errors), half_lives[-1:])[0]
        yield "spread", profile.usual_error


def seasonal_phases(sources: Sources) -> Found:
    """The range of past cycles at the step's phase, its errors there, and the phases beside it."""
    slowest = sources.profiles[len(_CYCLE_DECAYS) - 1 :: len(_CYCLE_DECAYS)]
    for (season, z, seen, at_target), profile in zip(sources.by_season, slowest, strict=True):
        same = np.where(seen[-_N_RANKED_CYCLES:] > 0, z[-_N_RANKED_CYCLES:], np.nan).T[at_target]
        median, *others = quantiles(same, _PHASE_LEVELS)
        yield "forecast", median
        yield from (("level", x) for x in others)
        weights = flushed(_CYCLE_DECAYS[-1] ** np.arange(len(z) - 1)[::-1])
        sums = np.stack([weights @ np.abs(profile.errors), weights @ profile.paired])
        sums = sums.reshape(2, season, -1)
        nearby = sums + np.roll(sums, 1, axis=1) + np.roll(sums, -1, axis=1)
        yield from (("spread", ratio(*x).take(at_target)) for x in (sums, nearby))
        for shift in (-1, 1):
            yield "forecast", np.roll(profile.latest, shift, axis=0).take(at_target)


def rolling_windows(sources: Sources) -> Found:
    """Each window's median, mean, minimum, peak and spread, and the longest one's quantiles."""
    for length in sources.windows:
        z, seen = sources.past.z[-length:], sources.past.seen[-length:]
        count = seen.sum(axis=0)
        mean = ratio(z.sum(axis=0), count)
        levels = _WINDOW_LEVELS if length == sources.windows[-1] else _WINDOW_LEVELS[:3]
        median, *others = quantiles(np.where(seen > 0, z, np.nan).T.copy(), levels)
        yield "forecast", median
        yield from (("level", x) for x in (mean, *others))
        yield "spread", np.sqrt(ratio((np.square(z - mean) * seen).sum(axis=0), count))


def zeros(sources: Sources) -> Found:
    """How often the series has lately been other than zero, and how long ago it last was."""
    past, horizon = sources.past, sources.horizon
    is_active = (past.relative != 0).astype(np.float32)
    half_lives = [3.0, max(horizon, 8.0), max(len(past.z) / 4, 2.0 * horizon, 16.0)]
    shares = recent_means(is_active, past.seen, half_lives)
    yield from (("plain", share) for share in shares)
    yield "plain", np.log1p(is_active[::-1].argmax(axis=0) + past.count * (shares[-1] == 0))


def time_of_step(sources: Sources) -> Found:
    """The sines and cosines of the calendar's cycles."""
    panel = sources.grid.panel
    ticks = panel.ticks_of(sources.origins) + panel.frequency.size * sources.ahead
    yield from (("plain", wave) for wave in calendar(panel.frequency, sources.cycles, ticks))


def covariates(sources: Sources) -> Found:
    """The static columns, the past-only ones up to the origin, and the known ones at each step."""
    grid, past, origins, ahead = sources.grid, sources.past, sources.origins, sources.ahead
    yield from (("plain", column) for column in sources.statics)
    behind, learned = np.arange(1 - len(past.z), 1)[:, None], grid.covariates
    for column, lead, slope in zip(grid.past.T, learned.leads, learned.past_slopes, strict=True):
        x = column[np.maximum(origins + behind, 0)] * past.seen
        last, recent, usual = recent_means(x, past.seen, [0.1, max(lead, 3), 10 * len(x)])
        leading = column[np.maximum(origins + np.minimum(ahead - lead, 0), 0)] - usual
        is_known = (ahead <= lead) & (origins + ahead - lead >= grid.panel.starts_of(origins))
        yield "move", slope * leading * is_known
        yield from (("plain", x) for x in (last, last - recent, recent - usual, is_known))
    at = grid.known_cells(origins)
    for cells in (at, at + ahead):
        known = np.moveaxis(grid.known.take(cells, axis=0, mode="clip"), -1, 0)
        yield from (("plain", column) for column in known)


#: A model file lists its features by name, so what a released name computes never changes.
FEATURES: dict[str, Callable[[Sources], Found]] = {
    feature.__name__: feature
    for feature in (
        structure,
        baselines,
        last_values,
        moving_averages,
        seasonal_profiles,
        seasonal_phases,
        rolling_windows,
        zeros,
        time_of_step,
        covariates,
    )
}
