"""The values that the user declares missing."""

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from tailwise.values import numbers
from tailwise.values.cells import DATE, NUMBER, classify, is_missing_word
from tailwise.values.kinds import kind_of
from tailwise.values.names import category_key, find_column, match_columns


def missing_codes(missing: Sequence[str], columns: Sequence[str]) -> dict[str, list[str]]:
    """Return the values that the user declared missing, for each column."""
    codes: dict[str, list[str]] = defaultdict(list)
    for entry in missing:
        name, equals, value = entry.rpartition("=")
        if not (name and equals) or (name[-1] in "<>" and not find_column(name, columns)):
            name, value = "", entry
        # "-200,-999" is a list, and "-200,0" a number.
        for column in match_columns([name], columns) if name else columns:
            codes[column] += [*re.split(r",(?![0-9])", value), value]
    return codes


def without_codes(column: pl.Series, codes: list[str]) -> pl.Series:
    """Blank the cells that are spelled as one of ``codes``, or in a column of numbers equal one."""
    if not codes or column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        return column
    if column.dtype.is_numeric():
        is_code = column.cast(pl.Float64).is_in(numbers.parse_either(pl.Series(codes)).implode())
    else:
        keys = category_key(pl.Series(codes)).implode()
        is_code = category_key(column.cast(pl.String)).is_in(keys)
    is_code = is_code.fill_null(False)
    return column.zip_with(~is_code, column.clear(1)) if is_code.any() else column


def is_missing(column: pl.Series, codes: list[str], counts_strays: bool) -> pl.Series:
    """Say which cells will be missing once the column is typed."""
    text = without_codes(column, codes).cast(pl.String).fill_null("")
    is_blank = is_missing_word(text)
    if column.dtype != pl.String or not (codes or counts_strays):
        return is_blank
    if (kind := kind_of(text)) == "number":
        is_blank |= without_codes(numbers.parse_either(text), codes).is_null() & numbers.is_number(
            text
        )
    if counts_strays and kind in ("number", "date"):
        is_blank |= pl.Series(classify(text) != (NUMBER if kind == "number" else DATE))
    return is_blank
