"""The levels at which the blend's members answer, and the loss that they are judged by."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tailwise.arrays import Bools, Floats
from tailwise.distribution import Distribution
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.support import Support
from tailwise.forecasting.windows import Windows

LEVELS = np.array(
    [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 0.997]
)
MEDIAN = int(np.searchsorted(LEVELS, 0.5))
LEVEL_WEIGHTS = np.where(LEVELS >= 0.9, 2.0, 1.0) / len(LEVELS)
# Before any data: a logistic law whose mean absolute error is one standard unit.
PRIOR = special.logit(LEVELS) / np.log(4)
_ROUNDING = 1e-10  # A smaller share of a constant series' size is no spread at all.


def as_distribution(windows: Windows, quantiles: Floats, support: Support) -> Distribution:
    """Turn quantiles, (n, S, levels), into one row for each window and step."""
    lowest, highest = windows.extremes.T
    if (flat := np.flatnonzero(lowest == highest)).size:
        # A series that has never moved keeps its value as the median, and keeps its tails.
        value, own = lowest[flat, None, None], quantiles[flat]
        own = np.where(np.abs(own - value) < _ROUNDING * windows.unit[flat, None], value, own)
        quantiles[flat] = np.where(LEVELS < 0.5, np.minimum(own, value), np.maximum(own, value))
        quantiles[flat, :, MEDIAN] = value[..., 0]
    floors = np.repeat(support.floors(windows), quantiles.shape[1])
    return Distribution.from_quantiles(LEVELS, quantiles.reshape(-1, len(LEVELS)), floors)


@dataclass(frozen=True)
class Checks:
    """Outcomes to judge held-out quantiles on. All but ``seen`` have one row for each."""

    seen: Bools  # (n, S): which steps of the windows have an outcome
    y: Floats  # (rows, 1)
    relevance: Floats
    sizes: Floats
    lower: float

    @classmethod
    def of(cls, examples: Examples, support: Support, rng: np.random.Generator) -> "Checks":
        seen = np.isfinite(examples.y)
        windows = np.nonzero(seen)[0]
        y = support.smeared(examples.y[seen], rng)[:, None]
        return cls(
            seen, y, examples.relevance[windows, 0], examples.sizes[windows, 0], support.lower
        )

    def loss_and_slope(self, quantiles: Floats) -> tuple[float, Floats]:
        """Return the pinball loss of ``quantiles`` (rows, levels), and its gradient."""
        errors = self.y - np.maximum(quantiles, self.lower)
        slope = ((errors < 0) - LEVELS) * np.outer(self.relevance / self.sizes, LEVEL_WEIGHTS)
        return -float(np.vdot(slope, errors)), slope * (quantiles > self.lower)
