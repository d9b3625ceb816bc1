"""A first guess at each row by trees: its typical size, and its odds of being above the floor."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tailwise.arrays import Floats, Floats32
from tailwise.models.base import Sample, Settings
from tailwise.models.inputs import NetInputs
from tailwise.models.ridge import fit_ridge, predict_ridge
from tailwise.models.transform import Transform
from tailwise.models.trees import LOGISTIC, Boosting, Trees
from tailwise.models.units import Units
from tailwise.storage import stored

# A floor that holds this share of the rows gets trees of its own.
_MIN_FLOOR_SHARE = 0.02
_FLOOR_DEPTH = 4


class Guess(NamedTuple):
    """What is known of each row before its shape is."""

    size: Floats  # Of the target, in reduced units.
    log_odds: Floats  # Of being above the floor, relative to all rows.
    inputs: Floats32  # The features, as a network wants them.


@stored
@dataclass(frozen=True)
class Centre:
    """A ridge regression, and boosted trees that read it as one more column.

    A second set of trees, where there is one, starts from the ridge's prediction instead.
    """

    transform: Transform
    inputs: NetInputs
    ridge: Floats
    size_trees: list[Trees]
    floor_trees: Trees | None

    @classmethod
    def fit(
        cls, sample: Sample, units: Units, boostings: tuple[Boosting, ...], settings: Settings
    ) -> tuple["Centre", Guess]:
        """Also return the held-out guess at each row of ``sample``."""
        above = (units.support.classify(sample.y) != 1) | (not units.support.has_floor)
        y = units.reduce(sample.rows, sample.y)
        transform = Transform.mild(y[above])
        sample = replace(sample, y=transform.forward(y))
        inputs, x = NetInputs.fit(sample)
        ridge, line = fit_ridge(x, sample.y, sample.weights * above, sample.folds)
        rows = replace(sample.rows, x=_beside(sample.rows.x, line))
        sample = replace(sample, rows=rows, n_categories=(*sample.n_categories, 0))
        size_trees, sizes = [], []
        for place, boosting in enumerate(boostings):
            rest = replace(sample, y=sample.y - place * line)
            trees, size = Trees.fit(rest, boosting, settings, learn_from=above)
            size_trees.append(trees)
            sizes.append(size + place * line)
        floor_trees, log_odds = None, np.zeros(len(y))
        if 1 - above.mean() >= _MIN_FLOOR_SHARE:
            shallow = replace(boostings[0], depth=_FLOOR_DEPTH)
            margin = units.log_exposure(sample.rows)
            floor_trees, log_odds = Trees.fit(
                replace(sample, y=1.0 * above), shallow, settings, LOGISTIC, margin=margin
            )
        settings.progress("Grew the trees")
        centre = cls(transform, inputs, ridge, size_trees, floor_trees)
        return centre, centre._guess(sizes, log_odds, x)

    @property
    def importances(self) -> Floats:
        """Each column's share of the gain of the trees, and of the ridge that they lean on."""
        every = [*self.size_trees, *filter(None, [self.floor_trees])]
        gains = sum(trees.gains / (trees.gains.sum() or 1) for trees in every)
        by_ridge = np.bincount(self.inputs.sources, self.ridge[1:] ** 2 * self.inputs.variances)
        return gains[:-1] + (gains[-1] if gains.any() else 1) * by_ridge / (by_ridge.sum() or 1)

    def guess(self, raw: Floats32) -> Guess:
        x = self.inputs.encode(raw)
        line = predict_ridge(self.ridge, x)
        raw = _beside(raw, line)
        sizes = [trees.predict(raw) + place * line for place, trees in enumerate(self.size_trees)]
        log_odds = self.floor_trees.predict(raw) if self.floor_trees else np.zeros(len(x))
        return self._guess(sizes, log_odds, x)

    def _guess(self, sizes: list[Floats], log_odds: Floats, x: Floats32) -> Guess:
        level = self.floor_trees.start if self.floor_trees else 0.0
        return Guess(self.transform.inverse(sum(sizes) / len(sizes)), log_odds - level, x)


def _beside(x: Floats32, column: Floats) -> Floats32:
    return np.column_stack([x, column.astype(np.float32)])
