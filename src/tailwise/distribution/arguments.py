"""Checks on the levels and limits that users pass to a distribution."""

import numpy as np
from numpy.typing import ArrayLike

from tailwise.arrays import Floats
from tailwise.errors import DataError

# Stands in for an infinite limit: past every outcome, and its square is still finite.
_FAR = 1e150


def as_levels(levels: ArrayLike, name: str = "level") -> Floats:
    """Return one level or several as a 1-D array, each strictly between 0 and 1."""
    values = np.atleast_1d(_as_numbers(levels, name))
    if values.ndim > 1:
        raise DataError(f"Give one {name} or a flat list, not an array of shape {values.shape}.")
    if (bad := ~((values > 0) & (values < 1))).any():
        raise DataError(
            f"A {name} must lie strictly between 0 and 1, but one is {values[bad][0]:g}. "
            "Write 95% as 0.95."
        )
    return values


def as_row_values(limit: ArrayLike, n_rows: int) -> Floats:
    """Return one number, or one for each row, with shape (n_rows,)."""
    values = _as_numbers(limit, "limit")
    if values.shape not in ((), (1,), (n_rows,)):
        raise DataError(
            f"Give one limit, or one for each of the {n_rows} rows, not shape {values.shape}."
        )
    if np.isnan(values).any():
        raise DataError("A limit must be a number, but one is missing.")
    return np.broadcast_to(np.clip(values, -_FAR, _FAR), n_rows)


def _as_numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"A {name} must be a number ({error}).") from error
