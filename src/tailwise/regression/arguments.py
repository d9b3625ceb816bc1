"""Checks on what the caller hands to ``fit``."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from tailwise.arrays import Floats
from tailwise.data.column_kinds import as_numbers
from tailwise.data.frames import to_polars, to_series
from tailwise.errors import DataError

# Sums of squares of anything larger would overflow.
_LARGEST = 1e150


def as_seed(random_state: Any) -> int:
    """Return the integer that seeds every generator of one fit."""
    if isinstance(random_state, Integral):
        if random_state < 0:
            raise DataError(f"random_state must not be negative, but it is {random_state}.")
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def as_target(y: Any, n_rows: int) -> Floats:
    """Return one finite number for each row."""
    if y is None:
        raise DataError("TailRegressor requires y to be passed, but the target y is None.")
    return _as_column(y, "y", n_rows)


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Return one weight for each row; none is negative, and not all are zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = _as_column(sample_weight, "sample_weight", n_rows)
    _require(weights >= 0, weights, "sample_weight", "no negative number")
    if not weights.any():
        raise DataError("sample_weight must have at least one weight that is not zero.")
    return weights


def as_exposure(series: pl.Series) -> Floats:
    """Return each row's exposure, which is above zero."""
    exposure = as_numbers(series)
    valid = np.isfinite(exposure) & (exposure > 0)
    _require(valid, exposure, f"Column {series.name!r}", "an exposure above zero")
    return exposure


def _as_column(values: Any, name: str, n_rows: int) -> Floats:
    if isinstance(values, str):
        raise DataError(f"{name} takes values and not a column's name, as in table[{values!r}].")
    if not hasattr(values, "shape"):
        values = np.asarray(values)
    if len(values.shape) == 2 and values.shape[1] == 1:
        message = f"A column-vector {name} was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        values = to_polars(values).to_series()
    if tuple(values.shape) != (n_rows,):
        raise DataError(
            f"{name} must have one value for each of the {n_rows:,} rows of X, "
            f"but its shape is {tuple(values.shape)}."
        )
    label = str(getattr(values, "name", None) or name)
    numbers = as_numbers(to_series(values).alias(label))
    valid = np.abs(numbers) < _LARGEST
    _require(valid, numbers, f"Column {label!r}", f"a finite number below {_LARGEST:g}")
    return numbers


def _require(valid: np.ndarray, values: Floats, name: str, wanted: str) -> None:
    if not valid.all():
        row = int(valid.argmin())
        found = "is missing (NaN)" if np.isnan(values[row]) else f"holds {values[row]:g}"
        raise DataError(
            f"{name} must hold {wanted} in every row, but row {row + 1} {found}. "
            f"Correct it or leave it out, with any others like it ({(~valid).sum():,} in all)."
        )
