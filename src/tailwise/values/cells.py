"""What one cell looks like, before its column has a type."""

import numpy as np
import polars as pl

from tailwise.arrays import Ints
from tailwise.values import dates, numbers
from tailwise.values.names import category_key

EMPTY, MISSING, NUMBER, DATE, TEXT = range(5)

# These mean missing in any column.
NEVER_CATEGORIES = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#ERROR!", "#SPILL!"),
    *("#CALC!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#N/D", "#¡DIV/0!", "#¡VALOR!"),
    *("", r"\N", "<NA>", "NaN", "nan", "NULL", "null", "N/A", "n/a"),
)
# These do among numbers and dates, in any case. Among words they may be real categories.
_MISSING_WORDS = (
    *(word.lower() for word in NEVER_CATEGORIES),
    *("na", "n.a.", "n.a", "n/d", "n.d.", "k.a.", "#na", "none", "nil", "nat", "-nan", "missing"),
    *("(null)", "(blank)", "[null]", "<null>", "not available", "0000-00-00"),
    *("-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "\u2026", "?", ":"),
)


def blanked(text: pl.Series) -> pl.Series:
    """Return the cells without their padding, and null where nothing is left."""
    return text.str.strip_chars().replace("", None)


def is_missing_word(text: pl.Series) -> pl.Series:
    """Say which cells are usual spellings of a missing value."""
    spelled = category_key(text).is_in(_MISSING_WORDS)
    return (spelled & ~text.str.contains(numbers.ACCOUNTING_ZERO)).fill_null(False)


def classify(text: pl.Series) -> Ints:
    """Return EMPTY, MISSING, NUMBER, DATE (or time, or duration) or TEXT for each cell."""
    looks = np.full(len(text), TEXT)
    looks[numbers.is_number(text).to_numpy()] = NUMBER
    looks[is_missing_word(text).to_numpy()] = MISSING
    looks[(text.fill_null("").str.strip_chars() == "").to_numpy()] = EMPTY
    rest = np.flatnonzero((looks == TEXT) & text.str.contains("[0-9]").fill_null(False).to_numpy())
    if len(rest):
        timed = dates.is_date(text[rest]) | dates.parse_clock(text[rest]).is_not_null()
        timed |= dates.parse_duration(text[rest]).is_not_null()
        looks[rest[timed.to_numpy()]] = DATE
    return looks


def classify_rows(rows: list[list[str]], width: int) -> Ints:
    """Classify a few rows of cells, padded to ``width``: shape (rows, width)."""
    flat = [cell for row in rows for cell in (*row, *[""] * (width - len(row)))]
    return classify(pl.Series(flat, dtype=pl.String)).reshape(len(rows), width)
