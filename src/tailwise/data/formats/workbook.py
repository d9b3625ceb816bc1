"""One sheet of an Excel or OpenDocument workbook, as cells of text."""

import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import fastexcel
import numpy as np
import polars as pl

from tailwise import limits
from tailwise.data.formats import xlsx
from tailwise.data.formats.blocks import ROW, CellBlock
from tailwise.data.reading import Dialect, Reading, ReadOptions
from tailwise.data.rows.layout import N_TOP_ROWS, find_layout
from tailwise.data.source import ARCHIVE_ERRORS, check_unpacked
from tailwise.errors import DataError
from tailwise.values.names import find_column, listed

# Calamine writes a duration as a date counted from Excel's day zero. These cover 260,000 hours.
_EARLY_DATE = r"^(?:189[0-9]|19[0-2][0-9])-[0-9]{2}-[0-9]{2} "
_DAY_ZERO = "^1899-12-3[01] "
_DAMAGE = (
    fastexcel.FastExcelError,
    pl.exceptions.PanicException,
    ParseError,
    LookupError,
    ValueError,
)


class WorkbookFile:
    """A sheet's layout and its cells."""

    def __init__(self, path: Path, options: ReadOptions, earlier: Reading | None) -> None:
        self.path, self.surveys = path, dict[str, xlsx.SheetSurvey | None]()
        try:
            _check_unpacked(path)
            self.book = fastexcel.read_excel(path.read_bytes())
            sheet = self._choose_sheet(options.sheet, earlier.dialect.sheet if earlier else None)
            cells = self._as_text(sheet)
        except DataError:
            raise
        except (*_DAMAGE, *ARCHIVE_ERRORS) as error:
            raise DataError(
                f"{path} is damaged, has a password, or is not a workbook. Save it again."
            ) from error
        top = cells.head(N_TOP_ROWS + (options.header or 0)).fill_null("")
        self.layout = find_layout([list(row) for row in top.iter_rows()], options, earlier)
        if len(self.book.sheet_names) > 1 and options.sheet is None:
            self.layout.notes.append(f"Read the sheet {sheet!r}. For another, pass --sheet.")
        self.dialect = Dialect("workbook", self.layout.header, sheet=sheet)
        if survey := self.surveys[sheet]:
            cells = _unmerged(cells, survey, self.layout.n_above)
        cells = cells.with_columns(pl.lit(None, pl.String).alias("beyond"))
        cells.columns = self.layout.names
        self.cells = cells.with_row_index(ROW, 1).slice(self.layout.n_above)

    def blocks(self, floats: Collection[str] = ()) -> Iterator[CellBlock]:
        """Yield the rows below the header as text."""
        yield CellBlock(self.cells)

    def _load(self, sheet: str, skip_rows: int = 0, **options: Any) -> fastexcel.ExcelSheet:
        if sheet not in self.surveys:
            survey = self.surveys[sheet] = xlsx.survey(self.path, sheet)
            if survey:
                _check_size(survey, sheet)
            if survey and survey.has_newer_errors:
                self.book = fastexcel.read_excel(xlsx.with_known_errors(self.path))
        return self.book.load_sheet(sheet, header_row=None, skip_rows=skip_rows, **options)

    def _choose_sheet(self, given: str | int | None, earlier: str | None) -> str:
        names = self.book.sheet_names
        if given is not None:
            by_number = {str(number): name for number, name in enumerate(names, start=1)}
            if name := find_column(str(given), names) or by_number.get(str(given)):
                return name
            raise DataError(f"There is no sheet {given!r}. The sheets are {listed(names)}.")
        if not names:
            raise DataError("The workbook has no sheets.")
        if earlier in names or len(names) == 1:
            return earlier if earlier in names else names[0]
        sheets = (self._load(name, dtypes="string") for name in names)
        widths = {s.name: s.width for s in sheets if s.height and s.visible == "visible"}
        # A sheet of one column, beside a wider one, holds notes.
        filled = [name for name, width in widths.items() if width > 1] or list(widths)
        if len(filled) > 1:
            raise DataError(f"The workbook has sheets {listed(filled)}. Choose one with --sheet.")
        return (filled or names)[0]

    def _as_text(self, sheet: str) -> pl.DataFrame:
        """Return every cell as text. Calamine's own text rounds numbers to nine decimals."""
        text = self._load(sheet, dtypes="string").to_polars()
        exact = self._load(sheet, dtypes="float").to_polars()
        durations = self._durations(sheet, text)
        columns = []
        for name in text.columns:
            cells, values = text.drop_in_place(name), exact.drop_in_place(name)
            rounded = (cells.cast(pl.Float64, strict=False) != values).fill_null(False)
            if rounded.any():
                cells = values.cast(pl.String).zip_with(rounded, cells)
            if name in durations:
                cells = durations[name].fill_null(cells)
            # A time of day comes on Excel's day zero, and a date at midnight.
            cells = cells.str.replace(_DAY_ZERO, "")
            columns.append(cells.str.replace(r"^([0-9-]{10}) 00:00:00$", "$1").alias(name))
        return pl.DataFrame(columns)

    def _durations(self, sheet: str, text: pl.DataFrame) -> dict[str, pl.Series]:
        """Return the columns that hold durations of a day or more, as hours:minutes:seconds."""
        names, by_row = [], defaultdict(list)
        for column in text:
            is_time = column.str.contains(_DAY_ZERO)
            if (is_early := column.str.contains(_EARLY_DATE) & ~is_time).any():
                if is_time.any():
                    names.append(column.name)
                else:
                    by_row[is_early.arg_true()[0]].append(column.name)
        for row, undecided in by_row.items():
            # Calamine tells a cell's format only by the type that it guesses for a column.
            cells = self._load(sheet, skip_rows=row, n_rows=1, use_columns=undecided).to_polars()
            names += [name for name in undecided if cells.schema.get(name) == pl.Duration]
        if not names:
            return {}
        durations = self._load(sheet, dtypes="duration").to_polars()
        return {name: _spelled(durations[name]) for name in names}


