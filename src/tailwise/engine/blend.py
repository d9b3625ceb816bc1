"""How much of each member's quantiles goes into their average."""

import numpy as np
from scipy import optimize, special

from tailwise.arrays import Floats
from tailwise.engine.members import Observed, Predictions

_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99])
_SCORES = special.ndtri(_LEVELS)
# Pinball losses are small in the tails, and would count for little without this.
_LEVEL_WEIGHTS = special.softmax(0.35 * _SCORES**2)
_ROUNDING = 0.05  # Of the loss's kink, in widths of the row's 80% band.
_PRIOR_WORTH = 0.12  # In band widths of one independent row's loss.
_MIN_WEIGHT = 0.02


def blend_weights(
    predicted: Predictions, observed: Observed, prior: Floats | None = None
) -> Floats:
    """Return the members' weights: the mode of a Gibbs posterior (Bissiri et al. 2016).

    They minimise the out-of-fold pinball loss of the averaged quantiles, less
    ``sum(prior * log(weights))``: a Dirichlet prior whose mode is ``prior / sum(prior)``. Without
    one, it is a slight pull to equal weights. Slight weights become zero, which saves their time.

    The loss is in widths of each row's band, and is summed over ``design_effect`` times fewer rows
    than there are, where rows share their errors.
    """
    n_members = predicted.members.n_members
    counts = np.full(n_members, _PRIOR_WORTH / n_members) if prior is None else prior
    if n_members == 1:
        return np.ones(1)
    quantiles = np.stack([predicted.members.at(_SCORES[None], one) for one in np.eye(n_members)])
    mean = np.tensordot(counts / counts.sum(), quantiles, 1)
    if not (rows := np.flatnonzero(mean[:, -1] > mean[:, 0])).size:
        return counts / counts.sum()
    predicted, observed, mean = predicted[rows], observed[rows], mean[rows]
    width = np.maximum(mean[:, [4]] - mean[:, [0]], (mean[:, [-1]] - mean[:, [0]]) / 4)
    deviations = (quantiles[:, rows] - mean) / width
    errors = (predicted.standardise(observed.y)[:, None] - mean) / width
    floor, ceiling = (
        ((none if bound is None else predicted.standardise(bound)[:, None]) - mean) / width
        for bound, none in ((predicted.lower, -np.inf), (predicted.upper, np.inf))
    )
    # Scores are in the target's units, where a few wide rows decide. The root tempers that.
    spans = np.ptp(predicted.restore(mean), axis=1) / (
        1 if observed.sizes is None else observed.sizes
    )
    stakes = observed.weights * np.sqrt(spans)
    stakes = np.outer(
        stakes * stakes.sum() / (stakes @ stakes or 1) / observed.design_effect, _LEVEL_WEIGHTS
    )

    def loss_and_gradient(logits: Floats) -> tuple[float, Floats]:
        shares = special.softmax(logits)
        blended = np.tensordot(shares, deviations, 1)
        miss = errors - np.clip(blended, floor, ceiling)
        size = np.sqrt(miss**2 + _ROUNDING**2)
        loss = np.vdot(stakes, (_LEVELS - 0.5) * miss + size / 2)
        by_row = (
            stakes * (_LEVELS - 0.5 + miss / size / 2) * ((blended > floor) & (blended < ceiling))
        )
        slopes = -np.tensordot(deviations, by_row, 2)
        gradient = shares * (slopes - slopes @ shares + counts.sum()) - counts
        return loss - counts @ special.log_softmax(logits), gradient

    best = optimize.minimize(loss_and_gradient, np.zeros(n_members), jac=True, method="L-BFGS-B")
    shares = special.softmax(best.x)
    shares[shares < _MIN_WEIGHT] = 0
    return shares / shares.sum()
