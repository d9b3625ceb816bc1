"""A history laid on a regular grid: one cell for each series and step, gaps included."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.arrays import Bools, Floats, Ints
from tailwise.data.column_kinds import is_missing
from tailwise.data.columns import listed
from tailwise.data.totals import find_totals
from tailwise.errors import DataError
from tailwise.forecasting.columns import Columns, read_keys, read_numbers
from tailwise.forecasting.frequency import Frequency, infer_frequency, parse_frequency
from tailwise.storage import stored

UNIT_SHARE = 1.5  # Values are compared as arcsinh(y / unit), with this share of their mean size.
_SHORT = 6
# A time is taken for a typing error if a gap this long, and this many times the span of all the
# other data, cuts it off.
_STRAY_GAP, _STRAY_RATIO = 50, 2


@stored
@dataclass(frozen=True, eq=False)
class Panel:
    """Series in order of first appearance, and their cells end to end in one flat grid."""

    rows: pl.DataFrame  # Sorted by series and time.
    columns: Columns
    frequency: Frequency
    row_bounds: Ints  # Series i has rows row_bounds[i]:row_bounds[i + 1].
    cells: Ints  # The cell of each row. The hour that a clock change repeats shares its cells.
    bounds: Ints  # Series i has cells bounds[i]:bounds[i + 1].

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def last_rows(self) -> pl.DataFrame:
        return self.rows[self.row_bounds[1:] - 1]

    @cached_property
    def ids(self) -> pl.Series:
        name = self.columns.id
        return pl.Series([self.columns.target]) if name is None else self.last_rows[name]

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def last_cells(self) -> Ints:
        return self.cells[self.row_bounds[1:] - 1]

    @cached_property
    def last_ticks(self) -> Ints:
        return self.frequency.ticks(self.last_rows[self.columns.time])

    @cached_property
    def values(self) -> Floats:
        """What is learned, in each cell: the target, or its ratio to ``per``. NaN if missing."""
        y = self.rows[self.columns.target]
        return self.on_grid((y if self.columns.per is None else y / self.per).to_numpy())

    @cached_property
    def per(self) -> pl.Series:
        """Each row's ``per``, carried over the rows where it is missing."""
        per = pl.col(str(self.columns.per)).forward_fill().backward_fill()
        return self.rows.select(per.over(self.columns.id) if self.columns.id else per).to_series()

    @cached_property
    def last_seen(self) -> Ints:
        """For each cell, the latest cell up to it with a value, which may be another series'."""
        cells = np.arange(len(self.values))
        return np.maximum.accumulate(np.where(np.isnan(self.values), -1, cells))

    @cached_property
    def n_seen(self) -> Ints:
        return np.add.reduceat(~np.isnan(self.values), self.bounds[:-1], dtype=np.int64)

    @cached_property
    def sizes(self) -> Floats:
        """Each series' mean absolute value."""
        totals = np.add.reduceat(np.abs(np.nan_to_num(self.values)), self.bounds[:-1])
        return totals / np.maximum(self.n_seen, 1)

    @cached_property
    def row_series(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.row_bounds))

    @property
    def n_missing(self) -> int:
        """The steps without a value. The hour that a clock change skips is no step."""
        times = self.rows[self.columns.time]
        if not self.frequency.skips_hours(times):
            return len(self.values) - int(self.n_seen.sum())
        instants = times.dt.epoch("us").to_numpy()
        spans = instants[self.row_bounds[1:] - 1] - instants[self.row_bounds[:-1]]
        return (
            int((spans // self.frequency.size + 1).sum()) - self.rows[self.columns.target].count()
        )

    @cached_property
    def is_short(self) -> Bools:
        return self.n_seen < _SHORT

    @cached_property
    def covariate_names(self) -> list[str]:
        """The columns that are static or past-only."""
        columns = self.columns
        taken = {*columns.keys, columns.target, columns.weight, *columns.known}
        return [name for name in self.rows.columns if name not in taken]

    @cached_property
    def labels(self) -> pl.DataFrame:
        """One row for each series, of the columns that are constant within each."""
        others = self.rows.drop(self.columns.time, self.columns.target)
        constant = [
            c for c in others if c.name == self.columns.id or self.first_change(c.name) is None
        ]
        return pl.DataFrame([self.latest(column.name) for column in constant])

    @cached_property
    def totals(self) -> Ints:
        """The series that look like the sum of all the others."""
        columns = self.columns
        if columns.id is None:
            return np.zeros(0, np.int64)
        found = find_totals(self.rows, columns.id, columns.time, columns.target)
        return np.array([self.ids.index_of(total) for total in found], np.int64)

    def history(self) -> pl.DataFrame:
        """Return the rows as ``series``, ``time`` and ``actual``."""
        columns = self.columns
        ids = None if columns.id is None else self.rows[columns.id]
        rows = pl.DataFrame({"time": self.rows[columns.time], "actual": self.rows[columns.target]})
        return rows.select(series=ids, time="time", actual="actual")

    def first_change(self, name: str) -> int | None:
        """Return the first row at which a column changes within a series, empty cells aside."""
        rows = np.flatnonzero(~is_missing(self.rows[name]))
        values, series = self.rows[name].gather(rows), self.row_series[rows]
        changes = (values[1:] != values[:-1]).to_numpy() & (series[1:] == series[:-1])
        return int(rows[changes.argmax() + 1]) if changes.any() else None

    def latest(self, name: str) -> pl.Series:
        """Return each series' last value in a column, empty cells aside."""
        column, rows = self.rows[name], self.row_bounds[1:] - 1
        if (is_empty := is_missing(column)).any():
            filled = np.maximum.accumulate(np.where(is_empty, -1, np.arange(len(column))))[rows]
            rows = np.where(filled >= self.row_bounds[:-1], filled, rows)
        return column.gather(rows)

    def per_ahead(self, future: pl.DataFrame | None, horizon: int) -> Floats:
        """Return ``per`` at each coming step: as given, or else as it last was."""
        last = np.repeat(self.per.gather(self.row_bounds[1:] - 1).to_numpy(), horizon)
        if future is None or self.columns.per not in future.schema:
            return last
        given = future[str(self.columns.per)].to_numpy()
        return np.where(np.isnan(given), last, given)

    def transformed(self) -> Floats:
        """Return the values as ``arcsinh(y / unit)``, with one unit for each series."""
        units = UNIT_SHARE * np.where(self.sizes > 0, self.sizes, 1)
        return np.arcsinh(self.values / np.repeat(units, self.lengths))

    @cached_property
    def changes(self) -> Floats:
        """Each transformed value less the one before it, or NaN if either is missing."""
        changes = np.diff(self.transformed(), prepend=0)
        changes[self.bounds[:-1]] = np.nan
        return changes

    def take(self, is_kept: Bools) -> "Panel":
        """Return the panel of some rows."""
        series = np.unique(self.row_series[is_kept], return_inverse=True)[1]
        rows = self.rows.filter(is_kept)
        ticks = self.frequency.ticks(rows[self.columns.time])
        return _laid_out(rows, self.columns, self.frequency, series, ticks)

    def outcomes(self, origins: Ints, ahead: Ints) -> Floats:
        """Return the values ``ahead`` (n, S) of ``origins``, with NaN past a series' end."""
        cells = origins[:, None] + ahead
        is_inside = cells < self.bounds[self.series_of(origins) + 1, None]
        return np.where(is_inside, self.values.take(cells, mode="clip"), np.nan)

    def rows_at(self, cells: Ints) -> Ints:
        """Return the row of each cell, or of the last one before it that has a row."""
        return self._rows_by_cell[cells]

    @cached_property
    def _rows_by_cell(self) -> Ints:
        rows = np.zeros(self.bounds[-1], np.int64)
        rows[self.cells] = np.arange(len(self.cells))
        return np.maximum.accumulate(rows)

    def starts_of(self, cells: Ints) -> Ints:
        return self.bounds[self.series_of(cells)]

    def series_of(self, cells: Ints) -> Ints:
        return np.searchsorted(self.bounds, cells, side="right") - 1

    def ticks_of(self, cells: Ints) -> Ints:
        series = self.series_of(cells)
        return self.last_ticks[series] + self.frequency.size * (cells - self.last_cells[series])

    def on_grid(self, values: np.ndarray) -> np.ndarray:
        """Spread floats, (rows, ...), over the cells. Absent cells get NaN."""
        grid = np.full((self.bounds[-1], *values.shape[1:]), np.nan, values.dtype)
        grid[self.cells] = values
        return grid

    def future(self, horizon: int) -> tuple[pl.Series, Ints]:
        """Return the next times of all series, and how many cells ahead each is: (n, horizon)."""
        times = self.frequency.following(self.rows[self.columns.time], self.row_bounds, horizon)
        ticks = self.frequency.ticks(times).reshape(len(self), horizon)
        return times, np.maximum((ticks - self.last_ticks[:, None]) // self.frequency.size, 1)


def build_panel(
    frame: pl.DataFrame,
    columns: Columns,
    freq: Frequency | str | int | None = None,
    duplicates: str = "error",
    snap: bool = False,
) -> Panel:
    """Check and sort a long frame, and lay it on a grid.

    With ``snap``, times between the steps of ``freq`` move onto them; without, they are refused.
    """
    frame = read_keys(frame, columns)
    numeric = filter(None, dict.fromkeys([columns.target, columns.per, columns.weight]))
    frame = frame.with_columns(read_numbers(frame, name, columns) for name in numeric)
    require_positive(frame, columns)
    frame, series, lines = _sorted(frame, columns)
    times, follows = frame[columns.time], series[1:] == series[:-1]
    frequency = _resolve(freq, times, follows)
    ticks = frequency.ticks(times)
    is_off = np.r_[False, follows & (np.diff(ticks) % frequency.size > 0)]
    if snap and is_off.any() and frequency.unit != "month":
        ticks = frequency.snap(ticks)
        times = frequency.times_at(ticks, times)
        frame, is_off = frame.with_columns(times), np.zeros_like(is_off)
    elif snap and frequency.unit == "month" and (is_off.any() or _repeats(ticks, follows).any()):
        ticks = frequency.snap(ticks)
        starts = pl.Series(times.name, ticks.astype("datetime64[M]").astype("datetime64[D]"))
        times = starts.cast(times.dtype)
        frame, is_off = frame.with_columns(times), np.zeros_like(is_off)
    if (is_off := is_off | frequency.is_closed(times)).any():
        raise DataError(
            f"The times in {columns.time!r} go in steps of {frequency}, but the one "
            f"{columns.describe(frame, is_off.argmax())} lies between two steps. Correct it, or "
            "pass freq= (--freq) to name the step and move each time onto it."
        )
    is_instant = frequency.unit == "clock" and frequency.length < 24 * 3600e6
    is_repeat = _repeats(times.to_physical().to_numpy() if is_instant else ticks, follows)
    if is_repeat.any():
        frame = _merged(frame, columns, is_repeat, lines, duplicates)
        series, ticks = series[~is_repeat], ticks[~is_repeat]
    return _laid_out(frame, columns, frequency, series, ticks)


def require_values(panel: Panel) -> None:
    """Refuse series that have nothing to forecast from."""
    if (empty := np.flatnonzero(panel.n_seen == 0)).size:
        raise DataError(
            f"Series {listed(panel.ids.gather(empty))} must have at least one value of "
            f"{panel.columns.target!r}, but has none. Leave it out."
        )


def require_positive(frame: pl.DataFrame, columns: Columns) -> None:
    checks = ((columns.per, "above 0", np.less_equal), (columns.weight, "0 or more", np.less))
    for name, rule, breaks in checks:
        if (
            name is not None
            and name in frame.schema
            and (bad := breaks(frame[name].to_numpy(), 0)).any()
        ):
            row = int(bad.argmax())
            raise DataError(
                f"Column {name!r} must be {rule}, but is {frame[name][row]:g} "
                f"{columns.describe(frame, row)}. Correct it, or leave the cell empty."
            )


def _sorted(frame: pl.DataFrame, columns: Columns) -> tuple[pl.DataFrame, Ints, Ints]:
    """Return the sorted rows, the number of each one's series, and where each stood before."""
    series, lines = np.zeros(len(frame), np.int64), np.arange(len(frame))
    if columns.id is not None:
        # Runs of one id are numbered once each, which makes sorted input cheap.
        runs = frame[columns.id].rle().struct.unnest()
        first_run = runs.with_row_index().select(pl.first("index").over("value")).to_series()
        numbers = np.unique(first_run.to_numpy(), return_inverse=True)[1]
        series = np.repeat(numbers, runs["len"].to_numpy())
    instants = frame[columns.time].to_physical().to_numpy()
    steps = np.diff(series)
    if (steps < 0).any() or (np.diff(instants)[steps == 0] < 0).any():
        lines = np.lexsort((instants, series))
        frame, series = frame[lines], series[lines]
    return frame, series, lines


def _resolve(freq: Frequency | str | int | None, times: pl.Series, follows: Bools) -> Frequency:
    if freq is None:
        return infer_frequency(times, follows)
    if not isinstance(freq, Frequency):
        return parse_frequency(freq, times)
    if (freq.unit == "number") == times.dtype.is_temporal():
        kind = "whole numbers" if freq.unit == "number" else "dates"
        raise DataError(f"The model was fitted on {kind} in {times.name!r}. Give the same kind.")
    return freq


def _repeats(ticks: Ints, follows: Bools) -> Bools:
    return np.r_[False, follows & (ticks[1:] == ticks[:-1])]


def _merged(
    frame: pl.DataFrame, columns: Columns, is_repeat: Bools, lines: Ints, duplicates: str
) -> pl.DataFrame:
    if duplicates == "error":
        row = int(is_repeat.argmax())
        hint = " If they are of different series, name the id column." * (columns.id is None)
        raise DataError(
            f"Rows {lines[row - 1] + 1} and {lines[row] + 1} are both "
            f"{columns.describe(frame, row)}.{hint} To combine such rows, pass "
            "duplicates='sum' or 'mean' (--duplicates sum)."
        )
    y = pl.col(columns.target)
    combined = pl.when(y.count() > 0).then(y.sum() if duplicates == "sum" else y.mean())
    key = pl.Series("".join(frame.columns), np.cumsum(~is_repeat))
    others = pl.exclude(columns.target, key.name).last(ignore_nulls=True)
    merged = frame.with_columns(key).group_by(key.name, maintain_order=True).agg(combined, others)
    return merged.select(frame.columns)


def _laid_out(
    rows: pl.DataFrame, columns: Columns, frequency: Frequency, series: Ints, ticks: Ints
) -> Panel:
    row_bounds = np.searchsorted(series, np.arange(series[-1] + 2))
    first = np.minimum.reduceat(ticks, row_bounds[:-1])
    steps = (ticks - first[series]) // frequency.size
    lengths = np.maximum.reduceat(steps, row_bounds[:-1]) + 1
    n_cells = int(lengths.sum(dtype=float))
    if n_cells > len(rows):
        gaps = np.diff(steps) * (np.diff(series) == 0)
        row = int(gaps.argmax())
        where = (
            f"There is a gap of {gaps[row]:,} steps of {frequency} "
            f"{columns.describe(rows, row)}, up to {rows[columns.time][row + 1]}."
        )
        remedy = "Correct the time if it is mistyped, or drop the rows on one side of the gap."
        limits.require_within(n_cells, limits.MAX_GRID_CELLS, "steps", f"{where} {remedy}")
        start, end = row_bounds[series[row]], row_bounds[series[row] + 1]
        is_lone = min(row + 1 - start, end - row - 1) <= max(2, (end - start) // 100)
        rest = np.ptp(ticks) // frequency.size - gaps[row]
        if is_lone and gaps[row] > max(_STRAY_GAP, _STRAY_RATIO * rest):
            raise DataError(f"{where} That is far longer than the rest of the data. {remedy}")
    bounds = np.r_[0, np.cumsum(lengths)]
    return Panel(rows, columns, frequency, row_bounds, bounds[series] + steps, bounds)
