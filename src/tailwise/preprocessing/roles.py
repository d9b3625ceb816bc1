"""The roles of a history's columns, and the checks on their cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from tailwise.errors import DataError
from tailwise.preprocessing.frames import to_polars
from tailwise.storage import stored
from tailwise.values import dates
from tailwise.values.kinds import as_floats, as_times, is_text
from tailwise.values.names import find_column, match_column

DEFAULT_ID = "unique_id"
_PATTERN = re.compile(r"(\*|\^.*\$) *", re.DOTALL)
_LARGEST = 1e100  # Sums of squares of anything much larger would overflow.


@stored("history/roles")
@dataclass(frozen=True)
class Columns:
    """Column names by role. ``id`` is None where the history is one series without an id."""

    id: str | None
    time: str
    target: str
    per: str | None = None
    weight: str | None = None
    known: tuple[str, ...] = ()
    date_order: str | None = None  # Settles times that are ambiguous text.

    @property
    def keys(self) -> list[str]:
        return [self.time] if self.id is None else [self.id, self.time]

    def matched(self, frame: pl.DataFrame) -> "Columns":
        """Return the names as ``frame`` spells them. Only the default id may be absent."""
        names = frame.columns

        def match(name: str | None, argument: str) -> str | None:
            return None if name is None else _match(name, names, argument)

        found = Columns(
            find_column(DEFAULT_ID, names) if self.id == DEFAULT_ID else match(self.id, "id_col"),
            _match(self.time, names, "time_col"),
            _match(self.target, names, "target_col"),
            match(self.per, "per_col"),
            match(self.weight, "weight_col"),
            tuple(dict.fromkeys(_match(name, names, "known_cols") for name in self.known)),
        )
        roles = [*found.keys, found.target]
        for name in (*roles, found.per, *found.known):
            if name in roles and [*roles, found.per, *found.known].count(name) > 1:
                raise DataError(f"Column {name!r} is given two roles. Name another for one.")
        if is_text(times := frame[found.time]):
            return replace(found, date_order=dates.find_format(times.cast(pl.String)))
        return found

    def adopt(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Respell a later frame's columns as they were at fitting."""
        needed = filter(None, [*self.keys, self.target, self.per, *self.known])
        return frame.rename({match_column(name, frame.columns): name for name in needed})

    def with_ids_of(self, frame: pl.DataFrame) -> "Columns":
        """Let a model of one unnamed series forecast several."""
        return replace(self, id=self.id or find_column(DEFAULT_ID, frame.columns))

    def future_names(self, names: Sequence[str]) -> list[str]:
        """Return the columns that are read from a frame of coming values."""
        has_id = self.id is not None and find_column(self.id, names) is not None
        return [*(self.keys if has_id else [self.time]), *self.known]

    def describe(self, frame: pl.DataFrame, row: int) -> str:
        """Name one row's series and time, for a message."""
        when = frame[self.time][int(row)]
        if self.id is None or self.id not in frame.schema:
            return f"at {when}"
        return f"in {frame[self.id][int(row)]!r} at {when}"


def as_frame(history: Any) -> pl.DataFrame:
    """Return a history as polars. A pandas index that is named, or holds times, is a column."""
    if is_pandas_series(history):
        history = history.to_frame("y" if history.name is None else history.name)
    if is_pandas_dataframe(history):
        index = history.index
        if index.names == [None] and index.inferred_type in ("datetime64", "date", "period"):
            history = history.rename_axis("ds")
        if names := [n for n in history.index.names if n is not None and n not in history.columns]:
            history = history.reset_index(names)
    elif isinstance(history, np.ndarray | pl.Series):
        raise DataError(
            "A history must be a data frame with a time column and a target column, such as "
            "pl.DataFrame({'ds': range(len(values)), 'y': values})."
        )
    return pl.DataFrame([column.alias(padded(column.name)) for column in to_polars(history)])


def padded(name: str) -> str:
    """Return a column's name as it is kept inside: with one more space, if it is like a pattern.

    Polars takes "*" and "^a$" for patterns, even in the methods of a series of that name.
    """
    return f"{name} " if _PATTERN.fullmatch(name) else name


def unpadded(name: str) -> str:
    """Undo ``padded``."""
    return name.removesuffix(" ") if _PATTERN.fullmatch(name) else name


def _match(name: str, names: Sequence[str], argument: str) -> str:
    try:
        return match_column(padded(str(name)), names)
    except DataError as error:
        raise DataError(f"{error} Name the right one with {argument}=.") from None


def adopt_names(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Return the columns ``names`` of ``frame``, whatever their case or padding there."""
    return frame.select(frame[match_column(name, frame.columns)].alias(name) for name in names)


def beside(own: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """Put our columns after the user's, none of which may be overwritten."""
    if clash := [name for name in added.columns if name in own.schema]:
        raise DataError(f"The results have a column {clash[0]!r} of their own. Rename yours.")
    return pl.DataFrame([*(column.alias(unpadded(column.name)) for column in own), *added])


def read_keys(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """Check that each row has an id and a time, and parse the times."""
    if not len(frame):
        raise DataError("There are no rows. Give one for each series and time.")
    for name in (name for name in columns.keys if name in frame.schema):
        column = frame[name].fill_nan(None) if frame[name].dtype.is_float() else frame[name]
        if column.has_nulls():
            row = column.is_null().arg_max() or 0
            raise DataError(
                f"Column {name!r} is empty in row {row + 1}, {columns.describe(frame, row)}. "
                "Fill it in, or drop the row."
            )
    return frame.with_columns(as_times(frame[columns.time], columns.date_order))


def read_numbers(frame: pl.DataFrame, name: str, columns: Columns) -> pl.Series:
    """Return a column as finite floats, with null where a value is missing."""
    column = frame[name]
    values = as_floats(column)
    if (bad := (values.fill_nan(0).abs() > _LARGEST).fill_null(column.is_not_null())).any():
        row = bad.arg_max() or 0
        raise DataError(
            f"Column {name!r} must hold finite numbers below {_LARGEST:g}, but holds "
            f"{column[row]!r} {columns.describe(frame, row)}. Correct it, or leave it empty."
        )
    return values.fill_nan(None)