def _spelled(durations: pl.Series) -> pl.Series:
    seconds = (pl.lit(durations).dt.total_milliseconds() / 1000).round().cast(pl.Int64)
    size, sign = seconds.abs(), pl.when(seconds < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    parts = (part.cast(pl.String).str.zfill(2) for part in (size // 60 % 60, size % 60))
    return pl.select(pl.format("{}{}:{}:{}", sign, size // 3600, *parts)).to_series()


def _unmerged(cells: pl.DataFrame, survey: xlsx.SheetSurvey, n_above: int) -> pl.DataFrame:
    """Repeat a merged cell's value, which is saved in its first row only, in each of its rows."""
    sources: dict[int, np.ndarray] = defaultdict(lambda: np.arange(cells.height))
    for column, top, bottom in survey.merged_down:
        if top > n_above and 0 <= (place := column - survey.first_column) < cells.width:
            sources[place][top:bottom] = top - 1
    return cells.with_columns(cells.to_series(i).gather(rows) for i, rows in sources.items())


def _check_unpacked(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(sum(m.file_size for m in archive.infolist()), path.stat().st_size)


def _check_size(survey: xlsx.SheetSurvey, sheet: str) -> None:
    """Refuse a sheet that is mostly empty: its whole rectangle is loaded."""
    in_proportion = limits.FREE_SHEET_CELLS + survey.n_bytes // limits.XML_BYTES_PER_CELL
    corner = f"{survey.last_letters}{survey.last_row}"
    remedy = f"Clear the stray cells out to {corner} in {sheet!r}, or save as CSV."
    limit = min(in_proportion, limits.MAX_SHEET_CELLS)
    limits.require_within(survey.n_cells, limit, "cells in a sheet", remedy)
    limit = limits.FREE_TABLE_BYTES // 4 + survey.n_bytes
    limits.require_within(survey.n_shared_bytes, limit, "bytes of text in a sheet", "Save as CSV.")
