"""The part of a model's error that rows have in common, and that a sum does not average away.

Rows that share an error are each off by the same multiple of their own spread. Every variance here
is that of such a multiple, so it serves prices, rare claims and signed targets alike.
"""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Dataset, Fitted
from tailwise.regression.sums import sum_by
from tailwise.scores.segments import ratio
from tailwise.storage import stored

_MAX_ROWS = 50_000
_N_RANGES = 8
_N_PERIODS = 16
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
        pairs = _pair_sums(self.spreads, segments).sum()
        return max(_pair_sums(self.errors, segments).sum() / pairs, 0) if pairs > 0 else 0.0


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
        same = _pair_sums(spreads, cell_of_row) * self.variances[cell_segments]
        # The overall level has a term of its own, so each segment's is measured from it.
        with_level = self.shares * self.variances
        others = sum_by(groups, spreads)[groups] - spreads
        overlap = spreads * others * (2 * with_level[segments] - self.shares @ with_level)
        return sum_by(cell_groups, same) - sum_by(groups, overlap)


@stored("shared-error/drift")
@dataclass(frozen=True)
class _Drift:
    """How far a period's level lay from what earlier rows predicted."""

    variance: float
    last_time: float
    reach: float  # How far past their training rows the validated predictions went.

    def growth(self, times: Floats) -> Floats:
        """Return by how much each row's drift exceeds that of validation, as a random walk's."""
        return np.sqrt(np.fmax((times - self.last_time) / self.reach, 1))


@stored("shared-error")
@dataclass(frozen=True)
class SharedError:
    """What held-out rows showed of the errors that rows share. It keeps none of the rows."""

    level: float
    columns: list[_Segments]
    cluster: float
    drift: _Drift | None

    @classmethod
    def fit(
        cls,
        sample: Dataset,
        fitted: Fitted,
        times: Floats | None = None,
        clusters: Ints | None = None,
    ) -> "SharedError":
        """Learn from held-out predictions. ``times`` and ``clusters`` follow the sample's rows."""
        kept = np.random.default_rng(0).permutation(len(fitted.rows))[:_MAX_ROWS]
        index, predicted = fitted.rows[kept], fitted.held_out[kept]
        weights, means, spreads = sample.weights[index], predicted.mean(), spreads_of(predicted)
        # In units of the mean spread, no square overflows or vanishes.
        if not (unit := spreads.mean()):
            return cls(0.0, [], 0.0, None)
        held = _Errors(weights * (sample.y[index] - means) / unit, weights * spreads / unit)

        # The variance of one row's error; that of a level learned from n rows is 1/n of it.
        row_noise = len(index) * ratio(held.errors @ held.errors, held.spreads.sum() ** 2)
        cluster, n_mates = 0.0, 0.0
        if clusters is not None:
            cluster = held.shared_within(clusters[index])
            n_mates = _pair_sums(np.ones(len(sample)), clusters).sum() / len(sample)
        level = (row_noise + n_mates * cluster) / len(sample)
        drift = None if times is None else _fit_drift(held, times[index], sample.folds[index])
        if drift is None:
            # The model may also miss the training rows' own level. In time order, that is drift.
            level += ratio(held.errors.sum(), held.spreads.sum()) ** 2

        # Segments cannot be further off than the predictions differ from each other.
        prior = min(row_noise / _PRIOR_ROWS, float(np.var(means / unit)))
        columns = [
            _fit_segments(sample.rows.x[index, j], n, held, len(sample), prior, row_noise)
            for j, n in enumerate(sample.n_categories)
        ]
        return cls(level, columns, cluster, drift)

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
        variance = self.level * _pair_sums(spreads, groups) + by_mix
        if clusters is not None:
            n_clusters = clusters.max() + 1
            cells, cell_of_row = np.unique(groups * n_clusters + clusters, return_inverse=True)
            pairs = sum_by(cells // n_clusters, _pair_sums(spreads, cell_of_row))
            variance += self.cluster * pairs
        return variance

    def drift_variance(self, spreads: Floats, groups: Ints, times: Floats | None) -> Floats:
        """Return the variance that drift adds to each group's sum; 0 without a time order."""
        if self.drift is None:
            return np.zeros(groups.max() + 1)
        growth = 1 if times is None else self.drift.growth(times)
        return self.drift.variance * _pair_sums(spreads * growth, groups)


def _pair_sums(values: Floats, groups: Ints) -> Floats:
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
    column: Floats32, n_categories: int, held: _Errors, n_rows: int, prior: float, row_noise: float
) -> _Segments:
    edges = None if n_categories else _edges(column, _N_RANGES)
    segments = _segment(column, edges)
    shares = np.r_[np.bincount(segments), 0] / len(segments)
    learned = prior / (1 + shares * n_rows * prior / row_noise) if prior else np.zeros_like(shares)
    return _Segments(edges, shares, learned + held.shared_within(segments))


def _fit_drift(held: _Errors, times: Floats, folds: Ints) -> _Drift | None:
    reach = np.mean([np.ptp(times[folds == fold]) for fold in np.unique(folds)]) / 2
    periods = np.searchsorted(_edges(times, _N_PERIODS), times)
    return _Drift(held.shared_within(periods), float(times.max()), float(reach or np.inf))
