"""A calibrated distribution around any model's point predictions."""

from dataclasses import dataclass, replace
from typing import cast

from tailwise.arrays import Floats, Floats32
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Dataset, Rows, Settings
from tailwise.engine.presets import BANDS
from tailwise.engine.stack import Stack
from tailwise.engine.stacking import fit_stack
from tailwise.storage import stored

_N_FOLDS = 2


@stored("recipe/bands")
@dataclass(frozen=True)
class PointBands:
    """The default model's last stages, with a point prediction in place of its trees."""

    stack: Stack

    @classmethod
    def fit(
        cls, sample: Dataset, point: Floats, settings: Settings
    ) -> tuple["PointBands", Distribution]:
        """Learn from held-out ``point``, one for each row of ``sample``, in the units of y.

        Also return the distribution of each of those rows.
        """
        folds = settings.rng(5).permutation(len(sample)) % _N_FOLDS
        rows = _with_point(sample.rows, point)
        fitted = fit_stack(Dataset(rows, sample.y, sample.weights, folds, (0,)), settings, BANDS)
        bands = cls(cast(Stack, fitted.model))
        return bands, bands.predict(sample.rows, point)

    def predict(self, rows: Rows, point: Floats) -> Distribution:
        return self.stack.predict(_with_point(rows, point))


def _with_point(rows: Rows, point: Floats) -> Rows:
    # It stays in float64, since a narrow band far from zero would not survive rounding.
    return replace(rows, x=cast(Floats32, point[:, None]))
