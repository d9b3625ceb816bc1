"""``point="extremes"``: the least percentage error, with extra weight on large outcomes."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import SCORES, Distribution, rowwise
from tailwise.engine.dataset import Dataset, Fitted
from tailwise.scores.segments import EXTREME_LEVEL, weighted_quantile
from tailwise.storage import stored

_WEIGHTS = np.geomspace(1, 256, 17)
# The weight is the largest that leaves the normal rows' error within this multiple of the mean's.
_ALLOWED_LOSS = 1.2
_MAX_ROWS = 1500


@stored("extremes")
@dataclass(frozen=True)
class Extremes:
    """Outcomes above ``threshold`` count ``weight`` times. None counts as below ``smallest``."""

    smallest: float
    threshold: float
    weight: float

    @classmethod
    def fit(cls, data: Dataset, fitted: Fitted) -> "Extremes | None":
        """Choose the weight on held-out rows; None unless the target is positive."""
        y, weights, rows = data.y, data.weights, fitted.rows
        if y.min() <= 0:
            return None
        smallest, threshold = float(y.min()), float(weighted_quantile(y, EXTREME_LEVEL, weights))
        normal = np.flatnonzero(y[rows] <= threshold)
        normal = normal[:: max(-(-len(normal) // _MAX_ROWS), 1)]
        predicted, actual = fitted.held_out(rows[normal]), y[rows[normal]]

        def error(point: Floats) -> float:
            return float(weights[rows[normal]] @ np.abs(point / actual - 1))

        allowed = _ALLOWED_LOSS * error(predicted.mean())
        points = _weighted_medians(predicted, smallest, threshold, _WEIGHTS)
        errors = np.array([error(point) for point in points])
        # The error first falls, if at all, and then rises. The weight is read off the rise.
        rising = np.maximum.accumulate(errors[errors.argmin() :])
        weight = np.exp(np.interp(allowed, rising, np.log(_WEIGHTS[errors.argmin() :])))
        return cls(smallest, threshold, float(weight))

    def point(self, predicted: Distribution) -> Floats:
        """Return the point for each row. Shape (n,)."""
        parts = (predicted[rows] for rows in rowwise.blocks(len(predicted), len(SCORES)))
        arguments = self.smallest, self.threshold, np.array([self.weight])
        return np.concatenate([_weighted_medians(part, *arguments)[0] for part in parts])


def _weighted_medians(
    predicted: Distribution, smallest: float, threshold: float, weights: Floats
) -> list[Floats]:
    """The minimum of E[w |point - y| / y] is the median of the law reweighted by w / y."""
    outcomes, chances = predicted.quadrature(per_segment=2)
    if predicted.atoms.shape[1]:
        order = outcomes.argsort(axis=1)
        outcomes, chances = (np.take_along_axis(part, order, 1) for part in (outcomes, chances))
    outcomes = np.maximum(outcomes, smallest)
    masses = chances / outcomes
    below_each, extreme_below = masses.cumsum(1), (masses * (outcomes > threshold)).cumsum(1)
    rows, medians = np.arange(len(outcomes)), []
    for weight in weights:
        cumulative = below_each + (weight - 1) * extreme_below
        medians.append(outcomes[rows, (cumulative >= cumulative[:, -1:] / 2).argmax(axis=1)])
    return medians
