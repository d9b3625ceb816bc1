"""The point that minimises the expected value of any loss."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tailwise.arrays import Floats
from tailwise.errors import DataError

PairLoss = Callable[[Floats, Floats], ArrayLike]

_GOLDEN = (np.sqrt(5) - 1) / 2
_SEARCH_STEPS = 20  # Narrows the bracket 15,000 times.


def minimise(loss: PairLoss, outcomes: Floats, chances: Floats, starts: Floats) -> Floats:
    """Minimise each row's expected loss over ``outcomes`` and their ``chances``, both (n, k).

    The best of ``starts`` (n, m) finds the right valley of a loss that is not convex, and a
    golden-section search between its neighbours finds the valley's floor.
    """

    def risk(point: Floats) -> Floats:
        return _expected_loss(loss, point, outcomes, chances)

    risks = np.column_stack([risk(start) for start in starts.T])
    best_risk = risks.min(axis=1)
    if not np.isfinite(best_risk).all():
        raise DataError("The loss must be finite for every outcome that the distribution allows.")
    best = starts[np.arange(len(starts)), risks.argmin(axis=1), None]
    low = np.where(starts < best, starts, starts.min(axis=1, keepdims=True)).max(axis=1)
    high = np.where(starts > best, starts, starts.max(axis=1, keepdims=True)).min(axis=1)
    point, point_risk = _golden_section(risk, low, high)
    return np.where(point_risk < best_risk, point, best[:, 0])


def _expected_loss(loss: PairLoss, point: Floats, outcomes: Floats, chances: Floats) -> Floats:
    losses = np.asarray(loss(np.repeat(point, outcomes.shape[1]), outcomes.ravel()), dtype=float)
    if losses.size != outcomes.size:
        raise DataError(
            "best_point needs a loss that gives one value for each (prediction, target) pair, "
            f"but {outcomes.size} pairs gave {losses.size}."
        )
    expected = np.einsum("nk,nk->n", losses.reshape(outcomes.shape), chances)
    return np.where(np.isnan(expected), np.inf, expected)


def _golden_section(
    risk: Callable[[Floats], Floats], near: Floats, far: Floats
) -> tuple[Floats, Floats]:
    """Search between two ends; the best point so far always lies closer to ``near``."""
    best = far + _GOLDEN * (near - far)
    best_risk = risk(best)
    for _ in range(_SEARCH_STEPS):
        trial = near + _GOLDEN * (far - near)
        trial_risk = risk(trial)
        better = trial_risk < best_risk
        near, far = np.where(better, best, trial), np.where(better, far, near)
        best, best_risk = np.where(better, trial, best), np.minimum(trial_risk, best_risk)
    return best, best_risk
