"""A calibrated distribution around any model's point predictions."""

from dataclasses import dataclass, replace

from tailwise.arrays import Floats
from tailwise.distribution import Distribution
from tailwise.models.base import Rows, Sample, Settings
from tailwise.models.presets import BANDS
from tailwise.models.stack import Stack
from tailwise.models.stacking import fit_stack
from tailwise.storage import stored

_N_FOLDS = 2


@stored
@dataclass(frozen=True)
class PointBands:
    """The default model's last stages, with a point prediction in place of its trees."""

    stack: Stack

    @classmethod
    def fit(
        cls, sample: Sample, point: Floats, settings: Settings
    ) -> tuple["PointBands", Distribution]:
        """Learn from held-out ``point``, one for each row of ``sample``, in the units of y.

        Also return the distribution of each of those rows.
        """
        folds = settings.rng(5).permutation(len(sample)) % _N_FOLDS
        rows = replace(sample.rows, x=point[:, None])
        fitted = fit_stack(Sample(rows, sample.y, sample.weights, folds, (0,)), settings, BANDS)
        bands = cls(fitted.model)
        return bands, bands.predict(sample.rows, point)

    def predict(self, rows: Rows, point: Floats) -> Distribution:
        return self.stack.predict(replace(rows, x=point[:, None]))
