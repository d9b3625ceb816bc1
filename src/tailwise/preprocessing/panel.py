"""A history laid on a regular grid: one cell for each series and step, gaps included."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.arrays import Bools, Floats, Ints
from tailwise.errors import DataError
from tailwise.preprocessing.encoders import is_missing
from tailwise.preprocessing.frequency import Frequency
from tailwise.preprocessing.roles import Columns, unpadded
from tailwise.storage import stored
from tailwise.values.totals import find_totals

UNIT_SHARE = 1.5  # Values are compared as arcsinh(y / unit), with this share of their mean size.
_SHORT = 6
# A time is taken for a typing error if a gap this long, and this many times the span of all the
# other data, cuts it off.
_STRAY_GAP, _STRAY_RATIO = 50, 2


@stored("history")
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
        return pl.Series([unpadded(self.columns.target)]) if name is None else self.last_rows[name]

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
        return laid_out(rows, self.columns, self.frequency, series, ticks)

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


def laid_out(
    rows: pl.DataFrame, columns: Columns, frequency: Frequency, series: Ints, ticks: Ints
) -> Panel:
    """Lay sorted rows on their grid, unless a gap would make it absurdly large."""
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
