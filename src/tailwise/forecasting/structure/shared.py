"""What a panel's series share: a drift, cycles and a calendar, which one series may not reveal.

They are read from the panel's *common series*, the running sum of its series' mean relative change.
What all series happen to do at once is noise in that series, so it is not taken for a pattern.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import ndimage, signal, stats

from tailwise.arrays import Bools, Floats, Ints
from tailwise.forecasting.structure.dates import DateEffects
from tailwise.forecasting.structure.ridge import fit_evidence_ridge
from tailwise.preprocessing.frequency import DAY, YEAR, Frequency, month_starts
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

_MAX_CELLS, _MAX_STEPS, _MAX_FAST_STEPS = 500_000, 60_000, 3000
_MAX_HARMONICS, _MAX_LONG_HARMONICS, _YEAR_HARMONICS = 26, 56, 8
_N_YEARS, _MIN_RECENT_STEPS = 10, 40
_TRIMMED = 0.05  # At each time, this share of the series' changes at each end is winsorised.
_FENCE = 4.0  # A change of the common series that is this many deviations off is left out.
_LEAST_NOISE = 1e-3  # Of the changes, so that nothing is left out of an exact fit.
_THETAS = np.array([0.0, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
_N_ROUNDS = 3
_MEDIAN_DAYS = 29


@stored("panel/structure/shared")
@dataclass(frozen=True)
class SharedEffects:
    """Relative effects: on the logarithm, or as shares of a series' size."""

    frequency: Frequency
    drift: float  # For each step.
    periods: Floats  # Of the harmonics, in steps.
    amplitudes: Floats  # Of each one's cosine, and then of each one's sine.
    month_slopes: Floats  # On the log of a month's days, and of its weekdays.
    dates: DateEffects | None

    def at(self, ticks: Ints) -> Floats:
        """Return the cycles and the calendar at ``ticks``, as (2, ticks)."""
        cycles = harmonics(ticks / self.frequency.size, self.periods) @ self.amplitudes
        calendar = _month_lengths(self.frequency, ticks) @ self.month_slopes
        if self.dates is not None:
            calendar += self.dates.at(_days(self.frequency, ticks))
        return np.stack([cycles, calendar])


def harmonics(steps: np.ndarray, periods: Floats) -> Floats:
    """Return the cosines and then the sines, (*steps.shape, 2 * periods)."""
    turns = steps[..., None] / periods
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    # The sine with a period of two steps is zero, and not its rounding error.
    return np.concatenate([np.cos(angles), np.sin(angles) * (periods != 2)], axis=-1, dtype=float)


def steps_in_year(frequency: Frequency) -> float:
    """Return the steps in a year, or infinity where times are plain numbers."""
    return YEAR / frequency.length if frequency.length else np.inf


def season_length(frequency: Frequency, season: int) -> float:
    """Return a season's true length: 52 weeks stand for a year."""
    year = steps_in_year(frequency)
    return year if np.isclose(season, year, rtol=0.01) else float(season)


def relative_values(panel: Panel) -> Floats:
    """Return each cell's logarithm, or its share of the series' size where any is negative.

    A zero says nothing about the size of a series that is never negative, and is NaN there.
    """
    values = panel.values
    is_signed = np.repeat(np.fmin.reduceat(values, panel.bounds[:-1]) < 0, panel.lengths)
    logs = np.log(values, out=np.full(len(values), np.nan), where=values > 0)
    return np.divide(values, np.repeat(panel.sizes, panel.lengths), out=logs, where=is_signed)


