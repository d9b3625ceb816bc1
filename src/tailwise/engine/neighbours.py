"""What nearby rows were worth, where two adjacent columns form a map (latitude and longitude).

Trees cut a map into rectangles and networks smooth it over, so both miss a dear street.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.storage import stored

_COUNTS = (6, 24)  # Neighbours in each average.
N_FEATURES = 2 * len(_COUNTS)
_MAX_POINTS = 100_000
_MIN_ROWS = 500
_ROWS_PROBED = 2500
_MAX_PAIRS = 30
_MIN_DISTINCT = 50
_N_RANGES = 16
# How closely a row's error must follow its neighbours', once each column's own effect is out.
_MIN_CORRELATION = 0.1
_ROWS_PER_QUERY = 50_000


@stored("neighbours")
@dataclass(frozen=True)
class Neighbours:
    """Training rows' places in ``column`` and the next, with their targets and errors (n, 2)."""

    column: int
    points: Floats32
    values: Floats32

    @classmethod
    def fit(
        cls, x: Floats32, values: Floats, usable: Ints, folds: Ints, rng: np.random.Generator
    ) -> tuple["Neighbours | None", Floats32]:
        """Find the map in the standardised ``x``, if it has one, from the ``usable`` rows.

        Also return each row's features, read from the other folds alone.
        """
        kept = rng.permutation(usable)[:_MAX_POINTS]
        probed = kept[:_ROWS_PROBED]
        column = _find_map(x[probed], values[probed, 1]) if len(kept) >= _MIN_ROWS else None
        if column is None or len(kept) - np.bincount(folds[kept]).max() < max(_COUNTS):
            return None, np.empty((len(x), 0), np.float32)
        points, known = x[kept, column : column + 2], values[kept].astype(np.float32)
        features = np.empty((len(x), N_FEATURES), np.float32)
        for fold in range(folds.max() + 1):
            others, held = folds[kept] != fold, folds == fold
            part = cls(column, points[others], known[others])
            features[held] = part._around(x[held, column : column + 2])
        return cls(column, points, known), features

    def read(self, x: Floats32) -> Floats32:
        """Return the features, of shape (n, N_FEATURES)."""
        return self._around(x[:, self.column : self.column + 2])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    def _around(self, places: Floats32) -> Floats32:
        features = np.empty((len(places), len(_COUNTS), 2), np.float32)
        for start in range(0, len(places), _ROWS_PER_QUERY):
            rows = slice(start, start + _ROWS_PER_QUERY)
            distances, nearest = self._tree.query(places[rows], max(_COUNTS))
            values = self.values[nearest]
            for index, count in enumerate(_COUNTS):
                reach = distances[:, count - 1, None]
                # The farthest counts about a quarter as much as one at the same place.
                weights = 1 / (0.3 + distances[:, :count] / np.where(reach > 0, reach, 1))
                weights /= weights.sum(axis=1, keepdims=True)
                features[rows, index] = (weights[:, None] @ values[:, :count])[:, 0]
        return features.reshape(-1, N_FEATURES)


def _find_map(x: Floats32, errors: Floats) -> int | None:
    """Return the first column of the pair in which neighbours' errors agree most."""
    ordered = np.sort(x, axis=0)
    fine = (np.diff(ordered, axis=0) > 0).sum(axis=0) >= _MIN_DISTINCT
    best, best_column = _MIN_CORRELATION, None
    for column in np.flatnonzero(fine[:-1] & fine[1:])[:_MAX_PAIRS]:
        rest = errors
        for one in (column, column + 1):
            ranges = np.searchsorted(ordered[:: len(x) // _N_RANGES, one], x[:, one], "right")
            sums, counts = np.bincount(ranges, rest), np.bincount(ranges)
            rest = rest - sums[ranges] / counts[ranges]
        points = x[:, column : column + 2]
        nearest = KDTree(points, balanced_tree=False).query(points, _COUNTS[0] + 1)[1]
        around = (rest[nearest] * (nearest != np.arange(len(x))[:, None])).sum(axis=1)
        size = np.sqrt((around @ around) * (rest @ rest))
        if around @ rest > best * size:
            best, best_column = around @ rest / size, int(column)
    return best_column
