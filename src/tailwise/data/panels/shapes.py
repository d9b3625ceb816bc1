"""Which columns of a table are a panel's id, time and target, and unpivoting the wide shapes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.data.panels.period_headers import PeriodColumns, find_periods
from tailwise.data.panels.series_ids import find_ids
from tailwise.data.panels.time_columns import join_time, part_of, time_choices
from tailwise.data.reading import PanelShape
from tailwise.data.table import Table
from tailwise.errors import DataError
from tailwise.values.names import (
    find_column,
    is_named_as_id,
    listed,
    match_column,
    match_columns,
    name_key,
    quoted,
)
from tailwise.values.totals import MENTIONS_TOTAL, STATISTIC_LABEL

NO_ID = "none"
_TARGET_NAMES = ("y", "target", "value")


class NoTimeError(DataError):
    """The table is no panel."""


@dataclass(frozen=True)
class NamedRoles:
    """The columns that the user named. The rest are inferred."""

    id: Sequence[str] = ()
    time: Sequence[str] = ()
    target: str | None = None


@dataclass(frozen=True)
class LongFrame:
    """A long frame with its ``ids``, ``time`` and ``target``, and the file's columns for them."""

    layout: Literal["long", "period", "series"]
    frame: pl.DataFrame
    lines: pl.Series
    ids: tuple[str, ...]
    time: str
    target: str
    id_cols: tuple[str, ...]
    time_cols: tuple[str, ...]
    notes: list[str] = field(default_factory=list)


def as_long(table: Table, roles: NamedRoles, before: PanelShape | None) -> LongFrame:
    """Return the table with one row for each series and time."""
    frame = table.frame
    if before:
        roles = _after(roles, before, frame.columns)
    # Where periods are columns, --time and --target give names to what has none.
    names_a_column = any(
        find_column(part, frame.columns) for t in roles.time for part in t.split(",")
    )
    choices = [tuple(match_columns(roles.time, frame.columns))] if names_a_column else []
    given = _given_ids(roles, frame) or ()
    choices = choices or time_choices(frame.select(c for c in frame if c.name not in given))
    if not (roles.target and find_column(roles.target, frame.columns)):
        row_time = choices[0] if choices else ()
        if periods := find_periods(frame, row_time, table.reading.options.date_order):
            return _from_periods(table, roles, periods, row_time if periods.part else ())
    if roles.time:
        choices = [tuple(match_columns(roles.time, frame.columns))]
    time_cols, times, ids = _choose_keys(table, roles, choices)
    time = time_cols[0] if len(time_cols) == 1 else _unused("time", {*frame.columns} - {*time_cols})
    # A second date or a clock would only repeat the time.
    spare = {*time_cols, *(c.name for c in frame if part_of(c) == "clock")} - {*ids}
    target = roles.target and match_column(roles.target, frame.columns)
    if len(named := [*time_cols, *ids, target]) > len(set(named)):
        raise DataError("--id, --time and --target must name different columns.")
    spare |= {*_row_numbers(frame, {*spare, *named})}
    frame = pl.DataFrame([*(c for c in frame if c.name not in spare), times.alias(time)])
    if not target:
        others = frame.drop(time, *ids)
        others = others.drop(column.name for column in others if part_of(column))
        targets = _targets(frame, others, ids)
        is_wide = not ids and 0 < len(targets) == others.width
        if is_wide and (len(targets) > 1 or (before and before.layout == "series")):
            return _from_series(table, targets, times, time_cols, time)
        words = [*ids, *(name for name in others.columns if name not in targets)]
        targets.sort(key=lambda name: frame[name].n_unique() <= 2)  # A flag is seldom the one.
        target = _only_target(targets, words if times.is_unique().all() else [])
    frame = frame.with_columns(table.numbers(target))
    return LongFrame("long", frame, table.lines, ids, time, target, ids, time_cols)


