"""The regular steps that a panel's times lie on.

A tick is a time as a whole number of the frequency's unit. Times with a zone are read on the wall
clock where they are regular there, so that a daily cycle keeps its hour across a clock change.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailwise.arrays import Bools, Floats, Ints
from tailwise.errors import DataError
from tailwise.storage import stored

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
_ONE_DAY = np.timedelta64(1, "D")
_WEEKDAYS = "1111100"
_MONDAY = 4 * DAY  # Ticks count from a Thursday.

_ALIASES = {
    ("clock", 1): "us",
    ("clock", 1000): "ms",
    ("clock", SECOND): "s sec second",
    ("clock", MINUTE): "min m t minute",
    ("clock", HOUR): "h hour hourly",
    ("clock", DAY): "d day daily",
    ("clock", WEEK): "w week weekly",
    ("workday", 1): "b business",
    ("month", 1): "mo M MS me bm bms bme month monthly",
    ("month", 3): "q qs qe quarter quarterly",
    ("month", 12): "y ys ye a as year yearly",
}
_BY_NAME = {name: step for step, names in _ALIASES.items() for name in names.split()}


@stored("history/frequency")
@dataclass(frozen=True)
class Frequency:
    """A step of ``size`` units.

    The unit is "number", "month", "workday", or microseconds on the wall "clock" or since one
    "instant". ``workdays`` marks the days that count, from Monday.
    """

    unit: str
    size: int
    workdays: str = _WEEKDAYS

    def __str__(self) -> str:
        if self.unit == "number":
            return str(self.size)
        unit = "clock" if self.unit == "instant" else self.unit
        size = max(size for kind, size in _ALIASES if kind == unit and self.size % size == 0)
        return f"{self.size // size}{_ALIASES[unit, size].split()[0]}"

    @property
    def tick_length(self) -> float:
        """The average microseconds in a tick, or 0 where times are plain numbers."""
        lengths = {"number": 0, "month": YEAR / 12, "workday": WEEK / self.workdays.count("1")}
        return lengths.get(self.unit, 1)

    @property
    def length(self) -> float:
        """The average microseconds in a step."""
        return self.size * self.tick_length

    def ticks(self, times: pl.Series) -> Ints:
        """Return each time in whole units."""
        if self.unit == "number":
            return times.cast(pl.Int64).to_numpy()
        if self.unit == "instant":
            return times.dt.epoch("us").to_numpy()
        if self.unit == "month":
            return (12 * (times.dt.year() - 1970) + times.dt.month() - 1).cast(pl.Int64).to_numpy()
        if self.unit == "workday":
            return np.busday_count("1970-01-01", _days(times), self.workdays)
        return _wall(times)

    def is_closed(self, times: pl.Series) -> Bools:
        """Say which times fall on a day that is no workday."""
        if self.unit != "workday":
            return np.zeros(len(times), bool)
        return ~np.is_busday(_days(times), self.workdays)

    def skips_hours(self, times: pl.Series) -> bool:
        """Say whether an hour that the clock skips has no step, and one that it repeats has two."""
        return self.unit == "clock" and bool(_zone(times)) and self.size <= HOUR

    def snap(self, ticks: Ints) -> Ints:
        """Move ticks to the start of their period, or to the nearest start if all are close."""
        if self.unit == "month":
            return ticks - ticks % self.size
        late = (ticks - _MONDAY * (self.unit == "clock")) % self.size
        is_jitter = (np.minimum(late, self.size - late) < self.size / 10).all()
        return ticks - late + self.size * (is_jitter & (late > self.size / 2))

    def days(self, ticks: Ints) -> Floats:
        """Return ticks as days since 1970, for reading the calendar."""
        if self.unit == "workday":
            dates = np.busday_offset("1970-01-01", ticks, "forward", self.workdays)
            return dates.astype(np.int64).astype(float)
        return ticks.astype(float) * (self.tick_length / DAY)

    def times_at(self, ticks: Ints, like: pl.Series) -> pl.Series:
        """Return "number", "clock" or "instant" ticks as times of the same type as ``like``."""
        if self.unit == "number":
            return pl.Series(like.name, ticks)
        if self.unit == "instant":
            return pl.Series(like.name, ticks, pl.Datetime("us", "UTC")).cast(like.dtype)
        return _from_wall(ticks, like)

    def following(self, times: pl.Series, bounds: Ints, horizon: int) -> pl.Series:
        """Return the ``horizon`` times after each series' last, series by series.

        Series ``i`` has the sorted times ``times[bounds[i]:bounds[i + 1]]``.
        """
        last = times.gather(bounds[1:] - 1)
        ahead = self.size * np.arange(1, horizon + 1)
        if self.skips_hours(times):
            return Frequency("instant", self.size).following(times, bounds, horizon)
        ticks = self.ticks(last)[:, None] + ahead
        if self.unit == "month":
            days = _days_in_months(ticks, times, bounds)
        elif self.unit == "workday":
            days = self.days(ticks).astype(np.int64)
        else:
            return self.times_at(ticks.ravel(), times)
        return _from_wall((days * DAY + _wall(last)[:, None] % DAY).ravel(), times)


def parse_frequency(text: str | int, times: pl.Series) -> Frequency:
    """Read a frequency as pandas or polars spell it.

    Examples
    --------
    >>> str(parse_frequency("QS", pl.Series(dtype=pl.Date)))
    '1q'
    """
    found = re.fullmatch(r"([1-9][0-9]{0,8})?\s*([A-Za-z]*)(-[A-Za-z]{3})?", str(text).strip())
    count, name = (int(found[1] or 1), found[2]) if found else (1, "?")
    if not times.dtype.is_temporal():
        if name:
            raise DataError(
                f"{times.name!r} holds numbers, so freq must be a whole number, but got {text!r}."
            )
        return Frequency("number", count)
    step = _BY_NAME.get(name) or _BY_NAME.get(name.lower())
    if step is None:
        raise DataError(
            f"freq must be a step such as 15min, h, d, b (business days), w, mo, q or y, "
            f"but got {text!r}."
        )
    if times.dtype == pl.Date and step[0] == "clock" and count * step[1] % DAY:
        raise DataError(f"{times.name!r} holds dates without a time, so freq cannot be {text!r}.")
    return Frequency(step[0], count * step[1])


def infer_frequency(times: pl.Series, follows: Bools) -> Frequency:
    """Find the usual step between sorted times.

    ``follows[i]`` says whether ``times[i + 1]`` is in the same series as ``times[i]``.
    """

    def fitted(unit: str) -> tuple[Frequency, Ints]:
        gaps = np.abs(np.diff(Frequency(unit, 1).ticks(times))[follows])
        gaps = gaps[gaps > 0]
        if not gaps.size:
            raise DataError(
                f"No series has two different times in {times.name!r}, so the step between "
                "times is unknown. Pass freq= (--freq)."
            )
        return Frequency(unit, _usual_step(gaps)), gaps

    if not times.dtype.is_temporal():
        return fitted("number")[0]
    frequency, gaps = fitted("clock")
    is_regular = not (gaps % frequency.size).any()
    if np.median(gaps) >= 27 * DAY and (_keeps_day(times, follows) or not _is_even(gaps)):
        return fitted("month")[0]
    if _zone(times) and (not is_regular or frequency.size < MINUTE):
        absolute, gaps = fitted("instant")
        if not (gaps % absolute.size).any():
            return absolute
    if frequency.size == DAY and is_regular and (workdays := _workdays(times)):
        return Frequency("workday", 1, workdays)
    return frequency


def _usual_step(gaps: Ints) -> int:
    """Return the commonest gap, unless the data is plainly a finer grid with many holes."""
    if (gaps == gaps[0]).all():
        return int(gaps[0])
    sizes, counts = np.unique(gaps, return_counts=True)
    commonest, finest = sizes[counts.argmax()], np.gcd.reduce(sizes)
    has_many_strays = counts[sizes % commonest > 0].sum() > 0.2 * len(gaps)
    return int(finest if has_many_strays and commonest <= 10 * finest else commonest)


def _is_even(gaps: Ints) -> bool:
    return len(gaps) > 2 and not (gaps % gaps.min()).any()


def _keeps_day(times: pl.Series, follows: Bools) -> bool:
    day, is_end = times.dt.day().to_numpy(), _is_month_end(_days(times))
    return bool(((day[1:] == day[:-1]) | (is_end[1:] & is_end[:-1]))[follows].all())


def _workdays(times: pl.Series) -> str | None:
    """Return the days of the week that daily data uses, if it plainly leaves some out."""
    days = np.unique(_days(times).astype(np.int64))
    counts = np.bincount((days + 3) % 7, minlength=7)
    used = "".join("1" if count else "0" for count in counts)
    span = days[-1] - days[0]
    return used if (used == _WEEKDAYS and span >= 7) or ("0" in used and span >= 28) else None


def month_starts(months: Ints) -> np.ndarray:
    """Return the first day of each month, which counts from January 1970."""
    return months.astype("datetime64[M]").astype("datetime64[D]")


def _days_in_months(months: Ints, times: pl.Series, bounds: Ints) -> Ints:
    """Date each of ``months`` (series, steps) on the day that the past ``times`` keep to."""
    first, last = month_starts(months), month_starts(months + 1) - _ONE_DAY
    past = _days(times)
    past_first = past.astype("datetime64[M]").astype("datetime64[D]")
    day = past - past_first
    if _is_month_end(past).all():
        dates = last
    elif (
        np.ptp(day) and _is_month_end(np.busday_offset(past, 1, "backward") - _ONE_DAY, past).all()
    ):
        dates = np.busday_offset(last, 0, "backward")
    elif np.ptp(day) and (past == np.busday_offset(past_first, 0, "forward")).all():
        dates = np.busday_offset(first, 0, "forward")
    else:
        dates = np.minimum(first + np.maximum.reduceat(day, bounds[:-1])[:, None], last)
    return dates.astype(np.int64)


def _is_month_end(days: np.ndarray, of: np.ndarray | None = None) -> Bools:
    """Say whether the day after each of ``days`` is past its month, or the month of ``of``."""
    month = (days if of is None else of).astype("datetime64[M]")
    return (days + _ONE_DAY).astype("datetime64[M]") > month


def _zone(times: pl.Series) -> str | None:
    return getattr(times.dtype, "time_zone", None)


def _wall(times: pl.Series) -> Ints:
    naive = times.dt.replace_time_zone(None) if _zone(times) else times
    return naive.dt.epoch("us").to_numpy()


def _days(times: pl.Series) -> np.ndarray:
    return (_wall(times) // DAY).astype("datetime64[D]")


def _from_wall(wall: Ints, like: pl.Series) -> pl.Series:
    naive = pl.Series(like.name, wall, pl.Datetime("us"))
    if zone := _zone(like):
        # A time that a clock change skips moves on by the hour skipped.
        at, later = (
            times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
            for times in (naive, naive.dt.offset_by("1h"))
        )
        return at.fill_null(later).cast(like.dtype)
    return naive.cast(like.dtype)
