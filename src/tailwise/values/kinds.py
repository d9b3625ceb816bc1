"""The type of a column: in a file, among a frame's features, and in a history."""

from datetime import timedelta
from typing import Literal

import polars as pl

from tailwise.errors import DataError
from tailwise.values import dates, numbers
from tailwise.values.cells import DATE, NEVER_CATEGORIES, NUMBER, blanked, classify, is_missing_word
from tailwise.values.names import category_key
from tailwise.values.spellings import is_common
from tailwise.values.timestamps import from_compact, from_numbers

Kind = Literal["number", "date", "time", "duration", "boolean", "text", "empty"]

_TRUTH = {"true": True, "false": False, "wahr": True, "falsch": False, "vrai": True, "faux": False}
# These are categories on their own, but do for a column known to be true or false.
_LOOSE_TRUTH = {"1": True, "0": False, "1.0": True, "0.0": False, "yes": True, "no": False}
_N_SAMPLED = 500
# A column with this share of numbers or dates is one, whatever else it holds.
_MOSTLY = 0.8
# So is one in which they are the majority, if the rest are a few words.
_FEW_WORDS = 3
_FEW_VALUES = 12
_BAND = r"^(?:[<>]=?\s*[0-9]+|[0-9]+\s*(?:\+|or more|-\s*[0-9]+))$"
# Leading zeros, a telephone number, more digits than a number holds, or a lot number such as 11E2:
# programs write an exponent after a single digit, or with its sign.
_CODE = r"^\s*(?:0[0-9]+|\+[0-9]{10,}|[0-9]{19,}|[0-9]{2,}[eE][0-9]+)\s*$"
_BYTE = "(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_ADDRESS = rf"^\s*{_BYTE}(?:\.{_BYTE}){{3}}\s*$"


def kind_of(column: pl.Series) -> Kind:
    """Return a column's kind. Stray cells do not change it: the conversion names them."""
    if _holds_numbered_dates(column):
        return "date"
    if column.dtype == pl.String:
        return _kind_of_text(column)
    if column.dtype == pl.Null:
        return "empty"
    if column.dtype.is_numeric() or column.dtype == pl.Duration:
        return "number"
    if column.dtype.is_temporal():
        return "time" if column.dtype == pl.Time else "date"
    return "boolean" if column.dtype == pl.Boolean else "text"


def kind_of_feature(column: pl.Series) -> Kind:
    """Return "number", "date" or "text" for a frame's column.

    Whoever made the frame has typed it, so text is another kind only if every cell is.

    Raises
    ------
    DataError
        If the cells are dates that can be read in two ways.
    """
    if column.dtype == pl.String:
        if _is_measured(column):
            return "number"
        return "date" if dates.find_format(blanked(column)) else "text"
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "text" if column.dtype in (pl.Boolean, pl.Categorical, pl.Enum) else "number"


def is_text(column: pl.Series) -> bool:
    """Say whether a column holds text, plain or encoded as categories."""
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def as_floats(column: pl.Series) -> pl.Series:
    """Return a history's numbers as Float64. Text that is no number gives null."""
    if is_text(column):
        return numbers.parse(column.cast(pl.String)).cast(pl.Float64)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    raise DataError(f"Column {column.name!r} must hold numbers, but it holds {column.dtype}.")


def as_times(column: pl.Series, date_order: str | None) -> pl.Series:
    """Return a history's times as dates, or else as whole steps.

    202612 and 20261231 are dates: as numbers, each new year would be a gap.
    """
    if column.dtype in (pl.Date, pl.Datetime):
        return column
    if is_text(column):
        text = column.cast(pl.String)
        if order := dates.find_format(text, date_order):
            return dates.parse(text, order)
        whole = text.str.to_integer(strict=False)
        is_time = whole.is_not_null() if whole[0] is not None else dates.is_date(text)
    elif column.dtype.is_numeric():
        whole = column.cast(pl.Int64, strict=False)
        is_time = (whole == column).fill_null(False)
    else:
        whole, is_time = pl.Series(), pl.Series([False])
    if not is_time.all() or len(whole) == 0 or whole.has_nulls():
        row = is_time.arg_min() or 0
        raise DataError(
            f"Column {column.name!r} must hold dates written one way, or whole numbers, "
            f"but row {row + 1} holds {column[row]!r}."
        )
    days = from_compact(whole, months=True)
    return whole if days is None else days


def parse_times(text: pl.Series) -> pl.Series:
    """Return times of day. Other cells give null."""
    return dates.parse_clock(text).dt.total_nanoseconds().cast(pl.Time, strict=False)


def parse_booleans(text: pl.Series) -> pl.Series:
    """Return true or false. Other cells give null."""
    truth = _TRUTH | _LOOSE_TRUTH
    return category_key(text).replace_strict(truth, default=None, return_dtype=pl.Boolean)


