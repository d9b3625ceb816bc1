"""Columns of dates and times, with day or month first settled on the whole column."""

import re
from datetime import date, timedelta
from itertools import pairwise
from typing import cast

import polars as pl

from tailwise.errors import DataError
from tailwise.values.days import FISCAL, FORMATS, parse_day
from tailwise.values.slicing import in_slices
from tailwise.values.zones import in_zone

# The format of a column whose dates read the same in any order, such as 2026-01-31.
ANY_ORDER = "any"

_CLOCK = (
    r"(?<hour>[0-9]{1,2})(?:[:.h](?<minute>[0-5][0-9])"
    r"(?:[:.](?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]{1,9}))?)?)?"
    r"\s*(?:(?<half>[ap])\.?\s?m\.?)?"
)
_DURATION = (
    r"^\s*(?<sign>-?)(?<hour>[0-9]{1,7}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]{1,9})?))?\s*$"
)
_ZONE = r"\s*(?:z|utc|gmt|(?:utc|gmt)?[-+][0-9]{2}(?::?[0-9]{2})?)"
_STAMP = (
    r"(?i)^(?<day>.{5,}?)(?:(?:,?\s+(?:at\s+)?|t)"
    r"(?<clock>[0-9]{1,2}(?:[:.h][0-9]{2}[0-9:.,]*(?:\s*[ap]\.?\s?m\.?)?|\s*[ap]m))"
    rf"(?<zone>{_ZONE})?)?$"
)
_COMPACT = "^([0-9]{8})T([0-9]{2})([0-9]{2})([0-9]{2})"
_ISO_FORMATS = {
    "[0-9]{4}-[0-9-]+ ": "%Y-%m-%d %H:%M:%S%.f",
    "[0-9]{4}-[0-9-]+T": "%Y-%m-%dT%H:%M:%S%.f",
    _COMPACT: "%Y%m%dT%H%M%S",
    "[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
}
# Polars takes 01-02-03 for a day in the year 1, and knows years that Python does not.
_ISO_DAYS = range(-354_285, 2_932_897)  # The years 1000 to 9999, in days since 1970.
_MONTH_AND_NUMBER = re.compile(r"[0-9]{2}\W*[^\W0-9]+\.?|[^\W0-9]+\W*[0-9]{2}")
_N_PROBED = 50
# One order wins on regularity if it fills this much of its grid and the others this little.
_FULL_GRID, _SPARSE_GRID = 0.8, 0.3
_FEWEST_REGULAR = 5  # Fewer dates fall on a grid by chance.


def find_format(text: pl.Series, prefer: str | None = None) -> str | None:
    """Return the format for :func:`parse`, or None unless every cell is a date or null.

    The format is what comes first: "day", "month", "year", or "any" if it makes no difference.
    It is "fiscal" for years such as 2025-26.
    ``prefer`` settles a column that reads both ways; without it, that is a ``DataError``.

    Examples
    --------
    >>> find_format(pl.Series(["01/02/2026", "13/02/2026"]))
    'day'
    """
    if parse_iso(text) is not None:
        return ANY_ORDER
    if not is_date(text.drop_nulls().head(_N_PROBED)).all() or text.null_count() == len(text):
        return None
    cells = _days_of(text.drop_nulls().unique())
    if cells.has_nulls():
        return None
    days = cells.unique().sort().to_list()
    readings = {order: [parse_day(day, order) for day in days] for order in FORMATS}
    whole = {order: [d for d in dates if d] for order, dates in readings.items() if all(dates)}
    if not whole:
        return None
    if FISCAL in whole:
        # 2011-12 alone is a month. Beside 2010-11 it is not: months would be 13 apart.
        are_years = prefer == FISCAL or (len(days) > 1 and prefer != ANY_ORDER)
        if are_years or len(whole) == 1:
            return FISCAL
        del whole[FISCAL]
    _refuse_yearless(text.name, days, next(iter(whole.values())))
    return _settle(text.name, days, whole, prefer)


