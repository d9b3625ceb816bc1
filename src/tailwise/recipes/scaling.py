"""Between the target's units and the standard scale on which a recipe learns."""

from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats
from tailwise.engine.dataset import Dataset, Rows
from tailwise.scores.segments import weighted_quantile
from tailwise.storage import stored


@stored("recipe/scaling")
@dataclass(frozen=True)
class Scaling:
    """An affine map, so that it leaves every loss its own best point.

    It comes after each row's own offset, scale and exposure: a recipe learns the target for one
    unit of exposure, and weighs each row by its exposure.
    """

    centre: float
    spread: float  # 0 for a constant target.
    lowest: float  # 0 if the target never is negative.

    @classmethod
    def fit(cls, sample: Dataset, squared: bool) -> "Scaling":
        """Use the mean and the deviation for a ``squared`` loss, and robust ones for the others."""
        origin, size = cls(0.0, 1.0, 0.0).frame(sample.rows)
        y, weights = (per_exposure(sample) - origin) / size, exposed_weights(sample)
        median = float(weighted_quantile(y, 0.5, weights))
        centre = median + np.average(y - median, weights=weights) * squared
        power = 2 if squared else 1
        spread = np.average(np.abs(y - centre) ** power, weights=weights) ** (1 / power)
        return cls(float(centre), float(spread), 0.0 if sample.y.min() >= 0 else -np.inf)

    def frame(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return what a standard 0 and a standard step of 1 are for each row, before exposure."""
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        scale = np.ones(len(rows)) if rows.scale is None else rows.scale
        return offset + scale * self.centre, scale * (self.spread or 1.0)

    def standardise(self, sample: Dataset) -> Dataset:
        origin, size = self.frame(sample.rows)
        y = (per_exposure(sample) - origin) / size
        return replace(sample, y=y, weights=exposed_weights(sample))

    def restore(self, rows: Rows, standard: Floats) -> Floats:
        origin, size = self.frame(rows)
        lowest = self.lowest if rows.lower is None else rows.lower
        point = np.maximum(origin + size * standard if self.spread else origin, lowest)
        return point if rows.exposure is None else point * rows.exposure


def per_exposure(sample: Dataset) -> Floats:
    return sample.y if sample.rows.exposure is None else sample.y / sample.rows.exposure


def exposed_weights(sample: Dataset) -> Floats:
    """Return each row's weight times its exposure, with a mean of 1."""
    weights = sample.weights * (1.0 if sample.rows.exposure is None else sample.rows.exposure)
    return weights / weights.mean()
