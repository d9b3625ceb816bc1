"""What other columns add to a window: static ones, past-only ones, and those known ahead."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import rowwise
from tailwise.forecasting.encoder import Encoder
from tailwise.forecasting.structure.ridge import fit_evidence_ridge
from tailwise.forecasting.structure.shared import relative_values
from tailwise.preprocessing.frequency import DAY
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

_MAX_STATIC, _MAX_PAST, _MAX_KNOWN = 24, 6, 24
_MAX_LEAD = 64
_N_PROBED_CELLS = 60_000
_KNOT_LEVELS = (0.05, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.96)


@stored("panel/covariate-bends")
@dataclass(frozen=True)
class Bends:
    """Where the known columns' effects change their slope, and by how much: a linear spline."""

    columns: Ints
    knots: Floats32
    slopes: Floats32

    def hinges(self, known: Floats32) -> Floats32:
        """Return how far each row lies past each knot, on the side away from the median."""
        return np.maximum((known[:, self.columns] - self.knots) * np.copysign(1, self.knots), 0)


@stored("panel/covariates")
@dataclass(frozen=True)
class Covariates:
    """The encoders, with the slopes of the target on the columns that change over time."""

    static: Encoder
    past: Encoder
    leads: Ints  # By how many steps each past-only output comes before the target.
    past_slopes: Floats32
    known: Encoder
    known_slopes: Floats32
    bends: Bends | None = None

    @classmethod
    def fit(cls, panel: Panel, horizon: int, seasons: tuple[int, ...]) -> "Covariates":
        season = seasons[0]
        names = panel.covariate_names
        static = Encoder.fit(panel.labels.select(n for n in names if n in panel.labels.schema))
        past = Encoder.fit(panel.rows.select(n for n in names if n not in panel.labels.schema))
        known = Encoder.fit(panel.rows.select(panel.columns.known))
        leads, past_slopes, known_slopes = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        bends = None
        if len(past):
            changes = _Changes.of(panel, panel.transformed(), {1, season})
            x = panel.on_grid(past.encode(panel.rows))
            kept, leads, past_slopes = changes.leading(x, min(max(horizon, season), _MAX_LEAD))
            past = past[kept]
        if len(known):
            # Changes over a whole season leave out the season, which a column may merely follow.
            # Within a day, the longer season also lets a delayed effect arrive.
            lags = seasons if 0 < panel.frequency.length < DAY else seasons[:1]
            lag = max((s for s in lags if np.median(panel.lengths) >= 2 * s), default=1)
            changes = _Changes.of(panel, relative_values(panel), {lag})
            kept, known_slopes, bends = changes.effects(panel.on_grid(known.encode(panel.rows)))
            known = known[kept]
        static = static[np.arange(min(len(static), _MAX_STATIC))]
        slopes = past_slopes.astype(np.float32), known_slopes.astype(np.float32)
        return cls(static, past, leads, slopes[0], known, slopes[1], bends)

    @property
    def notes(self) -> list[str]:
        return [n for part in (self.static, self.past, self.known) for n in part.features.notes]

    def on(self, panel: Panel, future: pl.DataFrame | None, ahead: Ints | None) -> "CovariateGrid":
        """Lay the columns on a panel's cells. ``future`` has a row for each of ``ahead``."""
        past = np.nan_to_num(panel.on_grid(self.past.encode(panel.rows)), copy=False)
        known = np.nan_to_num(panel.on_grid(self.known.encode(panel.rows)), copy=False)
        room = 0
        if len(self.known) and future is not None and ahead is not None:
            room = int(ahead.max())
            known = np.insert(known, np.repeat(panel.bounds[1:], room), 0, axis=0)
            ends = panel.last_cells + room * np.arange(len(panel))
            known[(ends[:, None] + ahead).ravel()] = self.known.encode(future)
        effect = known @ self.known_slopes
        if self.bends is not None:
            for rows in rowwise.blocks(len(known), len(self.bends.knots)):
                effect[rows] += self.bends.hinges(known[rows]) @ self.bends.slopes
        return CovariateGrid(self, panel, past, known, effect, room)


