"""What every member of a forecast's blend gives, and the member that needs no learning."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.engine.dataset import TrainingCurve
from tailwise.forecasting.windows import WindowRows
from tailwise.storage import stored

LEVELS = np.array(
    [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 0.997]
)
MEDIAN = int(np.searchsorted(LEVELS, 0.5))
# Before any data: a logistic law whose mean absolute error is one standard unit.
PRIOR = special.logit(LEVELS) / np.log(4)


class Member(Protocol):
    """A forecast that joins the blend. Its class is ``@stored``."""

    @property
    def name(self) -> str: ...

    @property
    def curves(self) -> list[TrainingCurve]: ...

    def quantiles(self, rows: WindowRows) -> Floats:
        """Return quantiles at ``LEVELS`` in the target's units, (windows, steps, levels)."""


@stored("panel/anchor")
@dataclass(frozen=True)
class SimpleBlend:
    """Each window's anchor, with the prior's bands."""

    shape: Floats
    name = "simple_blend"

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def quantiles(self, rows: WindowRows) -> Floats:
        return rows.windows.restored(self.shape)
