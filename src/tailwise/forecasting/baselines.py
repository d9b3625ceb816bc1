"""The last value, the mean of past periods and seasonal naive, as members."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.engine.dataset import TrainingCurve
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.members import LEVELS, MEDIAN, PRIOR, SimpleBlend
from tailwise.forecasting.windows import BASELINES, WindowRows, Windows
from tailwise.storage import stored

# The prior counts as this many errors beyond each level.
_PRIOR_ERRORS = 1.0


@stored("panel/baseline")
@dataclass(frozen=True)
class Baseline:
    """A simple forecast, with the spread of its past errors in units of the window's own."""

    name: str
    shape: Floats  # At LEVELS.

    @classmethod
    def fit(cls, name: str, examples: Examples | None) -> "Baseline":
        if examples is None:
            return cls(name, PRIOR)
        point, width = _forecast(examples.windows, name)
        seen = np.isfinite(examples.y)
        errors = ((examples.y - point) / width)[seen]
        # Weighted so, each quantile is the one with the least pinball loss.
        weights = (examples.relevance * width / examples.sizes)[seen]
        found = np.quantile(errors, LEVELS, weights=weights, method="inverted_cdf")
        n_beyond = len(errors) * np.minimum(LEVELS, 1 - LEVELS)
        shape = PRIOR + (found - PRIOR) * n_beyond / (n_beyond + _PRIOR_ERRORS)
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


@stored("panel/trusted-baseline")
@dataclass(frozen=True)
class TrustedBaseline:
    """A baseline in the windows where it did as well as any simple forecast, and else theirs."""

    baseline: Baseline
    fallback: SimpleBlend
    sharpness: float = 6.0  # Its share falls as its relative error to this power.

    @property
    def name(self) -> str:
        return self.baseline.name

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def quantiles(self, rows: WindowRows) -> Floats:
        error = rows.windows.baselines[:, :, BASELINES.index(self.name), 1:]
        share, other = np.maximum(error, 1) ** -self.sharpness, self.fallback.quantiles(rows)
        return other + share * (self.baseline.quantiles(rows) - other)


def _forecast(windows: Windows, name: str) -> tuple[Floats, Floats]:
    """Return a baseline's forecast and its usual error, (n, S), in the target's units."""
    point, error = np.moveaxis(windows.baselines[:, :, BASELINES.index(name)], -1, 0)
    at = windows.anchor + windows.spread * point
    return windows.unit * np.sinh(at), windows.unit * np.cosh(at) * windows.spread * error
