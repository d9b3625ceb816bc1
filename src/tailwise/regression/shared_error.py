"""The part of a model's error that rows have in common, and that a sum does not average away.

Rows that share an error are each off by the same multiple of their own spread. Every variance here
is that of such a multiple, so it serves prices, rare claims and signed targets alike.
"""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Dataset, Fitted
from tailwise.preprocessing.splits import thin
from tailwise.regression.sums import sum_by
from tailwise.storage import stored

_MAX_ROWS = 3000
_N_RANGES = 8
_BIAS_ERRORS = 3  # A bias counts as far as it passes this many standard errors.
# Before any row of a segment is seen, its level is as uncertain as the mean of this many rows.
_PRIOR_ROWS = 10


def spreads_of(rows: Distribution) -> Floats:
    """Return each row's mean absolute deviation, which is finite even where its variance is not."""
    return 2 * rows.expected_excess(rows.mean())


@dataclass(frozen=True)
class _Errors:
    """Held-out errors and the spreads that were predicted for them, both weighted."""

    errors: Floats
    spreads: Floats

    def shared_within(self, segments: Ints) -> float:
        """Return the covariance of two rows in the same segment."""
        pairs = pair_sums(self.spreads, segments).sum()
        return max(pair_sums(self.errors, segments).sum() / pairs, 0) if pairs > 0 else 0.0


@stored("shared-error/column")
@dataclass(frozen=True)
class _Segments:
    """One column's categories or ranges, and how uncertain the level of each one is.

    Segment 0 holds the missing values, and the last one those that training never saw.
    """

    edges: Floats32 | None
    shares: Floats
    variances: Floats

    def variance(self, column: Floats32, spreads: Floats, groups: Ints) -> Floats:
        """Return what each group's sum gains from a mix of segments unlike that in training."""
        segments = np.minimum(_segment(column, self.edges), len(self.shares) - 1)
        cells, cell_of_row = np.unique(groups * len(self.shares) + segments, return_inverse=True)
        cell_groups, cell_segments = np.divmod(cells, len(self.shares))
        same = pair_sums(spreads, cell_of_row) * self.variances[cell_segments]
        # The overall level has a term of its own, so each segment's is measured from it.
        with_level = self.shares * self.variances
        others = sum_by(groups, spreads)[groups] - spreads
        overlap = spreads * others * (2 * with_level[segments] - self.shares @ with_level)
        return sum_by(cell_groups, same) - sum_by(groups, overlap)


@stored("shared-error")
@dataclass(frozen=True)
class SharedError:
    """What held-out rows showed of the errors that rows share. It keeps none of the rows."""

    level: float
    columns: list[_Segments]
    cluster: float

    @classmethod
    def fit(cls, data: Dataset, fitted: Fitted) -> "SharedError":
        """Learn from held-out rows: all of the largest and smallest, and a sample of the rest."""
        drawn, undoing = thin(data.y[fitted.rows], _MAX_ROWS, np.random.default_rng(0))
        index = fitted.rows[drawn]
        predicted, weights = fitted.held_out(index), data.weights[index] * undoing
        means, spreads = predicted.mean(), spreads_of(predicted)
        # In units of the mean spread, no square overflows or vanishes.
        if not (unit := spreads.mean()):
            return cls(0.0, [], 0.0)
        held = _Errors(weights * (data.y[index] - means) / unit, weights * spreads / unit)
        relative = held.errors / held.spreads.sum()

        # The variance of one row's error; that of a level learned from n rows is 1/n of it.
        row_noise = float(undoing.sum() * (relative**2 / undoing).sum())
        cluster, n_mates = 0.0, 0.0
        if data.clusters is not None:
            cluster = held.shared_within(data.clusters[index])
            n_mates = pair_sums(np.ones(len(data)), data.clusters).sum() / len(data)
        level = (row_noise + n_mates * cluster) / len(data)
        level += max(relative.sum() ** 2 - _BIAS_ERRORS**2 * (relative @ relative), 0)

        # Segments cannot be further off than the predictions differ from each other.
        prior = min(row_noise / _PRIOR_ROWS, float(np.var(means / unit)))
        columns = [
            _fit_segments(
                data.rows.x[index, j],
                n,
                held,
                undoing * len(data) / undoing.sum(),
                prior,
                row_noise,
            )
            for j, n in enumerate(data.n_categories)
        ]
        return cls(level, columns, cluster)

    def variance(
        self, x: Floats32, spreads: Floats, groups: Ints, clusters: Ints | None = None
    ) -> Floats:
        """Return the variance that the model's own error adds to each group's sum.

        Only pairs of rows count: a row's own distribution already holds its own error.
        """
        # Columns overlap (a suburb, its postcode), so only the one that adds most is counted.
        by_mix = np.zeros(groups.max() + 1)
        for segments, column in zip(self.columns, x.T, strict=False):
            np.maximum(by_mix, segments.variance(column, spreads, groups), out=by_mix)
        variance = self.level * pair_sums(spreads, groups) + by_mix
        if clusters is not None:
            n_clusters = clusters.max() + 1
            cells, cell_of_row = np.unique(groups * n_clusters + clusters, return_inverse=True)
            pairs = sum_by(cells // n_clusters, pair_sums(spreads, cell_of_row))
            variance += self.cluster * pairs
        return variance


def pair_sums(values: Floats, groups: Ints) -> Floats:
    """Return, for each group, the sum of the products of all ordered pairs of its rows."""
    return sum_by(groups, values * (sum_by(groups, values)[groups] - values))


def _segment(column: Floats32, edges: Floats32 | None) -> Ints:
    codes = column if edges is None else np.searchsorted(edges, column)
    return np.where(np.isnan(column), 0, codes + 1).astype(np.int64)


def _edges(values: np.ndarray, n_ranges: int) -> np.ndarray:
    """Cut the values that are not missing into ranges of about equally many."""
    known = np.sort(values[~np.isnan(values)])
    return np.unique(
        known[len(known) * np.arange(1, n_ranges) // n_ranges] if len(known) else known
    )


def _fit_segments(
    column: Floats32,
    n_categories: int,
    held: _Errors,
    n_rows: Floats,
    prior: float,
    row_noise: float,
) -> _Segments:
    edges = None if n_categories else _edges(column, _N_RANGES)
    segments = _segment(column, edges)
    counts = np.r_[np.bincount(segments, n_rows), 0]
    learned = prior / (1 + counts * prior / row_noise) if prior else np.zeros_like(counts)
    return _Segments(edges, counts / counts.sum(), learned + held.shared_within(segments))
