"""The windows of history that every model reads, as the rows that the engine takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import rowwise
from tailwise.engine.dataset import Rows
from tailwise.engine.support import Support
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.structure.outlook import Outlook

MEAN_DEVIATION = float(np.sqrt(2 / np.pi))  # A standard normal's mean absolute value.
_GRID_TOLERANCE = 1e-6  # In steps.


@dataclass(frozen=True)
class Windows:
    """The features of n windows, for S steps after each. All are finite and of about unit size.

    A window's *standard* scale is ``(arcsinh(y / unit) - anchor) / spread``, where the anchor is a
    first forecast and the spread is its usual error.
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
    outlook: Outlook | None  # The structural forecast.

    def __len__(self) -> int:
        return len(self.unit)

    def __getitem__(self, windows: Any) -> "Windows":
        return rowwise.take(self, windows)

    @property
    def ceilings(self) -> Floats:
        """What no step of each window can pass, (n, 1)."""
        return np.full(self.unit.shape, np.inf) if self.outlook is None else self.outlook.ceilings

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

    def restored(self, standard: np.ndarray, reach: float) -> Floats:
        """Return standard values (n, S, k) in the target's units.

        None lies further past the window's own values than a factor of about ``exp(reach)``.
        """
        values = self.anchor[..., None] + self.spread[..., None] * standard
        ends = np.arcsinh(self.extremes / self.unit) + np.array([-reach, reach])
        np.clip(values, ends[:, None, :1], ends[:, None, 1:], out=values)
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
    # Where the windows were read, for a member that reads the history for itself.
    grid: CovariateGrid | None = None
    origins: Ints | None = None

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
            upper=np.repeat(windows.ceilings, n_steps),
            step=np.repeat(support.step * is_on_grid, n_steps),
            windows=windows,
            folds=folds,
        )
