"""The one reader behind every command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tailwise.data import numbers
from tailwise.data.cells import ROW, TEXT
from tailwise.data.clutter import N_BOTTOM_ROWS, SKIPPED, remove_clutter
from tailwise.data.columns import category_key, find_column, match_column, match_columns, quoted
from tailwise.data.delimited import DelimitedFile
from tailwise.data.kinds import Typist, missing_codes
from tailwise.data.layout import Layout
from tailwise.data.parquet import ParquetFile
from tailwise.data.reading import ColumnType, Reading, ReadOptions
from tailwise.data.source import Source, as_file, file_format
from tailwise.data.workbook import WorkbookFile
from tailwise.errors import DataError

_File = DelimitedFile | WorkbookFile | ParquetFile
_NO_OPTIONS = ReadOptions()
_MOST_PROBLEMS = 5
_MOST_ROWS_NAMED = 5


@dataclass(frozen=True)
class Table:
    """A file's data, and how it was read.

    ``lines`` holds each row's number in the file, and ``skipped`` the row, reason and text of
    each row that is not data.
    """

    frame: pl.DataFrame
    reading: Reading
    lines: pl.Series
    skipped: pl.DataFrame
    notes: list[str]
    problems: list[str]

    def numbers(self, name: str) -> pl.Series:
        """Return a column as Float64, or raise a ``DataError`` naming a cell that is no number."""
        column = self.frame[match_column(name, self.frame.columns)]
        if not column.dtype.is_numeric() and column.dtype != pl.Boolean:
            known = Reading(_NO_OPTIONS, self.reading.dialect, {column.name: ColumnType("number")})
            cells = pl.DataFrame([self.lines.alias(ROW), column.cast(pl.String)])
            typist = Typist(cells, ReadOptions(), self.reading.dialect, known)
            column = typist.convert(categorical=(), codes={}).to_series()
            _raise(typist.problems)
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
    _raise(table.problems)
    if table.frame.is_empty():
        raise DataError(f"{source} has no rows of data. See tailwise inspect.")
    return table


def read_leniently(source: Source, options: ReadOptions, earlier: Reading | None = None) -> Table:
    """Read a whole file, leaving as text each column that has one of the table's ``problems``."""
    with as_file(source) as path:
        file = _open(path, options, earlier, whole=True)
        cells = _gather(file, _kept_as_text(file.layout, options, earlier))
    options = options.after(earlier, cells.columns[1:])
    cells, skipped = _tidy(cells, file, options, at_end=True)
    return _type(_without_blank_columns(cells, file), skipped, file, options, earlier)


def read_blocks(
    source: Source, options: ReadOptions, earlier: Reading | None, columns: Sequence[str] | None
) -> Iterator[tuple[pl.DataFrame, Table]]:
    """Read a file of any length in blocks: its cells as written, and those of ``columns`` typed."""
    with as_file(source) as path:
        file = _open(path, options, earlier, whole=False)
        seen: dict[str, ColumnType] = {}
        is_first = True
        for cells, at_end in _with_end_marked(file.blocks()):
            cells, skipped = _tidy(cells, file, options, at_end)
            if at_end and is_first:
                cells = _without_blank_columns(cells, file)
            is_first = False
            dropped = match_columns(options.drop, cells.columns[1:])
            kept = [name for name in cells.columns[1:] if name not in dropped]
            found = (find_column(name, kept) for name in (kept if columns is None else columns))
            names = list(dict.fromkeys(filter(None, found)))
            table = _type(cells, skipped, file, options.after(earlier, kept), earlier, names)
            _raise(table.problems)
            _refuse_change(seen, table)
            earlier = earlier and replace(earlier, columns=earlier.columns | seen)
            yield cells.select(kept), table


def _open(path: Path, options: ReadOptions, earlier: Reading | None, whole: bool) -> _File:
    match file_format(path):
        case "parquet":
            return ParquetFile(path, whole)
        case "workbook":
            return WorkbookFile(path, options, earlier.dialect.sheet if earlier else None)
    return DelimitedFile(path, options, earlier.options.encoding if earlier else None)


def _kept_as_text(layout: Layout | None, options: ReadOptions, earlier: Reading | None) -> set[str]:
    """Return the columns that must not be turned into numbers on sight."""
    if layout is None:
        return set()
    known = (
        [name for name, type in earlier.columns.items() if type.kind != "number"] if earlier else []
    )
    named = [*options.categorical, *(entry.partition("=")[0] for entry in options.skip), *known]
    found = {find_column(part, layout.names) for name in named for part in (name, *name.split(","))}
    return {name for name, look in layout.looks.items() if look == TEXT or name in found}


