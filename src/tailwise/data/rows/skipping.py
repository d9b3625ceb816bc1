"""Taking out of a block of cells what is not data, and saying what that was."""

import re
from collections.abc import Iterator

import polars as pl

from tailwise.data.cells import ROW
from tailwise.data.reading import ReadOptions
from tailwise.data.rows.clutter import N_BOTTOM_ROWS, SKIPPED, remove_clutter
from tailwise.data.rows.layout import Layout
from tailwise.errors import DataError
from tailwise.values import numbers
from tailwise.values.cells import is_missing_word
from tailwise.values.names import category_key, match_column

_MOST_ROWS_NAMED = 5


def tidy(
    cells: pl.DataFrame, layout: Layout | None, options: ReadOptions, at_end: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the cells without the rows that are not data, and a list of those."""
    skipped = [pl.DataFrame(schema=SKIPPED)]
    if layout:
        if cells.height and cells[ROW][0] <= layout.n_above + N_BOTTOM_ROWS:
            skipped.append(pl.DataFrame(layout.skipped, SKIPPED, orient="row"))
        cells, clutter = remove_clutter(cells, layout, at_end)
        skipped.append(clutter)
    for entry in options.skip:
        asked = _asked_to_skip(cells, entry)
        rows = cells.filter(asked).select(row=pl.col(ROW).cast(pl.Int64))
        skipped.append(rows.with_columns(reason=pl.lit("--skip"), text=pl.lit(entry)))
        cells = cells.filter(~asked)
    return _without_overflow(cells, layout) if layout else cells, pl.concat(skipped).sort("row")


def without_blank_columns(cells: pl.DataFrame, layout: Layout | None) -> pl.DataFrame:
    """Drop the columns that have neither a name nor a value."""
    unnamed = set(layout.unnamed if layout else ())
    return cells.drop(c.name for c in cells if c.name in unnamed and _is_blank(c))


def describe(skipped: pl.DataFrame) -> Iterator[str]:
    """Yield one line for each reason why rows were skipped."""
    for (reason,), rows in skipped.group_by("reason", maintain_order=True):
        first = ", ".join(map(str, rows["row"].head(_MOST_ROWS_NAMED)))
        rest = rows.height - _MOST_ROWS_NAMED
        more = f" and {rest:,} more" if rest > 0 else ""
        text = f": {rows['text'][0][:60]!r}" if reason != "empty" else "."
        yield f"Skipped {'rows' if rows.height > 1 else 'row'} {first}{more} ({reason}){text}"


def _asked_to_skip(cells: pl.DataFrame, entry: str) -> pl.Series:
    """Match COLUMN=VALUE as text or as a number. No value at all matches the missing cells."""
    name, equals, value = entry.partition("=")
    if not equals:
        raise DataError(f"--skip takes COLUMN=VALUE, not {entry!r}.")
    column = cells[match_column(name, cells.columns[1:])]
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        raise DataError(f"--skip cannot match the {column.dtype} in {column.name!r}.")
    text, wanted = column.cast(pl.String).fill_null(""), pl.Series([value])
    asked = category_key(text) == category_key(wanted)
    if not value.strip():
        return is_missing_word(text)
    number = numbers.parse_either(wanted)[0]
    if number is None or abs(number) >= 2**53 or re.match("0[0-9]", value):
        return asked  # An id matches by its spelling only.
    same = (numbers.parse_either(text) == number) & ~text.str.contains("^0[0-9]")
    return asked | same.fill_null(False)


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


def _is_filled(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.contains(r"[^\s,;|]")


def _is_blank(column: pl.Series) -> bool:
    if column.null_count() == len(column) or column.dtype != pl.String:
        return column.null_count() == len(column)
    return not _is_filled(column).any()
