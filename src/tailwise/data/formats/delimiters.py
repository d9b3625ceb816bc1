"""Which character parts the cells of a text file."""

import csv
import io
import re
from itertools import groupby, islice

import polars as pl

from tailwise.data.formats.records import bad_quote
from tailwise.errors import DataError
from tailwise.values import numbers

# The comma comes last, and so loses ties: it is also common inside cells.
_DELIMITERS = "\t;|,"


def top_rows(head: str, delimiter: str, n_rows: int, padded: bool = False) -> list[list[str]]:
    """Return the cells of the first rows."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=padded)
    rows: list[list[str]] = []
    try:
        for row in islice(reader, n_rows):
            rows.append(row)
    except csv.Error as error:
        raise bad_quote(len(rows) + 1) from error
    return rows


def find_delimiter(head: str, n_rows: int, also: str) -> str:
    """Return the usual delimiter, or the character ``also``, that best splits the first rows."""
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', head):
        return declared[1]
    first, *rest = [line for line in head[:10_000].splitlines() if line.strip()] or [""]
    if "," not in first and numbers.is_number(pl.Series(rest, dtype=pl.String)).all():
        return ";"  # One column, whose commas belong to its numbers.
    scores = {mark: _fit(head, mark, n_rows) for mark in _DELIMITERS + also if mark in head}
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores.get(best) else ","


def _fit(head: str, delimiter: str, n_rows: int) -> float:
    """Score a delimiter by the longest run of rows that it splits, and by its cells' tidiness."""
    try:
        rows = [row for row in top_rows(head, delimiter, n_rows) if "".join(row).strip()]
    except DataError:
        return 0.0
    runs = [list(run) for splits, run in groupby(rows, lambda row: len(row) > 1) if splits]
    if not runs or (len(run := max(runs, key=len)) < 2 and len(rows) > 1):
        return 0.0
    cells = pl.Series([cell for row in run[:20] for cell in row])
    untidy = cells.str.contains(f'[{_DELIMITERS}"]') & ~numbers.is_number(cells)
    return len(run) / len(rows) - int(untidy.sum()) / len(cells) / 4 + 1
