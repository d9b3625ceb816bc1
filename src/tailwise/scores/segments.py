"""Errors of a point prediction on the normal and the extreme rows. Not proper scores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tailwise.arrays import Floats
from tailwise.checks import as_column, as_weights
from tailwise.errors import DataError

EXTREME_LEVEL = 0.85


@dataclass(frozen=True)
class Errors:
    """The errors of some rows. A figure that no row defines is ``nan``.

    Attributes
    ----------
    n_rows : int
    mape : float
        The mean of ``|error| / |y|`` over the rows where ``y`` is not zero. 0.1 is 10%.
    mae, rmse : float
        In the target's units.
    bias : float
        The sum of ``point - y`` over the sum of ``|y|``. -0.1 is 10% too low.
    """

    n_rows: int
    mape: float
    mae: float
    rmse: float
    bias: float


@dataclass(frozen=True)
class Segments:
    """The errors of the rows up to ``threshold``, and of those above it."""

    threshold: float
    normal: Errors
    extreme: Errors


def point_errors(y: ArrayLike, point: ArrayLike, weights: ArrayLike | None = None) -> Errors:
    """Return the weighted errors of point predictions, all of shape (n,).

    Examples
    --------
    >>> point_errors([100, 300], [150, 150]).bias
    -0.25
    """
    actual = as_column(y, "y")
    error = as_column(point, "The predictions", len(actual)) - actual
    weight = as_weights(weights, len(actual))
    size, miss = np.abs(actual), np.abs(error)
    nonzero = size > 0
    return Errors(
        n_rows=len(actual),
        mape=ratio(weight[nonzero] @ (miss[nonzero] / size[nonzero]), weight[nonzero].sum()),
        mae=ratio(weight @ miss, weight.sum()),
        rmse=ratio(weight @ error**2, weight.sum()) ** 0.5,
        bias=ratio(weight @ error, weight @ size),
    )


def segment_errors(
    y: ArrayLike,
    point: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    by: Literal["actual", "predicted"] = "actual",
    threshold: float | None = None,
) -> Segments:
    """Return the errors of the normal 85% of the rows and of the extreme 15%.

    Even the true mean is too low on the rows that turned out largest, so only a split
    ``by="predicted"`` can show a fault. ``threshold`` replaces the 85th percentile of these
    rows, for example by that of the training target.

    Examples
    --------
    >>> segment_errors([100, 100, 400], [110, 90, 200], threshold=300).extreme.mape
    0.5
    """
    if by not in ("actual", "predicted"):
        raise DataError(f"by must be 'actual' or 'predicted', but got {by!r}.")
    actual = as_column(y, "y")
    predicted = as_column(point, "The predictions", len(actual))
    weight = as_weights(weights, len(actual))
    key = actual if by == "actual" else predicted
    cut = weighted_quantile(key, EXTREME_LEVEL, weight).item() if threshold is None else threshold
    normal, extreme = (
        point_errors(actual[rows], predicted[rows], weight[rows])
        for rows in (key <= cut, key > cut)
    )
    return Segments(float(cut), normal, extreme)


def weighted_quantile(values: Floats, levels: ArrayLike, weights: Floats) -> Floats:
    """Return the smallest of ``values`` with at least each level's share of the weight up to it."""
    if not weights.any():
        raise DataError("There are no rows with a weight above 0 to score.")
    # Equal weights need no full sort.
    uneven = weights if np.ptp(weights) else None
    grid = np.asarray(levels, dtype=float)
    return np.quantile(values, grid, weights=uneven, method="inverted_cdf")


def ratio(top: float | Floats, bottom: float | Floats) -> float:
    """Divide two sums; ``nan`` where there is nothing to divide by."""
    return float(top / bottom) if bottom else float("nan")
