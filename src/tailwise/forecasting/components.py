"""A series taken apart into its trend, cycles, calendar and covariates, past and ahead."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Ints
from tailwise.errors import DataError
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.structure.model import Structure
from tailwise.forecasting.structure.outlook import COMPONENTS
from tailwise.preprocessing.roles import beside

_ROWS_PER_BLOCK = 100_000


@dataclass(frozen=True)
class Coming:
    """The steps after each series' last. All but ``ahead`` go series by series."""

    times: pl.Series
    ahead: Ints  # (n, S)
    per: Floats | None


@dataclass(frozen=True)
class Decomposer:
    """What the components of a history are read from."""

    structure: Structure | None
    grid: CovariateGrid
    coming: Coming | None

    def table(self, series: Ints, means: Floats | None) -> pl.DataFrame:
        """Return the rows of some ``series``, which add up to the past values and to ``means``."""
        panel, columns, coming = self.grid.panel, self.grid.panel.columns, self.coming
        rows = np.flatnonzero(np.isin(panel.row_series, series))
        cells, owners = panel.cells[rows], panel.row_series[rows]
        times, values = (
            panel.rows[columns.time].gather(rows),
            panel.rows[columns.target].gather(rows),
        )
        parts = self._parts(cells, np.zeros((len(rows), 1), np.int64))
        parts[panel.last_seen[cells] < panel.bounds[owners]] = np.nan
        if columns.per is not None:
            parts *= panel.per.gather(rows).to_numpy()[:, None]
        totals = values.to_numpy()
        if coming is not None and means is not None:
            n_steps = coming.ahead.shape[1]
            steps = (series[:, None] * n_steps + np.arange(n_steps)).ravel()
            ahead = self._parts(panel.last_cells[series], coming.ahead[series])
            parts = np.r_[parts, ahead if coming.per is None else ahead * coming.per[steps, None]]
            owners, totals = np.r_[owners, series.repeat(n_steps)], np.r_[totals, means[steps]]
            times = pl.concat([times, coming.times.gather(steps).cast(times.dtype)])
        figures = dict(zip(COMPONENTS, parts.T, strict=True))
        figures |= {
            "remainder": totals - parts.sum(axis=1),
            "ahead": np.arange(len(parts)) >= len(rows),
        }
        keys = [times] if columns.id is None else [panel.ids.gather(owners), times]
        table = beside(pl.DataFrame(keys), pl.DataFrame(figures).fill_nan(None))
        return table[np.argsort(owners, kind="stable")]

    def _parts(self, origins: Ints, ahead: Ints) -> Floats:
        if self.structure is None:
            raise DataError("A model that Tailwise 0.1 saved has no components. Fit it again.")
        # Zeros that follow the season, such as closed Sundays, are a cycle and no dip in the trend.
        n_steps, has_zeros = ahead.shape[1], (self.grid.panel.values == 0).any()
        season = np.arange(1, 1 + self.structure.occurrence.lags.max() * has_zeros)
        size, found = max(_ROWS_PER_BLOCK // (n_steps + len(season)), 1), []
        for block in (slice(start, start + size) for start in range(0, len(origins), size)):
            steps = np.c_[ahead[block], np.tile(season, (len(ahead[block]), 1))]
            outlook = self.structure.forecast(self.grid, origins[block], steps)
            parts = outlook.components()
            if has_zeros:
                usual = outlook.chances[:, n_steps:].mean(axis=1, keepdims=True)
                trend = replace(outlook, chances=usual).components()[..., 0]
                parts[..., 0], parts[..., 1] = trend, parts[..., :2].sum(axis=2) - trend
            found.append(parts[:, :n_steps].reshape(-1, len(COMPONENTS)))
        return np.concatenate(found)