def parse(text: pl.Series, format: str = ANY_ORDER) -> pl.Series:
    """Return the cells as dates, or as datetimes if any has a time of day. Others give null."""
    if (iso := parse_iso(text)) is not None:
        return iso
    values = _on_the_wall(text, "day" if format == ANY_ORDER else format)
    if values.dtype != pl.Date and (offsets := _offsets(text)).count():
        # A time without an offset, among times with one, is no known instant.
        values = in_zone((values - offsets).dt.replace_time_zone("UTC"), offsets)
    return values.alias(text.name)


@in_slices
def is_date(text: pl.Series) -> pl.Series:
    """Say which cells are dates in some order."""
    days = _days_of(text)
    distinct = days.drop_nulls().unique()
    known = [day for day in distinct if any(parse_day(day, order) for order in FORMATS)]
    return days.is_in(known).fill_null(False)


def is_named_as_date(name: str) -> bool:
    """Say whether a name is like "date", "sale_date" or "Timestamp"."""
    return bool(re.search(r"(?i)(?:\b|_)(?:date|datum|fecha|datetime|timestamp)(?:\b|_)", name))


@in_slices
def parse_clock(text: pl.Series) -> pl.Series:
    """Return times of day (``18:30``, ``18.30.00``, ``6:30 PM``) as durations from midnight."""
    parts = text.str.to_lowercase().str.extract_groups(rf"^\s*{_CLOCK}\s*$").struct.unnest()
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half")
    afternoon = 12 * (half == "p").cast(pl.Int64)
    since_midnight = pl.duration(
        hours=pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + afternoon),
        minutes=pl.col("minute").cast(pl.Int64).fill_null(0),
        seconds=pl.col("second").cast(pl.Int64).fill_null(0),
        microseconds=pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0),
    )
    is_clock = pl.col("minute").is_not_null() | half.is_not_null()
    valid = pl.when(is_clock & (since_midnight <= timedelta(days=1))).then(since_midnight)
    return parts.select(valid.alias(text.name)).to_series()


@in_slices
def parse_duration(text: pl.Series) -> pl.Series:
    """Return hours, minutes and seconds (``36:15``, ``-0:30:05.5``) as durations, or else null."""
    parts = text.str.extract_groups(_DURATION).struct.unnest()
    size = pl.duration(
        hours=pl.col("hour").cast(pl.Int64),
        minutes=pl.col("minute").cast(pl.Int64),
        microseconds=(1e6 * pl.col("second").cast(pl.Float64)).round().cast(pl.Int64).fill_null(0),
    )
    signed = pl.when(pl.col("sign") == "-").then(-size).otherwise(size)
    return parts.select(signed.alias(text.name)).to_series()


def _split(text: pl.Series) -> pl.DataFrame:
    spaced = text.str.strip_chars().str.replace(_COMPACT, "${1} ${2}:${3}:${4}")
    return spaced.str.extract_groups(_STAMP).struct.unnest()


@in_slices
def _days_of(text: pl.Series) -> pl.Series:
    """Return the part of each cell that names the day, or null if its time of day is none."""
    parts = _split(text)
    is_wrong = parse_clock(parts["clock"]).is_null() & parts["clock"].is_not_null()
    return parts["day"].set(is_wrong, None)


@in_slices
def _on_the_wall(text: pl.Series, order: str) -> pl.Series:
    """Return the dates, or the times as a clock on the wall shows them."""
    parts = _split(text)
    days = parts["day"].drop_nulls().unique()
    dates = pl.Series([parse_day(day, order) for day in days], dtype=pl.Date)
    values = parts["day"].replace_strict(days, dates, default=None, return_dtype=pl.Date)
    if not parts["clock"].count():
        return values
    return values.cast(pl.Datetime("us")) + parse_clock(parts["clock"].fill_null("0:00"))


