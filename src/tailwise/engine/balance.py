"""Make the predicted means add up to the actual total, with the least change to any quantile."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES, Curve
from tailwise.engine.calibration import Calibration

_FIRST_STEP = 0.02
_MAX_STEPS = 4
# No quantile up to the 99th percentile moves by more than this many normal scores.
_MAX_SHIFT = 0.15
_CENTRAL = np.abs(SCORES) < special.ndtri(0.99)


def balance(
    calibration: Calibration,
    curve_under: Callable[[Calibration], Curve],
    carried: Floats,
    actual: float,
) -> Calibration:
    """Tilt ``calibration`` until held-out means, weighted by ``carried``, sum to ``actual``."""
    curve = curve_under(calibration)
    tilt = _tilt(curve.values.mean(axis=0))

    def tilted(size: float) -> Calibration:
        scores = np.maximum.accumulate(calibration.scores + size * tilt, axis=1)
        return replace(calibration, scores=scores)

    # The secant method.
    misses = {0.0: float(carried @ curve.mean() - actual)}
    last, size = 0.0, -math.copysign(_FIRST_STEP, misses[0.0])
    for _ in range(_MAX_STEPS):
        misses[size] = float(carried @ curve_under(tilted(size)).mean() - actual)
        slope = (misses[size] - misses[last]) / (size - last)
        if slope <= 0:
            break
        last, size = size, min(max(size - misses[size] / slope, -_MAX_SHIFT), _MAX_SHIFT)
        if abs(size - last) < _FIRST_STEP / 10:
            return tilted(size)
    return tilted(min(misses, key=lambda size: abs(misses[size])))


def carry_over(guess: Floats, weights: Floats, some: Ints) -> Floats:
    """Return weights for ``some`` rows under which their mean stands for that of all rows.

    This is the regression estimator of survey sampling, on a ``guess`` that every row has.
    """
    shares = weights[some] / weights[some].sum()
    if not np.ptp(guess[some]):
        return shares
    guess = guess / np.ptp(guess)
    mean = np.average(guess, weights=weights)
    deviations = guess[some] - shares @ guess[some]
    # Where these rows happen to vary little, a slope from them alone would be wild.
    variance = max(shares @ deviations**2, np.average((guess - mean) ** 2, weights=weights))
    return shares * (1 + deviations * (mean - shares @ guess[some]) / variance)


def _tilt(knots: Floats) -> Floats:
    """Return how far each score moves when chances are reweighted by ``1 + c * (y - mean)``.

    That is nearly the same for all scores of a normal law, and grows along a heavy tail.
    """
    curve = Curve.through(np.tile(knots, (len(knots), 1)))
    beyond = curve.excess_over(knots) + (knots - curve.mean()) * special.ndtr(-SCORES)
    shifts = np.maximum(beyond, 0) * np.exp(SCORES**2 / 2)
    return shifts / (shifts[_CENTRAL].max() or 1)
