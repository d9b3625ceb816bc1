"""Ridge regression whose penalties are learned, one for each group of columns."""

import numpy as np

from tailwise.arrays import Floats, Ints

_N_ROUNDS = 12
# The most that a group's prior may outweigh its data, and its data the prior.
_MAX_RATIO = 1e8
_ROUNDING = 1e-16


def fit_evidence_ridge(x: Floats, y: Floats, groups: Ints) -> Floats:
    """Return the posterior mean, with the prior variances that maximise the marginal likelihood.

    These are the fixed-point updates of MacKay (1992): a group's variance is its squared
    coefficients over the number of them that the data determines. A group that explains no more
    than noise would is shrunk to nothing.
    """
    total = float(y @ y)
    if not total or not len(groups):
        return np.zeros(len(groups))
    sizes = np.bincount(groups, np.square(x).sum(axis=0)) / np.maximum(np.bincount(groups), 1)
    # Columns that are zero but for rounding are left out, and the others get a length of about 1.
    gains = (np.where(sizes > _ROUNDING * sizes.max(), sizes, np.inf) ** -0.5)[groups]
    gram, moments = x.T @ x * np.outer(gains, gains), x.T @ y * gains / np.sqrt(total)
    penalties = np.full(len(sizes), 1 / len(y))
    for _ in range(_N_ROUNDS):
        inverse = np.linalg.inv(gram + np.diag(penalties[groups]))
        slopes = inverse @ moments
        used = np.bincount(groups, 1 - penalties[groups] * np.diag(inverse))
        noise = max(1 - slopes @ moments, 0) / len(y)
        squares = np.maximum(np.bincount(groups, slopes**2), _ROUNDING)
        penalties = np.clip(noise * used / squares, 1 / _MAX_RATIO, _MAX_RATIO)
    return slopes * gains * np.sqrt(total)