def _after(roles: NamedRoles, before: PanelShape, columns: Sequence[str]) -> NamedRoles:
    """Fill the roles that the user left open with a model's own, where the file has them."""

    def present(names: Sequence[str]) -> Sequence[str]:
        return names if all(find_column(name, columns) for name in names) else ()

    is_long = before.layout == "long"
    ids = present(before.id_cols) or ([NO_ID] if is_long and not before.id_cols else [])
    target = before.target_col if is_long and present([before.target_col]) else None
    return NamedRoles(
        roles.id or ids, roles.time or present(before.time_cols), roles.target or target
    )


def _given_ids(roles: NamedRoles, frame: pl.DataFrame) -> tuple[str, ...] | None:
    if list(roles.id) == [NO_ID] and not find_column(NO_ID, frame.columns):
        return ()
    return tuple(match_columns(roles.id, frame.columns)) or None


def _choose_keys(
    table: Table, roles: NamedRoles, choices: list[tuple[str, ...]]
) -> tuple[tuple[str, ...], pl.Series, tuple[str, ...]]:
    """Return the time's columns and values, and the id's columns."""
    frame, given = table.frame, _given_ids(roles, table.frame)
    if not choices:
        raise NoTimeError(
            f"None of the columns {listed(frame.columns)} looks like a time, and their names are "
            "not periods (a month needs its year). "
            "Name the column of dates or step numbers with --time."
        )
    if len(choices) > 1:
        choices = [c for c in choices if not any(frame[n].has_nulls() for n in c)] or choices[:1]
    target = roles.target and find_column(roles.target, frame.columns)
    fits = []
    for names in choices:
        times = join_time(frame, names, table.lines)
        if given is not None:
            keys = frame.select(*given, times.alias(_unused("time", frame.columns)))
            if len(choices) == 1 or 2 * keys.n_unique() > len(keys):
                fits.append((names, times, given))
            continue
        labels = (c for c in frame if c.name not in (*names, target))
        labels = (c for c in labels if not (times.dtype.is_temporal() and part_of(c)))
        if (ids := find_ids(pl.DataFrame(list(labels)), times)) is not None:
            fits.append((names, times, ids))
    if len(fits) == 1:
        return fits[0]
    if fits or len(choices) > 1:
        options = [fit[0] for fit in fits] or choices
        flags = " or ".join(f"--time {quoted(','.join(names))}" for names in options)
        raise DataError(f"More than one column could be the time. Pass {flags}.")
    raise DataError(
        f"Many rows share a time in {listed(choices[0])}, and no columns tell them apart. Name "
        f"the series' columns with --id (or pass --id {NO_ID} for one series), and combine the "
        "rows that remain with --duplicates sum or mean."
    )


def _row_numbers(frame: pl.DataFrame, taken: set[str | None]) -> list[str]:
    """Return the first column, if it only counts the rows and other numbers are there."""
    first, *rest = frame.get_columns()
    counts = first.dtype.is_integer() and (first.diff() == 1).all() and not first.has_nulls()
    has_others = any(c.dtype.is_numeric() and c.name not in taken - {None} for c in rest)
    return [first.name] if counts and has_others and first.name not in taken else []


def _targets(frame: pl.DataFrame, others: pl.DataFrame, ids: tuple[str, ...]) -> list[str]:
    numeric = [column.name for column in others if column.dtype.is_numeric()]
    if usual := [name for name in numeric if name_key(name) in _TARGET_NAMES]:
        return usual
    if not ids or len(numeric) < 2:
        return numeric
    varies = frame.group_by(ids).agg(pl.col(numeric).min() < pl.col(numeric).max())
    return [name for name in numeric if varies[name].any() and not is_named_as_id(name)] or numeric


def _only_target(targets: list[str], words: list[str]) -> str:
    if len(targets) == 1:
        return targets[0]
    if not targets:
        raise DataError("No column holds numbers to forecast. Name the one meant with --target.")
    wide = f" If each is a series, pass --drop {quoted(','.join(words))}" if words else ""
    raise DataError(
        f"Any of {listed(targets)} could be the one to forecast. Name it, as in "
        f"--target {quoted(targets[0])}.{wide}"
    )


