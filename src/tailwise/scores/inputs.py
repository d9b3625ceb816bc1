"""Checks on the arrays that the scores are given."""

import numpy as np
from numpy.typing import ArrayLike

from tailwise.arrays import Floats
from tailwise.errors import DataError

_LARGEST = 1e150  # Sums of squares of anything larger would overflow.


def as_column(values: ArrayLike, name: str, n_rows: int | None = None) -> Floats:
    """Return one finite number for each row, of shape (n,). Shape (n, 1) is accepted too."""
    try:
        column = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers: {error}.") from None
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1 or n_rows not in (None, len(column)):
        rows = "row" if n_rows is None else f"of the {n_rows:,} rows"
        raise DataError(f"{name} must hold one number for each {rows}, not shape {column.shape}.")
    if not (valid := np.abs(column) < _LARGEST).all():
        row = int(np.argmin(valid))
        raise DataError(
            f"{name} must be finite and below {_LARGEST:g}, but index {row} holds {column[row]}. "
            "Leave that row out."
        )
    return column


def as_weights(weights: ArrayLike | None, n_rows: int, name: str = "The weights") -> Floats:
    """Return weights of shape (n,) that are not negative: all 1 if none are given."""
    if weights is None:
        return np.ones(n_rows)
    column = as_column(weights, name, n_rows)
    if (column < 0).any():
        row = int(np.argmin(column))
        raise DataError(f"{name} must not be negative, but index {row} holds {column[row]}.")
    return column
