"""What looks wrong in a table that has been read, with the flag that deals with it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import polars as pl

from tailwise.data.table import Table
from tailwise.values.names import is_named_as_id, quoted
from tailwise.values.timestamps import from_numbers
from tailwise.values.totals import TOTAL_LABEL

_NINES = re.compile(r"-?9{2,}(?:\.9+)?|-?9{3,}[78]|-9")
_ROUND_NEGATIVE = re.compile(r"-[1-9]0*")
_POSTCODE = re.compile(r"(?i)\bzip|post(?:al)?[ _]?code|\bplz\b")
_FEWEST_ROWS = 20
_MOST_LISTED = 15
_RECENT_DAYS = 36_526, 51_135  # The serial days of 2000 to 2039.
_ROUNDING = 0.005


def likely_codes(frame: pl.DataFrame) -> Iterator[str]:
    """Point out values such as -999 that stand apart from the rest of their column."""
    numeric = [column for column in frame if column.dtype.is_numeric()]
    found: dict[float, dict[str, int]] = defaultdict(dict)
    for column in numeric:
        for end in {column.min(), column.max()} - {None}:
            if isinstance(end, int | float) and _is_code(end, column):
                found[end][column.name] = int((column == end).sum())
    for code, counts in found.items():
        cells = [f"{name!r} ({n:,} cells)" for name, n in counts.items()]
        more = f" and {len(cells) - _MOST_LISTED:,} more" if len(cells) > _MOST_LISTED else ""
        is_real_elsewhere = any(c.name not in counts and (c == code).any() for c in numeric)
        entries = (
            [f"{name}={code:.15g}" for name in counts] if is_real_elsewhere else [f"{code:.15g}"]
        )
        yield (
            f"{code:.15g} looks like a code for missing in "
            f"{', '.join(cells[:_MOST_LISTED])}{more}. "
            f"If it is, pass {' '.join(f'--missing {quoted(entry)}' for entry in entries)}"
        )


def _is_code(end: float, column: pl.Series) -> bool:
    text = f"{end:.15g}"
    is_nines = bool(_NINES.fullmatch(text))
    if not is_nines and not _ROUND_NEGATIVE.fullmatch(text):
        return False
    rest = column.filter(column != end).cast(pl.Float64).to_numpy()
    if not len(rest):
        return is_nines
    nearest = rest[abs(rest - end).argmin()]
    n_cells = int((column == end).sum())
    is_far = abs(nearest - end) > rest.max() - rest.min() > 0
    is_lone_negative = end < 0 <= nearest and (
        nearest - end > 1 or n_cells > (rest == nearest).sum()
    )
    return (is_far or is_lone_negative) and (n_cells > 1 or (is_nines and abs(end) > 900))


def likely_ids(frame: pl.DataFrame) -> Iterator[str]:
    """Point out columns that name rows or places, and are no measure."""
    for column in frame:
        name, flag = column.name, quoted(column.name)
        if not (column.dtype.is_integer() or column.dtype == pl.String) or not column.count():
            continue
        is_unique = column.n_unique() == len(column) > 1
        is_counter = column.dtype.is_integer() and (column.diff() == 1).all()
        telling = len(column) >= _FEWEST_ROWS and (is_counter or column.dtype == pl.String)
        if is_unique and (telling or is_named_as_id(name)):
            yield f"{name!r} looks like an id: it differs in every row. To fit, pass --drop {flag}"
        elif column.dtype.is_integer() and (is_named_as_id(name) or _POSTCODE.search(name)):
            yield (
                f"{name!r} looks like an id or a code, but is read as a number. "
                f"To fit, pass --categorical {flag} or --drop {flag}"
            )


def likely_days(frame: pl.DataFrame) -> Iterator[str]:
    """Point out whole numbers that may be a spreadsheet's dates, whose format was lost."""
    for column in frame:
        is_whole = column.dtype.is_integer() and column.n_unique() >= _FEWEST_ROWS
        if is_whole and column.is_between(*_RECENT_DAYS).all():
            days = from_numbers(column.alias("date"))
            yield (
                f"{column.name!r} is read as numbers, but may be the days from {days.min()!s} to "
                f"{days.max()!s}. If so, format it as dates, or put the word date in its name."
            )


def likely_totals(table: Table) -> Iterator[str]:
    """Point out rows that were kept as data, but are called a total or hold the others' sum."""
    frame = table.frame
    words = [column for column in frame if column.dtype == pl.String]
    numeric = [column.cast(pl.Float64) for column in frame if column.dtype.is_numeric()]
    labelled = pl.repeat(False, frame.height, eager=True)
    for column in words:
        if (is_label := column.str.contains(TOTAL_LABEL).fill_null(False)).any():
            label, labelled = column.filter(is_label)[0], labelled | is_label
            yield (
                f"{column.name!r} holds {label!r}, first in row {table.lines.filter(is_label)[0]}. "
                f"If it marks totals, pass --skip {quoted(f'{column.name}={label}')}"
            )
    for row, n_columns in Counter(filter(None, map(_row_of_sum, numeric))).items():
        if 2 * n_columns >= len(numeric) and not labelled[row - 1]:
            unique = (c for c in (*words, *numeric) if c.eq_missing(c[row - 1]).sum() == 1)
            column = next(unique)
            cell = "" if column[row - 1] is None else column[row - 1]
            yield (
                f"Row {table.lines[row - 1]} holds the sum of the other rows. "
                f"If it is a total, pass --skip {quoted(f'{column.name}={cell}')}"
            )


def _row_of_sum(column: pl.Series) -> int | None:
    """Return the place, counted from 1, of a value that the others add up to."""
    if column.count() < 4 or (row := column.arg_max()) is None:
        return None
    stated, rest = column[row], column.sum() - column[row]
    is_sum = stated > 0 and abs(stated - rest) <= _ROUNDING * stated
    return row + 1 if is_sum and (column == stated).sum() == 1 else None
