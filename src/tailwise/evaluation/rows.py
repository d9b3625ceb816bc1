"""The rows of a file that can be learned from or scored, with faults named by the file's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tailwise.data import Table
from tailwise.data.columns import match_column, quoted
from tailwise.errors import DataError
from tailwise.evaluation.context import Context
from tailwise.evaluation.report.formats import counted, label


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
            self._refuse(values, values.is_null(), "a value in every row")
        return values

    def numbers(self, name: str) -> pl.Series:
        """Return a column that must have a finite number in every row."""
        values = self.table.numbers(name)
        self._refuse(values, ~values.is_finite().fill_null(False), "a finite number in every row")
        return values

    def sizes(self, name: str | None, *, positive: bool = False) -> pl.Series | None:
        """Return a column of weights or exposures. With ``positive``, none may be zero."""
        if name is None:
            return None
        values = self.numbers(name)
        self._refuse(values, values < 0, "numbers that are not negative")
        self._refuse(values, (values == 0) & positive, "numbers above zero")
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

    def _refuse(self, values: pl.Series, wrong: pl.Series, wanted: str) -> None:
        if not wrong.any():
            return
        first = wrong.arg_true()[0]
        found = "is empty" if values[first] is None else f"holds {values[first]:g}"
        others = f" ({wrong.sum():,} rows in all)" if wrong.sum() > 1 else ""
        cell = "" if values[first] is None else f"{values[first]:g}"
        skip = quoted(f"{values.name}={cell}")
        raise DataError(
            f"Column {values.name!r} must hold {wanted}, but row {self.table.lines[first]} {found}"
            f"{others}. Correct it, or leave such rows out: --skip {skip}"
        )
