"""Move each quantile to where held-out outcomes say it belongs, as far as they can tell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.distribution import SCORES
from tailwise.distribution.curve import score_within
from tailwise.scores.segments import weighted_quantile
from tailwise.storage import stored

_CHECKED = np.linspace(-3.1, 3.1, 21)  # Normal scores at which held-out ranks are compared.
# The prior on how far a score is off: at the median, its growth towards the tails, and the
# distance over which it changes.
_PRIOR_ERROR, _PRIOR_GROWTH, _PRIOR_LENGTH = 0.03, 0.03, 2.0
_RANGE_LEVELS = np.array([0.15, 0.55, 0.95])  # Where in the predictions each range is centred.
_SIZE_KNOT = int(np.searchsorted(SCORES, 0.5))
_MIN_ROWS_BEYOND = 2
_GAP = 5  # A rise this many times those on both sides of it together.


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    """For low, middle and high predictions, the score at which to read each knot."""

    centres: Floats
    scores: Floats  # (ranges, len(SCORES))

    @classmethod
    def fit(cls, knots: Floats, outcomes: Floats, weights: Floats) -> "Calibration":
        """Learn from held-out ``knots`` (n, len(SCORES))."""
        ranks, sizes = score_within(knots, outcomes), knots[:, _SIZE_KNOT]
        centres = np.unique(weighted_quantile(sizes, _RANGE_LEVELS, weights))
        overall = _correction(ranks, weights)
        ranks = np.interp(ranks, np.maximum.accumulate(SCORES + overall), SCORES)
        shares = _shares(sizes, centres).T
        errors = overall + np.array([_correction(ranks, weights * s) for s in shares])
        return cls(centres, np.maximum.accumulate(_widened(len(knots)) + errors, axis=1))

    def narrowed(self, factor: float) -> "Calibration":
        return Calibration(self.centres, self.scores * factor)

    def apply(self, knots: Floats) -> Floats:
        """Return the calibrated knots. Past the end knots, the last segment continues."""
        places = _shares(knots[:, _SIZE_KNOT], self.centres) @ self._places
        segments = np.clip(places, 0, len(SCORES) - 2).astype(np.intp)
        along, cells = places - segments, segments + len(SCORES) * np.arange(len(knots))[:, None]
        rises = np.diff(knots, axis=1, append=knots[:, -1:])
        # A knot does not move into the empty gap between two modes, but to its nearer side.
        is_gap = np.zeros(knots.shape, bool)
        is_gap[:, 1:-2] = rises[:, 1:-2] > _GAP * (rises[:, :-3] + rises[:, 2:-1])
        if is_gap.any():
            along = np.where(is_gap.take(cells), along.round(), along)
        return np.maximum.accumulate(knots.take(cells) + along * rises.take(cells), axis=1)

    @cached_property
    def _places(self) -> Floats:
        """Where each score lies among the knots, counted in knots."""
        segments = np.clip(np.searchsorted(SCORES, self.scores) - 1, 0, len(SCORES) - 2)
        return segments + (self.scores - SCORES[segments]) / np.diff(SCORES)[segments]


def _shares(sizes: Floats, centres: Floats) -> Floats:
    """Share each row between the two ranges on either side of it."""
    return np.column_stack([np.interp(sizes, centres, unit) for unit in np.eye(len(centres))])


def _widened(n_rows: int) -> Floats:
    """Return the scores of a new draw about a straight line that was fitted to ``n_rows``."""
    freedom = max(n_rows - 2, 3)
    return np.sqrt(1 + 4 / freedom) * special.stdtrit(freedom, special.ndtr(SCORES))


def _correction(ranks: Floats, weights: Floats) -> Floats:
    """Return the posterior mean of the ranks' quantiles less the normal's, at ``SCORES``.

    The noise is that of sample quantiles. The prior is a Gaussian process, and a rough one, so
    that an error inside one mode does not spill into the gap beside it.
    """
    n_effective = weights.sum() ** 2 / (weights @ weights)
    checked = _CHECKED[n_effective * special.ndtr(-np.abs(_CHECKED)) >= _MIN_ROWS_BEYOND]
    if not len(checked):
        return np.zeros(len(SCORES))
    levels, density = special.ndtr(checked), np.exp(-(checked**2) / 2) / np.sqrt(2 * np.pi)
    quantiles = weighted_quantile(ranks, levels, weights)
    errors, under = quantiles - checked, (ranks <= quantiles[:, None]) @ weights**2
    # The covariance of the weighted shares of rows below each quantile.
    overlap = np.outer(levels, under)
    shares = np.minimum.outer(under, under) - overlap - overlap.T
    shares += np.outer(levels, levels) * (weights @ weights)
    noise = shares / weights.sum() ** 2 / np.outer(density, density)

    def prior(scores: Floats) -> Floats:
        sizes = [_PRIOR_ERROR + _PRIOR_GROWTH * abs(z) for z in (scores, checked)]
        distance = np.subtract.outer(scores, checked) / _PRIOR_LENGTH
        return np.outer(*sizes) * np.exp(-np.abs(distance))

    return prior(SCORES) @ np.linalg.solve(prior(checked) + noise, errors)
