"""How to read a file, and how one was read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Literal

from tailwise.errors import DataError
from tailwise.storage import stored
from tailwise.values.days import ORDERS
from tailwise.values.kinds import Kind
from tailwise.values.names import find_column


def row_numbers(text: str, rule: str) -> list[int]:
    """Return the rows in "5" or "5,9". ``rule`` begins the message if ``text`` is anything else."""
    if not re.fullmatch(r"\s*[0-9]{1,15}\s*(?:,\s*[0-9]{1,15}\s*)*", text):
        raise DataError(f"{rule} row numbers, such as 5 or 5,9, and not {text!r}.")
    return [int(row) for row in text.split(",")]


@stored("file/options")
@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. :func:`tailwise.read_table` describes each field."""

    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    skip: Sequence[str] = ()
    sheet: str | int | None = None
    header: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    keep: Sequence[int] = ()
    strays: Literal["error", "missing"] | None = None

    def __post_init__(self) -> None:
        for name in ("drop", "categorical", "missing", "skip", "keep"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str | Real) else given
            object.__setattr__(self, name, tuple(str(value) for value in values))
        kept = (row for entry in self.keep for row in row_numbers(str(entry), "--keep takes"))
        object.__setattr__(self, "keep", tuple(kept))
        if self.strays not in (None, "error", "missing"):
            raise DataError(f"--strays must be error or missing, not {self.strays!r}.")
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if (mark := self.delimiter) is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise DataError(f"--delimiter must be one plain character or 'tab', not {mark!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *ORDERS):
            raise DataError(f"--date-order must be day, month or year, not {self.date_order!r}.")
        if self.header is not None and self.header < 0:
            raise DataError(f"--header must be a row number, or 0 for none, not {self.header}.")

    def after(self, earlier: "Reading | None", columns: Sequence[str]) -> "ReadOptions":
        """Add what the user said of a model's own file, as far as it fits these ``columns``."""
        if earlier is None:
            return self

        def fitting(entries: Iterable[str]) -> list[str]:
            return [entry for entry in entries if find_column(entry.partition("=")[0], columns)]

        before = earlier.options
        general = [entry for entry in before.missing if "=" not in entry]
        specific = fitting(entry for entry in before.missing if "=" in entry)
        missing, strays = [*self.missing, *general, *specific], self.strays or before.strays
        options = replace(self, missing=missing, strays=strays)
        if earlier.panel is None:  # Every row of a table is predicted.
            return options
        dropped, labels = (
            fitting(part for entry in entries for part in (entry, *entry.split(",")))
            for entries in (before.drop, before.categorical)
        )
        skipped = [*self.skip, *fitting(entry for entry in before.skip if "=" in entry)]
        return replace(
            options,
            drop=[*self.drop, *dropped],
            categorical=[*self.categorical, *labels],
            skip=skipped,
        )


@stored("file/dialect")
@dataclass(frozen=True)
class Dialect:
    """How a file lays out its cells. ``header`` is a row number, or 0 if there is none."""

    format: Literal["text", "workbook", "parquet"]
    header: int = 0
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None


@stored("file/column")
@dataclass(frozen=True)
class ColumnType:
    """What a column holds. ``format`` is its decimal mark or date order, if it shows one.

    For numbers, ``unit`` is "" if they are plain and None if that is not known, and ``largest`` is
    the greatest absolute value.
    """

    kind: Kind
    format: str | None = None
    unit: str | None = None
    largest: float | None = None


@stored("file/panel")
@dataclass(frozen=True)
class PanelShape:
    """Where a file keeps its series: "long", one column per "period", or one per "series".

    ``id_cols`` and ``time_cols`` are the file's columns. The other three name the long frame's.
    """

    layout: Literal["long", "period", "series"]
    id_cols: tuple[str, ...]
    time_cols: tuple[str, ...]
    id_col: str | None
    time_col: str
    target_col: str


@stored("file")
@dataclass(frozen=True)
class Reading:
    """How a file was read. A model keeps it, to settle what later files leave open."""

    options: ReadOptions
    dialect: Dialect
    columns: dict[str, ColumnType] = field(default_factory=dict)
    panel: PanelShape | None = None

    def type_of(self, name: str) -> ColumnType | None:
        """Return the type of the column that ``name`` means, if there was one."""
        return self.columns[found] if (found := find_column(name, self.columns)) else None
