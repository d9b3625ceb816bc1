"""One sheet of an Excel or OpenDocument workbook, as cells of text."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import fastexcel
import polars as pl

from tailwise import limits
from tailwise.data.cells import ROW
from tailwise.data.reading import Dialect, Reading, ReadOptions
from tailwise.data.rows.layout import N_TOP_ROWS, find_layout
from tailwise.data.source import ARCHIVE_ERRORS, check_unpacked
from tailwise.errors import DataError
from tailwise.values.names import find_column, listed

_DIMENSION = re.compile(rb'<dimension ref="([A-Z]+)([0-9]+):([A-Z]+)([0-9]+)"')


class WorkbookFile:
    """A sheet's layout and its cells."""

    def __init__(self, path: Path, options: ReadOptions, earlier: Reading | None) -> None:
        try:
            _check_size(path)
            book = fastexcel.read_excel(path.read_bytes())
            sheet = _choose_sheet(book, options.sheet, earlier.dialect.sheet if earlier else None)
            cells = _as_text(book, sheet)
        except (fastexcel.FastExcelError, *ARCHIVE_ERRORS) as error:
            raise DataError(
                f"{path} is damaged, has a password, or is not a workbook. Save it again."
            ) from error
        top = cells.head(N_TOP_ROWS + (options.header or 0)).fill_null("")
        self.layout = find_layout([list(row) for row in top.iter_rows()], options.header, earlier)
        if len(book.sheet_names) > 1 and options.sheet is None:
            self.layout.notes.append(f"Read the sheet {sheet!r}. For another, pass --sheet.")
        self.dialect = Dialect("workbook", self.layout.header, sheet=sheet)
        cells = cells.with_columns(pl.lit(None, pl.String).alias("beyond"))
        cells.columns = self.layout.names
        self.cells = cells.with_row_index(ROW, 1).slice(self.layout.n_above)

    def blocks(self, floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield the rows below the header as text, with their numbers in ``ROW``."""
        yield self.cells


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(m.file_size for m in archive.infolist()), path.stat().st_size)
        for name in archive.namelist():
            with archive.open(name) as member:
                corners = _DIMENSION.search(member.read(4096))
            # The whole rectangle is loaded, however few of its cells are filled.
            if corners:
                left, top, right, bottom = corners.groups()
                n_cells = (_column(right) - _column(left) + 1) * (int(bottom) - int(top) + 1)
                remedy = (
                    f"Clear the stray cells out to {(right + bottom).decode()}, or save as CSV."
                )
                limits.require_within(n_cells, limits.MAX_SHEET_CELLS, "cells in a sheet", remedy)


def _column(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(book: fastexcel.ExcelReader, given: str | int | None, earlier: str | None) -> str:
    names = book.sheet_names
    if given is not None:
        by_number = {str(number): name for number, name in enumerate(names, start=1)}
        if name := find_column(str(given), names) or by_number.get(str(given)):
            return name
        raise DataError(f"There is no sheet {given!r}. The sheets are {listed(names)}.")
    if earlier in names or len(names) == 1:
        return earlier if earlier in names else names[0]
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
    widths = {s.name: s.width for s in sheets if s.height and s.visible == "visible"}
    # A sheet of one column, beside a wider one, holds notes.
    filled = [name for name, width in widths.items() if width > 1] or list(widths)
    if len(filled) > 1:
        raise DataError(f"The workbook has sheets {listed(filled)}. Choose one with --sheet.")
    return (filled or names)[0]


def _as_text(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """Return every cell as text. Calamine's own text rounds numbers to nine decimals."""
    text = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    exact = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for name in text.columns:
        rounded = (text[name].cast(pl.Float64, strict=False) != exact[name]).fill_null(False)
        cells = exact[name].cast(pl.String).zip_with(rounded, text[name])
        # A time of day comes on Excel's day zero, and a date at midnight.
        cells = cells.str.replace("^1899-12-3[01] ", "")
        columns.append(cells.str.replace(r"^([0-9-]{10}) 00:00:00$", "$1"))
    return pl.DataFrame(columns)
