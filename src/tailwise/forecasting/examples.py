"""The windows that a model learns from, and the folds that keep its checks honest."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution, rowwise
from tailwise.errors import DataError
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.panel import Panel
from tailwise.forecasting.windows import Reader, Windows
from tailwise.models.base import Sample, TrainingCurve
from tailwise.storage import stored

N_FOLDS = 3
_BLOCK_HORIZONS = 8
_WEIGHT_POWER = 1.0
_MAX_WEIGHT = 10
_MIN_FOLD_ROWS = 4


class TooShortError(DataError):
    """The history leaves nothing to train on, or nothing to score."""


class WindowModel(Protocol):
    """A fitted model of windows, which answers in the target's units. Its class is ``@stored``."""

    @property
    def curves(self) -> list[TrainingCurve]: ...

    def predict(self, windows: Windows) -> Distribution:
        """Return one row for each window and step, window by window."""

    def point(self, windows: Windows) -> Floats | None:
        """Return its own predictions, (n, S), or None where those are the distribution's mean."""


@dataclass(frozen=True)
class Examples:
    """n windows with what followed them. All but ``windows`` and ``folds`` are (n, S)."""

    windows: Windows
    y: Floats  # NaN where there is nothing to learn
    weights: Floats  # For an error in units of ``windows.scale``.
    temporal: Floats  # From 0 to 1: how recent the step is, or the user's own weight
    folds: Ints
    ahead: Ints
    origins: Ints  # (n,): the panel's cells
    sizes: Floats  # (n, 1): the series' mean absolute value, in which errors are scored

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, windows: Any) -> "Examples":
        return rowwise.take(self, windows)

    @property
    def fills_folds(self) -> bool:
        """Whether every fold has enough outcomes to learn from and to check on."""
        counts = np.bincount(self.folds, np.isfinite(self.y).sum(axis=1), N_FOLDS)
        return bool(counts.min() >= _MIN_FOLD_ROWS)

    def sample(self) -> Sample:
        """Return the steps with a target, as the table models take them."""
        rows = self.windows.rows()
        folds = np.repeat(self.folds, self.y.shape[1])
        parts = self.y.ravel(), self.weights.ravel(), folds
        whole = Sample(rows, *parts, (0,) * rows.x.shape[1], self.temporal.ravel())
        return whole[np.flatnonzero(np.isfinite(whole.y))]


@stored
@dataclass(frozen=True)
class Folds:
    """Blocks of ``length`` steps in each series. A window's targets stay in its origin's block.

    So no value is a target both in a fold and outside it.
    """

    length: int

    @classmethod
    def fit(cls, panel: Panel, horizon: int) -> "Folds":
        enough_blocks = int(panel.n_seen.sum()) // (4 * N_FOLDS)
        return cls(max(min(_BLOCK_HORIZONS * horizon, enough_blocks), min(horizon, 3)))

    def blocks(self, panel: Panel, series: Ints, cells: Ints) -> Ints:
        """Number the blocks from each series' end, so that the latest are whole."""
        return (panel.bounds[series + 1] - 1 - cells) // self.length

    def of(self, panel: Panel, origins: Ints) -> Ints:
        series = panel.series_of(origins)
        return (series + self.blocks(panel, series, origins + 1)) % N_FOLDS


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
    block = folds.blocks(panel, series, origins[:, None] + 1)
    y = np.where(
        folds.blocks(panel, series, targets) == block,
        panel.values.take(targets, mode="clip"),
        np.nan,
    )
    if panel.columns.weight is None:
        temporal = (targets - panel.bounds[series]) / panel.lengths[series]
    else:
        given = np.nan_to_num(panel.on_grid(panel.rows[panel.columns.weight].to_numpy()))
        temporal = given.take(targets, mode="clip") / (given.max() or 1)
    sizes = np.where(panel.sizes > 0, panel.sizes, reader.usual_size)[series]
    windows = reader.read(grid, origins, ahead)
    weights = score_weights(windows.scale / sizes)
    if np.isnan(y).all():
        return None
    parts = y, weights, np.minimum(temporal, 1), folds.of(panel, origins), ahead, origins, sizes
    return Examples(windows, *parts)


def score_weights(shares: Floats) -> Floats:
    """Weigh errors as the scores do, by their share of the series' size, but none too much."""
    weights = shares**_WEIGHT_POWER
    weights = np.minimum(weights, _MAX_WEIGHT * weights.mean())
    return weights / weights.mean()


def _draw_origins(panel: Panel, reader: Reader, n_windows: int, rng: np.random.Generator) -> Ints:
    """Favour origins that, like the real one, are recent and have a full window behind them."""
    cells = np.arange(len(panel.values))
    starts, lengths = (np.repeat(x, panel.lengths) for x in (panel.bounds[:-1], panel.lengths))
    n_ahead = starts + lengths - 1 - cells
    has_target = panel.last_seen[cells + np.minimum(n_ahead, reader.horizon)] > cells
    usable = np.flatnonzero((panel.last_seen >= starts) & has_target)
    if len(usable) <= n_windows:
        return usable
    n_behind = (cells - starts + 1)[usable]
    fullness = np.minimum(n_behind / np.minimum(reader.lookback, lengths[usable]), 1)
    chances = (fullness + 0.05) * (0.5 + n_behind / lengths[usable])
    # Each origin's turn comes after an exponential wait, which draws without replacement.
    waits = rng.standard_exponential(len(usable)) / chances
    return np.sort(usable[np.argpartition(waits, n_windows)[:n_windows]])
