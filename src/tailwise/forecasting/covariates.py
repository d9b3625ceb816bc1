"""What other columns add to a window: static ones, past-only ones, and those known ahead."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.forecasting.encoder import Encoder
from tailwise.forecasting.past import Past, recent_means
from tailwise.forecasting.signals import Signals
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

_MAX_STATIC, _MAX_PAST, _MAX_KNOWN = 24, 6, 24
_MAX_LEAD = 64
_N_PROBED_CELLS = 60_000
# How many standard errors from zero a slope must be before it is believed.
_LEAST_SCORE = 2.0
# A series' own response to the known columns is expected within this share of the panel's.
_RESPONSE_SPREAD = 0.5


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

    @classmethod
    def fit(cls, panel: Panel, horizon: int, season: int) -> "Covariates":
        names = panel.covariate_names
        static = Encoder.fit(panel.labels.select(n for n in names if n in panel.labels.schema))
        past = Encoder.fit(panel.rows.select(n for n in names if n not in panel.labels.schema))
        known = Encoder.fit(panel.rows.select(panel.columns.known))
        leads, past_slopes, known_slopes = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)
        if len(past) or len(known):
            changes = _Changes.of(panel, season)
        if len(past):
            x = panel.on_grid(past.encode(panel.rows))
            kept, leads, past_slopes = changes.leading(x, min(max(horizon, season), _MAX_LEAD))
            past = past[kept]
        if len(known):
            kept, known_slopes = changes.slopes(panel.on_grid(known.encode(panel.rows)))
            known = known[kept]
        static = static[np.arange(min(len(static), _MAX_STATIC))]
        slopes = past_slopes.astype(np.float32), known_slopes.astype(np.float32)
        return cls(static, past, leads, slopes[0], known, slopes[1])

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
        return CovariateGrid(self, panel, past, known, known @ self.known_slopes, room)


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

    def effects(self, past: Past, origins: Ints, ahead: Ints) -> tuple[Floats32, Floats32] | None:
        """Return what the known columns add to the window's values, and to each step ahead."""
        if not self.covariates.known_slopes.any():
            return None
        at = self._known_cells(origins)
        before = self.effect.take(at + np.arange(1 - len(past.z), 1)[:, None], mode="clip")
        usual = (before * past.seen).sum(axis=0) / past.seen.sum(axis=0)
        paired = past.seen[1:] * past.seen[:-1]
        dx, dz = np.diff(before, axis=0) * paired, np.diff(past.z, axis=0) * paired
        noise = np.square(dz - dx).sum(axis=0) / np.maximum(paired.sum(axis=0), 1)
        doubt = np.square(dx).sum(axis=0) + noise / _RESPONSE_SPREAD**2
        response = 1 + (dx * (dz - dx)).sum(axis=0) / np.where(doubt > 0, doubt, 1)
        after = self.effect.take(at + ahead, mode="clip")
        return response * (before - usual) * past.seen, response * (after - usual)

    def add_to(self, found: Signals, past: Past, origins: Ints, ahead: Ints) -> None:
        """Add the past-only columns up to each origin, and the known ones at each step."""
        behind = np.arange(1 - len(past.z), 1)[:, None]
        learned = zip(self.past.T, self.covariates.leads, self.covariates.past_slopes, strict=True)
        for column, lead, slope in learned:
            x = column[np.maximum(origins + behind, 0)] * past.seen
            last, recent, usual = recent_means(x, past.seen, [0.1, max(lead, 3), 10 * len(x)])
            leading = column[np.maximum(origins + np.minimum(ahead - lead, 0), 0)] - usual
            is_known = (ahead <= lead) & (origins + ahead - lead >= self.panel.starts_of(origins))
            found.moves.append(slope * leading * is_known)
            found.plain.extend([last, last - recent, recent - usual, is_known])
        at = self._known_cells(origins)
        for cells in (at, at + ahead):
            found.plain.extend(np.moveaxis(self.known.take(cells, axis=0, mode="clip"), -1, 0))

    def _known_cells(self, origins: Ints) -> Ints:
        return origins + self.room * self.panel.series_of(origins)


@dataclass(frozen=True)
class _Changes:
    """The target's changes over ``lag`` steps. Trends and levels, which mislead, drop out."""

    cells: Ints
    lag: int
    dz: Floats
    starts: Ints

    @classmethod
    def of(cls, panel: Panel, season: int) -> "_Changes":
        z, options = panel.transformed(), []
        for lag in {1, season}:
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

    def slopes(self, x: Floats32) -> tuple[Ints, Floats]:
        """Regress on the columns that matter most, and shrink each slope by its own noise."""
        dx = self._dx(x, 0)
        kept = np.argsort(-self._alone(dx)[1], kind="stable")[:_MAX_KNOWN]
        dx = dx[:, kept]
        gram = dx.T @ dx
        # A slight ridge shares a slope among columns that say the same.
        inverse = np.linalg.pinv(gram + 0.01 * np.diag(np.diag(gram)), hermitian=True)
        slopes = inverse @ (dx.T @ self.dz)
        noise = np.square(self.dz - dx @ slopes).sum() / max(len(dx) - len(kept), 1)
        doubt = _LEAST_SCORE**2 * noise * np.diag(inverse @ gram @ inverse)
        return kept, slopes * np.maximum(1 - doubt / np.where(slopes != 0, slopes**2, 1), 0)

    def _dx(self, x: Floats32, lead: int) -> Floats:
        cells = self.cells - lead
        dx = x.take(cells, axis=0, mode="clip") - x.take(cells - self.lag, axis=0, mode="clip")
        return np.nan_to_num(dx).astype(float) * (cells - self.lag >= self.starts)[:, None]

    def _alone(self, dx: Floats) -> tuple[Floats, Floats]:
        """Return each column's own slope, and how much of the target's changes it explains."""
        size, product = np.square(dx).sum(axis=0), self.dz @ dx
        slopes = product / np.where(size > 0, size, 1)
        return slopes, slopes * product
