"""How one column becomes numbers: as itself, as category codes, or as parts of a date."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.arrays import Bools, Floats
from tailwise.errors import DataError
from tailwise.storage import stored
from tailwise.values import dates
from tailwise.values.cells import blanked
from tailwise.values.days import ORDERS, parse_day
from tailwise.values.kinds import is_text, kind_of_feature
from tailwise.values.spellings import describe_strays, loosely, stray_spellings

# Numbers are stored as float32, so a column this much larger than its range is centred first.
_NARROW = 1000
_SAFE_SIZE = 1e15
_MIN_ROWS_OF_AN_ID = 50
_ID_SHARE = 0.98
_ROWS_PER_LIST = 100_000
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")
_TRUTH = {"true": "1", "false": "0"}
_EPOCH = date(1970, 1, 1)
_SECONDS_PER_DAY = 86_400
_DAYS_PER_YEAR = 365.2425
# The cycles in a date, with their lengths in days.
_CYCLES = {"year": _DAYS_PER_YEAR, "week": 7.0, "day": 1.0}


@stored("column/numbers")
@dataclass(frozen=True)
class Numbers:
    """A column of numbers. An infinite one counts as the most extreme that training saw."""

    name: str
    low: float
    high: float
    width = 1

    def encode(self, series: pl.Series) -> Floats:
        span, size = self.high - self.low, max(abs(self.low), abs(self.high))
        values = as_numbers(series)
        values = np.where(np.isinf(values), np.clip(values, self.low, self.high), values)
        if size > _NARROW * span:
            values, size = values - self.low, span
        if not 1 / _SAFE_SIZE < size < _SAFE_SIZE:
            values = values / (size or 1)
        return np.clip(values, -(_SAFE_SIZE**2), _SAFE_SIZE**2)[:, None]


@stored("column/labels")
@dataclass(frozen=True)
class Categories:
    """A column of labels. A missing one is the label "", and one never seen has no code.

    ``keys`` holds each code's spelling. Unless ``exact``, another spelling gets a key's code if it
    differs from that key alone, and only in case or in how a whole number or a truth is written.
    If ``is_loose``, it may also differ in width, spacing or a full stop.
    """

    name: str
    keys: np.ndarray
    exact: bool = False
    is_loose: bool = False
    width = 1

    @property
    def n_codes(self) -> int:
        return len(self.keys)

    def keeping(self, is_kept: Bools) -> "Categories":
        """Return the encoder that knows only some of the codes, renumbered in order."""
        return replace(self, keys=self.keys[is_kept])

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {key: code for code, key in enumerate(self.keys)}

    @cached_property
    def _folded_codes(self) -> dict[str, float]:
        codes: dict[str, float] = {}
        for code, key in enumerate(map(self._fold, self.keys)):
            codes[key] = np.nan if key in codes else code
        return codes

    def _code(self, label: Any) -> float:
        if (code := self._codes.get(spelling := _spelling(label))) is not None:
            return code
        if self.exact and isinstance(label, str):
            return np.nan
        return self._folded_codes.get(self._fold(spelling), np.nan)

    def _fold(self, spelling: str) -> str:
        return _loosely_folded(spelling) if self.is_loose else _folded(spelling)

    def encode(self, series: pl.Series) -> Floats:
        code_of = cache(self._code)
        codes = np.empty((len(series), 1))
        for start in range(0, len(series), _ROWS_PER_LIST):
            labels = series.slice(start, _ROWS_PER_LIST).to_list()
            codes[start : start + _ROWS_PER_LIST, 0] = list(map(code_of, labels))
        return codes


@stored("column/dates")
@dataclass(frozen=True)
class Dates:
    """Days since the first date, and the place within each cycle that training saw repeat.

    The days stop at the ends of training: nothing says that a trend goes on.
    """

    name: str
    format: str
    first: float
    last: float
    cycles: list[str]

    @property
    def width(self) -> int:
        return 1 + 3 * len(self.cycles)

    def encode(self, series: pl.Series) -> Floats:
        days = as_days(series, self.format)
        places = [_place_in(cycle, days) for cycle in self.cycles]
        # Trees read the place itself. A network needs to know that the cycle's ends meet.
        for cycle, place in zip(self.cycles, list(places), strict=True):
            angle = place * (2 * np.pi / _CYCLES[cycle])
            places += [np.cos(angle), np.sin(angle)]
        return np.column_stack([np.clip(days, self.first, self.last) - self.first, *places])


Column = Numbers | Categories | Dates


def learn(series: pl.Series, categorical: bool = False) -> tuple[Column | None, str | None]:
    """Return how to encode ``series``, or None if it is of no use, and a note for the user."""
    name, dtype = series.name, series.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise DataError(f"Column {name!r} holds {dtype}, which is no feature. Drop it.")
    if is_missing(series).all():
        return None, f"Column {name!r} is empty, and is left out."
    if len(series) > 1 and (first := series[0]) == series[-1] and series.eq_missing(first).all():
        return None, f"Column {name!r} has the same value in every row, and is left out."
    try:
        kind = "text" if categorical else kind_of_feature(series)
    except DataError as error:
        return _learn_categories(series, False)[
            0
        ], f"{error} Until then they are taken as categories."
    if kind == "text":
        return _learn_categories(series, exact=categorical and is_text(series))
    if kind == "date":
        return _learn_dates(series), None
    values = as_numbers(series)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (-1, 1)
    return Numbers(name, float(low), float(high)), None


def is_missing(series: pl.Series) -> Bools:
    """Say which cells are null or NaN."""
    return np.isnan(series.to_numpy()) if series.dtype.is_float() else series.is_null().to_numpy()


def as_numbers(series: pl.Series) -> Floats:
    """Return the cells as floats, with NaN where missing. Durations and times are in seconds."""
    if series.dtype.is_float() or series.dtype.is_integer():
        return series.cast(pl.Float64).to_numpy()
    if series.dtype in (pl.Duration, pl.Time):
        return series.cast(pl.Duration("us")).to_physical().to_numpy() / 1e6
    cells = series if series.dtype == pl.Boolean else blanked(series.cast(pl.String))
    values = cells.cast(pl.Float64, strict=False)
    _refuse_unread(cells, values, "numbers")
    return values.to_numpy()


def as_days(series: pl.Series, format: str = dates.ANY_ORDER) -> Floats:
    """Return dates, or text in ``format``, as days since 1970 on their own clock."""
    if series.dtype == pl.String and len(series) == 1 and series[0]:
        # One row at a time is served far sooner without compiling the patterns for a column.
        orders = ORDERS if format == dates.ANY_ORDER else [format]
        readings = {parse_day(series[0].strip(), order) for order in orders}
        if len(readings) == 1 and (day := readings.pop()):
            return np.array([(day - _EPOCH).days], float)
    if series.dtype not in (pl.Date, pl.Datetime):
        text = blanked(series.cast(pl.String)).replace("NaN", None)
        series = dates.parse(text, dates.find_format(text, format) or format)
        _refuse_unread(text, series, "dates")
    if series.dtype == pl.Date:
        return series.to_physical().to_numpy().astype(float)
    return series.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() / (1000 * _SECONDS_PER_DAY)


def _refuse_unread(cells: pl.Series, values: pl.Series, kind: str) -> None:
    if values.null_count() > cells.null_count():
        row = (values.is_null() & cells.is_not_null()).arg_true()[0]
        raise DataError(
            f"Column {cells.name!r} must hold {kind}, but row {row + 1} holds {cells[row]!r:.60}. "
            "Correct the cell, or leave it empty."
        )


def _spelling(label: Any) -> str:
    """Return a label as text without padding. The number 7.0 is spelled as 7 is."""
    if label is None or label != label:
        return ""
    text = unicodedata.normalize("NFC", str(label)).strip()
    return text if isinstance(label, str) else _folded(text)


def _folded(spelling: str) -> str:
    """Spell "7" and "7.0" alike, and "True" and "1", whatever the case."""
    key = spelling.lower()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(key)) else _TRUTH.get(key, key)


def _loosely_folded(spelling: str) -> str:
    return _folded(loosely(spelling) or spelling)  # A lone full stop is not the missing label.


def _learn_categories(series: pl.Series, exact: bool) -> tuple[Categories | None, str | None]:
    labels = series.alias("label").value_counts()
    if len(series) >= _MIN_ROWS_OF_AN_ID and len(labels) > _ID_SHARE * len(series):
        return (
            None,
            f"Column {series.name!r} differs in nearly every row, and is left out as an id.",
        )
    what = f"categories in column {series.name!r}"
    limits.require_within(len(labels), limits.MAX_CATEGORIES, what, "Drop it, or group them.")
    counts: Counter[str] = Counter()
    for label, count in labels.iter_rows():
        counts[_spelling(label)] += count
    strays = {} if exact else stray_spellings(counts, _loosely_folded)
    keys = sorted(counts.keys() - strays.keys(), key=lambda key: (_folded(key), key))
    note = describe_strays(series.name, strays) if strays else None
    return Categories(series.name, np.array(keys, dtype=object), exact, is_loose=True), note


def _learn_dates(series: pl.Series) -> Dates:
    is_typed = series.dtype != pl.String
    format = dates.ANY_ORDER if is_typed else str(dates.find_format(blanked(series)))
    days = as_days(series, format)
    days = days[~np.isnan(days)]
    span = np.ptp(days)
    cycles = [
        cycle
        for cycle, length in _CYCLES.items()
        if span > 1.5 * length and np.ptp(_place_in(cycle, days))
    ]
    return Dates(series.name, format, float(days.min()), float(days.max()), cycles)


def _place_in(cycle: str, days: Floats) -> Floats:
    # 1970 began on a Thursday, and weeks begin on Monday.
    return (np.floor(days) + 3) % 7 if cycle == "week" else days % _CYCLES[cycle]
