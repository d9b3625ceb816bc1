"""Features for (series, origin, step), each read from the past of its origin alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import rowwise
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.origins import Folds
from tailwise.forecasting.past import Past, read_past, recent_means
from tailwise.forecasting.seasons import calendar
from tailwise.forecasting.windows import Windows
from tailwise.format1.windows import signals
from tailwise.format1.windows.signals import Signals
from tailwise.format1.windows.spikes import add_spikes, find_spikes
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

BASELINES = ("last_value", "past_mean", "seasonal_naive")
_N_LAGS = 96
_BLOCK_CELLS = 200_000
_SHARPNESS = 3  # A guess weighs as its error to this negative power.
_MAX_FEATURE = 6.0
_RESPONSE_SPREAD = 0.5  # Of a series' own response to the known columns, about the panel's.


@dataclass(frozen=True)
class ContextWindows(Windows):
    context: Floats  # (n, context): the latest values as they are, for a pretrained model


@stored("format1/panel-windows")
@dataclass(frozen=True)
class SmoothingReader:
    """Windows whose anchor is a blend of smoothers, with lone spikes set aside."""

    horizon: int
    lookback: int
    seasons: tuple[int, ...]
    recurrences: dict[int, int]  # By season: in how many cycles a spike must come to be expected.
    windows: tuple[int, ...]
    cycles: tuple[float, ...]
    usual_size: float  # Stands in for the size of a window of zeros.
    usual_spread: float  # Stands in for the errors of a window with few values.
    context: int = 0
    structure = None

    def read(
        self, grid: CovariateGrid, origins: Ints, ahead: Ints, folds: Ints | None = None
    ) -> Windows:
        """Describe the cells ``ahead``, (n, S), of ``origins``, (n,), the last cells known."""
        size = max(_BLOCK_CELLS // (self.lookback + 4 * ahead.shape[1]), 16)
        blocks = [slice(start, start + size) for start in range(0, len(origins), size)]
        statics = grid.statics(origins)
        parts = [self._read(grid, origins[b], ahead[b].T.copy(), statics[:, b]) for b in blocks]
        return rowwise.concatenate(parts)

    def folds_of(self, folds: Folds, panel: Panel, origins: Ints, ahead: Ints) -> Ints:
        """A window belongs to the fold of its first step."""
        return folds.of(panel, panel.ticks_of(origins) + panel.frequency.size)

    def _read(self, grid: CovariateGrid, origins: Ints, ahead: Ints, statics: Floats32) -> Windows:
        panel, shape = grid.panel, ahead.shape
        past = read_past(panel, origins, self.lookback, self.usual_size)
        is_constant = past.lowest == past.highest
        # Simple forecasts are made without the known columns' effect, which is then put back.
        before, effect = _effects(grid, past, origins, ahead) or (0, np.zeros(shape, np.float32))
        plain = replace(past, z=past.z - before)
        spikes = find_spikes(plain, self.recurrences)
        found = self._signals(plain, replace(past, z=plain.z - spikes), ahead)
        add_spikes(found, past, spikes, ahead, self.seasons[0])
        found.moves.append(effect)
        baselines = self._baselines(found, past, ahead, effect)
        _add_covariates(grid, found, past, origins, ahead)
        ticks = panel.ticks_of(origins) + panel.frequency.size * ahead
        found.plain.extend([*calendar(panel.frequency, self.cycles, ticks), *statics, is_constant])
        found.plain.extend([np.log(ahead / np.sqrt(self.horizon)), 2 * ahead / self.horizon - 1])

        guesses, errors = self._guesses(found, list(found.guesses), past, shape)
        weights = np.where(np.isnan(guesses), 0, (errors.min(axis=0) / errors) ** _SHARPNESS)
        weights /= weights.sum(axis=0)
        anchor = (weights * np.nan_to_num(guesses)).sum(axis=0)
        spread = (weights * errors).sum(axis=0)
        others = _stack(found.others, shape)
        moves = np.concatenate([guesses - anchor, others - anchor, _stack(found.moves, shape)])
        moves = _finite(moves / spread, 4 * _MAX_FEATURE)
        features = self._features(found, past, anchor, spread)
        steps = np.concatenate([np.arcsinh(moves), _stack(_by_step(features), shape)])
        recent = slice(-_N_LAGS, None)
        lags = np.arcsinh((past.z[recent] - anchor.mean(axis=0)) / spread.mean(axis=0))
        anchor += effect
        baselines[:, 0] -= anchor
        cells = origins[:, None] + np.arange(1 - self.context, 1)
        is_own = cells >= panel.starts_of(origins)[:, None]
        return ContextWindows(
            past=_finite(np.stack([lags * past.seen[recent], past.seen[recent]])).T,
            summary=_finite(_stack(_by_window(features), shape[1:])).T,
            steps=_finite(steps).T,
            moves=moves.T.copy(),
            baselines=(baselines / spread).transpose(3, 2, 0, 1),
            unit=past.unit[:, None],
            anchor=(anchor + past.centre).T,
            spread=spread.T.astype(float),
            extremes=np.column_stack([past.lowest, past.highest]),
            deviation=past.deviation[:, None],
            ahead=ahead.T,
            outlook=None,
            context=np.where(is_own, panel.values.take(cells, mode="clip"), np.nan),
        )

    def _signals(self, past: Past, calm: Past, ahead: Ints) -> Signals:
        found = Signals()
        signals.add_levels(found, calm, ahead, self.horizon)
        for season in self.seasons:
            if 1 < season <= self.lookback:
                signals.add_season(found, calm, ahead, season)
        signals.add_windows(found, past, self.windows)
        signals.add_sizes(found, past, self.horizon)
        return found

    def _baselines(self, found: Signals, past: Past, ahead: Ints, effect: Floats32) -> Floats32:
        """Return each baseline's forecast and usual error, (BASELINES, 2, S, n)."""
        names = [name if name in found.guesses else "last_value" for name in BASELINES]
        calm, errors = self._guesses(found, names, past, ahead.shape)
        naive = past.last
        if names[2] == "seasonal_naive":
            naive = signals.latest_in_season(past, ahead, self.seasons[0])
        points = _stack([past.last, past.transformed(past.mean), naive], ahead.shape)
        # A baseline that repeats a spike, or misses a known effect, errs by that much more.
        errors = np.hypot(errors, np.nan_to_num(points - calm - effect))
        baselines = np.stack([points, errors], axis=1)
        # Seasonal naive falls back on the last value, where it has no season to repeat.
        baselines[2] = np.where(np.isnan(points[2]), baselines[0], baselines[2])
        return baselines

    def _guesses(
        self, found: Signals, names: list[str], past: Past, shape: tuple[int, ...]
    ) -> tuple[Floats32, Floats32]:
        """Return simple forecasts and their errors, kept above what so few values can vouch for."""
        points, errors = (_stack([found.guesses[name][i] for name in names], shape) for i in (0, 1))
        worst = np.fmax(*(found.guesses[name][1] for name in BASELINES[:2]))
        worst = np.nan_to_num(worst, nan=self.usual_spread)
        floor = self.usual_spread / past.count ** np.where(past.lowest == past.highest, 0.5, 1.5)
        floor = np.maximum(floor, 1e-3 * worst).astype(np.float32)
        unknown = (
            worst
            * np.array([1 + (name not in BASELINES) for name in names], np.float32)[:, None, None]
        )
        return points, np.hypot(np.where(np.isnan(errors), unknown, errors), floor)

    def _features(
        self, found: Signals, past: Past, anchor: Floats32, spread: Floats32
    ) -> list[np.ndarray]:
        centre, scale = anchor.mean(axis=0), spread.mean(axis=0)
        zero = -past.centre.astype(np.float32)
        return [
            *(np.arcsinh((x - anchor) / spread) for x in (*_by_step(found.levels), zero)),
            *(np.arcsinh((x - centre) / scale) for x in _by_window(found.levels)),
            *(np.log(x / spread + 0.05) for x in _by_step(found.spreads)),
            *(np.log(x / scale + 0.05) for x in _by_window(found.spreads)),
            np.log(spread / self.usual_spread) / 2,
            np.log(past.unit / self.usual_size) / 2,
            np.arcsinh((anchor - centre) / scale),
            np.log(spread / scale),
            *found.plain,
        ]


