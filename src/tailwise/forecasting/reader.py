"""Windows for (series, origin, step), each read from the past of its origin alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tailwise.arrays import Floats32, Ints
from tailwise.distribution import rowwise
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.features import FEATURES, Sources
from tailwise.forecasting.origins import Folds
from tailwise.forecasting.past import read_past
from tailwise.forecasting.seasons import find_cycles
from tailwise.forecasting.simple import simple_forecasts
from tailwise.forecasting.structure.model import Structure
from tailwise.forecasting.structure.outlook import COMPONENTS, Outlook
from tailwise.forecasting.windows import MEAN_DEVIATION, Windows
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

_MAX_LOOKBACK = 2048
_BLOCK_CELLS = 200_000  # Keeps a block of windows within the processor's cache.
_LEAST_SPREAD = 1e-12  # A few thousand times the precision of a float64.
_MAX_FEATURE, _MAX_MOVE, _SHIFTED_MOVE = 6.0, 24.0, 1.5


class WindowReader(Protocol):
    """What a fitted model needs of its reader."""

    @property
    def horizon(self) -> int: ...

    @property
    def seasons(self) -> tuple[int, ...]: ...

    @property
    def structure(self) -> Structure | None: ...

    def read(
        self, grid: CovariateGrid, origins: Ints, ahead: Ints, folds: Ints | None = None
    ) -> Windows: ...

    def folds_of(self, folds: Folds, panel: Panel, origins: Ints, ahead: Ints) -> Ints: ...


@stored("panel/windows")
@dataclass(frozen=True)
class Reader:
    """How windows are cut and described. It is settled on the training history."""

    horizon: int
    lookback: int
    seasons: tuple[int, ...]
    windows: tuple[int, ...]
    cycles: tuple[float, ...]
    usual_size: float  # Stands in for the size of a window of zeros.
    usual_spread: float  # Stands in for the errors of a window with few values.
    structure: Structure
    features: tuple[str, ...]
    sharpness: float = 3.0  # In the anchor, a forecast weighs as its error to this negative power.
    n_lags: int = 96
    far: float = 8.0  # Of the structural forecast's errors: a spike, and no difference of opinion.
    least_ratio: float = 0.05  # Of a spread to the anchor's, so that zero has a logarithm.

    @classmethod
    def fit(
        cls,
        panel: Panel,
        horizon: int,
        seasons: tuple[int, ...],
        windows: Sequence[int],
        structure: Structure,
    ) -> "Reader":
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
        described = seasons, windows, find_cycles(panel)
        return cls(horizon, lookback, *described, *usual, structure, tuple(FEATURES))

    def read(
        self, grid: CovariateGrid, origins: Ints, ahead: Ints, folds: Ints | None = None
    ) -> Windows:
        """Describe the cells ``ahead``, (n, S), of ``origins``, (n,), the last cells known.

        With ``folds``, each window's structural forecast has not learned from that fold.
        """
        outlook, statics = (
            self.structure.forecast(grid, origins, ahead, folds),
            grid.statics(origins),
        )
        size = max(_BLOCK_CELLS // (self.lookback + 4 * ahead.shape[1]), 16)
        parts = [
            self._read(grid, origins[b], ahead[b].T.copy(), statics[:, b], rowwise.take(outlook, b))
            for b in (slice(start, start + size) for start in range(0, len(origins), size))
        ]
        return rowwise.concatenate(parts)

    def folds_of(self, folds: Folds, panel: Panel, origins: Ints, ahead: Ints) -> Ints:
        """Return the fold of each window's middle step, for windows that are answered whole."""
        middle = np.median(ahead, axis=1).astype(np.int64)
        return folds.of(panel, panel.ticks_of(origins) + panel.frequency.size * middle)

    def _read(
        self, grid: CovariateGrid, origins: Ints, ahead: Ints, statics: Floats32, outlook: Outlook
    ) -> Windows:
        past = read_past(grid.panel, origins, self.lookback, self.usual_size)
        # No error is taken to be smaller than so few values can show.
        floor = self.usual_spread / past.count ** np.where(past.lowest == past.highest, 0.5, 1.5)
        baselines = simple_forecasts(past, ahead, self.seasons[0], self.horizon)
        baselines[:, 1] = np.hypot(np.nan_to_num(baselines[:, 1], nan=self.usual_spread), floor)
        shape = self.horizon, self.seasons, self.windows, self.cycles
        sources = Sources(past, ahead, origins, grid, statics, baselines, outlook, *shape)
        anchor, spread = self._anchor(sources, floor)
        found = defaultdict(list)
        for name in self.features:
            for kind, values in FEATURES[name](sources):
                found[kind].append(values)

        centre, scale = anchor.mean(axis=0), spread.mean(axis=0)
        moves = _stack([*(x - anchor for x in found["forecast"]), *found["move"]], ahead.shape)
        # After a level shift, a forecast that lies far off is only stale.
        reach = _SHIFTED_MOVE / np.maximum(outlook.shifted[:, 0], _SHIFTED_MOVE / _MAX_MOVE)
        moves = _finite(moves / spread, reach.astype(np.float32))
        levels = [*found["level"], np.broadcast_to(-past.centre, ahead.shape)]
        centres, scales = {1: centre, 2: anchor}, {1: scale, 2: spread}  # For a window or a step.
        columns = [
            *(np.arcsinh((x - centres[x.ndim]) / scales[x.ndim]) for x in levels),
            *(np.log(x / scales[x.ndim] + self.least_ratio) for x in found["spread"]),
            np.arcsinh((anchor - centre) / scale),
            np.log(spread / self.usual_spread) / 2,
            np.log(spread / scale),
            np.log(past.unit / self.usual_size) / 2,
            np.log(ahead / np.sqrt(self.horizon)),
            2 * ahead / self.horizon - 1,
            *found["plain"],
        ]
        steps = _stack([*np.arcsinh(moves), *(x for x in columns if x.ndim == 2)], ahead.shape)
        seen = past.seen[-self.n_lags :]
        lags = np.arcsinh((past.z[-self.n_lags :] - centre) / scale) * seen
        baselines[:, 0] -= anchor
        return Windows(
            past=_finite(np.stack([lags, seen])).T,
            summary=_finite(_stack([x for x in columns if x.ndim == 1], origins.shape)).T,
            steps=_finite(steps).T,
            moves=moves.T.copy(),
            baselines=(baselines / spread).transpose(3, 2, 0, 1),
            unit=past.unit[:, None],
            anchor=(anchor + past.centre).T,
            spread=spread.T.astype(float),
            extremes=np.column_stack([past.lowest, past.highest]),
            deviation=past.deviation[:, None],
            ahead=ahead.T,
            outlook=outlook,
        )

    def _anchor(self, sources: Sources, floor: np.ndarray) -> tuple[Floats32, Floats32]:
        """Combine forecasts by their errors (Bates and Granger, 1969), and give the usual error.

        They are the structural forecast, the baselines and the means of past cycles. The last two
        take over in a series whose cycle has more detail than the structural model holds.
        """
        past, outlook, shape = sources.past, sources.outlook, sources.ahead.shape
        low, size, high = past.transformed(outlook.sizes(np.array([-1.0, 0.0, 1.0])).T)
        chance, height = outlook.chances.T, size + past.centre
        pairs = [
            (size - (1 - chance) * height, MEAN_DEVIATION * np.sqrt(chance) * (high - low) / 2)
        ]
        # However quiet a slow mover has been, no forecast knows which of its steps will be zero.
        floor = np.hypot(floor, MEAN_DEVIATION * np.sqrt(chance * (1 - chance)) * height)
        recent = max(self.seasons[0] / 2, 4)
        pairs += [(point, error) for point, error in sources.baselines]
        pairs += [
            (p.latest.take(p.at_target), p.coming_error(recent, outlook.shifted[:, 0]))
            for p in sources.profiles[1:]
        ]
        points, errors = (_stack(part, shape) for part in zip(*pairs, strict=True))
        errors = np.hypot(errors, floor, dtype=np.float32)
        # The others know nothing of the step's date or covariates, and err by their effect too.
        sums = past.transformed(outlook.components().cumsum(axis=2).T)
        errors[1:] = np.hypot(errors[1:], sums[-1] - sums[COMPONENTS.index("cycles")])
        # Nor do they allow for lone sales or a ceiling, or tell a season from two chance spikes.
        apart, n_needed = np.abs(points - points[0]), self.structure.recurrences.n_running
        is_brief = past.count < n_needed * self.seasons[0]
        blind = np.maximum(1 - chance, np.isfinite(outlook.ceilings.T)) * apart
        errors = np.hypot(
            errors, np.maximum(blind, is_brief * (apart - self.far * errors[0])), dtype=np.float32
        )
        is_known = ~np.isnan(points + errors)
        weights = np.where(is_known, np.fmin.reduce(errors) / errors, 0) ** self.sharpness
        weights /= weights.sum(axis=0)
        anchor, spread = ((weights * np.where(is_known, x, 0)).sum(0) for x in (points, errors))
        return anchor, spread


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


def _stack(arrays: Sequence[np.ndarray], shape: tuple[int, ...]) -> Floats32:
    stacked = np.empty((len(arrays), *shape), np.float32)
    for place, array in zip(stacked, arrays, strict=True):
        place[...] = array
    return stacked


def _finite(values: Floats32, limit: float | Floats32 = _MAX_FEATURE) -> Floats32:
    values[np.isnan(values)] = 0
    return np.clip(values, -limit, limit, out=values)
