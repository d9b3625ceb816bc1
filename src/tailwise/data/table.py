"""A file's data, with the number that each row had in the file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from tailwise.data.columns.conversion import ColumnConverter
from tailwise.data.formats.blocks import ROW, without_columns
from tailwise.data.reading import ColumnType, Reading, ReadOptions
from tailwise.errors import DataError
from tailwise.values import numbers
from tailwise.values.cells import is_missing_word
from tailwise.values.names import listed, match_column, quoted

_MOST_PROBLEMS = 5


class ReadWarning(UserWarning):
    """Something in a file was not read as data. ``skipped`` lists each row that was left out."""

    def __init__(self, message: str, skipped: pl.DataFrame | None = None) -> None:
        super().__init__(message)
        self.skipped = skipped


@dataclass(frozen=True)
class Table:
    """A file's data, and how it was read.

    ``lines`` holds each row's number in the file, and ``skipped`` the row, reason and text of
    each row that is not data. ``index`` names the columns in which a frame's index was saved.
    """

    frame: pl.DataFrame
    reading: Reading
    lines: pl.Series
    skipped: pl.DataFrame
    notes: list[str]
    problems: list[str]
    index: tuple[str, ...] = ()

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(self.frame.columns)

    def settled(self, source: object) -> "Table":
        """Return the table, or raise a ``DataError`` if it has problems or no rows."""
        raise_problems(self.problems)
        if self.frame.is_empty():
            raise DataError(f"{source} has no rows of data. See tailwise inspect.")
        return self

    def without_index(self, names: Sequence[str] | None = None) -> "Table":
        """Drop ``names``, or the whole index: it is no feature, and may give the target away."""
        names = self.index if names is None else names
        if not names or len(names) == self.frame.width:
            return self
        types = {name: type for name, type in self.reading.columns.items() if name not in names}
        note = f"Left out {listed(names)}, which is the unnamed index of a saved frame."
        frame, reading = without_columns(self.frame, names), replace(self.reading, columns=types)
        return replace(self, frame=frame, reading=reading, notes=[*self.notes, note], index=())

    def numbers(self, name: str) -> pl.Series:
        """Return a column as Float64, or raise a ``DataError``. Durations are in seconds."""
        column = self.frame[match_column(name, self._names)]
        if column.dtype == pl.Duration:
            return column.dt.total_microseconds() / 1e6
        if not column.dtype.is_numeric() and column.dtype != pl.Boolean:
            text = column.cast(pl.String, strict=False)
            if not (numbers.is_number(text).any() or is_missing_word(text.drop_nulls()).all()):
                numeric = [c.name for c in self.frame if c.dtype.is_numeric()]
                raise DataError(
                    f"Column {column.name!r} must hold numbers, but has none: row {self.lines[0]} "
                    f"holds {str(column[0])[:60]!r}. "
                    + (
                        f"Those with numbers are {listed(numeric)}."
                        if numeric
                        else "No column has."
                    )
                )
            known = Reading(
                ReadOptions(), self.reading.dialect, {column.name: ColumnType("number")}
            )
            cells = pl.DataFrame([self.lines.alias(ROW), text])
            options = ReadOptions(strays=self.reading.options.strays)
            converter = ColumnConverter(cells, options, self.reading.dialect, known)
            column = converter.convert([column.name]).to_series()
            raise_problems(converter.problems)
        return column.cast(pl.Float64)

    def require(self, valid: pl.Series, values: pl.Series, wanted: str) -> None:
        """Raise a ``DataError`` naming the first row whose number in ``values`` is not valid."""
        if (wrong := ~valid.fill_null(False)).any():
            first = wrong.arg_true()[0]
            cell = "" if values[first] is None else f"{values[first]:.15g}"
            others = f" ({wrong.sum():,} rows in all)" if wrong.sum() > 1 else ""
            raise DataError(
                f"Column {values.name!r} must hold {wanted}, but row {self.lines[first]} "
                f"{f'holds {cell}' if cell else 'is empty'}{others}. Correct it, or leave such "
                f"rows out: --skip {quoted(f'{values.name}={cell}')}"
            )


def raise_problems(problems: list[str]) -> None:
    """Raise one ``DataError`` for the first few problems, if there are any."""
    shown = problems[:_MOST_PROBLEMS]
    if n_more := len(problems) - len(shown):
        shown.append(f"{n_more:,} more columns have problems; tailwise inspect lists them.")
    if shown:
        raise DataError("\n".join(shown))