def fit_shared(
    panel: Panel, z: Floats, seasons: tuple[int, ...], fold_of: Callable[[Ints], Ints], n_folds: int
) -> list[SharedEffects]:
    """Return the effects on ``z`` without each fold's times in turn, and then with all of them."""
    frequency, year = panel.frequency, steps_in_year(panel.frequency)
    ticks, changes = _common_changes(panel, z)
    steps, lengths = ticks / frequency.size, [season_length(frequency, s) for s in seasons]
    is_kept = fold_of(ticks) != np.arange(n_folds + 1)[:, None]

    # The fast cycles are fitted on the steps themselves, and the year on means over whole cycles.
    fast = [length for length in lengths if 1 < length < min(year, len(ticks))]
    periods, groups = _periods(fast, [_MAX_HARMONICS, _MAX_LONG_HARMONICS])
    late = slice(-max(_MAX_FAST_STEPS, 4 * int(max(fast, default=0))), None)
    amplitudes = np.zeros((len(is_kept), 0))
    if fast:
        x = harmonics(steps[late], periods)
        amplitudes = _regress(changes[late], x, groups, is_kept[:, late])[:, 1:]
    cycles = _in_blocks(lambda part: harmonics(part, periods) @ amplitudes.T, steps).T
    is_seen = ~np.isnan(changes)
    rest = np.nan_to_num(changes - np.diff(cycles, prepend=cycles[:, :1])).cumsum(axis=1)
    is_dated = 0 < frequency.length <= 1.5 * DAY or frequency.unit == "workday"
    dates = [
        _fit_dates(_days(frequency, ticks), path, is_seen & kept) if is_dated else None
        for path, kept in zip(rest, is_kept, strict=True)
    ]
    if dates[-1] is not None:
        rest[-1] -= dates[-1].at(_days(frequency, ticks))

    has_year = 2 <= year < len(ticks) and seasons[0] > 1
    n_harmonics = _MAX_HARMONICS if lengths[0] == year else _YEAR_HARMONICS
    slow, groups = _periods([year] if has_year else [], [n_harmonics])
    block = round(fast[0]) if fast and len(ticks) >= 8 * fast[0] and year >= 20 * fast[0] else 1

    def means(values: np.ndarray) -> Floats:
        whole = values[len(values) % block :]
        return whole.reshape(len(whole) // block, block, *values.shape[1:]).mean(axis=1)

    months = _month_lengths(frequency, ticks)
    x = means(np.column_stack([harmonics(steps, slow), months]))
    groups = np.r_[groups, groups.max(initial=-1) + 1 + np.arange(months.shape[1])]
    rises = np.where(means(is_seen) > 0, np.diff(means(rest[-1]), prepend=0), np.nan)
    rises[0] = np.nan
    slopes = _regress(rises, x, groups, means(is_kept.T).T > 0.5)
    return [
        SharedEffects(
            frequency,
            float(own[0] / block),
            np.r_[periods, slow],
            np.c_[quick.reshape(2, -1), own[1 : 1 + 2 * len(slow)].reshape(2, -1)].ravel(),
            own[1 + 2 * len(slow) :],
            named,
        )
        for quick, own, named in zip(amplitudes, slopes, dates, strict=True)
    ]


def _in_blocks(work: Callable[[Floats], Floats], steps: Floats) -> Floats:
    parts = np.array_split(steps, len(steps) // _MAX_FAST_STEPS + 1)
    return np.concatenate([work(part) for part in parts])


def _common_changes(panel: Panel, z: Floats) -> tuple[Ints, Floats]:
    """Return the latest times on a regular grid, and the series' mean change up to each, or NaN."""
    size, end = panel.frequency.size, int(panel.last_ticks.max())
    is_used = np.arange(len(panel)) % -(-len(z) // _MAX_CELLS) == 0
    changes = np.diff(z, prepend=np.nan)
    changes[panel.bounds[:-1]] = np.nan
    cells = np.flatnonzero(np.repeat(is_used, panel.lengths) & ~np.isnan(changes))
    # Old habits of a long series would mislead.
    n_recent = max(_N_YEARS * steps_in_year(panel.frequency), _MIN_RECENT_STEPS)
    cells = cells[panel.last_cells[panel.series_of(cells)] - cells < n_recent]
    back = (end - panel.ticks_of(cells)) // size
    rows = pl.DataFrame({"series": panel.series_of(cells), "back": back, "change": changes[cells]})
    change, noise = pl.col("change"), pl.col("change").abs().median().over("series")
    bounds = change.quantile(_TRIMMED, "lower"), change.quantile(1 - _TRIMMED, "higher")
    # A calm series says more than a noisy one, but never more than twice the median series.
    variance = noise**2 + noise.median() ** 2
    means = (
        rows.filter(pl.col("back") < _MAX_STEPS)
        .with_columns(weight=pl.when(noise.median() > 0).then(1 / variance).otherwise(1.0))
        .group_by("back")
        .agg((change.clip(*bounds) * pl.col("weight")).sum() / pl.col("weight").sum())
    )
    found = np.full(means["back"].to_numpy().max(initial=0) + 2, np.nan)
    found[means["back"].to_numpy()] = means["change"].to_numpy()
    return end - size * np.arange(len(found))[::-1], found[::-1]


def _periods(lengths: list[float], most: list[int]) -> tuple[Floats, Ints]:
    """Return the harmonics of each cycle that no shorter cycle has, and each column's group.

    A cycle's first harmonic is one group, the next two another, then the next four, and so on.
    """
    periods, groups = np.zeros(0), np.zeros(0, np.int64)
    for length, n in zip(lengths, most, strict=False):
        orders = np.arange(1, min(length // 2, n) + 1)
        orders = orders[~np.isclose(length / orders[:, None], periods).any(axis=1)]
        periods = np.r_[periods, length / orders]
        groups = np.r_[groups, groups.max(initial=-1) + 1 + np.log2(orders).astype(np.int64)]
    return periods, np.tile(groups, 2)


def _regress(changes: Floats, x: Floats, groups: Ints, is_kept: Bools) -> Floats:
    """Regress a series on time and ``x``, by generalised least squares: (samples, 1 + columns).

    The error is a local level, so its changes are MA(1), and ``1 / (1 - theta B)`` whitens them.
    Changes that are far off, such as those into and out of a lockdown, are left out. Each row of
    ``is_kept`` picks a sample of the steps, and the last one picks all.
    """
    is_seen = ~np.isnan(changes)
    if is_seen.sum() < 2:
        return np.zeros((len(is_kept), 1 + x.shape[1]))
    changes, is_first = np.nan_to_num(changes), is_seen & (is_seen.cumsum() == 1)
    # The first column takes up the noise of the first value.
    dx = np.column_stack([is_first, is_seen, np.diff(x, axis=0, prepend=x[:1])])
    groups, is_used, theta = np.r_[0, 1, groups + 2], is_seen, _THETAS[2]
    for turn in range(_N_ROUNDS):
        white = _whitened(np.column_stack([changes, dx]) * is_used[:, None], theta)
        samples = is_kept if turn == _N_ROUNDS - 1 else is_kept[-1:]
        rows = [white[kept & is_used] for kept in samples]
        slopes = np.array([fit_evidence_ridge(part[:, 1:], part[:, 0], groups) for part in rows])
        errors = changes - dx @ slopes[-1]
        noise = stats.median_abs_deviation(errors[is_seen], scale="normal")
        noise = max(noise, _LEAST_NOISE * changes.std())
        is_used = is_seen & (np.abs(errors - np.median(errors[is_seen])) <= _FENCE * noise)
        left = (errors + dx[:, 0] * slopes[-1, 0]) * is_used
        theta = min(_THETAS, key=lambda theta: _deviance(left, is_first, theta))
    return slopes[:, 1:]


def _whitened(changes: np.ndarray, theta: float) -> Floats:
    return signal.lfilter([1.0], [1.0, -theta], changes, axis=0)


def _deviance(changes: Floats, is_first: Bools, theta: float) -> float:
    """Return the exact MA(1) likelihood's variance, with the first noise integrated out."""
    white, start = _whitened(changes, theta), theta * _whitened(is_first.astype(float), theta)
    size = 1 + start @ start
    return float((white @ white - (start @ white) ** 2 / size) * size ** (1 / len(white)))


def _fit_dates(days: Ints, path: Floats, is_kept: Bools) -> DateEffects:
    """Learn from how far each day's mean lies from the running median of the days around it."""
    days, owners, counts = np.unique(days, return_inverse=True, return_counts=True)
    means = np.bincount(owners, path) / counts
    errors = means - ndimage.median_filter(means, _MEDIAN_DAYS, mode="nearest")
    is_whole = np.bincount(owners, is_kept) > counts / 2
    return DateEffects.fit(days[is_whole], errors[is_whole])


def _days(frequency: Frequency, ticks: Ints) -> Ints:
    return np.rint(frequency.days(ticks) * DAY).astype(np.int64) // DAY


def _month_lengths(frequency: Frequency, ticks: Ints) -> Floats:
    """Return the logs of each month's days and weekdays over their means: (ticks, 2 or 0)."""
    if (frequency.unit, frequency.size) != ("month", 1):
        return np.zeros((len(ticks), 0))
    first, following = (month_starts(ticks + k) for k in (0, 1))
    counts = np.column_stack([(following - first).astype(float), np.busday_count(first, following)])
    return np.log(counts / (YEAR / DAY / 12 * np.array([1, 5 / 7])))
