"""How much of each network's quantiles goes into the average."""

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.distribution import SCORES
from tailwise.models.transform import Transform

_JUDGED = np.searchsorted(SCORES, special.ndtri([0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99]))
_STEPS = 40


def blend_weights(
    knots: list[Floats], outcomes: Floats, weights: Floats, transform: Transform
) -> Floats:
    """Minimise the held-out pinball loss, in the target's units, by exponentiated gradient."""
    shares = np.full(len(knots), 1 / len(knots))
    if len(knots) == 1:
        return shares
    quantiles = np.stack([transform.inverse(part[:, _JUDGED]) for part in knots])
    actual, levels = transform.inverse(outcomes)[:, None], special.ndtr(SCORES[_JUDGED])
    deviations = (quantiles - quantiles.mean(axis=0)) * weights[:, None]
    size = np.abs(deviations).sum() / len(knots)
    for _ in range(_STEPS if size else 0):
        above = np.tensordot(shares, quantiles, 1) > actual
        shares = shares * np.exp(-5 * np.tensordot(deviations, above - levels, 2) / size)
        shares /= shares.sum()
    return shares
