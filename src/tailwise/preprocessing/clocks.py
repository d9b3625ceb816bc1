"""A column that orders rows in time, as numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tailwise.arrays import Floats
from tailwise.errors import DataError
from tailwise.preprocessing.encoders import as_days, as_numbers
from tailwise.storage import stored


@stored("clock")
@dataclass(frozen=True)
class Clock:
    """Counts time from ``last``, in units of ``span``."""

    name: str
    last: float
    span: float
    format: str | None = None
    year: float | None = None  # Its length in those units, if a feature follows the year.

    def read(self, series: pl.Series) -> Floats:
        return (read_times(series, self.format) - self.last) / self.span


def read_times(series: pl.Series, format: str | None = None) -> Floats:
    """Return numbers as they are, and dates as days. ``format`` settles dates given as text."""
    if format is None and series.dtype == pl.String:
        numbers = series.cast(pl.Float64, strict=False)
        series = numbers if numbers.null_count() == series.null_count() else series
    is_number = format is None and series.dtype.is_numeric()
    return as_numbers(series) if is_number else as_days(series, format or "any")


def as_times(series: pl.Series, format: str | None = None) -> Floats:
    """Read times, none of which may be missing."""
    times = read_times(series, format)
    if not np.isfinite(times).all():
        raise DataError(
            f"Column {series.name!r} gives the order in time, but row "
            f"{np.isfinite(times).argmin() + 1} has no time. Fill it in, or leave the row out."
        )
    return times
