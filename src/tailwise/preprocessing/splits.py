"""Which rows are held out, so that validation looks like the model's use."""

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Ints
from tailwise.errors import DataError
from tailwise.preprocessing.clocks import as_times
from tailwise.preprocessing.copies import joined
from tailwise.preprocessing.labels import label_codes

_ROWS_FOR_TWO_FOLDS = 300_000  # Past this, half of the rows teach nearly as much as all.
_TAIL_SHARE = 0.125  # Of a sample, that goes to each tail.


def hold_out(
    n_rows: int,
    share: float,
    time: pl.Series | None = None,
    groups: pl.Series | None = None,
    seed: int = 0,
    copies: Ints | None = None,
) -> tuple[Ints, Ints]:
    """Return the rows to train on, and about ``share`` of them to score.

    The scored rows are the latest where there is a ``time``, and no group is on both sides. With
    both, they are the groups that begin last. Each set of ``copies`` counts as a group.
    """
    order = np.random.default_rng(seed).permutation(n_rows) if time is None else as_times(time)
    if (numbers := joined(None if groups is None else label_codes(groups), copies)) is not None:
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
    sizes = y
    if groups is not None:  # By their numbers of rows, and then by their mean targets.
        counts = np.bincount(groups)
        sizes = np.argsort(np.lexsort((np.bincount(groups, y) / counts, counts))).astype(float)
    n_folds = min(2 if len(y) > _ROWS_FOR_TWO_FOLDS else 4, len(sizes))
    shuffled = rng.permutation(len(sizes))
    hands = np.tile(np.arange(n_folds), (-(-len(sizes) // n_folds), 1))
    folds = np.empty(len(sizes), np.int64)
    folds[shuffled[np.argsort(sizes[shuffled])]] = rng.permuted(hands, axis=1).ravel()[: len(sizes)]
    return folds if groups is None else folds[groups]


def thin(y: Floats, n_kept: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw about ``n_kept`` rows, with weights that undo the draw. Both tails are kept whole."""
    if len(y) <= n_kept:
        return np.arange(len(y)), np.ones(len(y))
    n_tail = int(_TAIL_SHARE * n_kept)
    low, high = np.partition(y, [n_tail, -n_tail - 1])[[n_tail, -n_tail - 1]]
    in_tail = (y < low) | (y > high)
    chances = np.where(in_tail, 1, (n_kept - in_tail.sum()) / (~in_tail).sum())
    rows = np.flatnonzero(rng.random(len(y)) < chances)
    return rows, 1 / chances[rows]
