"""The rows of a file that can be learned from or scored, with faults named by the file's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tailwise.data import Table
from tailwise.errors import DataError
from tailwise.evaluation.context import Context
from tailwise.evaluation.report.formats import counted, label
from tailwise.values.names import match_column


@dataclass(frozen=True)
class KnownRows:
    """The rows of a table whose target is known."""

    table: Table
    target: str

    @classmethod
    def of(cls, table: Table, target: str, progress: Callable[[str], None]) -> "KnownRows":
        """Leave out the rows without a target, and say how many there are."""
        values = table.numbers(target).fill_nan(None)
        known, name = values.is_not_null(), values.name
        if not known.any():
            raise DataError(f"Column {name!r} is empty in every row. Name one that holds numbers.")
        if not known.all():
            note = (
                f"Left out {counted(values.null_count(), 'row')} of {len(known):,} where {name!r} "
                f"is missing, starting with row {table.lines.filter(~known)[0]}."
            )
            progress(note)
            frame, lines = table.frame.filter(known), table.lines.filter(known)
            table = replace(table, frame=frame, lines=lines, notes=[*table.notes, note])
        return cls(table, name)

    def column(self, name: str | None) -> pl.Series | None:
        """Return the column that a flag names, if it names one."""
        frame = self.table.frame
        return None if name is None else frame[match_column(name, frame.columns)]

    def complete(self, name: str | None) -> pl.Series | None:
        """Return a column that must have a value in every row."""
        if (values := self.column(name)) is not None:
            self.table.require(values.is_not_null(), values, "a value in every row")
        return values

    def numbers(self, name: str) -> pl.Series:
        """Return a column that must have a finite number in every row."""
        values = self.table.numbers(name)
        self.table.require(values.is_finite(), values, "a finite number in every row")
        return values

    def sizes(self, name: str | None, *, positive: bool = False) -> pl.Series | None:
        """Return a column of weights or exposures. With ``positive``, none may be zero."""
        if name is None:
            return None
        values = self.numbers(name)
        self.table.require(values >= 0, values, "numbers that are not negative")
        if positive:
            self.table.require(values > 0, values, "numbers above zero")
        return values

    def without(self, *columns: pl.Series | None) -> pl.DataFrame:
        """Return the table but for the target and ``columns``."""
        names = {self.target, *(column.name for column in columns if column is not None)}
        return self.table.frame.select(c for c in self.table.frame if c.name not in names)

    def cite(self, context: Context, file: Path) -> Context:
        """Return ``context`` with the file's name, its row numbers, and how it was read."""
        lines = self.table.lines
        lines = lines if context.positions is None else lines.gather(context.positions)
        source = "standard input" if str(file) == "-" else label(file.name, 60)
        return replace(
            context,
            subtitle=f"{context.subtitle}, from {source}",
            row_names=lines.alias("Row in file").to_frame(),
            notes=[*self.table.notes, *context.notes],
        )
