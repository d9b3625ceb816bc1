"""Calibration: one monotone map of ranks, which moves each quantile to where outcomes put it.

A rank is an outcome's probability integral transform (PIT) in its own predicted law, as a normal
score. The map gives, for each nominal score, the score at which to read the members (Kuleshov et
al. 2018). It is the posterior mean of a Gaussian process, so it moves only as far as the number of
rows supports.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES
from tailwise.distribution.curve import MEDIAN_KNOT, score_within
from tailwise.scores.segments import weighted_quantile
from tailwise.storage import stored

_CHECKED = np.linspace(-3.1, 3.1, 21)  # Normal scores at which the ranks' quantiles are observed.
_MIN_ROWS_BEYOND = 2
# The prior deviation of the map at score z is size * (1 + |z|), and its correlation over a
# distance d is exp(-d / length). Each size is weighed by its marginal likelihood and its chance.
_PRIOR_SIZES, _PRIOR_CHANCES = np.array([0.03, 0.1, 0.3]), np.array([0.9, 0.09, 0.01])
_PRIOR_LENGTH = 2.0
_RANGE_LEVELS = np.array([0.15, 0.55, 0.95])  # The quantiles of `by` at which ranges are centred.
_NEWTON_STEPS = 3


@dataclass(frozen=True)
class Balance:
    """The constraint that means add up to the actual total, to first order in the map."""

    shortfall: float  # The actual total, less that of the uncalibrated means.
    gradient: Floats  # (ranges, len(SCORES)): of the predicted total, by each score of the map.


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    """At each of some values of a covariate, the score at which to read each knot."""

    centres: Floats
    scores: Floats  # (ranges, len(SCORES))
    atom_shifts: Floats  # Added to each point mass's log odds.

    @classmethod
    def fit(
        cls,
        ranks: Floats,
        by: Floats,
        weights: Floats,
        centres: Floats,
        atom_shifts: Floats,
        balance: Balance | None = None,
        design_effect: float = 1.0,
        keeps_median: bool = False,
    ) -> "Calibration":
        """Learn one map from all the out-of-fold ``ranks``, and what each range adds to it."""
        errors, covariance = _posterior(ranks, weights, design_effect)
        errors = np.tile(errors, (len(centres), 1))
        if len(centres) > 1:
            ranks = np.interp(ranks, np.maximum.accumulate(SCORES + errors[0]), SCORES)
            for own, shares in zip(errors, range_shares(by, centres).T, strict=True):
                own += _posterior(ranks, weights * shares, design_effect)[0]
        errors += _student_scores(len(ranks)) - SCORES
        # A constraint is one more observation of the process, which is linear and has no noise.
        if keeps_median:
            pull = covariance[MEDIAN_KNOT]
            errors -= np.outer(errors[:, MEDIAN_KNOT], pull / pull[MEDIAN_KNOT])
        elif balance is not None and (size := np.abs(balance.gradient).sum()):
            gradient = balance.gradient.sum(axis=0) / size
            left = (balance.shortfall - np.vdot(balance.gradient, errors)) / size
            errors += covariance @ gradient * left / (gradient @ covariance @ gradient)
        return cls(centres, np.maximum.accumulate(SCORES + errors, axis=1), atom_shifts)

    def scores_for(self, by: Floats) -> Floats:
        """Return the scores at which to read each row, (n, len(SCORES))."""
        return range_shares(by, self.centres) @ self.scores

    def atom_probs(self, logits: Floats) -> Floats:
        """Return the chances, (n, atoms), of point masses with these log odds against the body."""
        return chances_of(logits + self.atom_shifts)


def pit_scores(knots: Floats, low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
    """Return the ranks of outcomes that lie from ``low`` to ``high``, such as a count's cell.

    A rank is drawn evenly from the probability in that span, so that it is normal under the true
    law even where outcomes tie (Dunn and Smyth 1996).
    """
    ranks = score_within(knots, high)
    if (tied := np.flatnonzero((low < high) | (knots == high[:, None]).any(axis=1))).size:
        under = special.ndtr(-score_within(-knots[tied, ::-1], -low[tied]))
        ranks[tied] = special.ndtri(
            rng.uniform(0, 1, len(tied)) * (special.ndtr(ranks[tied]) - under) + under
        )
    return ranks


def range_centres(by: Floats, weights: Floats) -> Floats:
    return np.unique(weighted_quantile(by, _RANGE_LEVELS, weights))


def range_shares(by: Floats, centres: Floats) -> Floats:
    """Share each row between the two ranges on either side of it. Shape (n, ranges)."""
    return np.column_stack([np.interp(by, centres, unit) for unit in np.eye(len(centres))])


def chances_of(logits: Floats) -> Floats:
    """Return the chances of point masses, from their log odds against the body."""
    odds = np.exp(logits - (top := logits.max(axis=1, keepdims=True, initial=0)))
    return odds / (np.exp(-top) + odds.sum(axis=1, keepdims=True))


def fit_atom_shifts(logits: Floats, classes: Ints, weights: Floats) -> Floats:
    """Return the intercepts under which the masses' chances add up to their share of the rows."""
    shifts = np.zeros(logits.shape[1])
    actual = np.bincount(classes, weights, len(shifts) + 1)[1:]
    for _ in range(_NEWTON_STEPS if len(shifts) else 0):
        chances = chances_of(logits + shifts)
        predicted = weights @ chances
        # The identity is a standard normal prior on each shift.
        curvature = np.diag(predicted + 1) - (chances.T * weights) @ chances
        shifts += np.linalg.solve(curvature, actual - predicted - shifts)
    return shifts