@dataclass(frozen=True)
class CovariateGrid:
    """Covariates by cell. ``known`` and ``effect`` have ``room`` more cells after each series."""

    covariates: Covariates
    panel: Panel
    past: Floats32
    known: Floats32
    effect: Floats32
    room: int

    def statics(self, origins: Ints) -> Floats32:
        """Return the static outputs as they stood at each origin, (outputs, n)."""
        static = self.covariates.static
        if not len(static):
            return np.empty((0, len(origins)), np.float32)
        return static.encode(self.panel.rows[self.panel.rows_at(origins)]).T

    def effect_at(self, cells: Ints, ahead: Ints) -> Floats32:
        """Return the known columns' relative effect ``ahead`` of ``cells``."""
        return self.effect.take(self.known_cells(cells) + ahead, mode="clip")

    def known_cells(self, origins: Ints) -> Ints:
        return origins + self.room * self.panel.series_of(origins)


@dataclass(frozen=True)
class _Changes:
    """The target's changes over ``lag`` steps. Trends and levels, which mislead, drop out."""

    cells: Ints
    lag: int
    dz: Floats
    starts: Ints

    @classmethod
    def of(cls, panel: Panel, z: Floats, lags: set[int]) -> "_Changes":
        """Take the changes of ``z`` over whichever of the ``lags`` makes them smallest."""
        options = []
        for lag in lags:
            cells = np.flatnonzero(np.isfinite(z[lag:] - z[:-lag])) + lag
            cells = cells[cells - lag >= panel.starts_of(cells)]
            if len(cells) > _N_PROBED_CELLS:
                cells = np.random.default_rng(0).choice(cells, _N_PROBED_CELLS, replace=False)
            options.append(cls(cells, lag, z[cells] - z[cells - lag], panel.starts_of(cells)))
        return min(options, key=lambda it: np.abs(it.dz).mean() if len(it.dz) else np.inf)

    def leading(self, x: Floats32, most: int) -> tuple[Ints, Ints, Floats]:
        """Find the columns that foretell the target best, and each one's lead and slope."""
        fits = [self._alone(self._dx(x, lead)) for lead in range(1, most + 1)]
        slopes, scores = np.moveaxis(np.array(fits), 1, 0)
        kept = np.argsort(-scores.max(axis=0), kind="stable")[:_MAX_PAST]
        leads = scores.argmax(axis=0)[kept]
        return kept, leads + 1, slopes[leads, kept]

    def effects(self, x: Floats32) -> tuple[Ints, np.ndarray, Bends]:
        """Regress on the columns that matter most, each as a line that may bend at its quantiles.

        Each slope has a penalty of its own, and each column's bends share one.
        """
        x = x[:, kept := np.argsort(-self._alone(self._dx(x, 0))[1], kind="stable")[:_MAX_KNOWN]]
        knots = [np.zeros(0, np.float32) for _ in kept]
        for column, values in enumerate(x[self.cells].T):
            if len(values := values[~np.isnan(values)]):
                found = np.unique(np.quantile(values, _KNOT_LEVELS, method="nearest"))
                knots[column] = found[(found > values.min()) & (found < values.max())]
        columns = np.repeat(np.arange(len(kept)), [len(own) for own in knots])
        bends = Bends(columns, np.concatenate(knots), np.zeros(0, np.float32))
        now, before = (np.c_[p, bends.hinges(p)] for p in x[[self.cells, self.cells - self.lag]])
        dx = np.c_[np.ones(len(now)), np.nan_to_num(now - before)]
        groups = np.r_[np.arange(1 + len(kept)), 1 + len(kept) + columns]
        slopes = fit_evidence_ridge(dx, self.dz, groups)[1:].astype(np.float32)
        return kept, slopes[: len(kept)], replace(bends, slopes=slopes[len(kept) :])

    def _dx(self, x: Floats32, lead: int) -> Floats:
        cells = self.cells - lead
        dx = x.take(cells, axis=0, mode="clip") - x.take(cells - self.lag, axis=0, mode="clip")
        return np.nan_to_num(dx).astype(float) * (cells - self.lag >= self.starts)[:, None]

    def _alone(self, dx: Floats) -> tuple[Floats, Floats]:
        """Return each column's own slope, and how much of the target's changes it explains."""
        size, product = np.square(dx).sum(axis=0), self.dz @ dx
        slopes = product / np.where(size > 0, size, 1)
        return slopes, slopes * product
