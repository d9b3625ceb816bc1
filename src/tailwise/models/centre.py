"""A first guess at each row by trees: its typical size, and its odds of being above the floor."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.models.base import Rows, Sample, Settings
from tailwise.models.transform import Transform
from tailwise.models.trees import LOGISTIC, Boosting, Trees
from tailwise.models.units import Units
from tailwise.storage import stored

# A floor that holds this share of the rows gets trees of its own.
_MIN_FLOOR_SHARE = 0.02


class Guess(NamedTuple):
    size: Floats  # Of the target, in reduced units.
    log_odds: Floats  # Of being above the floor, relative to all rows.


@stored
@dataclass(frozen=True)
class Centre:
    transform: Transform
    size_trees: Trees
    floor_trees: Trees | None
    floor_level: float

    @classmethod
    def fit(
        cls, sample: Sample, units: Units, boosting: Boosting, settings: Settings
    ) -> tuple["Centre", Guess]:
        """Also return the held-out guess at each row of ``sample``."""
        on_floor = (units.support.classify(sample.y) == 1) & units.support.has_floor
        y = units.reduce(sample.rows, sample.y)
        transform = Transform.mild(y[~on_floor])
        size_trees, size = Trees.fit(
            replace(sample, y=transform.forward(y)), boosting, settings, learn_from=~on_floor
        )
        floor_trees, log_odds = None, np.zeros(len(y))
        if on_floor.mean() >= _MIN_FLOOR_SHARE:
            floor_trees, log_odds = Trees.fit(
                replace(sample, y=1.0 - on_floor),
                replace(boosting, depth=min(boosting.depth, 4)),
                settings,
                LOGISTIC,
                margin=units.log_exposure(sample.rows),
            )
        level = float(np.mean([fold.start for fold in floor_trees.folds])) if floor_trees else 0.0
        centre = cls(transform, size_trees, floor_trees, level)
        return centre, Guess(transform.inverse(size), log_odds - level)

    def guess(self, x: Floats32) -> Guess:
        size = self.transform.inverse(self.size_trees.predict(x))
        log_odds = self.floor_trees.predict(x) if self.floor_trees else np.zeros(len(x))
        return Guess(size, log_odds - self.floor_level)
