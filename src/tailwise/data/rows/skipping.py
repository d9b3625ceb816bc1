"""Taking out the rows that are not data or that the user names, and saying which they were."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tailwise.data.columns.missing import is_missing, missing_codes
from tailwise.data.formats.blocks import ROW, CellBlock, places_of, without_columns
from tailwise.data.reading import ReadOptions, row_numbers
from tailwise.data.rows.filler import find_filler
from tailwise.data.rows.footers import N_BOTTOM_ROWS, find_footers
from tailwise.data.rows.layout import Layout
from tailwise.errors import DataError
from tailwise.notes import Note
from tailwise.values import numbers
from tailwise.values.names import category_key, match_column
from tailwise.values.spellings import stray_spellings

SKIPPED = pl.Schema({"row": pl.Int64(), "reason": pl.String(), "text": pl.String()})
#: The reasons for skipping that hide nothing from the user.
HARMLESS = ("empty", "--skip")
_MOST_ROWS_NAMED = 5
_MOST_ROWS_ASKED = 50
# Up to this many rows are cut out by slicing, which copies no cell.
_MOST_SLICES = 1000


class RowReport(NamedTuple):
    """The row, reason and text of each skipped row, and what the user is told or asked of rows."""

    skipped: pl.DataFrame
    notes: list[str]
    questions: list[str]


class RowFilter:
    """Passes on the rows that are data, block by block, and remembers the others."""

    def __init__(self, layout: Layout | None, options: ReadOptions) -> None:
        self.layout, self.options = layout, options
        self.skipped = [pl.DataFrame(layout.skipped if layout else [], SKIPPED, orient="row")]
        self.doubtful = [pl.DataFrame(schema=SKIPPED)]
        self.short_rows: list[np.ndarray] = []
        self.n_noted = 0  # Rows that are remembered for any of these reasons.

    def without_filler(self, block: CellBlock) -> pl.DataFrame:
        """Return a block without its empty rows, repeated headers and headings."""
        if not self.layout:
            return block.cells
        self.short_rows.append(np.asarray(block.short_rows, np.int64))
        self.n_noted += len(block.short_rows)
        return self.without(block.cells, find_filler(block.cells, self.layout))

    def without_footers(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Return the last rows of a table without the notes below them."""
        if not self.layout:
            return cells
        last_short = np.concatenate(self.short_rows)[-N_BOTTOM_ROWS:].tolist()
        return self.without(cells, find_footers(cells, self.layout, last_short))

    def without(self, cells: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
        """Return the cells without the rows that are proved not to be data, and are not kept."""
        if verdicts.is_empty() or cells.is_empty():
            return cells
        is_here = pl.col("row").is_between(cells[ROW][0], cells[ROW][-1])
        verdicts = verdicts.filter(is_here, ~pl.col("row").is_in(list(self.options.keep)))
        places = places_of(cells, verdicts["row"])
        text = pl.concat_str(pl.exclude(ROW), separator=", ", ignore_nulls=True)
        found = verdicts.select("row", "reason", text=cells[places].select(text).to_series())
        self.skipped.append(found.filter(verdicts["is_proved"]))
        self.doubtful.append(found.filter(~verdicts["is_proved"]))
        self.n_noted += found.height
        return _without_places(cells, places.filter(verdicts["is_proved"]))

    def finish(self, cells: pl.DataFrame, options: ReadOptions) -> tuple[pl.DataFrame, RowReport]:
        """Return the cells without the rows that ``options`` skip, and report on all so far."""
        for entry in options.skip:
            places = _asked_to_skip(cells, entry, options).arg_true()
            rows = cells[ROW].gather(places).cast(pl.Int64).to_frame("row")
            self.skipped.append(rows.with_columns(reason=pl.lit("--skip"), text=pl.lit(entry)))
            cells = _without_places(cells, places)
        skipped, doubtful = pl.concat(self.skipped).sort("row"), pl.concat(self.doubtful)
        notes = [*(self.layout.notes if self.layout else []), *_describe(skipped)]
        short = np.concatenate([np.zeros(0, np.int64), *self.short_rows])
        last = cells[ROW][-1] if cells.height else 0
        self.skipped, self.doubtful = [skipped.clear()], [doubtful.clear()]
        self.short_rows = [short[short > last]]
        if self.layout:
            short = short[np.isin(short, cells[ROW].to_numpy())] if len(short) else short
            if 0 < 2 * len(short) <= cells.height:  # More, and the writer leaves out last blanks.
                notes.append(_describe_short(short, self.layout))
            cells = _without_overflow(cells, self.layout)
        doubtful = doubtful.join(skipped, on="row", how="anti")
        return cells, RowReport(skipped, notes, list(_questions(doubtful)))


def without_blank_columns(cells: pl.DataFrame, layout: Layout | None) -> pl.DataFrame:
    """Drop the columns that have neither a name nor a value."""
    unnamed = set(layout.unnamed if layout else ())
    return without_columns(cells, {c.name for c in cells if c.name in unnamed and _is_blank(c)})


def _without_places(cells: pl.DataFrame, places: pl.Series) -> pl.DataFrame:
    if len(places) > _MOST_SLICES or len(places) * cells.width > cells.height:
        is_kept = np.ones(cells.height, bool)
        is_kept[places.to_numpy()] = False
        return cells.filter(is_kept)
    ends = [*places.sort(), cells.height]
    starts = [0, *(end + 1 for end in ends[:-1])]
    return pl.concat([cells[start:end] for start, end in zip(starts, ends, strict=True)])


def _named(rows: Sequence[int] | np.ndarray) -> str:
    first, n_more = ", ".join(map(str, rows[:_MOST_ROWS_NAMED])), len(rows) - _MOST_ROWS_NAMED
    more = f" and {n_more:,} more" if n_more > 0 else ""
    return f"{'rows' if len(rows) > 1 else 'row'} {first}{more}"


def _describe(skipped: pl.DataFrame) -> Iterator[Note]:
    """Yield one note for each reason why rows were skipped."""
    for (reason,), rows in skipped.group_by("reason", maintain_order=True):
        text = f": {rows['text'][0][:60]!r}" if reason != "empty" else "."
        if reason not in (*HARMLESS, "title"):
            text += f". If it is data, pass --keep {rows['row'][0]}"
        yield Note(f"Skipped {_named(rows['row'].to_numpy())} ({reason}){text}", "skipped")


def _describe_short(rows: np.ndarray, layout: Layout) -> Note:
    return Note(
        f"There are fewer cells in {_named(rows)} than the {layout.n_named} of the header, and the "
        "last are read as missing. If an earlier cell is the absent one, the values after it are "
        "in the wrong columns: add its delimiter.",
        "missing",
    )


def _questions(doubtful: pl.DataFrame) -> Iterator[str]:
    for (reason,), rows in doubtful.sort("row").group_by("reason", maintain_order=True):
        flag = ",".join(map(str, rows["row"].head(_MOST_ROWS_ASKED)))
        yield (
            f"{_named(rows['row'].to_list()).capitalize()} may be data, or a {reason}: "
            f"{rows['text'][0][:60]!r}. Pass --keep {flag} for data, or --skip {flag} otherwise."
        )


def _asked_to_skip(cells: pl.DataFrame, entry: str, options: ReadOptions) -> pl.Series:
    """Match row numbers, or COLUMN=VALUE as text or as a number. No value matches missing cells."""
    name, equals, value = entry.partition("=")
    if not equals:
        return cells[ROW].cast(pl.Int64).is_in(row_numbers(entry, "--skip takes COLUMN=VALUE or"))
    column = cells[match_column(name, cells.columns[1:])]
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        raise DataError(f"--skip cannot match the {column.dtype} in {column.name!r}.")
    if not value.strip():
        codes = missing_codes(options.missing, cells.columns[1:]).get(column.name, [])
        return is_missing(column, codes, options.strays == "missing")
    text, wanted = column.cast(pl.String).fill_null(""), pl.Series([value])
    asked = category_key(text) == category_key(wanted)
    number = numbers.parse_either(wanted)[0]
    if number is None or abs(number) >= 2**53 or re.match("0[0-9]", value):
        return _but_other_labels(asked, text, value.strip())  # An id matches by its spelling only.
    same = (numbers.parse_either(text) == number) & ~text.str.contains("^0[0-9]")
    return asked | same.fill_null(False)


def _but_other_labels(is_alike: pl.Series, text: pl.Series, wanted: str) -> pl.Series:
    """Leave out the cells that differ from ``wanted`` in case, and are a label of their own."""
    cells = text.str.strip_chars()
    counts = dict(cells.filter(is_alike).alias("cell").value_counts().iter_rows())
    if wanted not in counts:
        return is_alike
    usual = stray_spellings(counts)
    same = [cell for cell in counts if usual.get(cell, cell) == usual.get(wanted, wanted)]
    return cells.is_in(same)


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
    return without_columns(cells, beyond)


def _is_filled(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.contains(r"[^\s,;|]")


def _is_blank(column: pl.Series) -> bool:
    if column.null_count() == len(column) or column.dtype != pl.String:
        return column.null_count() == len(column)
    return not _is_filled(column).any()
