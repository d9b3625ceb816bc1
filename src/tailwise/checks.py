"""Checks on the arguments and arrays that users pass. Each is made once, at the boundary."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tailwise import limits
from tailwise.arrays import Bools, Floats
from tailwise.errors import DataError

# Sums of squares of anything larger would overflow. It also stands in for an infinite limit.
LARGEST = 1e150


def as_seed(random_state: Any) -> int:
    """Return the integer that seeds every generator of one fit."""
    if isinstance(random_state, Integral):
        if random_state < 0:
            raise DataError(f"random_state must not be negative, but it is {random_state}.")
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if not isinstance(random_state, np.random.RandomState):
        raise DataError(f"random_state must be a whole number or None, not {random_state!r}.")
    return int(random_state.randint(2**31))


def as_count(value: Any, name: str, least: int = 1, most: int = limits.MAX_HORIZON) -> int:
    """Return ``value``, which must be a whole number of steps or origins."""
    if (
        not isinstance(value, Integral)
        or isinstance(value, bool)
        or not least <= int(value) <= most
    ):
        raise DataError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def as_list(values: Any) -> list[Any]:
    """Return none, one or several values as a list."""
    if values is None:
        return []
    return [values] if isinstance(values, str) or not hasattr(values, "__iter__") else list(values)


def require_choice(value: Any, name: str, known: Collection[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise DataError(f"{name} must be one of {', '.join(known)}, not {value!r}.")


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
    require_rows(np.abs(column) < LARGEST, column, name, f"a finite number below {LARGEST:g}")
    return column


def as_weights(weights: ArrayLike | None, n_rows: int, name: str = "The weights") -> Floats:
    """Return weights of shape (n,) that are not negative: all 1 if none are given."""
    if weights is None:
        return np.ones(n_rows)
    column = as_column(weights, name, n_rows)
    require_rows(column >= 0, column, name, "no negative number")
    return column


def require_rows(valid: Bools, values: Floats, name: str, wanted: str) -> None:
    """Name the first row that is not ``valid``, counting from 1."""
    if not valid.all():
        row = int(valid.argmin())
        found = "is missing (NaN)" if np.isnan(values[row]) else f"holds {values[row]:g}"
        raise DataError(
            f"{name} must hold {wanted} in every row, but row {row + 1} {found}. "
            f"Correct it or leave it out, with any others like it ({(~valid).sum():,} in all)."
        )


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
    return np.broadcast_to(np.clip(values, -LARGEST, LARGEST), n_rows)


def _as_numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"A {name} must be a number ({error}).") from error