def _from_series(
    table: Table, names: list[str], times: pl.Series, time_cols: tuple[str, ...], time: str
) -> LongFrame:
    rows = np.tile(np.arange(len(times)), len(names))
    keys = times.alias(time).gather(rows).to_frame()
    id, target = _unused("id", [time]), _unused("value", [time])
    frame = keys.with_columns(
        pl.Series(id, names).gather(np.repeat(np.arange(len(names)), len(times))),
        pl.concat(table.numbers(name) for name in names).alias(target),
    )
    return LongFrame("series", frame, table.lines.gather(rows), (id,), time, target, (), time_cols)


def _from_periods(
    table: Table, roles: NamedRoles, periods: PeriodColumns, row_time: tuple[str, ...]
) -> LongFrame:
    labels, notes = _labels(table.frame, periods)
    n_rows, n_periods = table.frame.height, len(periods.names)
    limits.require_within(n_rows * n_periods, limits.MAX_GRID_CELLS, "values", "Split the file.")
    row_times = join_time(labels, row_time, table.lines) if row_time else None
    ids = _given_ids(roles, labels)
    if ids is None:
        labels, ids = _name_rows(labels, row_time, row_times, notes)
    id_cols = ids
    if not ids and not row_time and n_rows > 1:
        ids = (_unused("row", labels.columns),)
        labels = labels.with_columns(table.lines.alias(ids[0]))
    rows, places = np.divmod(np.arange(n_rows * n_periods), n_periods)
    lines, times = table.lines.gather(rows), periods.values.gather(places)
    labels = labels.select(column.gather(rows) for column in labels)
    if periods.part == "clock":
        times = join_time(labels, row_time, lines).cast(pl.Datetime("us")) + times
    elif periods.part:
        parts = labels.select(*row_time, times.alias(periods.part))
        times = join_time(parts, parts.columns, lines)
    labels = labels.drop(row_time)
    time = _unused(roles.time[0] if roles.time and not row_time else "time", labels.columns)
    target = _unused(roles.target or "value", [*labels.columns, time])
    values = pl.concat(map(table.numbers, periods.names)).gather(places * n_rows + rows)
    frame = pl.DataFrame([*labels, times.alias(time), values.alias(target)])
    return LongFrame("period", frame, lines, ids, time, target, id_cols, row_time, notes)


def _labels(frame: pl.DataFrame, periods: PeriodColumns) -> tuple[pl.DataFrame, list[str]]:
    """Return the columns that describe the series. Sums over the periods would leak the future."""
    first, last = (frame.get_column_index(periods.names[end]) for end in (0, -1))
    named, summaries = set(periods.names), []
    for place, column in enumerate(frame):
        if column.name in named or not column.dtype.is_numeric():
            continue
        if re.search(MENTIONS_TOTAL, column.name) or re.match(STATISTIC_LABEL, column.name):
            summaries.append(column.name)
        elif place > last and not re.search("[0-9]", column.name):
            if not is_named_as_id(column.name):
                summaries.append(column.name)
        elif place > first:
            raise DataError(
                f"Column {column.name!r} stands among the periods, but is not named as they are "
                f"({periods.names[0]!r}). Rename it, or pass --drop {quoted(column.name)}."
            )
    notes = [f"Left out {listed(summaries)}: not a period."] if summaries else []
    return frame.drop(*named, *summaries), notes


def _name_rows(
    labels: pl.DataFrame, row_time: tuple[str, ...], times: pl.Series | None, notes: list[str]
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    words = labels.drop(row_time)
    if (not words.width and times is None) or (ids := find_ids(words, times)) == ():
        return labels, ()
    if ids is None:
        # A pivot table writes an outer label once, above the rows that share it.
        labels = labels.with_columns(pl.col(pl.String).forward_fill())
        ids = find_ids(labels.drop(row_time), times)
        notes.append("Blank labels are read as the label above them.")
    if ids is None:
        raise DataError(
            f"No columns among {listed(labels.columns)} give each row a name of its own. Name the "
            "series' columns with --id, and combine rows that share one with --duplicates sum."
        )
    return labels, ids


def _unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
