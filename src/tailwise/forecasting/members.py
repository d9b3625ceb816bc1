"""What every member of a forecast's blend gives."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.engine.dataset import TrainingCurve
from tailwise.forecasting.windows import WindowRows, Windows
from tailwise.storage import stored

# They crowd the top, where a slow mover's sales and a series' spikes begin.
LEVELS = np.r_[
    0.01, 0.05, np.arange(1, 8) / 10, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.965, 0.975, 0.99, 0.997
]
# Before any data: a logistic law whose mean absolute error is one standard unit.
PRIOR = special.logit(LEVELS) / np.log(4)
_PRIOR_ERRORS = 1.0  # A prior counts as this many errors beyond each level.


def median_place(levels: Floats) -> int:
    return int(np.searchsorted(levels, 0.5))


MEDIAN = median_place(LEVELS)


class Member(Protocol):
    """A forecast that joins the blend. Its class is ``@stored``."""

    @property
    def name(self) -> str: ...

    @property
    def curves(self) -> list[TrainingCurve]: ...

    def quantiles(self, rows: WindowRows) -> Floats:
        """Return quantiles in the target's units: (windows, steps, its blend's levels)."""


@stored("panel/events")
@dataclass(frozen=True)
class EventScale:
    """How a member's standard values map to distances on a window's arcsinh scale.

    Up to ``body`` they count in the window's own spread. An error past that is an event, such as a
    spike, whose size owes little to how unsure the forecast was. So it counts in the panel's usual
    spread where that is smaller.
    """

    usual_spread: float
    body: float

    def far_spreads(self, windows: Windows) -> Floats:
        return np.minimum(windows.spread, self.usual_spread)

    def widened(self, windows: Windows, standard: np.ndarray) -> Floats:
        """Turn multiples of each step's spread, (n, S), into a member's values."""
        within = standard.clip(-self.body, self.body)
        return within + (standard - within) * (windows.spread / self.far_spreads(windows))

    def narrowed(self, windows: Windows, values: np.ndarray) -> Floats:
        """Turn a member's values, (n, S, k), into multiples of each step's spread."""
        within = values.clip(-self.body, self.body)
        return within + (values - within) * (self.far_spreads(windows) / windows.spread)[..., None]


def error_quantiles(errors: Floats, weights: Floats, prior: Floats) -> Floats:
    """Return the quantiles of ``errors`` at ``LEVELS``, nearer ``prior`` where few lie beyond."""
    if not weights.any():
        return prior
    found = np.quantile(errors, LEVELS, weights=weights, method="inverted_cdf")
    n_beyond = len(errors) * np.minimum(LEVELS, 1 - LEVELS)
    return np.sort(prior + (found - prior) * n_beyond / (n_beyond + _PRIOR_ERRORS))
