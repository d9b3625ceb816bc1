"""Features for (series, origin, step), each read from the past of its origin alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import rowwise
from tailwise.engine.dataset import Rows
from tailwise.engine.support import Support
from tailwise.forecasting import signals
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.past import Past, read_past
from tailwise.forecasting.seasons import calendar, find_cycles, find_seasons
from tailwise.forecasting.signals import Signals
from tailwise.forecasting.spikes import add_spikes, count_recurrences, find_spikes
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

BASELINES = ("last_value", "past_mean", "seasonal_naive")
_MAX_LOOKBACK = 2048
_N_LAGS = 96
_BLOCK_CELLS = 200_000  # Keeps a block of windows within the processor's cache.
_SHARPNESS = 3  # A guess weighs as its error to this negative power.
_LEAST_SPREAD = 1e-12  # A few thousand times the precision of a float64.
_MAX_FEATURE = 6.0
_GRID_TOLERANCE = 1e-6  # In steps.
# No quantile lies further past the window's own values: about 150 times its peak.
_REACH = np.array([-5.0, 5.0])


@dataclass(frozen=True)
class Windows:
    """The features of n windows, for S steps after each. All are finite and of about unit size.

    A window's *standard* scale is ``(arcsinh(y / unit) - anchor) / spread``, where the anchor is a
    blend of simple forecasts, each weighted by its errors within the window.
    """

    past: Floats32  # (n, lags, 2): the latest values and whether each was seen, oldest first
    summary: Floats32  # (n, d)
    steps: Floats32  # (n, S, k)
    moves: Floats32  # (n, S, m): where simple forecasts lie on the standard scale
    baselines: Floats32  # (n, S, BASELINES, 2): each one's forecast and usual error, likewise
    unit: Floats  # (n, 1)
    anchor: Floats  # (n, S)
    spread: Floats  # (n, S)
    extremes: Floats  # (n, 2): the window's lowest and highest value
    deviation: Floats  # (n, 1): the window's standard deviation, in the target's units
    ahead: Ints  # (n, S)
    context: Floats  # (n, Reader.context): the latest values as they are, for a pretrained model

    def __len__(self) -> int:
        return len(self.unit)

    def __getitem__(self, windows: Any) -> "Windows":
        return rowwise.take(self, windows)

    @property
    def offset(self) -> Floats:
        """The anchor in the target's units, (n, S)."""
        return self.unit * np.sinh(self.anchor)

    @property
    def scale(self) -> Floats:
        """A size for errors in the target's units, (n, S), that a quiet spell does not shrink."""
        return np.maximum(self.slope, self.deviation / 2)

    @property
    def slope(self) -> Floats:
        """One standard unit at the anchor, in the target's units, (n, S)."""
        return self.unit * np.cosh(self.anchor) * self.spread

    def standardised(self, y: Floats) -> Floats32:
        """Put ``y``, one number or (n, S), on the standard scale."""
        return ((np.arcsinh(y / self.unit) - self.anchor) / self.spread).astype(np.float32)

    def restored(self, standard: np.ndarray) -> Floats:
        """Return standard values (n, S, k) in the target's units."""
        values = self.anchor[..., None] + self.spread[..., None] * standard
        reach = np.arcsinh(self.extremes / self.unit) + _REACH
        np.clip(values, reach[:, None, :1], reach[:, None, 1:], out=values)
        return self.unit[..., None] * np.sinh(values)

    def table(self) -> Floats32:
        """Return one row of features for each window and step, window by window."""
        n_steps = self.steps.shape[2]
        table = np.empty((*self.anchor.shape, n_steps + self.summary.shape[1]), np.float32)
        table[..., :n_steps], table[..., n_steps:] = self.steps, self.summary[:, None]
        return table.reshape(self.anchor.size, -1)


@dataclass(frozen=True, kw_only=True)
class WindowRows(Rows):
    """Every step of some windows as a row, beside the windows, which some models read whole."""

    windows: Windows
    folds: Ints | None = None  # To answer each window by the members that never saw its fold.

    @classmethod
    def of(cls, windows: Windows, support: Support, folds: Ints | None = None) -> "WindowRows":
        """A window that breaks a rule of the ``support`` is freed from it."""
        lowest, n_steps = windows.extremes[:, 0], windows.ahead.shape[1]
        counts = windows.extremes / (support.step or 1)
        is_on_grid = (np.abs(counts - np.rint(counts)) < _GRID_TOLERANCE).all(axis=1)
        return cls(
            windows.table(),
            offset=windows.offset.ravel(),
            scale=windows.scale.ravel(),
            lower=np.repeat(np.where(lowest < support.lower, -np.inf, support.lower), n_steps),
            step=np.repeat(support.step * is_on_grid, n_steps),
            windows=windows,
            folds=folds,
        )


