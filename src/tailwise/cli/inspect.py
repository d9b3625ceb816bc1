"""``tailwise inspect``."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from tailwise.cli.options import NO_FLAGS, InputFile, ReadFlags
from tailwise.errors import DataError
from tailwise.notes import kind_of

if TYPE_CHECKING:
    import polars as pl

    from tailwise.data import PanelTable, Table
    from tailwise.data.reading import ColumnType, Dialect

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}
_WIDEST_CELL = 40


def inspect(file: InputFile, /, *, flags: ReadFlags = NO_FLAGS) -> None:
    """Show how a file is read, and what looks wrong in it.

    Parameters
    ----------
    file
        A CSV, Parquet or Excel file, or "-" for standard input.
    """
    from tailwise.data import diagnostics
    from tailwise.data.pipeline import read_leniently

    whole = read_leniently(file, flags.options())
    table = whole.without_index()
    frame = table.frame
    print(f"{_dialect(table.reading.dialect)}\n{frame.height:,} rows and {frame.width:,} columns")
    _section("Columns", _columns(table))
    _section("Skipped rows", _skipped(table.skipped))
    _section("Notes", (note for note in table.notes if kind_of(note) != "skipped"))
    _section("Must be settled first", table.problems)
    if frame.is_empty():
        return
    panel, as_series = (None, []) if table.problems else _as_series(whole, table.notes)
    _section("To forecast", as_series)
    keys = {*panel.shape.id_cols, *panel.shape.time_cols} if panel else set()
    others = frame.select(column for column in frame if column.name not in keys)
    totals = () if panel and panel.totals else diagnostics.likely_totals(table)
    of_columns = [*diagnostics.likely_ids(others), *diagnostics.likely_days(others)]
    _section("Worth a look", [*diagnostics.likely_codes(frame), *of_columns, *totals])


def _section(title: str, lines: Iterable[str]) -> None:
    if lines := list(lines):
        print(f"\n{title}", *lines, sep="\n  ")


def _dialect(dialect: "Dialect") -> str:
    if dialect.format == "parquet":
        return "Parquet"
    header = f"header in row {dialect.header}" if dialect.header else "no header"
    if dialect.format == "workbook":
        return f"Workbook, sheet {dialect.sheet!r}, {header}"
    delimiter = _DELIMITERS.get(str(dialect.delimiter), repr(dialect.delimiter))
    return f"Text in {dialect.encoding}, split at {delimiter}, {header}"


def _columns(table: "Table") -> list[str]:
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Grid

    headings = ("name", "type", Column("missing", justify="right"), "values")
    grid = Grid(*headings, box=None, pad_edge=False)
    for column in table.frame:
        kind = _type(table.reading.columns[column.name])
        grid.add_row(_shown(column.name), kind, f"{column.null_count():,}", _values(column))
    # Each row stays on one line, and the user's text is never taken for markup.
    console = Console(width=1000, markup=False, emoji=False, highlight=False, color_system=None)
    with console.capture() as captured:
        console.print(grid)
    return [line.rstrip() for line in captured.get().splitlines()]


def _type(type: "ColumnType") -> str:
    if type.format == "fiscal":
        return "fiscal year"
    if type.kind == "date" and type.format:
        return f"date, {type.format} first"
    return "number, decimal comma" if type.format == "," else type.kind


def _values(column: "pl.Series") -> str:
    values = column.drop_nulls()
    if values.is_empty():
        return ""
    if values.dtype.is_numeric():
        total = values.cast(float).sum()
        return f"{values.min():.12g} to {values.max():.12g}, sum {total:,.14g}"  # type: ignore[str-bytes-safe]
    if values.dtype.is_temporal():
        return f"{values.min()!s} to {values.max()!s}"
    if values.dtype.is_nested():
        return str(values.dtype)
    return f"{values.n_unique():,} distinct, such as {_shown(str(values[0]))}"


def _shown(text: str) -> str:
    """Shorten a user's text, and keep its control characters from the terminal."""
    text = text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."
    return text if text.isprintable() else repr(text)


def _skipped(skipped: "pl.DataFrame") -> Iterator[str]:
    for (reason, text), run in groupby(skipped.iter_rows(), key=lambda row: row[1:]):
        numbers = [row[0] for row in run]
        adjacent = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
        spans = ([number for _, number in span] for _, span in adjacent)
        rows = ", ".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)
        yield f"{rows}: {reason}" + (f": {_shown(text)}" if text else "")


def _as_series(table: "Table", told: list[str]) -> tuple["PanelTable | None", list[str]]:
    """Say how forecast would read the table, unless it has no time."""
    from tailwise.data.panels import as_panel
    from tailwise.data.panels.shapes import NamedRoles, NoTimeError

    try:
        panel = as_panel(table, NamedRoles())
    except NoTimeError:
        return None, []
    except DataError as error:
        return None, [str(error)]
    return panel, [note for note in panel.notes if note not in told]
