"""The one reader behind every command."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tailwise.data.cells import ROW
from tailwise.data.columns.conversion import ColumnConverter, missing_codes
from tailwise.data.columns.plain_numbers import gather
from tailwise.data.formats.delimited import DelimitedFile
from tailwise.data.formats.parquet import ParquetFile
from tailwise.data.formats.workbook import WorkbookFile
from tailwise.data.reading import ColumnType, Reading, ReadOptions
from tailwise.data.rows.clutter import N_BOTTOM_ROWS
from tailwise.data.rows.layout import Layout
from tailwise.data.rows.skipping import describe, tidy, without_blank_columns
from tailwise.data.source import Source, as_file, file_format
from tailwise.data.table import Table, raise_problems
from tailwise.errors import DataError
from tailwise.values.cells import NUMBER
from tailwise.values.names import find_column, match_columns

_File = DelimitedFile | WorkbookFile | ParquetFile
_NO_OPTIONS = ReadOptions()


def read_table(source: Source, **options: Any) -> pl.DataFrame:
    """Read delimited text, Parquet or a workbook, as the commands do.

    Titles, footers and totals are left out, and each column is typed on all its rows. Where the
    file can be read in two ways, a ``DataError`` names the option that settles it.

    Parameters
    ----------
    source
        A path, or "-" for standard input. Text may be gzipped or zipped.
    drop, categorical : list of str
        Columns to leave out, and columns to keep as text.
    missing : list
        Values that mean missing, such as -999, or "age=-1" for one column.
    skip : list of str
        Rows to leave out, each as "column=value".
    sheet : str or int
        A workbook's sheet, by name or counted from 1.
    header : int
        The row that holds the column names, counted from 1, or 0 if none does.
    delimiter, encoding : str
        In place of those found.
    decimal : {".", ","}
    date_order : {"day", "month", "year"}
        For columns whose own cells leave it open.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "sales.csv"
    >>> _ = path.write_text("Sales\\nid;price\\n007;1.334\\n008;2.410,50\\nTotal;3.744,50")
    >>> read_table(path).rows()
    [('007', 1334.0), ('008', 2410.5)]
    """
    return read(source, ReadOptions(**options)).frame


def read(
    source: Source, options: ReadOptions = _NO_OPTIONS, earlier: Reading | None = None
) -> Table:
    """Read a whole file. ``earlier``, a model's own reading, settles what the file leaves open."""
    table = read_leniently(source, options, earlier)
    raise_problems(table.problems)
    if table.frame.is_empty():
        raise DataError(f"{source} has no rows of data. See tailwise inspect.")
    return table


def read_leniently(source: Source, options: ReadOptions, earlier: Reading | None = None) -> Table:
    """Read a whole file, leaving as text each column that has one of the table's ``problems``."""
    with as_file(source) as path:
        file = _open(path, options, earlier, whole=True)
        plain = _maybe_plain(file.layout, options, earlier) if file.layout else []
        cells = gather(file.blocks, plain)
    options = options.after(earlier, cells.columns[1:])
    cells, skipped = tidy(cells, file.layout, options, at_end=True)
    return _type(without_blank_columns(cells, file.layout), skipped, file, options, earlier)


def read_blocks(
    source: Source, options: ReadOptions, earlier: Reading | None, columns: Sequence[str] | None
) -> Iterator[tuple[pl.DataFrame, Table]]:
    """Read a file of any length in blocks: its cells as written, and those of ``columns`` typed."""
    with as_file(source) as path:
        file = _open(path, options, earlier, whole=False)
        seen: dict[str, ColumnType] = {}
        is_first = True
        for cells, at_end in _with_end_marked(file.blocks()):
            cells, skipped = tidy(cells, file.layout, options, at_end)
            if at_end and is_first:
                cells = without_blank_columns(cells, file.layout)
            is_first = False
            dropped = match_columns(options.drop, cells.columns[1:])
            kept = [name for name in cells.columns[1:] if name not in dropped]
            found = (find_column(name, kept) for name in (kept if columns is None else columns))
            names = list(dict.fromkeys(filter(None, found)))
            table = _type(cells, skipped, file, options.after(earlier, kept), earlier, names)
            raise_problems(table.problems)
            _refuse_change(seen, table)
            earlier = earlier and replace(earlier, columns=earlier.columns | seen)
            yield cells.select(kept), table


def _open(path: Path, options: ReadOptions, earlier: Reading | None, whole: bool) -> _File:
    match file_format(path):
        case "parquet":
            return ParquetFile(path, whole)
        case "workbook":
            return WorkbookFile(path, options, earlier)
    return DelimitedFile(path, options, earlier)


def _maybe_plain(layout: Layout, options: ReadOptions, earlier: Reading | None) -> list[str]:
    """Return the columns that may be turned into numbers on sight."""
    types = earlier.columns if earlier else {}
    named = [*options.categorical, *(name for name in types if types[name].kind != "number")]
    parts = (part for name in named for part in (name, *name.split(",")))
    as_text = {find_column(part, layout.looks) for part in parts}
    return [name for name, look in layout.looks.items() if look == NUMBER and name not in as_text]


def _with_end_marked(blocks: Iterator[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Say which block is the last, and make it long enough to hold any footer."""
    held = next(blocks)
    for block in blocks:
        if block.height > N_BOTTOM_ROWS and held.height:
            yield held, False
            held = block
        else:
            held = pl.concat([held, block])
    yield held, True


def _type(
    cells: pl.DataFrame,
    skipped: pl.DataFrame,
    file: _File,
    options: ReadOptions,
    earlier: Reading | None,
    only: Sequence[str] | None = None,
) -> Table:
    names = cells.columns[1:]
    dropped = match_columns(options.drop, names)
    kept = [name for name in (names if only is None else only) if name not in dropped]
    converter = ColumnConverter(cells[[ROW, *kept]], options, file.dialect, earlier)
    frame = converter.convert(
        match_columns(options.categorical, names), missing_codes(options.missing, names)
    )
    notes = [*(file.layout.notes if file.layout else []), *describe(skipped), *converter.notes]
    reading = Reading(options, file.dialect, converter.types)
    return Table(frame, reading, cells[ROW].alias("row"), skipped, notes, converter.problems)


def _refuse_change(seen: dict[str, ColumnType], table: Table) -> None:
    """Refuse a block that shows the blocks before it to have been misread."""
    for name, type in table.reading.columns.items():
        if type.format and seen.setdefault(name, type).format != type.format:
            flag = "--decimal" if type.kind == "number" else "--date-order"
            raise DataError(
                f"From row {table.lines[0]} on, {name!r} is written another way than it seemed "
                f"to be above. If the whole file is written that way, pass {flag} {type.format}"
            )
