"""The windows that a model learns from, and the folds that keep its checks honest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Ints
from tailwise.distribution import rowwise
from tailwise.engine.dataset import Dataset
from tailwise.engine.support import Support
from tailwise.errors import DataError
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.windows import Reader, WindowRows, Windows
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

N_FOLDS = 3
_BLOCK_HORIZONS = 8
_MIN_ROUNDS = 2
# Short windows still count a little, since new series will be forecast from such.
_RELEVANCE_POWER, _LEAST_RELEVANCE = 3, 0.04
_MAX_WEIGHT = 10
# A series' size is held to this multiple of its 80th percentile, and above this share of its mean.
_MOST_SIZE, _LEAST_SIZE = 1.2, 0.2
_MIN_FOLD_ROWS = 4
_MAX_CANDIDATES = 500_000


class TooShortError(DataError):
    """The history leaves nothing to train on, or nothing to score."""


@dataclass(frozen=True)
class Examples:
    """n windows with what followed them. Arrays are (n, S), unless marked."""

    windows: Windows
    y: Floats  # NaN where there is nothing to learn
    weights: Floats  # For an error in units of ``windows.scale``.
    temporal: Floats  # From 0 to 1: how recent the step is, or the user's own weight
    folds: Ints  # (n,)
    sizes: Floats  # (n, 1): the series' mean absolute value, in which errors are scored
    relevance: Floats  # (n, 1): up to 1, for a window as full as the real origin's

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, windows: Any) -> "Examples":
        return rowwise.take(self, windows)

    @property
    def fills_folds(self) -> bool:
        """Whether every fold has enough outcomes to learn from and to check on."""
        counts = np.bincount(self.folds, np.isfinite(self.y).sum(axis=1), N_FOLDS)
        return bool(counts.min() >= _MIN_FOLD_ROWS)

    def dataset(self, support: Support) -> Dataset:
        """Return the steps with a target, as the table models take them."""
        rows = WindowRows.of(self.windows, support)
        folds = np.repeat(self.folds, self.y.shape[1])
        parts = self.y.ravel(), self.weights.ravel(), folds
        whole = Dataset(rows, *parts, (0,) * rows.x.shape[1], self.temporal.ravel(), support)
        return whole[np.flatnonzero(np.isfinite(whole.y))]


@dataclass(frozen=True)
class Amount:
    """How much history there is: in horizons over all series, and in cycles of a long series."""

    n_horizons: float
    n_cycles: float

    @classmethod
    def of(cls, panel: Panel, reader: Reader) -> "Amount":
        season, length = reader.seasons[0], np.quantile(panel.lengths, 0.75)
        distinct = 1 - _shared_share(panel) * (1 - 1 / len(panel))
        n_cycles = length / season if length >= season > 1 else np.inf
        return cls(distinct * panel.n_seen.sum() / reader.horizon, n_cycles)


def _shared_share(panel: Panel) -> float:
    """Return how much of their changes series share. Copies of one series teach no more than it."""
    cells = np.flatnonzero(np.isfinite(panel.changes[:_MAX_CANDIDATES]))
    changes, times = panel.changes[cells], np.unique(panel.ticks_of(cells), return_inverse=True)[1]
    sums, squares = np.bincount(times, changes), np.bincount(times, changes**2)
    most = (np.bincount(times) - 1) @ squares
    return float(np.clip((sums @ sums - squares.sum()) / most, 0, 1)) if most else 0.0


@stored("panel/folds")
@dataclass(frozen=True)
class Folds:
    """Blocks of ``length`` steps that all series share, dealt to the folds in turn.

    Series move together, so a fold that held out series alone would already know each period.
    """

    length: int
    end: int  # The latest tick.

    @classmethod
    def fit(cls, panel: Panel, horizon: int) -> "Folds":
        enough_blocks = int(np.median(panel.lengths)) // (_MIN_ROUNDS * N_FOLDS)
        length = max(min(_BLOCK_HORIZONS * horizon, enough_blocks), 1)
        return cls(length, int(panel.last_ticks.max()))

    def of(self, panel: Panel, origins: Ints) -> Ints:
        back = (self.end - panel.ticks_of(origins)) // panel.frequency.size
        return (back - 1) // self.length % N_FOLDS


def draw_examples(
    grid: CovariateGrid,
    reader: Reader,
    folds: Folds,
    n_windows: int,
    n_steps: int,
    rng: np.random.Generator,
) -> Examples | None:
    """Draw up to ``n_windows``, with up to ``n_steps`` each. None if there is nothing to learn."""
    panel = grid.panel
    origins = _draw_origins(panel, reader, n_windows, rng)
    if not len(origins):
        return None
    horizon = reader.horizon
    n_steps = min(n_steps, horizon)
    # Evenly spaced steps, from a random start for each window.
    start = rng.random((len(origins), 1))
    ahead = 1 + ((np.arange(n_steps) + start) * horizon / n_steps).astype(np.int64)
    series, targets = panel.series_of(origins)[:, None], origins[:, None] + ahead
    y = panel.outcomes(origins, ahead)
    if panel.columns.weight is None:
        temporal = (targets - panel.bounds[series]) / panel.lengths[series]
    else:
        given = np.nan_to_num(panel.on_grid(panel.rows[panel.columns.weight].to_numpy()))
        temporal = given.take(targets, mode="clip") / (given.max() or 1)
    windows = reader.read(grid, origins, ahead)
    sizes = _sizes(panel, reader)[series]
    relevance = np.maximum(
        _fullness(panel, reader, origins)[:, None] ** _RELEVANCE_POWER, _LEAST_RELEVANCE
    )
    weights = score_weights(relevance * windows.scale / sizes)
    if np.isnan(y).all():
        return None
    parts = y, weights, np.minimum(temporal, 1), folds.of(panel, origins), sizes
    return Examples(windows, *parts, relevance)


def score_weights(shares: Floats) -> Floats:
    """Weigh errors as the scores do, by their share of the series' size, but none too much."""
    weights = np.minimum(shares, _MAX_WEIGHT * shares.mean())
    return weights / weights.mean()


