"""The steps from a file to a table, behind every command."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tailwise import limits
from tailwise.data.columns.conversion import ColumnConverter
from tailwise.data.columns.plain_numbers import PlainNumbers
from tailwise.data.formats.blocks import ROW
from tailwise.data.formats.delimited import DelimitedFile
from tailwise.data.formats.parquet import ParquetFile
from tailwise.data.formats.workbook import WorkbookFile
from tailwise.data.reading import ColumnType, Reading, ReadOptions
from tailwise.data.rows.candidates import find_candidates, summed_columns
from tailwise.data.rows.footers import N_BOTTOM_ROWS
from tailwise.data.rows.layout import Layout
from tailwise.data.rows.skipping import HARMLESS, RowFilter, RowReport, without_blank_columns
from tailwise.data.rows.survey import survey_totals, survey_whole
from tailwise.data.source import Source, as_file, file_format
from tailwise.data.table import ReadWarning, Table, raise_problems
from tailwise.errors import DataError
from tailwise.notes import kind_of
from tailwise.values.cells import NUMBER
from tailwise.values.names import find_column, match_columns, quoted
from tailwise.values.timestamps import counts_rows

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
        Columns to leave out, and columns to keep as text, in the case that each cell has.
    missing : list
        Values that mean missing, such as -999, or "age=-1" for one column.
    strays : {"error", "missing"}
        What a word among numbers or dates is.
    skip : list
        Rows to leave out, each as "column=value" or by its number in the file.
    keep : list of int
        Rows that are data, whatever they look like.
    sheet : str or int
        A workbook's sheet, by name or counted from 1.
    header : int
        The row that holds the column names, counted from 1, or 0 if none does.
    delimiter, encoding : str
        In place of those found.
    decimal : {".", ","}
    date_order : {"day", "month", "year"}
        For columns whose own cells leave it open.

    Warns
    -----
    ReadWarning
        If rows with something in them were skipped, rows were short, or strays were blanked.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "sales.csv"
    >>> _ = path.write_text("id;price\\n007;1.334\\n008;2.410,50\\n009;soon")
    >>> read_table(path, skip=[4]).rows()
    [('007', 1334.0), ('008', 2410.5)]
    """
    table = read(source, ReadOptions(**options))
    hides_rows = not table.skipped["reason"].is_in(HARMLESS).all()
    kinds = ("skipped", "missing") if hides_rows else ("missing",)
    if notes := [note for note in table.notes if kind_of(note) in kinds]:
        warnings.warn(ReadWarning("\n".join(notes), table.skipped), stacklevel=2)
    return table.frame


def read(
    source: Source, options: ReadOptions = _NO_OPTIONS, earlier: Reading | None = None
) -> Table:
    """Read a whole file. ``earlier``, a model's own reading, settles what the file leaves open."""
    table = read_leniently(source, options, earlier).settled(source)
    return table if earlier else table.without_index()


def read_leniently(
    source: Source, options: ReadOptions, earlier: Reading | None = None, ids: Sequence[str] = ()
) -> Table:
    """Read a whole file, leaving as text ``ids``, and each column that has one of its problems."""
    with as_file(source) as path:
        file = _open(path, options, earlier, whole=True)
        layout, rows = file.layout, RowFilter(file.layout, options)
        plain = PlainNumbers(_maybe_plain(layout, [*options.categorical, *ids], earlier))
        cells = rows.without_footers(_gather(file, rows, plain))
    if layout:
        cells = rows.without(cells, survey_whole(cells, layout, options.keep))
    options = options.after(earlier, cells.columns[1:])
    cells, report = rows.finish(cells, options)
    cells = without_blank_columns(cells, layout)
    table = _typed(cells, report, file, options, earlier, ids=ids)
    table.problems.extend(
        f"Column {name!r} starts with decimal numbers, and goes on with labels. To read them "
        f"as they are written, pass --categorical {quoted(name)}"
        for name, type in table.reading.columns.items()
        if type.kind == "text" and name in plain.decimals
    )
    return replace(table, index=_index_columns(table, layout))


def read_blocks(
    source: Source, options: ReadOptions, earlier: Reading | None, columns: Sequence[str] | None
) -> Iterator[tuple[pl.DataFrame, Table]]:
    """Read a file of any length in blocks: its cells as written, and those of ``columns`` typed."""
    with as_file(source) as path:
        file = _open(path, options, earlier, whole=False)
        rows, totals = RowFilter(file.layout, options), None
        seen: dict[str, ColumnType] = {}
        layout, keep = file.layout, options.keep
        for cells, at_start, at_end in _data_blocks(file, rows):
            if layout and find_candidates(cells, layout, keep, at_start, at_end).height:
                if totals is None:  # Whether a row adds up takes a pass over the whole file.
                    blocks = _data_blocks(file, RowFilter(layout, options))
                    totals = survey_totals(blocks, layout, keep, summed_columns(layout))
                cells = rows.without(cells, totals)
            cells, report = rows.finish(cells, options)
            if at_start and at_end:
                cells = without_blank_columns(cells, layout)
            dropped = match_columns(options.drop, cells.columns[1:])
            kept = [name for name in cells.columns[1:] if name not in dropped]
            found = (find_column(name, kept) for name in (kept if columns is None else columns))
            names = list(dict.fromkeys(filter(None, found)))
            table = _typed(cells, report, file, options.after(earlier, kept), earlier, only=names)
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


