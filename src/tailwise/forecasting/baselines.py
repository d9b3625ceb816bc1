"""The last value, the mean of past periods and seasonal naive, each with calibrated bands."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats, Floats32
from tailwise.distribution import Distribution
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.quantiles import LEVELS, MEDIAN, PRIOR, as_distribution
from tailwise.forecasting.windows import BASELINES, Windows
from tailwise.models.base import TrainingCurve
from tailwise.storage import stored

# The prior counts as this many errors beyond each level.
_PRIOR_ERRORS = 1.0


@stored
@dataclass(frozen=True)
class Baseline:
    """A simple forecast, with the spread of its past errors in units of the window's own."""

    name: str
    shape: Floats32  # At LEVELS.
    lower: float

    @classmethod
    def fit(cls, name: str, examples: Examples | None, lower: float) -> "Baseline":
        if examples is None:
            return cls(name, PRIOR, lower)
        point, width = _parts(examples.windows, name)
        errors = (examples.windows.standardised(examples.y) - point) / width
        errors = errors[np.isfinite(errors)]
        n_beyond = len(errors) * np.minimum(LEVELS, 1 - LEVELS)
        trust = n_beyond / (n_beyond + _PRIOR_ERRORS)
        shape = trust * np.quantile(errors, LEVELS) + (1 - trust) * PRIOR
        # The median stays the simple forecast itself.
        shape = np.where(LEVELS < 0.5, np.minimum(shape, 0), np.maximum(shape, 0))
        shape[MEDIAN] = 0
        return cls(name, np.sort(shape).astype(np.float32), lower)

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def quantiles(self, windows: Windows) -> Floats32:
        """Return standard quantiles, (n, S, levels)."""
        point, width = _parts(windows, self.name)
        return point[..., None] + width[..., None] * self.shape

    def trust(self, windows: Windows) -> Floats32:
        """Return 1 where it did as well as any simple forecast in the window, and less if not."""
        return np.maximum(_parts(windows, self.name)[1], 1) ** -2

    def predict(self, windows: Windows) -> Distribution:
        return as_distribution(windows, self.quantiles(windows), self.lower)

    def point(self, windows: Windows) -> Floats:
        return windows.restored(_parts(windows, self.name)[0][..., None])[..., 0]


def _parts(windows: Windows, name: str) -> tuple[Floats32, Floats32]:
    own = windows.baselines[:, :, BASELINES.index(name)]
    return own[..., 0], own[..., 1]
