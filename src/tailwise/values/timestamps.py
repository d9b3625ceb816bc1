"""Numbers that stand for dates: 20261231, a spreadsheet's serial days, and Unix times."""

from datetime import datetime

import polars as pl

from tailwise.values.days import PLAUSIBLE_YEARS, SERIAL_DAYS
from tailwise.values.names import name_key

# Numbers that stand for dates: their range, the moment they count from, and their unit in seconds.
_EPOCHS = (
    (SERIAL_DAYS.start, SERIAL_DAYS.stop, datetime(1899, 12, 30), 86_400),
    (5e8, 5e9, datetime(1970, 1, 1), 1),
    (5e11, 5e12, datetime(1970, 1, 1), 1e-3),
)
_COMPACT_MONTHS, _COMPACT_DAYS = (1900_01, 2199_12), (1800_01_01, 2200_12_31)


def from_compact(whole: pl.Series, months: bool = False) -> pl.Series | None:
    """Return whole numbers such as 20261231 as dates, or None unless all are dates.

    With ``months``, 202612 is a date too.
    """
    if months and whole.is_between(*_COMPACT_MONTHS).all():
        whole = 100 * whole.cast(pl.Int64) + 1
    if not whole.count() or not whole.is_between(*_COMPACT_DAYS).all():
        return None
    days = whole.cast(pl.String).str.to_date("%Y%m%d", strict=False)
    return days if days.null_count() == whole.null_count() else None


def counts_rows(column: pl.Series) -> bool:
    """Say whether a column holds whole numbers that are not years or dates in any form."""
    if not column.dtype.is_integer() or column.has_nulls():
        return False
    are_years = column.is_between(PLAUSIBLE_YEARS.start, PLAUSIBLE_YEARS.stop).all()
    are_dates = from_compact(column, months=True) is not None
    return not (are_years or are_dates or from_numbers(column).dtype.is_temporal())


def from_numbers(column: pl.Series) -> pl.Series:
    """Return a spreadsheet's serial days, or Unix times, as dates. Leave any other column be."""
    if not column.dtype.is_numeric() or not column.count() or "step" in name_key(column.name):
        return column
    for low, high, start, unit in _EPOCHS:
        if column.is_between(low, high).all():
            seconds = column.cast(pl.Float64) * unit
            # A serial day with five decimals is up to half a second off.
            minutes = 60 * (seconds / 60).round()
            seconds = minutes if unit > 1 and ((minutes - seconds).abs() < 1).all() else seconds
            since = (1000 * seconds).round().cast(pl.Int64).cast(pl.Duration("ms"))
            times = (since.cast(pl.Duration("us")) + start).alias(column.name)
            return times if (seconds % 86_400 > 0).any() else times.dt.date()
    return column
