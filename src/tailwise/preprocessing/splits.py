"""Which rows are held out, so that validation looks like the model's use."""

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Ints
from tailwise.errors import DataError
from tailwise.preprocessing.encoders import as_days, as_numbers
from tailwise.preprocessing.labels import label_codes

_ROWS_FOR_TWO_FOLDS = 300_000  # Past this, half of the rows teach nearly as much as all.
_TAIL_SHARE = 0.125  # Of a sample, that goes to each tail.


def as_times(series: pl.Series, format: str | None = None) -> Floats:
    """Return numbers as they are, and dates as days. ``format`` settles dates given as text."""
    if series.dtype == pl.String and series.cast(pl.Float64, strict=False).is_not_null().all():
        series = series.cast(pl.Float64)
    times = as_numbers(series) if series.dtype.is_numeric() else as_days(series, format or "any")
    if not np.isfinite(times).all():
        raise DataError(
            f"Column {series.name!r} gives the order in time, but row "
            f"{np.isfinite(times).argmin() + 1} has no time. Fill it in, or leave the row out."
        )
    return times


def hold_out(
    n_rows: int,
    share: float,
    time: pl.Series | None = None,
    groups: pl.Series | None = None,
    seed: int = 0,
) -> tuple[Ints, Ints]:
    """Return the rows to train on, and about ``share`` of them to score.

    The scored rows are the latest where there is a ``time``, and no group is on both sides. With
    both, they are the groups that begin last.
    """
    order = np.random.default_rng(seed).permutation(n_rows) if time is None else as_times(time)
    if groups is not None:
        numbers = label_codes(groups)
        if time is None:
            order = order[numbers]
        else:
            starts = np.full(numbers.max() + 1, np.inf)
            np.minimum.at(starts, numbers, order)
            order = starts[numbers]
    values, counts = np.unique(order, return_counts=True)
    if len(values) < 2:
        names = " and ".join(repr(column.name) for column in (time, groups) if column is not None)
        raise DataError(f"No rows can be held out: all have the same {names or 'place'}.")
    cut = np.abs(np.cumsum(counts[:-1]) - (1 - share) * n_rows).argmin()
    return np.flatnonzero(order <= values[cut]), np.flatnonzero(order > values[cut])


def assign_folds(y: Floats, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """Deal rows, or whole groups, into folds that each get their share of every size of ``y``."""
    sizes = y if groups is None else np.bincount(groups)
    n_folds = min(2 if len(y) > _ROWS_FOR_TWO_FOLDS else 4, len(sizes))
    shuffled = rng.permutation(len(sizes))
    hands = np.tile(np.arange(n_folds), (-(-len(sizes) // n_folds), 1))
    folds = np.empty(len(sizes), np.int64)
    folds[shuffled[np.argsort(sizes[shuffled])]] = rng.permuted(hands, axis=1).ravel()[: len(sizes)]
    return folds if groups is None else folds[groups]


def thin(y: Floats, n_kept: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw about ``n_kept`` rows, with weights that undo the draw. Both tails are kept whole."""
    n_tail = int(_TAIL_SHARE * n_kept)
    low, high = np.partition(y, [n_tail, -n_tail - 1])[[n_tail, -n_tail - 1]]
    in_tail = (y < low) | (y > high)
    chances = np.where(in_tail, 1, (n_kept - in_tail.sum()) / (~in_tail).sum())
    rows = np.flatnonzero(rng.random(len(y)) < chances)
    return rows, 1 / chances[rows]