@in_slices
def _offsets(text: pl.Series) -> pl.Series:
    """Return the offset from UTC that each cell states, or null."""
    # Most columns have none, and are spared a second split.
    if not text.str.contains(rf"(?i){_ZONE}\s*$").any():
        return pl.Series("offset", dtype=pl.Duration("us")).extend_constant(None, len(text))
    zones = _split(text)["zone"]
    parts = zones.str.extract_groups("(?<sign>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?")
    minutes = 60 * pl.col("hours").cast(pl.Int64) + pl.col("minutes").cast(pl.Int64).fill_null(0)
    signed = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes).fill_null(0)
    offsets = parts.struct.unnest().select(offset=pl.duration(minutes=signed)).to_series()
    return offsets.set(zones.is_null(), None)


def parse_iso(text: pl.Series) -> pl.Series | None:
    """Parse a column that is all in one ISO form, many times faster than the general way."""
    first = str(text.first(ignore_nulls=True))
    format = next((form for start, form in _ISO_FORMATS.items() if re.match(start, first)), None)
    if format is None:
        return None
    is_timed = "%H" in format
    values = text.str.strptime(pl.Datetime("us") if is_timed else pl.Date, format, strict=False)
    if values.null_count() > text.null_count():
        return None
    ticks, per_day = values.to_physical(), 86_400_000_000 if is_timed else 1
    ends = (cast(int, end) // per_day for end in (ticks.min(), ticks.max()))
    return values if all(end in _ISO_DAYS for end in ends) else None


def _settle(name: str, days: list[str], readings: dict[str, list[date]], prefer: str | None) -> str:
    """Choose among the orders in which every day exists."""
    if len({tuple(dates) for dates in readings.values()}) == 1:
        return ANY_ORDER if len(readings) > 1 else next(iter(readings))
    if prefer in readings:
        return prefer
    # 13/01/21 could be in 2013. That is so rare that it must bring the dates closer to count.
    spans = {order: max(dates) - min(dates) for order, dates in readings.items()}
    if "year" in spans and spans.pop("year") >= min(spans.values()):
        return _settle(name, days, {order: readings[order] for order in spans}, None)
    fills = {order: _grid_fill(dates) for order, dates in readings.items()}
    best, *others = sorted(fills, key=fills.__getitem__, reverse=True)
    is_regular = len(days) >= _FEWEST_REGULAR and fills[best] >= _FULL_GRID
    if is_regular and all(fills[order] <= _SPARSE_GRID for order in others):
        return best
    rows = zip(days, *readings.values(), strict=True)
    day, *meanings = next(row for row in rows if len(set(row[1:])) > 1)
    raise DataError(
        f"The dates in {name!r} can be read in more than one way: {day!r} may be "
        f"{' or '.join(f'{meaning:%d %B %Y}' for meaning in meanings)}. Say what comes first: "
        f"pass {' or '.join(f'--date-order {order}' for order in readings)} "
        "(date_order= in read_table)."
    )


def _refuse_yearless(name: str, days: list[str], months: list[date]) -> None:
    """Refuse 15-Jan, 16-Jan, 17-Jan, which would pass for the Januaries of 2015 to 2017."""
    if len(days) < 3 or not all(map(_MONTH_AND_NUMBER.fullmatch, days)):
        return
    try:
        as_days = [date(2000, month.month, month.year % 100) for month in months]
    except ValueError:
        return
    gain = _grid_fill(as_days) - _grid_fill(months)
    is_plainly_days = days[0][0].isdigit() or len(days) >= 10
    if _grid_fill(as_days) >= _FULL_GRID / 2 and (gain > 0 or (gain == 0 and is_plainly_days)):
        raise DataError(
            f"The dates in {name!r}, such as {days[0]!r}, seem to be days without a year. "
            "Write them with a year of four digits."
        )


def _grid_fill(dates: list[date]) -> float:
    """Return the share of an even grid, in months or in days, that the dates fill."""
    distinct = set(dates)
    month_ends = all(day == date.max or (day + timedelta(1)).day == 1 for day in distinct)
    monthly = month_ends or len({day.day for day in distinct}) == 1
    steps = sorted(12 * day.year + day.month if monthly else day.toordinal() for day in distinct)
    gaps = [later - earlier for earlier, later in pairwise(steps)]
    return len(gaps) * min(gaps) / sum(gaps) if gaps else 1.0
