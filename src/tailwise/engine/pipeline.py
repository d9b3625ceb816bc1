"""The one way from members' quantiles to a ``Distribution``: blend, calibration, tail, support.

Tables, forecasts, recipes and baselines all come through here. Every step is fitted on what the
members say about rows that they did not train on.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES, Distribution, rowwise
from tailwise.engine import calibration, tail
from tailwise.engine.blend import blend_weights
from tailwise.engine.calibration import Balance, Calibration
from tailwise.engine.members import Observed, Predictions, interpolate
from tailwise.engine.support import Support
from tailwise.engine.tail import ParetoTail
from tailwise.storage import stored

_MAX_BLENDED_ROWS = 20_000
# Means are held to the total between these knots, about the 2% and 98% quantiles. Past them the
# tails answer for it, so that one huge outcome does not move the body.
_BALANCED = np.flatnonzero(np.abs(SCORES) < 2.1)


@stored("pipeline")
@dataclass(frozen=True)
class Pipeline:
    """The members' ``weights``, and the steps after their average. A bounded side has no tail."""

    weights: Floats
    calibration: Calibration
    low: ParetoTail | None  # Of the negated target.
    high: ParetoTail | None
    support: Support

    @classmethod
    def fit(
        cls,
        predicted: Predictions,
        observed: Observed,
        support: Support,
        rng: np.random.Generator,
        prior: Floats | None = None,
    ) -> "Pipeline":
        """Learn from out-of-fold predictions. ``prior`` is that of ``blend_weights``."""
        classes, effect = support.classify(observed.y), observed.design_effect
        shifts = np.zeros(0)
        if predicted.atom_logits is not None:
            shifts = calibration.fit_atom_shifts(predicted.atom_logits, classes, observed.weights)
        body = np.flatnonzero(classes == 0)
        predicted, observed = predicted[body], observed[body]
        y, weights = observed.y, observed.weights
        some = np.sort(rng.permutation(len(body))[:_MAX_BLENDED_ROWS])
        own = support.of_rows(predicted[some])
        smeared = replace(observed[some], y=np.maximum(own.smear(y[some], rng), own.lower))
        shares = blend_weights(predicted[some], smeared, prior)

        centres = calibration.range_centres(predicted.by, weights)
        ranks, balance = _rank(predicted, y, weights, shares, centres, support, rng)
        constraint = balance if observed.balanced else None
        mapped = Calibration.fit(
            ranks * np.sqrt(1 - observed.ambiguity),
            predicted.by,
            weights,
            centres,
            shifts,
            constraint,
            effect,
            observed.keeps_median,
        )
        fitted = cls(shares, mapped, None, None, support)
        low, high = (
            fitted._fit_tail(sign, predicted, observed, ranks) if np.isinf(bound) else None
            for sign, bound in ((-1, support.lower), (1, support.upper))
        )
        return replace(fitted, low=low, high=high)

    @property
    def upper_tail(self) -> tail.TailFit | None:
        return self.high.fit if self.high else None

    @classmethod
    def identity(cls, support: Support) -> "Pipeline":
        """Return the pipeline of one member that nothing has been held out from."""
        return cls(
            np.ones(1), Calibration(np.zeros(1), SCORES[None], np.zeros(0)), None, None, support
        )

    def predict(self, predicted: Predictions) -> Distribution:
        """Return the distribution of each row."""
        return self.distribution(predicted, self.knots(predicted))

    def knots(self, predicted: Predictions) -> Floats:
        """Return the body's quantiles at ``SCORES``, in the target's units, before any bound."""
        scores = self.calibration.scores_for(predicted.by)
        knots = predicted.restore(predicted.members.at(scores, self.weights))
        knots = np.maximum.accumulate(knots, axis=1)
        lower, upper = self.support.of_rows(predicted).bounds(len(knots))
        knots = -self.low.apply(-knots[:, ::-1], -upper)[:, ::-1] if self.low else knots
        return self.high.apply(knots, lower) if self.high else knots

    def distribution(self, predicted: Predictions, knots: Floats) -> Distribution:
        """Put ``knots`` within the support, beside its point masses."""
        chances = np.empty((len(knots), 0))
        if predicted.atom_logits is not None:
            chances = self.calibration.atom_probs(predicted.atom_logits)
        shapes = (self.low.shape if self.low else None, self.high.shape if self.high else None)
        return self.support.of_rows(predicted).distribution(knots, chances, shapes)

    def _fit_tail(
        self, sign: int, predicted: Predictions, observed: Observed, ranks: Floats
    ) -> ParetoTail | None:
        weights = observed.weights
        n_effective = weights.sum() ** 2 / (weights @ weights)
        if not len(starts := tail.thresholds(n_effective)):
            return None
        lowest = (sign * self.calibration.scores[:, ::sign])[:, starts[0]].min()
        rows = np.flatnonzero(sign * ranks >= min(lowest, SCORES[-1]))
        knots = self.knots(predicted[rows])
        support = self.support.of_rows(predicted[rows])
        y, other = (
            _latent(observed.y[rows], knots, ranks[rows], support),
            support.bounds(len(rows))[sign < 0],
        )
        return tail.fit_tail(
            sign * knots[:, ::sign],
            sign * other,
            sign * y,
            weights[rows],
            starts,
            observed.design_effect,
        )


def _latent(y: Floats, knots: Floats, ranks: Floats, support: Support) -> Floats:
    """Return where in its cell of the grid each outcome's rank puts it."""
    within = interpolate(knots, ranks[:, None])[:, 0]
    return np.clip(within, y - support.step / 2, y + support.step / 2)


def _rank(
    predicted: Predictions,
    y: Floats,
    weights: Floats,
    shares: Floats,
    centres: Floats,
    support: Support,
    rng: np.random.Generator,
) -> tuple[Floats, Balance]:
    """Return each outcome's rank in the blend, and how the blend's total answers to the map."""
    ranks, shortfall = np.empty(len(y)), 0.0
    rises = np.zeros((len(centres), len(_BALANCED) - 1))
    for rows in rowwise.blocks(len(y), len(SCORES)):
        part = predicted[rows]
        own = support.of_rows(part)
        knots = own.clip(part.restore(part.members.at(SCORES[None], shares)))
        ranks[rows] = calibration.pit_scores(
            knots, y[rows] - own.step / 2, y[rows] + own.step / 2, rng
        )
        inner = knots[:, _BALANCED]
        latent = _latent(y[rows], knots, ranks[rows], own)
        errors = np.clip(latent, inner[:, 0], inner[:, -1]) - inner @ _masses(_BALANCED)
        shortfall += float(weights[rows] @ errors)
        rises += (calibration.range_shares(part.by, centres).T * weights[rows]) @ np.diff(inner)
    # Reading a segment d scores higher raises the mean by d times its slope times its probability.
    scores, gradient = SCORES[_BALANCED], np.zeros((len(centres), len(SCORES)))
    by_segment = rises / np.diff(scores) * np.diff(special.ndtr(scores))
    for ends in (_BALANCED[:-1], _BALANCED[1:]):
        gradient[:, ends] += by_segment / 2
    return ranks, Balance(shortfall, gradient)


def _masses(knots: Ints) -> Floats:
    """Return the weights of ``knots`` in the mean of a law that is clipped to their ends."""
    scores = SCORES[knots]
    return np.diff(np.r_[0, special.ndtr((scores[1:] + scores[:-1]) / 2), 1])