def _by_step(arrays: list[Floats32]) -> list[Floats32]:
    return [array for array in arrays if array.ndim == 2]


def _by_window(arrays: list[Floats32]) -> list[Floats32]:
    return [array for array in arrays if array.ndim == 1]


def _stack(arrays: Sequence[np.ndarray], shape: tuple[int, ...]) -> Floats32:
    stacked = np.empty((len(arrays), *shape), np.float32)
    for place, array in zip(stacked, arrays, strict=True):
        place[...] = array
    return stacked


def _finite(values: Floats32, limit: float = _MAX_FEATURE) -> Floats32:
    values[np.isnan(values)] = 0
    return np.clip(values, -limit, limit, out=values)


def _effects(
    grid: CovariateGrid, past: Past, origins: Ints, ahead: Ints
) -> tuple[Floats32, Floats32] | None:
    """Return what the known columns add to the window's values, and to each step ahead."""
    if not grid.covariates.known_slopes.any():
        return None
    at = grid.known_cells(origins)
    before = grid.effect.take(at + np.arange(1 - len(past.z), 1)[:, None], mode="clip")
    usual = (before * past.seen).sum(axis=0) / past.seen.sum(axis=0)
    paired = past.seen[1:] * past.seen[:-1]
    dx, dz = np.diff(before, axis=0) * paired, np.diff(past.z, axis=0) * paired
    noise = np.square(dz - dx).sum(axis=0) / np.maximum(paired.sum(axis=0), 1)
    doubt = np.square(dx).sum(axis=0) + noise / _RESPONSE_SPREAD**2
    response = 1 + (dx * (dz - dx)).sum(axis=0) / np.where(doubt > 0, doubt, 1)
    after = grid.effect.take(at + ahead, mode="clip")
    return response * (before - usual) * past.seen, response * (after - usual)


def _add_covariates(
    grid: CovariateGrid, found: Signals, past: Past, origins: Ints, ahead: Ints
) -> None:
    """Add the past-only columns up to each origin, and the known ones at each step."""
    behind = np.arange(1 - len(past.z), 1)[:, None]
    learned = zip(grid.past.T, grid.covariates.leads, grid.covariates.past_slopes, strict=True)
    for column, lead, slope in learned:
        x = column[np.maximum(origins + behind, 0)] * past.seen
        last, recent, usual = recent_means(x, past.seen, [0.1, max(lead, 3), 10 * len(x)])
        leading = column[np.maximum(origins + np.minimum(ahead - lead, 0), 0)] - usual
        is_known = (ahead <= lead) & (origins + ahead - lead >= grid.panel.starts_of(origins))
        found.moves.append(slope * leading * is_known)
        found.plain.extend([last, last - recent, recent - usual, is_known])
    at = grid.known_cells(origins)
    for cells in (at, at + ahead):
        found.plain.extend(np.moveaxis(grid.known.take(cells, axis=0, mode="clip"), -1, 0))
