"""Column names and categories, matched whatever their case or padding."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

import polars as pl

from tailwise.errors import DataError

_MOST_LISTED = 12
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|key|code|sku|no|nr|series)$|^id[\W_])|[a-z]I[Dd]$")


def name_key(name: str) -> str:
    """Return what is left of a name without its case and padding."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def category_key(text: pl.Series) -> pl.Series:
    """Return what is left of each category without its case and padding."""
    return text.str.strip_chars().str.to_lowercase()


def is_named_as_id(name: str) -> bool:
    """Say whether a name is like "id", "customer_id", "RegionID" or "Order No"."""
    return bool(_ID_NAME.search(name))


def find_column(name: str, columns: Collection[str]) -> str | None:
    """Return the column that ``name`` means, or None if there is none."""
    if name in columns:
        return name
    key = name_key(name)
    matches = [column for column in columns if name_key(column) == key]
    if len(matches) > 1:
        raise DataError(f"{name!r} could be any of {listed(matches)}. Give the exact name.")
    return matches[0] if matches else None


def match_column(name: str, columns: Collection[str]) -> str:
    """Return the column that ``name`` means, or raise a ``DataError`` with the nearest.

    Examples
    --------
    >>> match_column(" price", ["Rooms", "Price"])
    'Price'
    """
    if (column := find_column(name, columns)) is not None:
        return column
    by_key = {name_key(column): column for column in columns}
    nearest = get_close_matches(name_key(name), by_key, n=1)
    hint = f" Did you mean {by_key[nearest[0]]!r}?" if nearest else ""
    raise DataError(f"There is no column {name!r}.{hint} The columns are {listed(columns)}.")


def match_columns(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    """Match several names, each of which may be a list joined by commas."""
    matched = []
    for name in names:
        whole = find_column(name, columns)
        matched += [whole] if whole else [match_column(part, columns) for part in name.split(",")]
    return list(dict.fromkeys(matched))


def listed(names: Iterable[object]) -> str:
    """Return the first few names as text for a message."""
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - _MOST_LISTED:,} more" if len(shown) > _MOST_LISTED else ""
    return ", ".join(shown[:_MOST_LISTED]) + rest


def quoted(text: str) -> str:
    """Return ``text`` as the user would type it after a flag."""
    return shlex.quote(text)