def _maybe_plain(layout: Layout | None, labels: list[str], earlier: Reading | None) -> list[str]:
    """Return the columns that may be turned into numbers on sight."""
    looks, types = layout.looks if layout else {}, earlier.columns if earlier else {}
    named = [*labels, *(name for name in types if types[name].kind != "number")]
    as_text = {find_column(part, looks) for name in named for part in (name, *name.split(","))}
    return [name for name, look in looks.items() if look == NUMBER and name not in as_text]


def _gather(file: _File, rows: RowFilter, plain: PlainNumbers) -> pl.DataFrame:
    """Return all the cells, unless they take far more memory than the file's size accounts for."""
    blocks, n_held = [], 0
    for block in file.blocks(plain.floats):
        cells = plain.convert(rows.without_filler(block))
        if isinstance(file, DelimitedFile):
            *columns, beyond = cells.get_columns()
            if not beyond.count():  # As is usual for the column past the header's last.
                cells = pl.DataFrame([*columns, pl.Series(beyond.name).clear(cells.height)])
            # Polars does not count the 16 bytes that each cell of text takes, even an empty one.
            n_texts = cells.height * sum(dtype == pl.String for dtype in cells.dtypes)
            n_held += int(cells.estimated_size()) + 16 * n_texts
            limit = limits.FREE_TABLE_BYTES + int(limits.TABLE_BYTES_PER_BYTE * file.n_bytes)
            remedy = "Most of its cells are empty or very short. Save it as Parquet."
            n_bytes = n_held + 64 * rows.n_noted
            limits.require_within(n_bytes, limit, "bytes of memory for this file", remedy)
        blocks.append(cells)
    return pl.concat(blocks, how="vertical_relaxed")


def _data_blocks(file: _File, rows: RowFilter) -> Iterator[tuple[pl.DataFrame, bool, bool]]:
    """Yield each block without filler and footers, whether it is the first, and the last."""
    blocks = map(rows.without_filler, file.blocks())
    held, at_start = next(blocks), True
    for block in blocks:
        # The last rows wait for the next block, since they may be the start of a footer.
        if held.height > N_BOTTOM_ROWS:
            yield held.head(-N_BOTTOM_ROWS), at_start, False
            held, at_start = held.tail(N_BOTTOM_ROWS), False
        held = pl.concat([held, block])
    yield rows.without_footers(held), at_start, True


def _typed(
    cells: pl.DataFrame,
    report: RowReport,
    file: _File,
    options: ReadOptions,
    earlier: Reading | None,
    only: Sequence[str] | None = None,
    ids: Sequence[str] = (),
) -> Table:
    names = cells.columns[1:]
    dropped = match_columns(options.drop, names)
    kept = [name for name in (names if only is None else only) if name not in dropped]
    converter = ColumnConverter(cells, options, file.dialect, earlier)
    frame = converter.convert(kept, match_columns(ids, names))
    reading = Reading(options, file.dialect, converter.types)
    notes, problems = [*report.notes, *converter.notes], [*report.questions, *converter.problems]
    return Table(frame, reading, cells[ROW].alias("row"), report.skipped, notes, problems)


def _index_columns(table: Table, layout: Layout | None) -> tuple[str, ...]:
    """Return the columns in which pandas or R saved a frame's unnamed index."""
    frame = table.frame
    if layout is None:
        names = (name for name in frame.columns if re.fullmatch(r"__index_level_\d+__", name))
        return tuple(name for name in names if name not in table.reading.options.categorical)
    name = layout.names[0]
    is_unnamed = layout.header and (name in layout.unnamed or name == "Unnamed: 0")
    if not is_unnamed or name not in frame.schema or layout.names[1] in layout.unnamed:
        return ()
    return (name,) if counts_rows(frame[name]) and frame[name].is_unique().all() else ()


def _refuse_change(seen: dict[str, ColumnType], table: Table) -> None:
    """Refuse a block that shows the blocks before it to have been misread."""
    for name, type in table.reading.columns.items():
        if type.format and seen.setdefault(name, type).format != type.format:
            flag = "--decimal" if type.kind == "number" else "--date-order"
            raise DataError(
                f"From row {table.lines[0]} on, {name!r} is written another way than it seemed "
                f"to be above. If the whole file is written that way, pass {flag} {type.format}"
            )
