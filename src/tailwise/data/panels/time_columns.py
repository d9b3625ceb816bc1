"""Finding a panel's time among its columns, and joining one that is spread over several."""

import re
from collections.abc import Sequence

import polars as pl

from tailwise.errors import DataError
from tailwise.values.dates import is_named_as_date, parse_clock
from tailwise.values.days import MONTHS, PLAUSIBLE_YEARS
from tailwise.values.names import category_key, listed, name_key, quoted
from tailwise.values.timestamps import from_numbers

_PART_NAMES = {
    "year": "year yr yyyy jahr année annee año ano anno jaar",
    "quarter": "quarter qtr quartal trimestre kwartaal",
    "month": "month mon mo mnth monat mois mes mese maand",
    "week": "week wk kw woche semaine semana settimana",
    "day": "day dy tag jour día dia giorno dag",
    "hour": "hour hr stunde heure hora ora uur",
    "minute": "minute minuto minuut",
    "weekday": "weekday dayofweek dow wochentag",
}
_PARTS = {name: part for part, names in _PART_NAMES.items() for name in names.split()}
_RANGES = {
    "year": PLAUSIBLE_YEARS,
    "quarter": range(1, 5),
    "month": range(1, 13),
    "week": range(1, 54),
    "day": range(1, 32),
    "hour": range(25),  # Some count a day's hours from 1 to 24.
    "minute": range(60),
}
# The ways to name a day, finest first.
_CALENDARS = (
    ("year", "month", "day"),
    ("year", "week"),
    ("year", "month"),
    ("year", "quarter"),
    ("year",),
)
_STEP_NAME = re.compile(r"ds|t|time|period|(?:time ?|time_)?step|time[ _](?:idx|index)|yyyymm(dd)?")


def part_of(column: pl.Series) -> str | None:
    """Return "date", "clock", or the part of the calendar that a column's name says it holds."""
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    # Times of day stay text where a day ends at 24:00.
    if column.dtype == pl.Time or (column.dtype == pl.String and _ends_days(column)):
        return "clock"
    name = re.sub(r"[\W_]|(?<=.)[ _](?:no|num|number|name)$", "", name_key(column.name))
    return _PARTS.get(name)


def time_choices(frame: pl.DataFrame) -> list[tuple[str, ...]]:
    """Return each column, or set of columns, that could be the time. No two say the same."""
    dated = [c for c in frame if part_of(c) == "date"]
    parts = {part: c.name for c in reversed(frame.get_columns()) if (part := _filled_part(c))}
    clock = [parts["clock"]] if "clock" in parts else []
    if not clock and "hour" in parts:
        clock = [parts[part] for part in ("hour", "minute") if part in parts]
    choices = [(c.name, *(clock if c.dtype == pl.Date else ())) for c in dated]
    for calendar in (c for c in _CALENDARS if set(c) <= set(parts)):
        choices.append((*map(parts.__getitem__, calendar), *(clock if "day" in calendar else ())))
    if not choices:
        choices = [(c.name,) for c in frame if c.dtype.is_numeric() and _names_steps(c)]
    if len(choices) > 1:
        choices = _finest(frame, choices)
    return choices


def join_time(frame: pl.DataFrame, names: Sequence[str], lines: pl.Series) -> pl.Series:
    """Return the time that the columns ``names`` give together. ``lines`` numbers the rows."""
    columns = [frame[name] for name in names]
    times = from_numbers(columns[0]) if len(columns) == 1 else _from_parts(columns)
    if times.has_nulls():
        row = times.is_null().arg_max() or 0
        cells = [column[row] for column in columns]
        blank = [name for name, cell in zip(names, cells, strict=True) if cell is None]
        found = f"{blank[0]!r} is empty" if blank else f"{listed(names)} hold {listed(cells)}"
        skip = f", or leave out such rows with --skip {quoted(blank[0] + '=')}" if blank else "."
        raise DataError(
            f"Each row needs a real time, but in row {lines[row]}, {found}. Correct it{skip}"
        )
    return times


