"""A table of series in any of its usual shapes, as one long frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from tailwise.data.panels.shapes import NO_ID, NamedRoles, as_long
from tailwise.data.panels.time_columns import join_time, time_choices
from tailwise.data.pipeline import read_leniently
from tailwise.data.reading import PanelShape, Reading, ReadOptions
from tailwise.data.source import Source
from tailwise.data.table import Table
from tailwise.errors import DataError
from tailwise.values.names import find_column, listed, match_columns, quoted
from tailwise.values.repeats import repeat_error
from tailwise.values.timestamps import counts_rows
from tailwise.values.totals import find_totals

_NO_OPTIONS = ReadOptions()
_JOINT = " / "


@dataclass(frozen=True)
class PanelTable:
    """A file's series, with one row for each series and time.

    ``lines`` holds each row's number in the file. ``totals`` holds the ids of series that look
    like the sum of the others, and ``skipped`` the row, reason and text of each row left out.
    """

    frame: pl.DataFrame
    reading: Reading
    lines: pl.Series
    totals: list[str]
    notes: list[str]
    skipped: pl.DataFrame

    @cached_property
    def shape(self) -> PanelShape:
        assert self.reading.panel
        return self.reading.panel

    @property
    def id_col(self) -> str | None:
        return self.shape.id_col

    @property
    def time_col(self) -> str:
        return self.shape.time_col

    @property
    def target_col(self) -> str:
        return self.shape.target_col

    def refuse_repeats(self) -> None:
        """Raise a ``DataError`` naming two of the file's rows that share a series and a time."""
        keys = self.frame[[name for name in (self.id_col, self.time_col) if name]]
        if (is_repeat := keys.is_duplicated()).any():
            *id, time = keys.filter(is_repeat).row(0)
            same = keys.select(pl.all_horizontal(c == c.filter(is_repeat)[:1] for c in keys))
            first, second = self.lines.filter(same.to_series()).head(2)
            raise repeat_error(first, second, id[0] if id else None, time)


def read_panel(
    source: Source,
    options: ReadOptions = _NO_OPTIONS,
    earlier: Reading | None = None,
    *,
    id: Sequence[str] = (),
    time: Sequence[str] = (),
    target: str | None = None,
    **more: Any,
) -> PanelTable:
    """Read series that are long, or have one column for each period or for each series.

    Parameters
    ----------
    source, options, earlier
        As for :func:`read`. After ``earlier``, the frame has the same names as it had then.
    id, time : list of str
        The columns that together name the series, and the time. ``id=["none"]`` is one series.
    target : str
        The column to forecast. Each of the three is inferred where only one choice fits.
    **more
        Options as keywords, as for :func:`tailwise.read_table`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "usage.csv"
    >>> _ = path.write_text("site,Jan-26,Feb-26\\n007,5,6\\n008,,9\\n")
    >>> [(id, str(time), y) for id, time, y in read_panel(path).frame.rows()]
    [('007', '2026-01-01', 5.0), ('007', '2026-02-01', 6.0), ('008', '2026-02-01', 9.0)]
    """
    id, time = ([names] if isinstance(names, str) else list(names or ()) for names in (id, time))
    ids = id if id != [NO_ID] else []
    table = read_leniently(source, replace(options, **more), earlier, ids).settled(source)
    return as_panel(table, NamedRoles(id, time, target), earlier.panel if earlier else None)


def as_panel(table: Table, roles: NamedRoles, before: PanelShape | None = None) -> PanelTable:
    """Reshape a table that has been read. ``before`` is the shape of a model's own history."""
    if table.reading.dialect.format == "parquet":  # Other indexes may be the ids or the time.
        table = table.without_index([n for n in table.index if counts_rows(table.frame[n])])
    long = as_long(table, roles, before)
    frame, notes = long.frame, [*table.notes, *long.notes]
    ids = _joined_ids(frame, long.ids, long.lines)
    id_col, time_col, target_col = None if ids is None else ids.name, long.time, long.target
    frame = frame if ids is None else frame.with_columns(ids)
    if before:
        names = {id_col: before.id_col, time_col: before.time_col, target_col: before.target_col}
        id_col = id_col and (before.id_col or id_col)
        time_col, target_col = before.time_col, before.target_col
        frame = frame.with_columns(
            frame[old].alias(new) for old, new in names.items() if old and new
        )
        frame = frame.drop(old for old in names if old not in (None, id_col, time_col, target_col))
    keys = [name for name in (id_col, time_col, target_col) if name]
    frame = frame.select(*keys, *(name for name in frame.columns if name not in keys))
    keep = _since_first_value(frame, id_col, time_col, target_col, notes)
    frame, lines = frame.filter(keep), long.lines.filter(keep)
    totals = find_totals(frame, id_col, time_col, target_col) if id_col else []
    shape = PanelShape(long.layout, long.id_cols, long.time_cols, id_col, time_col, target_col)
    notes.append(_describe(shape, frame))
    notes += [_describe_total(shape, frame, total) for total in totals]
    return PanelTable(
        frame, replace(table.reading, panel=shape), lines, totals, notes, table.skipped
    )


