"""Rows that hold no value, wherever they stand: empty rows, repeated headers and headings."""

import polars as pl

from tailwise.data.formats.blocks import ROW
from tailwise.data.rows.layout import RULED, Layout
from tailwise.data.rows.verdicts import VERDICTS, verdicts
from tailwise.values.cells import TEXT, classify


def find_filler(cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Return the verdicts on such rows."""
    # A row with a number in it is none of these, which spares most blocks the work.
    if any(column.dtype == pl.Float64 and not column.has_nulls() for column in cells):
        return verdicts()
    if floats := [column.name for column in cells if column.dtype == pl.Float64]:
        cells = cells.filter(pl.all_horizontal(pl.col(floats).is_null()))
    # Nor is one whose second column has something else than its name or a ruled line.
    second, heading = pl.col(layout.names[1]).cast(pl.String), layout.cells[1]
    is_blank = second.is_null() | ~second.str.contains(r"[^-=:+\s]")
    cells = cells.filter(is_blank | (second.str.strip_chars() == heading))
    if not cells.height:
        return verdicts()
    columns = pl.col(layout.names)
    rows = cells.with_columns(columns.cast(pl.String).str.strip_chars().replace("", None))
    header = zip(layout.names, layout.cells, strict=True)
    is_header = pl.all_horizontal(pl.col(name).eq_missing(cell or None) for name, cell in header)
    n_filled = pl.sum_horizontal(columns.is_not_null())
    is_ruled = pl.all_horizontal(columns.str.contains(RULED).fill_null(True))
    rows = rows.filter((n_filled <= 1) | is_header | is_ruled)
    reason = (
        pl.when(n_filled == 0)
        .then(pl.lit("empty"))
        .when(is_header)
        .then(pl.lit("repeated header"))
        .when(is_ruled | _is_heading(rows[layout.names[0]], layout))
        .then(pl.lit("line of text"))
    )
    return rows.select(row=ROW, reason=reason, is_proved=True).drop_nulls().cast(VERDICTS)


def _is_heading(alone: pl.Series, layout: Layout) -> pl.Series:
    """Judge the first cell of rows that have no other."""
    titles = [text for _, _, text in layout.skipped]
    is_heading = alone.str.contains(r"^(?:# |[_*`~]{3,}\w*$)") | alone.is_in(titles)
    if layout.looks[alone.name] == TEXT or layout.n_columns == 1:
        return is_heading
    # Words cannot be the value of a column of numbers or dates, but A17 may be an id.
    distinct = alone.drop_nulls().unique()
    words = distinct.filter(classify(distinct) == TEXT)
    words = words.filter(words.str.contains(r"\s|^\D*$"))
    return is_heading | alone.is_in(words.implode())
