"""The point that minimises the expected value of any loss."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_minimum

from tailwise.arrays import Floats, Ints
from tailwise.errors import DataError

PairLoss = Callable[[Floats, Floats], ArrayLike]

_PRECISION = 1e-4  # As a share of the span between the starts on either side of the best.


def minimise(loss: PairLoss, outcomes: Floats, chances: Floats, starts: Floats) -> Floats:
    """Minimise each row's expected loss over ``outcomes`` and their ``chances``, both (n, k).

    The best of ``starts`` (n, m) finds the right valley of a loss that is not convex, and a
    search between its neighbours finds the valley's floor.
    """
    risks = np.column_stack([_expected_loss(loss, start, outcomes, chances) for start in starts.T])
    best_risk = risks.min(axis=1)
    if not np.isfinite(best_risk).all():
        raise DataError("The loss must be finite for every outcome that the distribution allows.")
    best = starts[np.arange(len(starts)), risks.argmin(axis=1), None]
    low = np.where(starts < best, starts, starts.min(axis=1, keepdims=True)).max(axis=1)
    high = np.where(starts > best, starts, starts.max(axis=1, keepdims=True)).min(axis=1)

    def risk(along: Floats, rows: Ints) -> Floats:
        at = rows.astype(np.intp)  # SciPy hands them back as floats.
        return _expected_loss(loss, low[at] + along * (high - low)[at], outcomes[at], chances[at])

    # A best start at either end is approached from within, so that the three points bracket it.
    middle = np.divide(best[:, 0] - low, high - low, out=np.zeros(len(low)), where=high > low)
    bracket = np.zeros(len(low)), middle.clip(_PRECISION, 1 - _PRECISION), np.ones(len(low))
    with np.errstate(invalid="ignore"):  # Its parabolas may pass through an infinite loss.
        found = find_minimum(
            risk, bracket, args=(np.arange(len(low)),), tolerances={"xatol": _PRECISION}
        )
    return np.where(found.f_x < best_risk, low + found.x * (high - low), best[:, 0])


def _expected_loss(loss: PairLoss, point: Floats, outcomes: Floats, chances: Floats) -> Floats:
    losses = np.asarray(loss(np.repeat(point, outcomes.shape[1]), outcomes.ravel()), dtype=float)
    if losses.size != outcomes.size:
        raise DataError(
            "best_point needs a loss that gives one value for each (prediction, target) pair, "
            f"but {outcomes.size} pairs gave {losses.size}."
        )
    expected = np.einsum("nk,nk->n", losses.reshape(outcomes.shape), chances)
    return np.where(np.isnan(expected), np.inf, expected)