def with_keys(table: Table, history: Reading) -> pl.DataFrame:
    """Return a table of future rows with the time column of ``history``, and its id if it can."""
    frame, shape = table.frame, history.panel
    assert shape
    usual = [shape.time_cols] if shape.time_cols else []
    choices = [
        c for c in (*usual, (shape.time_col,)) if all(find_column(n, frame.columns) for n in c)
    ]
    if not choices and len(choices := time_choices(frame)) != 1:
        raise DataError(f"The future rows need a time column, named {shape.time_col!r}.")
    names = match_columns(choices[0], frame.columns)
    times = join_time(frame, names, table.lines).alias(shape.time_col)
    frame = frame.drop(names).with_columns(times)
    for id_cols in (shape.id_cols, (shape.id_col,)) if shape.id_col else ():
        found = [
            column for name in id_cols if name and (column := find_column(name, frame.columns))
        ]
        if (
            len(found) == len(id_cols)
            and (ids := _joined_ids(frame, found, table.lines)) is not None
        ):
            return frame.with_columns(ids.alias(str(shape.id_col)))
    return frame


def _joined_ids(frame: pl.DataFrame, names: Sequence[str], lines: pl.Series) -> pl.Series | None:
    if not names:
        return None
    parts = frame.select(pl.col(names).cast(pl.String))
    ids = parts.select(pl.concat_str(pl.all(), separator=_JOINT, ignore_nulls=True)).to_series()
    if (unnamed := ids == "").any():
        raise DataError(
            f"Each row needs an id, but {listed(names)} is empty in row "
            f"{lines.filter(unnamed)[0]}. "
            f"Fill it in, or leave out such rows with --skip {quoted(names[0] + '=')}."
        )
    return ids.alias(_JOINT.join(names))


def _since_first_value(
    frame: pl.DataFrame, id_col: str | None, time_col: str, target_col: str, notes: list[str]
) -> pl.Series:
    """Mark the rows from each series' first value on: a wide file has blanks before it."""
    if frame[target_col].null_count() == frame.height:
        raise DataError(f"{target_col!r} has no values. Name another column with --target.")
    if id_col is None or not frame[target_col].has_nulls():
        return pl.repeat(True, frame.height, eager=True)
    start = pl.col(time_col).filter(pl.col(target_col).is_not_null()).min().over(id_col)
    keep = frame.select(pl.col(time_col) >= start).to_series()
    if keep.has_nulls():
        empty = frame[id_col].filter(keep.is_null()).unique(maintain_order=True)
        notes.append(f"Left out {len(empty):,} series with no values: {listed(empty)}.")
    return keep.fill_null(False)


def _describe(shape: PanelShape, frame: pl.DataFrame) -> str:
    n_series = frame[shape.id_col].n_unique() if shape.id_col else 1
    ids = f" (id: {listed(shape.id_cols)})" if shape.id_cols else ""
    times = frame[shape.time_col]
    start = f"Read {n_series:,} series{ids} from {times.min()!s} to {times.max()!s}"
    if shape.layout == "period":
        return f"{start}, with one column for each period."
    time = f"time: {listed(shape.time_cols)}"
    if shape.layout == "series":
        return f"{start} ({time}), one from each column. To forecast one column, pass --target."
    return f"{start} ({time}; target: {shape.target_col!r})."


def _describe_total(shape: PanelShape, frame: pl.DataFrame, total: str) -> str:
    if shape.layout == "series":
        flag = f"--drop {quoted(total)}"
    else:
        row = frame.filter(pl.col(str(shape.id_col)) == total).row(0, named=True)
        # The part of the id that the fewest series share.
        names = [name for name in shape.id_cols if name in row] or [str(shape.id_col)]
        name = min(names, key=lambda name: frame[name].eq_missing(row[name]).sum())
        flag = f"--skip {quoted(f'{name}={row[name]}')}"
    return f"Series {total!r} looks like the total of the others. To leave it out, pass {flag}"
