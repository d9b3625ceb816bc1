"""How much of each network's quantiles goes into the average."""

import numpy as np
from scipy import optimize, special

from tailwise.arrays import Floats
from tailwise.distribution import SCORES
from tailwise.engine.transform import Transform

_JUDGED = np.searchsorted(SCORES, special.ndtri([0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99]))
_LEVELS = special.ndtr(SCORES[_JUDGED])
# Pinball losses are small in the tails, and would count for little without this.
_LEVEL_WEIGHTS = np.exp(0.35 * SCORES[_JUDGED] ** 2)
_ROUNDING = 0.05  # Of the loss's kink, in widths of the row's 80% band.
_PULL_TO_EQUAL = 0.12  # In band widths of one row's loss.
_MIN_SHARE = 0.02


def blend_weights(
    knots: list[Floats], outcomes: Floats, weights: Floats, transform: Transform
) -> Floats:
    """Return the shares that minimise the held-out pinball loss. Slight ones become zero."""
    quantiles = np.stack([part[:, _JUDGED] for part in knots])
    mean = quantiles.mean(axis=0)
    width = mean[:, [4]] - mean[:, [0]]
    if len(knots) == 1 or not width.all():
        return np.full(len(knots), 1 / len(knots))
    deviations, errors = (quantiles - mean) / width, (outcomes[:, None] - mean) / width
    # Scores are in the target's units, where a few wide rows decide. The root tempers that.
    stakes = weights[:, None] * np.sqrt(width * transform.slope(mean[:, [3]]))
    stakes = stakes * (stakes.sum() / np.square(stakes).sum()) * _LEVEL_WEIGHTS
    stakes /= _LEVEL_WEIGHTS.sum()

    def loss_and_gradient(logits: Floats) -> tuple[float, Floats]:
        shares = special.softmax(logits)
        miss = errors - np.tensordot(shares, deviations, 1)
        size = np.sqrt(miss**2 + _ROUNDING**2)
        loss = np.vdot(stakes, (_LEVELS - 0.5) * miss + size / 2)
        slopes = -np.tensordot(deviations, stakes * (_LEVELS - 0.5 + miss / size / 2), 2)
        gradient = shares * (slopes - slopes @ shares) + _PULL_TO_EQUAL * (shares - 1 / len(shares))
        return loss - _PULL_TO_EQUAL * special.log_softmax(logits).mean(), gradient

    best = optimize.minimize(loss_and_gradient, np.zeros(len(knots)), jac=True, method="L-BFGS-B")
    shares = special.softmax(best.x)
    shares[shares < _MIN_SHARE] = 0
    return shares / shares.sum()
