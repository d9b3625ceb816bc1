"""A table's columns as one matrix of numbers and category codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.arrays import Bools, Floats32
from tailwise.errors import DataError
from tailwise.preprocessing import encoders
from tailwise.preprocessing.encoders import Categories, Column, Dates
from tailwise.storage import stored
from tailwise.values.names import find_column, listed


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
        return x

    def count_unseen(self, frame: pl.DataFrame) -> Unseen:
        """Count the rows with a new category, or with a gap in a column that had none."""
        x, counts = self.encode(frame), {}
        affected: Bools = np.zeros(frame.height, bool)
        for column, complete in zip(self.columns, self.complete, strict=True):
            unknown = np.isnan(x[:, self.slots[column.name][0]])
            if (complete or isinstance(column, Categories)) and unknown.any():
                counts[column.name] = int(unknown.sum())
                affected |= unknown
        return Unseen(int(affected.sum()), counts)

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