@stored("panel/windows")
@dataclass(frozen=True)
class Reader:
    """How windows are cut and described. It is settled on the training history."""

    horizon: int
    lookback: int
    seasons: tuple[int, ...]
    recurrences: dict[int, int]  # By season: in how many cycles a spike must come to be expected.
    windows: tuple[int, ...]
    cycles: tuple[float, ...]
    usual_size: float  # Stands in for the size of a window of zeros.
    usual_spread: float  # Stands in for the errors of a window with few values.
    context: int = 0

    @classmethod
    def fit(
        cls, panel: Panel, horizon: int, season: int | None, windows: Sequence[int]
    ) -> "Reader":
        seasons = find_seasons(panel, season)
        longest = seasons[-1]
        n_cycles = int(np.clip(_MAX_LOOKBACK // longest, 2, 14 if longest < 20 else 6))
        lookback = max(n_cycles * longest, min(max(4 * horizon, 96), _MAX_LOOKBACK))
        # A longer lookback than any series has would bring features that nothing was learned from.
        lookback = max(min(lookback, int(panel.lengths.max())), 4)
        if not windows:
            short = seasons[0] if seasons[0] > 3 else 12
            windows = [max(short // 4, 3), short, min(7 * short, _MAX_LOOKBACK)]
        else:
            lookback = max(lookback, min(max(windows), int(panel.lengths.max())))
        windows = tuple(sorted({min(int(length), lookback) for length in windows}))
        usual = _usual_size(panel), _usual_spread(panel)
        ends = panel.last_cells[panel.n_seen > 0][: _BLOCK_CELLS // lookback + 1]
        recurrences = count_recurrences(read_past(panel, ends, lookback, usual[0]), seasons)
        return cls(horizon, lookback, seasons, recurrences, windows, find_cycles(panel), *usual)

    def read(self, grid: CovariateGrid, origins: Ints, ahead: Ints) -> Windows:
        """Describe the cells ``ahead``, (n, S), of ``origins``, (n,), the last cells known."""
        size = max(_BLOCK_CELLS // (self.lookback + 4 * ahead.shape[1]), 16)
        blocks = [slice(start, start + size) for start in range(0, len(origins), size)]
        statics = grid.statics(origins)
        parts = [self._read(grid, origins[b], ahead[b].T.copy(), statics[:, b]) for b in blocks]
        return rowwise.concatenate(parts)

    def _read(self, grid: CovariateGrid, origins: Ints, ahead: Ints, statics: Floats32) -> Windows:
        panel, shape = grid.panel, ahead.shape
        past = read_past(panel, origins, self.lookback, self.usual_size)
        is_constant = past.lowest == past.highest
        # Simple forecasts are made without the known columns' effect, which is then put back.
        before, effect = grid.effects(past, origins, ahead) or (0, np.zeros(shape, np.float32))
        plain = replace(past, z=past.z - before)
        spikes = find_spikes(plain, self.recurrences)
        found = self._signals(plain, replace(past, z=plain.z - spikes), ahead)
        add_spikes(found, past, spikes, ahead, self.seasons[0])
        found.moves.append(effect)
        baselines = self._baselines(found, past, ahead, effect)
        grid.add_to(found, past, origins, ahead)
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
        return Windows(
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


def _usual_size(panel: Panel) -> float:
    sizes = panel.sizes[panel.sizes > 0]
    return float(np.quantile(sizes, 0.1)) if len(sizes) else 1.0


def _usual_spread(panel: Panel) -> float:
    """Return the median series' mean change in one step, on the scale of the windows."""
    changes = np.abs(panel.changes)
    totals = np.add.reduceat(np.nan_to_num(changes), panel.bounds[:-1])
    counts = np.add.reduceat(~np.isnan(changes), panel.bounds[:-1], dtype=int)
    if (totals > 0).any():
        return max(float(np.median(totals[totals > 0] / counts[totals > 0])), _LEAST_SPREAD)
    # Series that never change are taken at their word. Lone values say nothing either way.
    return _LEAST_SPREAD if counts.any() else 0.3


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
