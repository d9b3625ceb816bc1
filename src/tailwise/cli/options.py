"""What the commands share: the flags that say how to read a file, lists, and progress."""

import math
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tailwise.errors import DataError

if TYPE_CHECKING:
    import polars as pl

    from tailwise.data import PanelTable, Reading, ReadOptions, Table

# A file to read; "-" is standard input.
InputFile = Annotated[Path, Parameter(allow_leading_hyphen=True)]
# A flag that may be repeated, or followed by several values.
Values = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True)
class ReadFlags:
    """How to read a file. A command takes them all as ``flags: ReadFlags = NO_FLAGS``.

    Parameters
    ----------
    drop
        Columns to leave out. Repeat the flag, or join names with commas.
    categorical
        Columns to keep as categories, each spelling its own, even if they look like numbers.
    missing
        A value that means missing, such as -999, or COLUMN=VALUE for one column. May be repeated.
    strays
        With "missing", read every word among numbers or dates as missing, and count them.
    skip
        Leave out the rows that have COLUMN=VALUE, or the rows with these numbers. May be repeated.
    keep
        The numbers of rows that are data, though they look like totals or notes. May be repeated.
    sheet
        The sheet of a workbook, by name or number.
    header
        The line that holds the column names, or 0 if none does.
    delimiter
        The character between cells, or "tab".
    decimal
        The decimal mark, where the file leaves it open.
    date_order
        What comes first in a date such as 01/02/03, where the file leaves it open.
    encoding
        The encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    """

    drop: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    missing: Annotated[list[str], Parameter(allow_leading_hyphen=True)] = field(
        default_factory=list
    )
    strays: Literal["error", "missing"] | None = None
    skip: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    sheet: str | None = None
    header: int | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["day", "month", "year"] | None = None
    encoding: str | None = None

    def options(self) -> "ReadOptions":
        """Return the flags as the reader takes them."""
        from tailwise.data import ReadOptions

        return ReadOptions(**asdict(self))

    def read(self, file: Path, earlier: "Reading | None" = None) -> "Table":
        """Read ``file``, and tell the user what was skipped or assumed."""
        from tailwise.data import read

        table = read(file, self.options(), earlier)
        progress(*table.notes)
        return table

    def read_panel(
        self,
        file: Path,
        id: Sequence[str] = (),
        time: Sequence[str] = (),
        target: str | None = None,
        earlier: "Reading | None" = None,
    ) -> "PanelTable":
        """Read ``file`` as series in time, and tell the user which columns were chosen."""
        from tailwise.data import read_panel

        panel = read_panel(file, self.options(), earlier, id=id, time=time, target=target)
        progress(*panel.notes)
        return panel

    def read_future(self, file: Path, history: "Reading") -> "pl.DataFrame":
        """Read covariates known ahead, with the id and time columns of the panel ``history``."""
        from tailwise.data.panels import with_keys

        # The other flags name columns and rows of the history.
        plain = ReadFlags(decimal=self.decimal, date_order=self.date_order)
        return with_keys(plain.read(file, history), history)


NO_FLAGS = ReadFlags()


def progress(*messages: str) -> None:
    """Print lines on standard error, which leaves standard output to results."""
    for message in messages:
        print(message, file=sys.stderr, flush=True)


def parse_limits(given: Sequence[str]) -> list[float | str]:
    """Read each value as numbers joined by commas, or else as a column's name."""
    limits: list[float | str] = []
    for text in given:
        if re.fullmatch(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?", text):
            raise DataError(
                f"{text} could be one number or several. Use no commas, and spaces between numbers."
            )
        try:
            numbers = [float(part) for part in text.split(",")]
        except ValueError:
            numbers = [math.nan]
        limits += numbers if all(map(math.isfinite, numbers)) else [text]
    return limits


def parse_numbers(given: Sequence[str], flag: str) -> list[float]:
    """Read the values of ``flag``, each of which is numbers joined by commas."""
    values = parse_limits(given)
    if words := [value for value in values if isinstance(value, str)]:
        raise DataError(f"{flag} takes numbers, such as 0.9,0.99, and not {words[0]!r}.")
    return [float(value) for value in values]
