"""Make the predicted means add up to the actual total, with the least change to any quantile."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.distribution import SCORES, Curve
from tailwise.models.calibration import Calibration

_PROBE = 0.02
# No quantile up to the 99th percentile moves by more than this many normal scores.
_MAX_SHIFT = 0.15
_CENTRAL = np.abs(SCORES) < special.ndtri(0.99)


def balance(
    calibration: Calibration,
    curve_under: Callable[[Calibration], Curve],
    weights: Floats,
    miss: Callable[[Floats], float],
) -> Calibration:
    """Tilt ``calibration`` until ``miss``, a function of held-out rows' means, is zero."""
    curve = curve_under(calibration)
    tilt = _tilt(np.average(curve.values, axis=0, weights=weights))

    def tilted(size: float) -> Calibration:
        scores = np.maximum.accumulate(calibration.scores + size * tilt, axis=1)
        return replace(calibration, scores=scores)

    before = miss(curve.mean())
    response = (miss(curve_under(tilted(_PROBE)).mean()) - before) / _PROBE
    if response <= 0:
        return calibration
    return tilted(np.clip(-before / response, -_MAX_SHIFT, _MAX_SHIFT))


def _tilt(knots: Floats) -> Floats:
    """Return how far each score moves when chances are reweighted by ``1 + c * (y - mean)``.

    That is nearly the same for all scores of a normal law, and grows along a heavy tail.
    """
    curve = Curve.through(np.tile(knots, (len(knots), 1)))
    beyond = curve.excess_over(knots) + (knots - curve.mean()) * special.ndtr(-SCORES)
    shifts = np.maximum(beyond, 0) * np.exp(SCORES**2 / 2)
    return shifts / (shifts[_CENTRAL].max() or 1)
