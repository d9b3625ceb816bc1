"""Rows that repeat one another, exactly or nearly, and so must stay on one side of every split.

This is record linkage (Fellegi and Sunter 1969). Rows are linked where they agree on a set of
columns, and a copy explains that better than chance does. The sets tried are all the columns with
the target, and all the features but one, or but the dates.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse, stats

from tailwise.arrays import Bools, Floats, Ints
from tailwise.preprocessing.twins import find_twins

# More rows that share their features and not their target are a shop or a product, which new rows
# will belong to as well.
_MAX_NEAR_SET = 4
_MAX_ID_COLUMNS = 2  # With more columns that never repeat, no two rows agree on enough.
_NOTED_SHARE = 0.01
# Rows that agree on all other columns may agree on one more this many times as often as any rows.
_DEPENDENCE, _N_CONTROLS = 10, 4
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Copies:
    """``codes`` numbers each row's set from 0. A row without a copy is a set of its own."""

    codes: Ints

    @property
    def n_rows(self) -> int:
        """The rows that repeat an earlier one."""
        return len(self.codes) - int(self.codes.max()) - 1

    @property
    def are_many(self) -> bool:
        """Whether they are worth a note. Most real tables have a few."""
        return self.n_rows >= _NOTED_SHARE * len(self.codes)

    @property
    def note(self) -> str:
        return (
            f"{self.n_rows:,} of {len(self.codes):,} rows repeat another, exactly or nearly. Each "
            "stays with its copies wherever rows are held out. If a join made them, remove them."
        )


def find_copies(frame: pl.DataFrame, y: Floats) -> Copies | None:
    """Return the sets of rows that repeat one another, or None if there are none."""
    columns = [_Cells.of(column) for column in frame.get_columns()]
    links = [find_twins(frame, y)]
    ids = [cells for cells in columns if cells.counts.max() == 1]
    if len(ids) <= _MAX_ID_COLUMNS and (columns := [c for c in columns if c.counts.max() > 1]):
        whole, target = np.sum([cells.keys for cells in columns], axis=0), _Cells.of(pl.Series(y))
        links.append(_link(whole + target.keys, [*columns, target], np.sqrt(len(y))))
        near = [_link(whole, columns, _MAX_NEAR_SET)]
        dates, n_whole = [cells for cells in columns if cells.is_date], _count_pairs(whole)
        for absent in [*([cells] for cells in columns), *([dates] if len(dates) > 1 else [])]:
            keys = whole - sum(cells.keys for cells in absent)
            if len(absent) < len(columns) and _count_pairs(keys) > n_whole:
                near.append(_link(keys, [c for c in columns if c not in absent], _MAX_NEAR_SET))
        links += [codes for codes in near if codes is not None and _share_targets(codes, y)]
    codes = joined(*links)
    return None if codes is None or codes.max() + 1 == len(y) else Copies(codes)


def joined(*groupings: Ints | None) -> Ints | None:
    """Number the finest groups that part no group of any of ``groupings``.

    Examples
    --------
    >>> joined(np.array([0, 0, 1, 2]), None, np.array([0, 1, 1, 2]))
    array([0, 0, 0, 1])
    """
    if not (given := [codes for codes in groupings if codes is not None]):
        return None
    rows = np.arange(len(given[0]))
    firsts = [np.unique(codes, return_index=True, return_inverse=True) for codes in given]
    ends = np.tile(rows, len(given)), np.concatenate([first[at] for _, first, at in firsts])
    graph = sparse.coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(rows), len(rows)))
    return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


@dataclass(frozen=True, eq=False)
class _Cells:
    """One column: a hash of each cell and its column's name, and how many cells equal it."""

    keys: np.ndarray
    counts: Ints
    is_date: bool
    agreement: float  # The chance that two rows have the same cell.

    @classmethod
    def of(cls, column: pl.Series) -> "_Cells":
        keys = column.alias("key").hash()
        counts = keys.to_frame().select(pl.len().over("key")).to_series().to_numpy()
        salt = pl.Series([column.name]).hash().to_numpy() * _ODD | np.uint64(1)
        return cls(
            keys.to_numpy() * salt,
            counts.astype(np.int64),
            column.dtype.is_temporal(),
            float(counts.mean() - 1) / len(counts),
        )


def _link(keys: np.ndarray, columns: list[_Cells], largest: float) -> Ints | None:
    """Return the sets of rows with equal ``keys`` that are likelier copies than chance."""
    if not (n_pairs := _count_pairs(keys)):
        return None
    # Columns are seldom independent, so chance is also judged from the pairs that miss by one.
    for cells in sorted(columns, key=lambda cells: cells.agreement)[:_N_CONTROLS]:
        near_misses = _count_pairs(keys - cells.keys) - n_pairs
        if near_misses * min(_DEPENDENCE * cells.agreement, 1) > n_pairs / 2:
            return None
    _, codes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    sizes, n_rows = sizes[codes], len(keys)
    # Were the columns independent, the number of a row's chance mates would be Poisson. Each
    # share leaves out the row's own set, and has half a row for a prior.
    logs = sum(np.log((cells.counts - sizes + 0.5) / n_rows) for cells in columns)
    chance = -np.expm1(-n_rows * np.exp(logs))
    copied = ((sizes > 1) - chance).sum() / max((1 - chance).sum(), 1)
    is_copy: Bools = (sizes > 1) & (sizes <= largest) & (copied > (1 - copied) * chance)
    return np.where(is_copy, codes, n_rows + np.arange(n_rows)) if is_copy.any() else None


def _share_targets(codes: Ints, y: Floats) -> bool:
    """Say whether a row's set tells most of its target: an intraclass correlation over a half."""
    ranks, sizes = stats.rankdata(y), np.bincount(codes)
    within = np.square(ranks - np.bincount(codes, ranks)[codes] / sizes[codes]).sum()
    return within <= ranks.var() * (len(y) - np.count_nonzero(sizes)) / 2


def _count_pairs(keys: np.ndarray) -> int:
    """Count the pairs of equal keys."""
    ordered = np.sort(keys)
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1]) + 1
    return int((repeats - np.searchsorted(ordered, ordered[repeats])).sum())