def _is_measured(text: pl.Series) -> bool:
    """Say whether text holds measurements. Whole numbers that repeat or are padded may be codes."""
    if text.head(100).cast(pl.Float64, strict=False).null_count() == min(len(text), 100):
        return False
    cells = blanked(text).drop_nulls()
    values = cells.cast(pl.Float64, strict=False)
    if values.has_nulls() or cells.str.contains("^0[0-9]").any() or _holds_codes(cells):
        return False
    return (values != values.round()).any() or 2 * values.n_unique() > len(values)


def _holds_codes(text: pl.Series) -> bool:
    """Say whether cells that look like numbers would lose their meaning as numbers."""
    sample = _sample(text.drop_nulls())
    if 2 * sample.str.contains(_ADDRESS).sum() > len(sample) or is_told_by_spelling(sample):
        return True
    # 1E23 is a code among others of four characters.
    is_fixed_width = sample.str.len_chars().n_unique() == 1 and sample.str.contains(r"^\d+$").any()
    pattern = f"{_CODE}|^[0-9][eE][0-9]+$" if is_fixed_width else _CODE
    return text.str.contains(pattern).any() and not text.str.contains("[.,][0-9]").any()


def is_told_by_spelling(text: pl.Series) -> bool:
    """Say whether a few values include two common ones that are one number, as 1.1 and 1.10 are."""
    if not 1 < text.n_unique() <= _FEW_VALUES:
        return False
    counts = text.filter(text.str.contains(r"^[0-9]+\.[0-9]+$")).alias("cell").value_counts()
    alike = counts.group_by(pl.col("cell").cast(pl.Float64)).agg(pl.col("count").top_k(2))
    return any(len(top) == 2 and is_common(min(top), max(top)) for top in alike["count"].to_list())


def _holds_numbered_dates(column: pl.Series) -> bool:
    """Say whether a column that is called a date holds ones like 20240131, or 45322."""
    if not dates.is_named_as_date(column.name) or not column.count():
        return False
    if not column.dtype.is_integer() and column.dtype != pl.String:
        return False
    whole = _sample(column.drop_nulls()).cast(pl.Int64, strict=False)
    if whole.has_nulls():
        return False
    return from_compact(whole) is not None or from_numbers(whole).dtype == pl.Date


def _kind_of_text(text: pl.Series) -> Kind:
    sample = _sample(text.drop_nulls())
    sample = sample.filter(~is_missing_word(sample))
    if len(sample) < _N_SAMPLED // 10 < text.count():
        sample = _sample(text.filter(~is_missing_word(text)).drop_nulls())
    if sample.is_empty():
        words = text.str.strip_chars().replace(NEVER_CATEGORIES, None).drop_nulls()
        return "text" if words.n_unique() > 1 else "empty"
    if category_key(sample).is_in(list(_TRUTH)).all():
        others = text.filter(parse_booleans(text).is_null()).drop_nulls()
        return "boolean" if is_missing_word(others).all() else "text"
    if not sample.str.contains("[0-9]").any():
        return "number" if numbers.is_number(sample).all() else "text"
    looks = classify(sample)
    if _prevails(sample, pl.Series(looks == NUMBER)):
        # A few sizes in several units, such as 512 GB and 1 TB, are categories.
        are_sizes = sample.n_unique() <= _FEW_VALUES and len(numbers.measures(sample)) > 1
        return "text" if are_sizes or _holds_codes(text) else "number"
    if not _prevails(sample, pl.Series(looks == DATE)):
        return "text"
    timed = sample.filter(looks == DATE)
    if 2 * dates.is_date(timed).sum() > len(timed):
        return "date"
    if not dates.parse_duration(text.unique()).is_between(timedelta(0), timedelta(days=1)).all():
        return "duration"
    # A day that ends at 24:00 has no polars type.
    return "text" if parse_times(timed).has_nulls() else "time"


def _sample(cells: pl.Series) -> pl.Series:
    return cells.sample(_N_SAMPLED, seed=0) if len(cells) > _N_SAMPLED else cells


def _prevails(sample: pl.Series, fits: pl.Series) -> bool:
    """Say whether the cells that do not fit are strays, and not a sign of categories."""
    words, n_values = sample.filter(~fits).unique(), sample.filter(fits).n_unique()
    if len(words) and n_values <= _FEW_VALUES and words.str.contains(_BAND).all():
        return False  # Such as 0, 1, 2, 3+.
    share = fits.sum() / len(fits)
    few_words = len(words) <= max(_FEW_WORDS, n_values // 4) and n_values > len(words)
    return share >= _MOSTLY or (few_words and share >= 0.5)
