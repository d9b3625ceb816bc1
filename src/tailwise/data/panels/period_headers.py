"""Recognising column names that are periods: ``Jul-91``, ``2019``, ``d_17``, ``Jan``, ``18:00``."""

import re
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from tailwise.data.panels.time_columns import part_of
from tailwise.values import dates
from tailwise.values.days import MONTHS, PLAUSIBLE_YEARS, are_serial_days
from tailwise.values.names import name_key
from tailwise.values.timestamps import from_numbers

_NUMBERED = re.compile(r"([^0-9]*)([0-9]{1,8})(?:\.0)?( \[.*\]|[^0-9]*)")
_PREFIX = r"^(?:X|[^\W0-9]+[ _.:-]+)"


@dataclass(frozen=True)
class PeriodColumns:
    """Columns that each hold one period. ``part`` is set if the rows give the rest of the time."""

    names: list[str]
    values: pl.Series
    part: str | None = None


def find_periods(
    frame: pl.DataFrame, row_time: tuple[str, ...], date_order: str | None
) -> PeriodColumns | None:
    """Return the columns named for periods, if any are. ``row_time`` is the rows' own time."""
    names = pl.Series("the header", frame.columns)
    for stamps in (names, names.str.replace(_PREFIX, "")):
        dated = dates.is_date(stamps)
        if dated.sum() >= 2 and (order := dates.find_format(stamps.filter(dated), date_order)):
            return PeriodColumns(
                names.filter(dated).to_list(), dates.parse(stamps.filter(dated), order)
            )
    parts = [part_of(frame[name]) for name in row_time]
    by_day = parts in (["date"], ["year", "month", "day"])
    if by_day and (clock := dates.parse_clock(names)).count() >= 2:
        return PeriodColumns(
            names.filter(clock.is_not_null()).to_list(), clock.drop_nulls(), "clock"
        )
    months = {name: MONTHS[key] for name in names if (key := name_key(name).strip(".")) in MONTHS}
    if parts == ["year"] and len(months) >= 3:
        return PeriodColumns(list(months), pl.Series(months.values()), "month")
    prefix, numbers = _numbered(frame.columns)
    steps = sorted(numbers.values())
    found = PeriodColumns(list(numbers), pl.Series(numbers.values(), dtype=pl.Int64))
    if len(steps) < 2 or len(set(steps)) < len(steps):
        return None
    for part, fits in {
        "quarter": parts == ["year"] and prefix == "q" and steps[-1] <= 4,
        "month": parts == ["year"] and prefix in ("", "m", "month") and steps == [*range(1, 13)],
        "hour": by_day
        and prefix in ("", "h", "he", "hr", "hour")
        and len(steps) == steps[-1] + 1 - steps[0] == 24
        and steps[0] <= 1,
    }.items():
        if fits:
            return PeriodColumns(found.names, found.values, part)
    if not prefix and are_serial_days([str(step) for step in steps]):
        return PeriodColumns(found.names, from_numbers(found.values))
    # Beside a time column, "cell_1" and "cell_2" are series.
    are_years = all(step in PLAUSIBLE_YEARS for step in steps)
    return found if not row_time and (are_years or len(steps) >= 3) else None


def _numbered(names: list[str]) -> tuple[str, dict[str, int]]:
    """Return the largest set of names that differ only in a number, and what comes before it."""
    families: dict[str, dict[str, int]] = defaultdict(dict)
    for name in names:
        if (match := _NUMBERED.fullmatch(name)) and match[1] != "column_":
            families[name_key(match[1]).strip("_ ")][name] = int(match[2])
    return max(families.items(), key=lambda family: len(family[1]), default=("", {}))
