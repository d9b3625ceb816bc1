"""The cycles that a panel may repeat in, and the calendar as features."""

import numpy as np
from scipy import fft

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.preprocessing.frequency import DAY, HOUR, MINUTE, WEEK, YEAR, Frequency
from tailwise.preprocessing.panel import Panel

MAX_SEASON = 2016  # A week of 5-minute steps.
_N_PROBED_SERIES, _N_PROBED_STEPS = 200, 2048
# How much better a cycle must repeat than the calendar's, as a rise in autocorrelation.
_CLEAR_CYCLE = 0.3


def find_seasons(panel: Panel, season: int | None) -> tuple[int, ...]:
    """Return the main season in steps, and a longer one if the calendar and the history allow.

    The main season is 1 where there is none.
    """
    seasons = _calendar_seasons(panel.frequency)
    if season is None:
        season = _detected_season(panel, seasons) or (*seasons, 1)[0]
    longest = panel.lengths.max()
    longer = [s for s in seasons if s > season > 1 and s % season == 0 and longest >= 2 * s]
    return (season, *longer[:1])


def find_cycles(panel: Panel) -> tuple[float, ...]:
    """Return the calendar's periods, in days, that the history has been through several times."""
    step = panel.frequency.length / DAY
    span = step * panel.lengths.max()
    year = YEAR / DAY
    # Each cycle's period, how often it must have come round, and its number of harmonics.
    cycles: list[tuple[float, float, int]] = [(1, 3, 3), (7, 3, 3)]
    cycles += [(year, 2.9, 3), (year / 12, 6, 3)] if step >= 1 else [(year, 2.9, 1)]
    seen = [(period, n) for period, rounds, n in cycles if span >= rounds * period]
    harmonics = [period / k for period, n in seen for k in range(1, n + 1)]
    return tuple(period for period in harmonics if period >= 1.99 * step)


def calendar(frequency: Frequency, cycles: tuple[float, ...], ticks: Ints) -> Floats32:
    """Return the sine and cosine of each cycle at ``ticks``: (2 * cycles, *ticks.shape)."""
    turns = np.multiply.outer(1 / np.array(cycles), frequency.days(ticks))
    angles = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
    return np.concatenate([np.sin(angles), np.cos(angles)])


def _calendar_seasons(frequency: Frequency) -> list[int]:
    if frequency.unit == "number":
        return []
    if frequency.unit in ("month", "workday"):
        n_workdays = frequency.workdays.count("1")
        periods = [12] if frequency.unit == "month" else [n_workdays, 52 * n_workdays]
    elif frequency.size < MINUTE:
        periods = [MINUTE, HOUR, DAY]
    else:
        periods = [DAY, WEEK] + [52 * WEEK] * (frequency.size >= DAY)
    steps = [period // frequency.size for period in periods if period % frequency.size == 0]
    return [n for n in steps if 1 < n <= MAX_SEASON]


def _detected_season(panel: Panel, expected: list[int]) -> int | None:
    """Return the lag at which the series clearly repeat, unless the calendar's is as good."""
    correlation = _autocorrelation(panel)
    if len(correlation) < 3:
        return None
    # A cycle is a rise from an earlier trough. A trend or a random walk only ever falls.
    rise = np.minimum(correlation - np.minimum.accumulate(correlation), correlation)
    to_beat = max([rise[season] for season in expected if season < len(rise)], default=0)
    noise = 3 / np.sqrt(panel.n_seen.sum())
    if rise.max() < to_beat + _CLEAR_CYCLE + noise:
        return None
    is_peak = (rise >= 0.8 * rise.max()) & (rise >= np.r_[rise[1:], 0])
    return int(is_peak.argmax())


def _autocorrelation(panel: Panel) -> Floats:
    """Pool the series' autocorrelations about their trends, up to a third of the longest."""
    series = np.argsort(-panel.n_seen, kind="stable")[:_N_PROBED_SERIES]
    length = min(panel.lengths.max(), _N_PROBED_STEPS)
    cells = panel.bounds[series + 1, None] - length + np.arange(length)
    values = panel.values[np.maximum(cells, 0)]
    seen = (cells >= panel.bounds[series, None]) & ~np.isnan(values)
    count = np.maximum(seen.sum(axis=1, keepdims=True), 1)

    def centred(x: np.ndarray) -> Floats:
        return np.where(seen, x - np.where(seen, x, 0).sum(axis=1, keepdims=True) / count, 0)

    def unit_length(x: Floats) -> Floats:
        norm = np.linalg.norm(x, axis=1, keepdims=True)
        return np.divide(x, norm, out=np.zeros_like(x), where=norm > 0)

    x, trend = unit_length(centred(values)), unit_length(centred(np.arange(length)))
    x = unit_length(np.round(x - trend * (x * trend).sum(axis=1, keepdims=True), 9))
    power = (np.abs(fft.rfft(x, 2 * length)) ** 2).sum(axis=0)
    products = fft.irfft(power)[: length // 3 + 1]
    return products / products[0] if products[0] > 0 else products[:0]
