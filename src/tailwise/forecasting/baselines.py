"""The simple forecasts, as members."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.engine.dataset import TrainingCurve
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.members import LEVELS, MEDIAN, PRIOR, error_quantiles
from tailwise.forecasting.simple import BASELINES
from tailwise.forecasting.windows import WindowRows, Windows
from tailwise.storage import stored


@stored("panel/baseline")
@dataclass(frozen=True)
class Baseline:
    """A simple forecast, with the spread of its past errors in units of the window's own."""

    name: str
    shape: Floats  # At its blend's levels.

    @classmethod
    def fit(cls, name: str, examples: Examples | None) -> "Baseline":
        if examples is None:
            return cls(name, PRIOR)
        point, width = _forecast(examples.windows, name)
        seen = np.isfinite(examples.y)
        errors = ((examples.y - point) / width)[seen]
        # Weighted so, each quantile is the one with the least pinball loss.
        weights = (examples.relevance * width / examples.sizes)[seen]
        shape = error_quantiles(errors, weights, PRIOR)
        # The median stays the simple forecast itself.
        shape = np.where(LEVELS < 0.5, np.minimum(shape, 0), np.maximum(shape, 0))
        shape[MEDIAN] = 0
        return cls(name, np.sort(shape))

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def quantiles(self, rows: WindowRows) -> Floats:
        point, width = _forecast(rows.windows, self.name)
        return point[..., None] + width[..., None] * self.shape

    def point(self, windows: Windows) -> Floats:
        return _forecast(windows, self.name)[0]


def _forecast(windows: Windows, name: str) -> tuple[Floats, Floats]:
    """Return a baseline's forecast and its usual error, (n, S), in the target's units."""
    point, error = np.moveaxis(windows.baselines[:, :, BASELINES.index(name)], -1, 0)
    at = windows.anchor + windows.spread * point
    return windows.unit * np.sinh(at), windows.unit * np.cosh(at) * windows.spread * error
