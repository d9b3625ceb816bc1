"""A table's columns as one matrix of numbers and category codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.arrays import Bools, Floats32
from tailwise.errors import DataError
from tailwise.preprocessing import encoders
from tailwise.preprocessing.clocks import Clock, as_times
from tailwise.preprocessing.encoders import Categories, Column, Dates, Numbers
from tailwise.storage import MIN_ROWS_KEPT, stored
from tailwise.values.names import find_column, listed, match_column

# A number is unfamiliar once it lies this share of the training range outside it.
_RANGE_MARGIN = 0.1
_ROWS_ORDERING = 64
_DAYS_PER_YEAR = 365.2425


class Unseen(NamedTuple):
    """How many rows hold something that training never saw, and in which columns."""

    n_rows: int
    by_column: dict[str, int]


@stored("features")
@dataclass(frozen=True)
class Features:
    """How each column of the training table is encoded."""

    columns: list[Column]
    complete: list[bool]  # Whether each column had a value in every training row.
    notes: list[str]
    clocks: tuple[Clock, ...] = ()  # Their times come after the matrix's other columns.
    # A column of numbers that is the time. Like a date, it stops at the ends of training.
    time_name: str | None = None
    range_margin: float = _RANGE_MARGIN

    @classmethod
    def fit(cls, frame: pl.DataFrame, categorical: Sequence[str] = ()) -> "Features":
        limits.require_within(frame.width, limits.MAX_COLUMNS, "columns", "Drop some.")
        columns, complete, notes = [], [], []
        for series in frame.get_columns():
            column, note = encoders.learn(series, series.name in categorical)
            if column:
                columns.append(column)
                complete.append(not encoders.is_missing(series).any())
            if note:
                notes.append(note)
        return cls(columns, complete, notes)

    def settled(self, x: Floats32) -> tuple["Features", Floats32]:
        """Return the features and their training matrix ``x``, as a regressor keeps them.

        A label that few rows have is forgotten, and counts as unknown: it would say little, and
        could name a person. Columns go in an order that their values fix, not the table.
        """
        kept, notes = [], list(self.notes)
        for column, complete in zip(self.columns, self.complete, strict=True):
            values = x[:, self.slots[column.name]]
            if isinstance(column, Categories):
                codes = values[:, 0].astype(int)
                is_common = np.bincount(codes, minlength=column.n_codes) >= MIN_ROWS_KEPT
                if not is_common.any():
                    notes.append(
                        f"No label in column {column.name!r} has {MIN_ROWS_KEPT} rows, "
                        "so it is left out."
                    )
                    continue
                column = column.keeping(is_common)
                values[:, 0] = np.where(is_common, is_common.cumsum() - 1, np.nan)[codes]
            ranks = np.argsort(values[:_ROWS_ORDERING, 0], kind="stable").tolist()
            kept.append(((ranks, column.name), column, complete, values))
        if not kept:
            return Features([], [], notes), np.zeros((len(x), 1), np.float32)
        _, columns, completes, parts = zip(*sorted(kept, key=lambda item: item[0]), strict=True)
        return Features(list(columns), list(completes), notes), np.hstack(parts)

    def with_clocks(self, time: pl.Series | None) -> "Features":
        """Return the features with a clock for the column ``time``, or else for each of dates."""
        clocks = {
            c.name: Clock(
                c.name,
                c.last,
                span,
                c.format,
                _DAYS_PER_YEAR / span if "year" in c.cycles else None,
            )
            for c in self.columns
            if isinstance(c, Dates)
            and (span := c.last - c.first)
            and (time is None or c.name == time.name)
        }
        if time is not None and not clocks and time.name in self.slots:
            times = as_times(time)
            clocks[time.name] = Clock(time.name, float(times.max()), float(np.ptp(times)) or 1.0)
        return replace(
            self, clocks=tuple(clocks.values()), time_name=None if time is None else time.name
        )

    @property
    def used(self) -> list[str]:
        """The names of the table's columns that are read."""
        return [column.name for column in self.columns]

    @cached_property
    def slots(self) -> dict[str, list[int]]:
        """For each column that is read, the columns of the matrix that it fills."""
        ends = np.cumsum([column.width for column in self.columns])
        pairs = zip(self.columns, ends, strict=True)
        return {column.name: list(range(end - column.width, end)) for column, end in pairs}

    @property
    def n_categories(self) -> tuple[int, ...]:
        """For each column of the matrix, its number of codes, or 0 if it holds numbers."""
        return tuple(
            column.n_codes if isinstance(column, Categories) else 0
            for column in self.columns
            for _ in range(column.width)
        ) or (0,)

    def date_format(self, name: str) -> str | None:
        """Return what came first in the dates of a training column, if it held dates."""
        formats = {
            column.name: column.format for column in self.columns if isinstance(column, Dates)
        }
        return formats.get(name)

    def encode(self, frame: pl.DataFrame) -> Floats32:
        """Return the matrix. Without a usable column, it is one column of zeros."""
        x = np.zeros((frame.height, len(self.n_categories)), np.float32)
        for column, series in zip(self.columns, self._find(frame), strict=True):
            first = self.slots[column.name][0]
            x[:, first : first + column.width] = column.encode(series)
            if isinstance(column, Numbers) and column.name == self.time_name:
                x[:, first] = x[:, first].clip(*_encoded_range(column))
        return x

    def times(self, frame: pl.DataFrame) -> Floats32:
        """Return each clock's time, (n, clocks)."""
        times = [
            clock.read(frame[match_column(clock.name, frame.columns)]) for clock in self.clocks
        ]
        return np.array(times, np.float32).reshape(len(times), frame.height).T

    def unfamiliar(self, frame: pl.DataFrame) -> Bools:
        """Mark each cell, (n, used), that is a new label, a far-out number, or a first gap."""
        x, marks = self.encode(frame), np.zeros((frame.height, len(self.columns)), bool)
        for mark, column, complete in zip(marks.T, self.columns, self.complete, strict=True):
            values = x[:, self.slots[column.name][0]]
            mark |= np.isnan(values) & (complete or isinstance(column, Categories))
            if isinstance(column, Numbers):
                low, high = _encoded_range(column)
                mark |= np.maximum(low - values, values - high) > self.range_margin * (high - low)
        return marks

    def _find(self, frame: pl.DataFrame) -> list[pl.Series]:
        by_name = {series.name: series for series in frame.get_columns()}
        names = [
            name if name in by_name else find_column(name, frame.columns) for name in self.used
        ]
        if absent := [name for name, found in zip(self.used, names, strict=True) if found is None]:
            raise DataError(
                f"The model needs {listed(absent)}, which the table lacks. "
                f"Its columns are {listed(frame.columns)}."
            )
        return [by_name[name] for name in names if name is not None]


def _encoded_range(column: Numbers) -> Floats32:
    return column.encode(pl.Series([column.low, column.high]))[:, 0].astype(np.float32)
