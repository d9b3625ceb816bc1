"""The simple answer: every row gets the training target's own distribution."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.distribution import SCORES, Distribution
from tailwise.engine.dataset import Dataset, Fitted, Rows, Settings, TrainingCurve
from tailwise.engine.units import Units
from tailwise.scores.segments import weighted_quantile
from tailwise.storage import stored

_MAX_HELD_OUT_ROWS = 20_000


@stored("constant")
@dataclass(frozen=True)
class Constant:
    """The empirical quantiles of the target, with Pareto tails. It heeds exposure."""

    units: Units
    knots: Floats

    @classmethod
    def fit(cls, sample: Dataset) -> "Constant":
        units = Units.of(sample)
        body = sample[units.support.classify(sample.y) == 0]
        y, edge = units.reduce(body.rows, body.y), 1 / (len(body) + 2)
        levels = np.unique(np.clip(special.ndtr(SCORES), edge, 1 - edge))
        empirical = Distribution.from_quantiles(
            levels, [weighted_quantile(y, levels, body.weights)]
        )
        return cls(units, empirical.curve.values[0])

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def point(self, rows: Rows) -> None:
        return None

    def predict(self, rows: Rows) -> Distribution:
        knots = np.broadcast_to(self.knots, (len(rows), len(SCORES)))
        return self.units.distribution(rows, knots, self.units.first_chances(rows))


def fit_constant(sample: Dataset, settings: Settings) -> Fitted:
    held = sample.folds == 0
    rows = np.flatnonzero(held)[:_MAX_HELD_OUT_ROWS]
    held_out = Constant.fit(sample[~held]).predict(sample.rows[rows])
    return Fitted(Constant.fit(sample), held_out, rows)
