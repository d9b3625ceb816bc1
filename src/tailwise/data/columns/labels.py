"""A column of labels, without its missing cells and stray spellings."""

import polars as pl

from tailwise import limits
from tailwise.values.cells import NEVER_CATEGORIES
from tailwise.values.names import quoted
from tailwise.values.spellings import describe_strays, stray_spellings


def as_labels(text: pl.Series, rows: pl.Series, merges: bool) -> tuple[pl.Series, str | None]:
    """Return the cells without padding, and a note if ``merges`` and any spelling was stray."""
    distinct = text.unique().drop_nulls()
    if (distinct.str.len_bytes() > limits.MAX_CELL_LENGTH).any():
        lengths = text.str.len_chars()
        row = lengths.arg_max() or 0
        what = f"characters in row {rows[row]} of {text.name!r}"
        remedy = f"Pass --drop {quoted(text.name)}"
        limits.require_within(lengths[row], limits.MAX_CELL_LENGTH, what, remedy)
    tidy = distinct.str.strip_chars().str.normalize("NFC").replace(NEVER_CATEGORIES, None)
    if (changed := tidy.ne_missing(distinct)).any():
        text = text.replace(distinct.filter(changed), tidy.filter(changed))
        distinct = tidy.drop_nulls().unique()
    if not merges:
        return text, None
    # Only the labels that share their letters and digits are worth a closer look.
    letters = distinct.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s.]", "")
    if (alike := distinct.filter(letters.is_duplicated())).is_empty():
        return text, None
    counts = text.filter(text.is_in(alike.implode())).alias("cell").value_counts().sort("cell")
    if not (strays := stray_spellings(dict(counts.iter_rows()))):
        return text, None
    return text.replace(strays), describe_strays(text.name, strays)
