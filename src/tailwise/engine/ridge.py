"""Ridge regression on each fold. Its straight lines are what trees draw worst.

One pass over the rows serves every fold and penalty, where ``RidgeCV`` would make one for each.
"""

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints

_PENALTIES = (3.0, 30.0, 150.0, 1000.0, 10_000.0)


def fit_ridge(x: Floats32, y: Floats, weights: Floats, folds: Ints) -> tuple[Floats, Floats]:
    """Return the folds' mean coefficients, and each row's prediction by the other folds.

    ``x`` and ``y`` are standardised. The penalty is the one that predicts those rows best.
    """
    members = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    products = np.stack([_products(x[rows], y[rows], weights[rows]) for rows in members])
    others = products.sum(axis=0) - products
    identity = np.diag(np.r_[0.01, np.ones(x.shape[1])])  # The intercept is nearly free.
    fits = [
        np.linalg.solve(others[:, :-1, :-1] + penalty * identity, others[:, :-1, -1:])[..., 0]
        for penalty in _PENALTIES
    ]

    def held_out_error(coefficients: Floats) -> float:
        signed = np.column_stack([coefficients, -np.ones(len(members))])
        return float(np.vdot(signed, products @ signed[..., None]))

    best = min(fits, key=held_out_error)
    held_out = np.empty(len(y))
    for rows, coefficients in zip(members, best, strict=True):
        held_out[rows] = predict_ridge(coefficients, x[rows])
    return best.mean(axis=0), held_out


def predict_ridge(coefficients: Floats, x: Floats32) -> Floats:
    return coefficients[0] + x @ coefficients[1:]


def _products(x: Floats32, y: Floats, weights: Floats) -> Floats:
    """Return the weighted sums of products of the columns (1, x, y)."""
    used = weights > 0
    columns = np.column_stack([np.ones(len(y)), x, y])[used] * np.sqrt(weights[used, None])
    return columns.T @ columns
