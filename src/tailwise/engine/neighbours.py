"""What nearby rows were worth, where two columns form a map, as latitude and longitude do.

Trees cut a map into rectangles and networks smooth it over, so both miss a dear street. Rows are
kept only as the means of cells of five or more (microaggregation), so that a model holds no row's
place with its target.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from tailwise.arrays import Bools, Floats, Floats32, Ints
from tailwise.storage import MIN_ROWS_KEPT, stored

_N_PARTITIONS = 3  # Each at another angle, so that no cell's edge shows in the answers.
_COUNTS = (3, 12)  # Cells in each average.
_MAX_POINTS = 200_000
_MIN_ROWS = 500
_ROWS_PROBED, _ROWS_ASKED = 10_000, 2500
_MAX_COLUMNS, _N_SHORTLISTED = 24, 4
_MIN_DISTINCT = 50
_ROWS_PER_RANGE = 50  # Of a column, over which its own effect is taken as level.
_N_RANGES, _N_PROBED_NEIGHBOURS = 16, 6
# How closely a row's error must follow its neighbours', beyond what trees find easily.
_MIN_CORRELATION = 0.15
_ROWS_PER_QUERY = 50_000


@stored("neighbours")
@dataclass(frozen=True)
class Neighbours:
    """Cells' places in two ``columns``, with their mean targets and errors (n, 2)."""

    columns: tuple[int, int]
    points: Floats32
    values: Floats32
    counts: tuple[int, ...] = _COUNTS
    # A cell weighs as 1 / (softening + its distance over that of the furthest).
    softening: float = 0.3
    gives_distance: bool = True

    @classmethod
    def fit(
        cls, x: Floats32, values: Floats, usable: Ints, folds: Ints, rng: np.random.Generator
    ) -> tuple["Neighbours | None", Floats32]:
        """Find the map in the standardised ``x``, if it has one, from the ``usable`` rows.

        Also return each row's features, read from the other folds alone.
        """
        kept = rng.permutation(usable)[:_MAX_POINTS]
        probed = kept[:_ROWS_PROBED]
        columns = _find_map(x[probed], values[probed, 1]) if len(kept) >= _MIN_ROWS else None
        n_needed = MIN_ROWS_KEPT * max(_COUNTS)
        if columns is None or len(kept) - np.bincount(folds[kept]).max() < n_needed:
            return None, np.empty((len(x), 0), np.float32)
        known = np.column_stack([x[:, columns], values])[kept]
        turns = np.exp(0.5j * np.pi * np.arange(_N_PARTITIONS) / _N_PARTITIONS)
        cells = [_cells((known[:, 0] + 1j * known[:, 1]) * turn) for turn in turns]

        def of_rows(rows: Bools) -> "Neighbours":
            means = np.vstack([_means(known[rows], own[rows]) for own in cells], dtype=np.float32)
            return cls(columns, means[:, :2], means[:, 2:])

        whole = of_rows(np.ones(len(kept), bool))
        features = np.empty((len(x), whole.read(x[:1]).shape[1]), np.float32)
        for fold in range(folds.max() + 1):
            features[folds == fold] = of_rows(folds[kept] != fold).read(x[folds == fold])
        return whole, features

    def read(self, x: Floats32) -> Floats32:
        """Return each average of the nearest cells, and how far the nearest lies."""
        places = x[:, self.columns]
        starts = range(0, max(len(x), 1), _ROWS_PER_QUERY)
        return np.vstack([self._around(places[i : i + _ROWS_PER_QUERY]) for i in starts])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    def _around(self, places: Floats32) -> Floats32:
        distances, nearest = self._tree.query(places, max(self.counts))
        values, features = self.values[nearest], []
        for count in self.counts:
            reach = distances[:, count - 1, None]
            weights = 1 / (self.softening + distances[:, :count] / np.where(reach > 0, reach, 1))
            weights /= weights.sum(axis=1, keepdims=True)
            features.append((weights[:, None] @ values[:, :count])[:, 0])
        if self.gives_distance:  # In the usual distance between cells, were they spread evenly.
            features.append(np.log1p(distances[:, :1] * np.sqrt(len(self.points))))
        return np.hstack(features, dtype=np.float32)


def _cells(places: np.ndarray) -> Ints:
    """Halve a map of complex ``places`` along its longer side, until the cells are smallest."""
    points, order = np.column_stack([places.real, places.imag]), np.arange(len(places))
    starts = np.zeros(1, np.intp)
    while True:
        sizes = np.diff(starts, append=len(order))
        cells = np.repeat(np.arange(len(starts)), sizes)
        if not (halves := sizes // (2 * MIN_ROWS_KEPT) * MIN_ROWS_KEPT).any():
            return cells[np.argsort(order)]
        low, high = (pick.reduceat(points, starts) for pick in (np.minimum, np.maximum))
        along = np.where((high - low).argmax(axis=1)[cells], points[:, 1], points[:, 0])
        moves = np.argsort(cells * (2 * np.ptp(along) + 1) + along)
        points, order, starts = points[moves], order[moves], np.union1d(starts, starts + halves)


def _means(rows: Floats, cells: Ints) -> Floats:
    counts = np.bincount(cells)
    return (
        np.column_stack([np.bincount(cells, c) for c in rows.T])[counts > 0]
        / counts[counts > 0, None]
    )


def _find_map(x: Floats32, errors: Floats) -> tuple[int, int] | None:
    """Return the pair of columns in which neighbours' errors agree most."""
    ordered = np.sort(x, axis=0)
    n_distinct = (np.diff(ordered, axis=0) > 0).sum(axis=0)
    finest = np.argsort(-n_distinct, kind="stable")[:_MAX_COLUMNS]
    ranges = {
        int(j): np.searchsorted(ordered[:: len(x) // _N_RANGES, j], x[:, j], "right")
        for j in np.sort(finest[n_distinct[finest] >= _MIN_DISTINCT])
    }

    def interaction(pair: tuple[int, int]) -> Floats:
        """Return the errors less what trees find easily: each column's effect, and big boxes'."""
        rest, boxes = errors, ranges[pair[0]] // 2 * _N_RANGES + ranges[pair[1]] // 2
        fine = (np.searchsorted(ordered[::_ROWS_PER_RANGE, j], x[:, j], "right") for j in pair)
        for own in (boxes, *fine):
            rest = rest - np.bincount(own, rest)[own] / np.bincount(own)[own]
        return rest

    def agreement_in_boxes(pair: tuple[int, int]) -> float:
        boxes = ranges[pair[0]] * 2 * _N_RANGES + ranges[pair[1]]
        products = np.bincount(boxes, errors) ** 2 - np.bincount(boxes, errors**2)
        return float((products / np.bincount(boxes).clip(1)).sum())

    found = []
    for pair in sorted(combinations(ranges, 2), key=agreement_in_boxes)[-_N_SHORTLISTED:]:
        points = x[:, pair]
        nearest = KDTree(points, balanced_tree=False).query(
            points[:_ROWS_ASKED], _N_PROBED_NEIGHBOURS + 1
        )[1]
        if _agreement(interaction(pair), nearest) > _MIN_CORRELATION:
            found.append((_agreement(errors, nearest), pair))
    return max(found)[1] if found else None


def _agreement(errors: Floats, nearest: Ints) -> float:
    """Return the correlation of each row's error with its neighbours'."""
    around = (errors[nearest] * (nearest != np.arange(len(nearest))[:, None])).sum(axis=1)
    own = errors[: len(nearest)]
    return float(around @ own / (np.sqrt((around @ around) * (own @ own)) or 1))