def _student_scores(n_rows: int) -> Floats:
    """Return the scores of a new draw about a straight line that was fitted to ``n_rows``."""
    freedom = max(n_rows - 2, 3)
    return np.sqrt(1 + 4 / freedom) * special.stdtrit(freedom, special.ndtr(SCORES))


def _kernel(first: Floats, second: Floats) -> Floats:
    # A rough kernel, so that an error inside one mode does not spill into the gap beside it.
    distance = np.abs(np.subtract.outer(first, second))
    return np.outer(1 + np.abs(first), 1 + np.abs(second)) * np.exp(-distance / _PRIOR_LENGTH)


def _posterior(ranks: Floats, weights: Floats, design_effect: float) -> tuple[Floats, Floats]:
    """Return the mean and the covariance of the ranks' quantiles less the normal's, at ``SCORES``.

    The noise is the asymptotic covariance of weighted sample quantiles.
    """
    n_effective = weights.sum() ** 2 / (weights @ weights) / design_effect
    checked = _CHECKED[n_effective * special.ndtr(-np.abs(_CHECKED)) >= _MIN_ROWS_BEYOND]
    if not len(checked):
        return np.zeros(len(SCORES)), _PRIOR_SIZES[0] ** 2 * _kernel(SCORES, SCORES)
    levels, density = special.ndtr(checked), np.exp(-(checked**2) / 2) / np.sqrt(2 * np.pi)
    quantiles = weighted_quantile(ranks, levels, weights)
    under = np.bincount(np.searchsorted(quantiles, ranks), weights**2, len(levels)).cumsum()
    under, errors = under[: len(levels)], quantiles - checked
    overlap = np.outer(levels, under)
    shares = np.minimum.outer(under, under) - overlap - overlap.T
    shares += np.outer(levels, levels) * (weights @ weights)
    noise = design_effect * shares / weights.sum() ** 2 / np.outer(density, density)

    variances = _PRIOR_SIZES[:, None, None] ** 2
    observed = variances * _kernel(checked, checked) + noise
    inverses = np.linalg.inv(observed)
    evidence = -(np.linalg.slogdet(observed)[1] + inverses @ errors @ errors) / 2
    chances = special.softmax(evidence + np.log(_PRIOR_CHANCES))
    across = variances * _kernel(SCORES, checked)
    covariances = variances * _kernel(SCORES, SCORES) - across @ inverses @ across.mT
    return chances @ (across @ inverses @ errors), np.tensordot(chances, covariances, 1)
