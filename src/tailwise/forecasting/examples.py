"""The windows that a model learns from."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Ints
from tailwise.distribution import rowwise
from tailwise.engine.dataset import Dataset
from tailwise.engine.support import Support
from tailwise.errors import DataError
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.origins import N_FOLDS, Folds, fullness
from tailwise.forecasting.reader import Reader
from tailwise.forecasting.structure.outlook import Outlook
from tailwise.forecasting.windows import WindowRows, Windows
from tailwise.preprocessing.panel import Panel

# Short windows still count a little, since new series will be forecast from such.
_RELEVANCE_POWER, _LEAST_RELEVANCE = 3, 0.04
_MAX_WEIGHT = 10
# A series' size is held to this multiple of its 80th percentile, and above this share of its mean.
_MOST_SIZE, _LEAST_SIZE = 1.2, 0.2
_MIN_FOLD_ROWS = 4
_MAX_CHANGES = 500_000
_EVENT_SCORE = 4.0  # An error of more deviations than this is very large.


class TooShortError(DataError):
    """The history leaves nothing to train on, or nothing to score."""


@dataclass(frozen=True)
class Examples:
    """n windows with what followed them. Arrays are (n, S), unless marked."""

    windows: Windows
    y: Floats  # NaN where there is nothing to learn
    weights: Floats  # For an error in units of ``windows.scale``.
    temporal: Floats  # From 0 to 1: how recent the step is, or the user's own weight
    origins: Ints  # (n,)
    series: Ints  # (n, 1)
    folds: Ints  # (n,)
    blocks: Ints  # The block of time that each target is in
    sizes: Floats  # (n, 1): the series' mean absolute value, in which errors are scored
    relevance: Floats  # Up to 1, for a window as full as the real origin's in an ordinary period
    scores: Floats  # The structural forecast's errors in its deviations. NaN for zeros too.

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


def count_horizons(panel: Panel, horizon: int) -> float:
    """Return how much history there is, in horizons over all series that differ."""
    distinct = 1 - _shared_share(panel) * (1 - 1 / len(panel))
    return float(distinct * panel.n_seen.sum() / horizon)


def _shared_share(panel: Panel) -> float:
    """Return how much of their changes series share. Copies of one series teach no more than it."""
    cells = np.flatnonzero(np.isfinite(panel.changes[:_MAX_CHANGES]))
    changes, times = panel.changes[cells], np.unique(panel.ticks_of(cells), return_inverse=True)[1]
    sums, squares = np.bincount(times, changes), np.bincount(times, changes**2)
    most = (np.bincount(times) - 1) @ squares
    return float(np.clip((sums @ sums - squares.sum()) / most, 0, 1)) if most else 0.0


def make_examples(
    grid: CovariateGrid,
    reader: Reader,
    folds: Folds,
    origins: Ints,
    own: Ints,
    n_steps: int,
    rng: np.random.Generator,
) -> Examples | None:
    """Draw up to ``n_steps`` after each origin, and keep those in its ``own`` fold, if any."""
    panel = grid.panel
    horizon, n_steps = reader.horizon, min(n_steps, reader.horizon)
    # Evenly spaced steps, from a random start for each window.
    start = rng.random((len(origins), 1))
    ahead = 1 + ((np.arange(n_steps) + start) * horizon / n_steps).astype(np.int64)
    ticks = panel.ticks_of(origins)[:, None] + panel.frequency.size * ahead
    y = np.where(folds.of(panel, ticks) == own[:, None], panel.outcomes(origins, ahead), np.nan)
    if not (is_used := np.isfinite(y).any(axis=1)).any():
        return None
    origins, own, ahead, ticks = (part[is_used] for part in (origins, own, ahead, ticks))
    y = y[is_used]
    series, targets = panel.series_of(origins)[:, None], origins[:, None] + ahead
    if panel.columns.weight is None:
        temporal = (targets - panel.bounds[series]) / panel.lengths[series]
    else:
        given = np.nan_to_num(panel.on_grid(panel.rows[panel.columns.weight].to_numpy()))
        temporal = given.take(targets, mode="clip") / (given.max() or 1)
    windows, sizes = reader.read(grid, origins, ahead, own), _sizes(panel, reader)[series]
    is_size = np.isfinite(y) & ((y != 0) | (windows.extremes[:, :1] < 0))
    scores = np.where(is_size, cast(Outlook, windows.outlook).scores(y), np.nan)
    blocks = folds.blocks(panel, ticks)
    relevance = _one_off_weights(scores, blocks, series) * np.maximum(
        fullness(panel, reader, origins)[:, None] ** _RELEVANCE_POWER, _LEAST_RELEVANCE
    )
    weights = score_weights(relevance * windows.scale / sizes)
    return Examples(
        windows,
        y,
        weights,
        np.minimum(temporal, 1),
        origins,
        series,
        own,
        blocks,
        sizes,
        relevance,
        scores,
    )


def _one_off_weights(scores: Floats, blocks: Ints, series: Ints) -> Floats:
    """Count an event that strikes many series in one period, such as a lockdown, as one event.

    A block may hold twice the median block's share of very large errors. Its excess over that is
    divided by the number of series that it struck, which is the design effect of their cluster.
    """
    weights, is_seen = np.ones(scores.shape), ~np.isnan(scores)
    is_event = np.abs(scores) > _EVENT_SCORE
    if not is_event.any():
        return weights
    blocks = np.unique(blocks, return_inverse=True)[1].reshape(blocks.shape)
    counts = np.bincount(blocks[is_seen], minlength=blocks.max() + 1)
    shares = np.bincount(blocks[is_event], minlength=len(counts)) / np.maximum(counts, 1)
    usual = 2 * np.quantile(shares, 0.5, weights=counts, method="inverted_cdf")
    struck = np.unique((series * len(counts) + blocks)[is_event]) % len(counts)
    own, n_struck = shares[blocks[is_event]], np.bincount(struck)[blocks[is_event]]
    weights[is_event] = 1 - np.maximum(1 - usual / own, 0) * (1 - 1 / n_struck)
    return weights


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