def _sizes(panel: Panel, reader: Reader) -> Floats:
    """Return each series' mean size, but for rare spikes: they would weigh themselves down."""
    rows = pl.DataFrame({"series": panel.row_series, "size": np.abs(panel.values[panel.cells])})
    high = rows.group_by("series").agg(pl.col("size").fill_nan(None).quantile(0.8)).sort("series")
    most = _MOST_SIZE * high["size"].to_numpy()
    sizes = np.where(most > 0, np.clip(most, _LEAST_SIZE * panel.sizes, panel.sizes), panel.sizes)
    return np.where(sizes > 0, sizes, reader.usual_size)


def _fullness(panel: Panel, reader: Reader, origins: Ints) -> Floats:
    """Return each window's length, as a share of what brings every feature to life."""
    series = panel.series_of(origins)
    needed = min(max(2.2 * reader.seasons[-1], 2 * reader.horizon, 24), reader.lookback)
    whole = np.minimum(needed, panel.lengths[series])
    return np.minimum((origins - panel.bounds[series] + 1) / whole, 1)


def _draw_origins(panel: Panel, reader: Reader, n_windows: int, rng: np.random.Generator) -> Ints:
    """Favour origins that, like the real one, are recent and have a full window behind them."""
    n_cells = len(panel.values)
    cells = np.arange(n_cells)
    if n_cells > _MAX_CANDIDATES:
        cells = np.sort(rng.choice(n_cells, _MAX_CANDIDATES, replace=False))
    series = panel.series_of(cells)
    starts, ends = panel.bounds[series], panel.bounds[series + 1]
    has_target = panel.last_seen[np.minimum(cells + reader.horizon, ends - 1)] > cells
    usable = (panel.last_seen[cells] >= starts) & has_target
    origins, places = cells[usable], ((cells - starts) / (ends - starts))[usable]
    if len(origins) <= n_windows:
        return origins
    chances = (_fullness(panel, reader, origins) + 0.05) * (0.5 + places)
    # Each origin's turn comes after an exponential wait, which draws without replacement.
    waits = rng.standard_exponential(len(origins)) / chances
    return np.sort(origins[np.argpartition(waits, n_windows)[:n_windows]])
