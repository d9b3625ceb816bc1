"""The origins that a model learns from, and the folds that keep its checks honest."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

if TYPE_CHECKING:
    from tailwise.forecasting.reader import Reader

N_FOLDS = 3
# Neighbouring origins say nearly the same, so a few in each horizon of history are enough.
WINDOWS_PER_HORIZON = 4
_BLOCK_HORIZONS = 8
_MIN_ROUNDS = 2
_MAX_CANDIDATES = 500_000
_MAX_SHARED = 64  # The series that are checked together, so that there are two origins or more.


@stored("panel/folds")
@dataclass(frozen=True)
class Folds:
    """Blocks of ``length`` steps that all series share, dealt to the folds in turn.

    Series move together, so a fold that held out series alone would already know each period. A
    step belongs to the fold of its target's time, so no member trains on an outcome that checks it.
    """

    length: int
    end: int  # The latest tick.

    @classmethod
    def fit(cls, panel: Panel, horizon: int) -> "Folds":
        enough_blocks = int(np.median(panel.lengths)) // (_MIN_ROUNDS * N_FOLDS)
        length = max(min(_BLOCK_HORIZONS * horizon, enough_blocks), 1)
        return cls(length, int(panel.last_ticks.max()))

    def blocks(self, panel: Panel, ticks: Ints) -> Ints:
        """Return each time's block, counted back from the latest."""
        return (self.end - ticks) // panel.frequency.size // self.length

    def of(self, panel: Panel, ticks: Ints) -> Ints:
        return self.blocks(panel, ticks) % N_FOLDS


def fullness(panel: Panel, reader: "Reader", origins: Ints) -> Floats:
    """Return each window's length, as a share of what brings every feature to life."""
    series = panel.series_of(origins)
    needed = min(max(2.2 * reader.seasons[-1], 2 * reader.horizon, 24), reader.lookback)
    whole = np.minimum(needed, panel.lengths[series])
    return np.minimum((origins - panel.bounds[series] + 1) / whole, 1)


def draw_origins(
    panel: Panel, reader: "Reader", folds: Folds, n_windows: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Draw origins, each with a fold that some of its targets fall in.

    Those that are recent and have a full window behind them, like the real one, are favoured.
    """
    cells = np.arange(len(panel.values))
    if len(cells) > _MAX_CANDIDATES:
        # Whole series, since one pass of the structural model serves all of a series' origins.
        order = rng.permutation(len(panel))
        chosen = order[: np.searchsorted(panel.lengths[order].cumsum(), _MAX_CANDIDATES) + 1]
        cells = cells[np.repeat(np.isin(np.arange(len(panel)), chosen), panel.lengths)]
        cells = cells[-2 * _MAX_CANDIDATES :]
    origins, own = _with_folds(panel, cells, reader.horizon, folds)
    # An origin whose targets span several folds makes as many windows, each with fewer steps.
    n_windows = int(n_windows * min(len(origins) / max(len(np.unique(origins)), 1), 2))
    series = panel.series_of(origins)
    places = (origins - panel.bounds[series]) / panel.lengths[series]
    chances = (fullness(panel, reader, origins) + 0.05) * (0.5 + places)
    n_wanted = int(n_windows * max(reader.horizon / WINDOWS_PER_HORIZON, 1.5))
    drawn = np.flatnonzero(reader.structure.affordable(panel, origins, own, chances, n_wanted, rng))
    # Each origin's turn comes after an exponential wait, which draws without replacement.
    waits = rng.standard_exponential(len(drawn)) / chances[drawn]
    drawn = np.sort(drawn[np.argsort(waits)[:n_windows]])
    return origins[drawn], own[drawn]


def draw_shared_origins(
    panel: Panel, horizon: int, folds: Folds, n_windows: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Return the latest origins, one horizon apart, of some series that are forecast together."""
    series = rng.permutation(len(panel))[:_MAX_SHARED]
    back = horizon * np.arange(1, 1 + n_windows // len(series))
    cells = panel.last_cells[series, None] - back
    is_late = 2 * back <= panel.lengths[series, None]
    return _with_folds(panel, np.sort(cells[is_late]), horizon, folds)


def _with_folds(panel: Panel, cells: Ints, horizon: int, folds: Folds) -> tuple[Ints, Ints]:
    """Repeat each cell that has values before and after it, once for each fold of its targets."""
    series = panel.series_of(cells)
    n_steps = np.minimum(horizon, panel.bounds[series + 1] - 1 - cells)
    usable = panel.last_seen[cells] >= panel.bounds[series]
    usable &= panel.last_seen[cells + n_steps] > cells
    ticks, size = panel.ticks_of(cells[usable]), panel.frequency.size
    first, last = (folds.blocks(panel, ticks + size * step) for step in (1, n_steps[usable]))
    rows, later = np.nonzero(np.arange(N_FOLDS) <= (first - last)[:, None])
    return cells[usable][rows], (first[rows] - later) % N_FOLDS