def _ends_days(text: pl.Series) -> bool:
    first = text.head(100)
    return first.str.contains("^[0-9]{1,2}:[0-9]{2}(?::00)?$").all() and bool(first.count())


def _since_midnight(clock: pl.Series) -> pl.Series:
    return parse_clock(clock) if clock.dtype == pl.String else clock.cast(pl.Duration("us"))


def _filled_part(column: pl.Series) -> str | None:
    """Return a column's part, if most of its cells fit the name: "day" may hold "Monday"."""
    part = part_of(column)
    if part in _RANGES and 2 * _part_values(column, part).null_count() >= len(column):
        return None
    return part


def _names_steps(column: pl.Series) -> bool:
    name = name_key(column.name)
    named = is_named_as_date(name) or _STEP_NAME.fullmatch(name)
    return bool(named) or part_of(column) not in (None, "weekday")


def _finest(frame: pl.DataFrame, choices: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Leave out each choice that only repeats another, or rounds it down."""
    times = {
        c: from_numbers(frame[c[0]]) if len(c) == 1 else _from_parts(frame[c]) for c in choices
    }
    kept: list[tuple[str, ...]] = []
    for choice in sorted(choices, key=lambda c: (-times[c].n_unique(), len(c))):
        if not any(_repeats(times[choice], times[finer], len(choice) > 1) for finer in kept):
            kept.append(choice)
    return kept


def _repeats(times: pl.Series, finer: pl.Series, is_joined: bool) -> bool:
    pairs = pl.DataFrame({"times": times, "finer": finer}).unique()
    if pairs.height > finer.n_unique():
        return False
    return is_joined or times.n_unique() < pairs.height or times.equals(finer)


def _from_parts(columns: Sequence[pl.Series] | pl.DataFrame) -> pl.Series:
    parts = {part_of(column): column for column in columns}
    calendar = next((c for c in (("date",), *_CALENDARS) if set(c) <= set(parts)), ())
    if not calendar or len(parts) < len(list(columns)) or {None, "weekday"} & set(parts):
        raise DataError(
            f"{listed(column.name for column in columns)} do not make one time. Give a date and "
            "a time of day, or columns named year, quarter, month, week, day, hour and minute."
        )
    values = pl.DataFrame(
        column.alias(part) if part in ("date", "clock") else _part_values(column, part).alias(part)
        for part, column in parts.items()
        if part
    )
    time = _day(calendar)
    if "clock" in parts:
        time = time.cast(pl.Datetime("us")) + _since_midnight(values["clock"])
    elif "hour" in parts:
        minutes = pl.col("minute") if "minute" in parts else 0
        time = time.cast(pl.Datetime("us")) + pl.duration(hours="hour", minutes=minutes)
    return values.select(time).to_series()


def _day(calendar: tuple[str, ...]) -> pl.Expr:
    """Return the first day of the period, or null where there is none, as on 30 February."""
    if calendar == ("date",):
        return pl.col("date")
    if "week" in calendar:
        return pl.format("{}-{}-1", "year", "week").str.to_date("%G-%V-%u", strict=False)
    month = pl.col("month") if "month" in calendar else pl.lit(1)
    month = 3 * pl.col("quarter") - 2 if "quarter" in calendar else month
    day = pl.col("day") if "day" in calendar else pl.lit(1)
    return pl.format("{}-{}-{}", "year", month, day).str.to_date("%Y-%m-%d", strict=False)


def _part_values(column: pl.Series, part: str) -> pl.Series:
    """Return 3 for 3, "03", "Q3" or "March", and null outside the part's range."""
    if column.dtype == pl.String:
        text = category_key(column).str.strip_chars(".")
        if part == "month":
            text = text.replace({name: str(month) for name, month in MONTHS.items()})
        column = text.str.extract("^[a-z]{0,7}[ _]?([0-9]+)$")
    values = column.cast(pl.Int64, strict=False)
    fits = values.is_between(_RANGES[part].start, _RANGES[part].stop, closed="left")
    return values.set(~fits.fill_null(False), None)