def _gather(file: _File, as_text: set[str]) -> pl.DataFrame:
    """Join the blocks. Plain numbers are converted as they come, which saves time and memory."""
    if file.layout is None:
        return pl.concat(file.blocks())
    plain = [name for name in file.layout.names if name not in as_text]
    floats: set[str] = set()
    blocks: list[pl.DataFrame] = []
    for cells in file.blocks(floats):
        parsed = {name: numbers.parse_plain(cells[name]) for name in plain}
        converted = [values for values in parsed.values() if values is not None]
        if blocks and len(converted) < len(plain):
            return pl.concat(file.blocks())
        plain = [values.name for values in converted]
        floats.update(values.name for values in converted if values.dtype == pl.Float64)
        blocks.append(cells.with_columns(converted))
    return pl.concat(blocks, how="vertical_relaxed")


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


def _tidy(
    cells: pl.DataFrame, file: _File, options: ReadOptions, at_end: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the cells without the rows that are not data, and a list of those."""
    skipped = [pl.DataFrame(schema=SKIPPED)]
    for entry in options.skip:
        name, equals, value = entry.partition("=")
        if not equals:
            raise DataError(f"--skip takes COLUMN=VALUE, not {entry!r}.")
        column = cells[match_column(name, cells.columns[1:])].cast(pl.String).fill_null("")
        asked = category_key(column) == category_key(pl.Series([value]))
        rows = cells.filter(asked).select(row=pl.col(ROW).cast(pl.Int64))
        skipped.append(rows.with_columns(reason=pl.lit("--skip"), text=pl.lit(entry)))
        cells = cells.filter(~asked)
    if layout := file.layout:
        if cells.height and cells[ROW][0] <= layout.n_above + N_BOTTOM_ROWS:
            skipped.append(pl.DataFrame(layout.skipped, SKIPPED, orient="row"))
        cells, clutter = remove_clutter(cells, layout, at_end)
        skipped.append(clutter)
        cells = _without_overflow(cells, layout)
    return cells, pl.concat(skipped).sort("row")


def _without_overflow(cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    beyond = layout.names[layout.n_columns :]
    for name in beyond:
        if not _is_blank(cells[name]):
            row = cells[ROW].filter(_is_filled(cells[name]))[0]
            raise DataError(
                f"Row {row} has more cells than the {layout.n_columns} that the header in row "
                f"{layout.header} names. Put quotes around any cell that holds the delimiter, or "
                "pass --delimiter or --header if these are wrong."
            )
    return cells.drop(beyond)


def _without_blank_columns(cells: pl.DataFrame, file: _File) -> pl.DataFrame:
    unnamed = set(file.layout.unnamed if file.layout else ())
    return cells.drop(c.name for c in cells if c.name in unnamed and _is_blank(c))


def _is_filled(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.contains(r"[^\s,;|]")


def _is_blank(column: pl.Series) -> bool:
    if column.null_count() == len(column) or column.dtype != pl.String:
        return column.null_count() == len(column)
    return not _is_filled(column).any()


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
    typist = Typist(cells.select(ROW, *kept), options, file.dialect, earlier)
    frame = typist.convert(
        match_columns(options.categorical, names), missing_codes(options.missing, names)
    )
    notes = [*(file.layout.notes if file.layout else []), *_describe(skipped), *typist.notes]
    reading = Reading(options, file.dialect, typist.types)
    return Table(frame, reading, cells[ROW].alias("row"), skipped, notes, typist.problems)


def _describe(skipped: pl.DataFrame) -> Iterator[str]:
    for (reason,), rows in skipped.group_by("reason", maintain_order=True):
        numbers = ", ".join(map(str, rows["row"].head(_MOST_ROWS_NAMED)))
        rest = rows.height - _MOST_ROWS_NAMED
        more = f" and {rest:,} more" if rest > 0 else ""
        text = f": {rows['text'][0][:60]!r}" if reason != "empty" else "."
        yield f"Skipped {'rows' if rows.height > 1 else 'row'} {numbers}{more} ({reason}){text}"


def _refuse_change(seen: dict[str, ColumnType], table: Table) -> None:
    """Refuse a block that shows the blocks before it to have been misread."""
    for name, type in table.reading.columns.items():
        if type.format and seen.setdefault(name, type) != type:
            flag = "--decimal" if type.kind == "number" else "--date-order"
            raise DataError(
                f"From row {table.lines[0]} on, {name!r} is written another way than it seemed "
                f"to be above. If the whole file is written that way, pass {flag} {type.format}"
            )


def _raise(problems: list[str]) -> None:
    if problems:
        rest = len(problems) - _MOST_PROBLEMS
        more = [f"{rest:,} more columns have problems; tailwise inspect lists them."] * (rest > 0)
        raise DataError("\n".join([*problems[:_MOST_PROBLEMS], *more]))
