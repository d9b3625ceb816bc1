"""Validation in time order, and the wider bands that it may call for."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tailwise.arrays import Floats
from tailwise.distribution import Curve, Distribution
from tailwise.engine.dataset import Dataset, Fitted, Settings
from tailwise.errors import DataError
from tailwise.preprocessing.splits import hold_out
from tailwise.regression import models

_LATER_SHARE = 0.2
_MAX_LATER_ROWS = 20_000
_COVERAGE = 0.9
_WIDENINGS = np.geomspace(1, 8, 71)


@dataclass(frozen=True)
class Forward:
    """Predictions for the latest rows by a model of the earlier ones."""

    fitted: Fitted
    widening: float


def validate_forward(sample: Dataset, times: pl.Series, settings: Settings) -> Forward:
    """Fit the earlier rows, and find how much wider the bands must be to hold the later ones."""
    earlier, later = hold_out(len(sample), _LATER_SHARE, times)
    later = np.sort(settings.rng(6).permutation(later)[:_MAX_LATER_ROWS])
    folds = np.unique(sample.folds[earlier], return_inverse=True)[1]
    if not folds.any():
        raise DataError(f"Too few rows come before the latest {times.name!r} to learn from.")
    model = models.fit(replace(sample[earlier], folds=folds), settings).model
    predicted, y = model.predict(sample.rows[later]), sample.y[later]
    on_curve = ~(y[:, None] == predicted.atoms).any(axis=1)
    body = Distribution.from_curve(predicted.curve)[on_curve]
    widening = _least_widening(body, y[on_curve], sample.weights[later][on_curve])
    return Forward(Fitted(model, predicted, later), widening)


def widen(predicted: Distribution, widening: float) -> Distribution:
    """Stretch each row's curve about its mean. Bounds and point masses stay where they are."""
    if widening == 1:
        return predicted
    curve = predicted.curve
    mean = curve.mean()[:, None]
    knots = mean + widening * (curve.values - mean)
    return replace(predicted, curve=Curve.through(knots, -curve.low.bound, curve.high.bound))


def _least_widening(body: Distribution, y: Floats, weights: Floats) -> float:
    """Return the least widening whose band misses no more often than chance explains."""
    if not len(y):
        return 1.0
    mean, (low, high) = body.mean(), body.interval(_COVERAGE)
    shrunk = mean + (y - mean) / _WIDENINGS[:, None]
    coverages = np.average((low <= shrunk) & (shrunk <= high), axis=1, weights=weights)
    chance = np.sqrt(_COVERAGE * (1 - _COVERAGE) * (weights @ weights)) / weights.sum()
    if coverages[0] >= _COVERAGE - 2 * chance:
        return 1.0
    return float(_WIDENINGS[np.minimum(coverages, _COVERAGE).argmax()])
