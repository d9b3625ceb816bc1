"""Targets, weights and exposures from whatever holds them: arrays, lists, series or text."""

import warnings
from typing import Any

import numpy as np
import polars as pl
from sklearn.exceptions import DataConversionWarning

from tailwise import checks
from tailwise.arrays import Floats
from tailwise.errors import DataError
from tailwise.preprocessing.encoders import as_numbers
from tailwise.preprocessing.frames import to_polars, to_series


def as_target(y: Any, n_rows: int) -> Floats:
    """Return one finite number for each row."""
    if y is None:
        raise DataError("TailRegressor requires y to be passed, but the target y is None.")
    return _read(y, "y", n_rows)


def as_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    """Return one weight for each row; none is negative, and not all are zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = _read(sample_weight, "sample_weight", n_rows)
    checks.as_weights(weights, n_rows, "sample_weight")
    if not weights.any():
        raise DataError("sample_weight must have at least one weight that is not zero.")
    return weights


def as_exposure(series: pl.Series) -> Floats:
    """Return each row's exposure, which is above zero."""
    exposure = as_numbers(series)
    valid = np.isfinite(exposure) & (exposure > 0)
    checks.require_rows(valid, exposure, f"Column {series.name!r}", "an exposure above zero")
    return exposure


def _read(values: Any, name: str, n_rows: int) -> Floats:
    if isinstance(values, str):
        raise DataError(f"{name} takes values and not a column's name, as in table[{values!r}].")
    if not hasattr(values, "shape"):
        values = np.asarray(values)
    if len(values.shape) == 2 and values.shape[1] == 1:
        message = f"A column-vector {name} was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=7)
        values = to_polars(values).to_series()
    if tuple(values.shape) != (n_rows,):
        raise DataError(
            f"{name} must have one value for each of the {n_rows:,} rows of X, "
            f"but its shape is {tuple(values.shape)}."
        )
    label = str(getattr(values, "name", None) or name)
    return checks.as_column(as_numbers(to_series(values).alias(label)), f"Column {label!r}")
