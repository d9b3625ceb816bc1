"""The levels at which the blend's members answer, and the loss that they are judged by."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from tailwise.arrays import Floats32
from tailwise.distribution import Distribution, rowwise
from tailwise.forecasting.examples import Examples, score_weights
from tailwise.forecasting.windows import Windows

LEVELS = np.array(
    [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 0.997]
)
MEDIAN = int(np.searchsorted(LEVELS, 0.5))
LEVEL_WEIGHTS = (np.where(LEVELS >= 0.9, 2.0, 1.0) / len(LEVELS)).astype(np.float32)
# Before any data: a logistic law whose mean absolute error is one standard unit.
PRIOR = (special.logit(LEVELS) / np.log(4)).astype(np.float32)
_LEVELS32 = LEVELS.astype(np.float32)
_NO_FLOOR = -1e30


def as_distribution(windows: Windows, standard: Floats32, lower: float) -> Distribution:
    """Turn standard quantiles, (n, S, levels), into one row for each window and step."""
    values = windows.restored(standard)
    if (flat := np.flatnonzero(~np.isnan(windows.constant))).size:
        # A series that has never moved keeps its value as the median, and keeps its tails.
        value, own = windows.constant[flat, None, None], values[flat]
        values[flat] = np.where(LEVELS < 0.5, np.minimum(own, value), np.maximum(own, value))
        values[flat, :, MEDIAN] = value[..., 0]
    floors = np.repeat(windows.floor(lower), values.shape[1])
    return Distribution.from_quantiles(LEVELS, values.reshape(-1, len(LEVELS)), floors)


@dataclass(frozen=True)
class Targets:
    """Outcomes on the standard scale, each (n, S). A weight is 0 where there is no outcome."""

    y: Floats32
    floor: Floats32
    weights: Floats32

    @classmethod
    def of(cls, examples: Examples, lower: float) -> "Targets":
        windows, seen = examples.windows, np.isfinite(examples.y)
        weights = score_weights(windows.slope / examples.sizes) * seen
        floor = np.maximum(windows.standardised(np.array(lower)), _NO_FLOOR)
        y = np.nan_to_num(windows.standardised(examples.y))
        return cls(y, floor, (weights / weights[seen].mean()).astype(np.float32))

    def __getitem__(self, rows: Any) -> "Targets":
        return rowwise.take(self, rows)

    def losses(self, quantiles: Floats32) -> Floats32:
        """Return the weighted mean pinball loss at each level."""
        errors = self._errors(quantiles).reshape(-1, len(LEVELS))
        weights = self.weights.ravel() / self.weights.size
        return LEVELS * (weights @ errors) - weights @ np.minimum(errors, 0)

    def loss_and_slope(self, quantiles: Floats32) -> tuple[float, Floats32]:
        """Return the loss over all levels, and its gradient."""
        errors = self._errors(quantiles)
        slope = ((errors < 0) - _LEVELS32) * LEVEL_WEIGHTS
        slope *= (self.weights / self.weights.size)[..., None]
        loss = -float(np.vdot(slope, errors))
        return loss, slope * (quantiles > self.floor[..., None])

    def _errors(self, quantiles: Floats32) -> Floats32:
        return self.y[..., None] - np.maximum(quantiles, self.floor[..., None])
