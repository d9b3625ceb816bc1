"""The far tail, fitted to outcomes: peaks over a threshold (Davison and Smith 1990).

An outcome above one of its row's high quantiles has an excess over it. In units of the row's own
scale, these excesses follow one generalised Pareto law. Which quantile and which scale is not
known, so each choice is a candidate, as is the members' own tail. Candidates are averaged by their
marginal likelihood, each with the members' own density below its threshold. A candidate's quantiles
are those of its posterior predictive law, and so carry the uncertainty of its shape.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES, Curve
from tailwise.distribution.curve import MEDIAN_KNOT
from tailwise.distribution.tail import MAX_XI
from tailwise.engine.pareto import SHAPES, ParetoPosterior
from tailwise.storage import stored

# Of n rows, about this many times n ** (2 / 3) lie above each threshold.
_COUNTS = np.array([2.1, 1.4, 1.0, 0.7, 0.5, 0.35])
_MIN_EXCESSES, _MAX_SHARE = 10, 0.2
# A row's scales run between its other bound, its median, and about its 90% and 99% quantiles.
_SCALE_KNOTS = (MEDIAN_KNOT, MEDIAN_KNOT + 17, MEDIAN_KNOT + 27)
# No candidate is the true law, so the likelihood is tempered (Grunwald and van Ommen 2017).
_LEARNING_RATE = 0.5
# The prior log odds of the members' own tail. A few outcomes say little of what lies past them,
# where extreme value theory is the better guide.
_OWN_LOG_ODDS = -6.0
_DEPTHS = -special.log_ndtr(-SCORES)
_N_SHOWN, _LEAST_SHOWN = 20, 5


@stored("tail/fit")
@dataclass(frozen=True)
class TailFit:
    """What outcomes showed of a tail.

    Attributes
    ----------
    shape, shape_low, shape_high : float
        The Pareto shape, with its 95% interval. At 0 the tail is exponential, and below it lighter.
        Above 0, its tail index is ``1 / shape``, and from 0.5 on the variance is infinite.
    level : float
        The level of each row's quantile from which the likeliest tail starts.
    n_excesses : int
        The out-of-fold outcomes above it.
    excesses, observed, fitted : ndarray
        Some excesses in units of their row's scale, and the shares of all that pass each: as they
        came, and by the fit.
    """

    shape: float
    shape_low: float
    shape_high: float
    level: float
    n_excesses: int
    excesses: Floats
    observed: Floats
    fitted: Floats


@stored("tail")
@dataclass(frozen=True)
class ParetoTail:
    """The candidates' average, which is linear in a row's knots and scales."""

    start_weights: Floats  # The chance that the tail starts at each knot.
    excesses: Floats  # (scales, len(SCORES)): what a unit of each scale adds to each knot.
    shape: float | None  # Past the last knot. None where the members' own tail is likelier.
    fit: TailFit
    scale_knots: tuple[int, ...] = _SCALE_KNOTS

    def apply(self, knots: Floats, bound: Floats) -> Floats:
        """Return ``knots`` with this tail. A row without spread keeps its own."""
        scales, first = _scales(knots, bound, self.scale_knots), self.start_weights.nonzero()[0][0]
        rises = np.diff(knots[:, first:], axis=1) * self.start_weights[first:-1].cumsum()
        change = scales @ self.excesses[:, first + 1 :] - rises.cumsum(axis=1)
        spliced = knots.copy()
        spliced[:, first + 1 :] += change * (scales > 0).all(axis=1, keepdims=True)
        return np.maximum.accumulate(spliced, axis=1)


def thresholds(n_rows: float) -> Ints:
    """Return the knots that may start the tail, lowest first."""
    counts = np.minimum(_COUNTS * n_rows ** (2 / 3), _MAX_SHARE * n_rows)
    return np.unique(
        np.searchsorted(SCORES, -special.ndtri(counts[counts >= _MIN_EXCESSES] / n_rows))
    )


def fit_tail(
    knots: Floats, bound: Floats, y: Floats, weights: Floats, starts: Ints, design_effect: float = 1
) -> ParetoTail | None:
    """Fit the rows that pass the first of ``starts``. ``bound`` is on each one's other side."""
    scales = _scales(knots, bound, _SCALE_KNOTS)
    rows = np.flatnonzero((y > knots[:, starts[0]]) & (scales > 0).all(axis=1))
    knots, y, scales, weights = knots[rows], y[rows], scales[rows], weights[rows]
    starts = starts[(y[:, None] > knots[:, starts]).sum(axis=0) >= _MIN_EXCESSES]
    if not len(starts):
        return None
    weights = weights * weights.sum() / (weights @ weights) / design_effect
    own = Curve.through(knots).log_density(y)
    candidates, evidence = [], []
    for start in starts:
        above = y > knots[:, start]
        for kind, scale in enumerate(scales[above].T):
            excesses = (y - knots[:, start])[above] / scale
            law = ParetoPosterior.fit(excesses, weights[above])
            candidates.append((start, kind, law, excesses, weights[above]))
            evidence.append(
                law.log_evidence - weights[above] @ (np.log(scale) + own[above] + _DEPTHS[start])
            )
    odds = _LEARNING_RATE * np.array(evidence) - np.log(len(evidence))
    chances = special.softmax(np.r_[odds, _OWN_LOG_ODDS])[:-1]
    start_weights, added = np.zeros(len(SCORES)), np.zeros((scales.shape[1], len(SCORES)))
    for chance, (start, kind, law, *_) in zip(chances, candidates, strict=True):
        if chance > np.finfo(np.float32).eps or not start_weights.any():
            start_weights[start] += max(chance, np.finfo(float).tiny)
            added[kind, start + 1 :] += chance * law.excess_at(
                _DEPTHS[start + 1 :] - _DEPTHS[start]
            )
    shapes = special.softmax(odds) @ [law.chances.sum(axis=1) for _, _, law, *_ in candidates]
    start, _, *likeliest = candidates[odds.argmax()]
    fit = _describe(shapes, start, *likeliest)
    return ParetoTail(
        start_weights, added, min(fit.shape, MAX_XI) if chances.sum() > 0.5 else None, fit
    )


def _scales(knots: Floats, bound: Floats, at: tuple[int, ...]) -> Floats:
    """Return each row's scales, (n, 3). Without a bound, the first is the second."""
    median, high, higher = np.maximum(knots[:, at], bound[:, None]).T
    return np.column_stack(
        [high - np.where(np.isinf(bound), median, bound), high - median, higher - high]
    )


def _describe(
    shapes: Floats, start: int, law: ParetoPosterior, excesses: Floats, weights: Floats
) -> TailFit:
    low, high = np.interp([0.025, 0.975], shapes.cumsum() - shapes / 2, SHAPES)
    order = np.argsort(-excesses)
    # The very largest are left out, since each would be one row's own figure.
    ranks = np.unique(np.geomspace(_LEAST_SHOWN, len(order), _N_SHOWN).astype(int))[::-1] - 1
    shown, observed = excesses[order[ranks]], weights[order].cumsum()[ranks] / weights.sum()
    level = float(special.ndtr(SCORES[start]))
    return TailFit(
        float(shapes @ SHAPES), low, high, level, len(order), shown, observed, law.prob_above(shown)
    )
