"""Another tool's quantile columns, judged at their own levels and at no others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tailwise.arrays import Floats


@dataclass(frozen=True)
class Quantiles:
    """Each row's quantiles, ``values`` (n, k), at rising ``levels`` (k,).

    Nothing is known between two levels, so the chances given are the least that the quantiles
    allow. They place an outcome exactly against each of the levels.
    """

    levels: Floats
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray) -> "Quantiles":
        return Quantiles(self.levels, self.values[rows])

    def has(self, *levels: float) -> bool:
        """Whether there is a column for each of ``levels``."""
        return all(np.isclose(self.levels, level, rtol=0).any() for level in levels)

    def quantile(self, levels: ArrayLike) -> Floats:
        """Return the columns of ``levels``, which must be among this table's own."""
        gaps = np.abs(np.subtract.outer(np.asarray(levels), self.levels))
        return self.values[:, gaps.argmin(axis=-1)]

    def prob_below(self, limit: ArrayLike) -> Floats:
        """Return the highest level whose quantile is below each row's ``limit``, or 0."""
        n_below = (self.values < np.reshape(limit, (-1, 1))).sum(axis=1)
        return np.r_[0, self.levels][n_below]

    def prob_above(self, limit: ArrayLike) -> Floats:
        """Return 1 less the lowest level whose quantile is above each row's ``limit``, or 0."""
        n_not_above = (self.values <= np.reshape(limit, (-1, 1))).sum(axis=1)
        return 1 - np.r_[self.levels, 1][n_not_above]
