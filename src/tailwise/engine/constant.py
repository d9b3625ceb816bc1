"""The simple answer: every row gets the training target's own distribution."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import Distribution
from tailwise.engine.counts import fit_counts, holds_counts
from tailwise.engine.dataset import Dataset, Fitted, Model, Rows, Settings
from tailwise.engine.members import Predictions, TabulatedKnots, empirical_knots
from tailwise.engine.pipeline import Pipeline
from tailwise.engine.tail import TailFit
from tailwise.engine.target import Target
from tailwise.storage import stored


@stored("constant")
@dataclass(frozen=True)
class Constant(Model):
    """One member, the empirical quantiles of the reduced target. It heeds exposure."""

    target: Target
    knots: Floats
    pipeline: Pipeline

    @property
    def tail(self) -> TailFit | None:
        return self.pipeline.upper_tail

    def predict(self, rows: Rows) -> Distribution:
        return self.pipeline.predict(_predictions(self.target, self.knots, rows))


def fit_constant(data: Dataset, settings: Settings) -> Fitted:
    """One row hardly moves the quantiles of all, so each counts as out of fold."""
    if holds_counts(data):
        return fit_counts(data, settings)
    target = Target.of(data)
    body = data[target.support.classify(data.y) == 0]
    y = target.reduce(body.rows, target.support.smear(body.y, settings.rng(3)))
    knots = empirical_knots(y, body.weights)
    predicted = _predictions(target, knots, data.rows)
    model = Constant(
        target, knots, Pipeline.fit(predicted, data.observed, target.support, settings.rng(4))
    )
    return Fitted(model, np.arange(len(data)), lambda rows: model.predict(data.rows[rows]))


def _predictions(target: Target, knots: Floats, rows: Rows) -> Predictions:
    members = TabulatedKnots(knots[None], np.zeros(len(rows)))
    return target.predictions(rows, members, np.zeros(len(rows)), target.first_logits(rows))
