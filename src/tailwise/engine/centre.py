"""A first guess at each row by trees: its typical size, and its odds of being above the floor."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tailwise.arrays import Floats, Floats32
from tailwise.engine.dataset import Dataset, Settings
from tailwise.engine.hints import Hints
from tailwise.engine.transform import Transform
from tailwise.engine.trees import LOGISTIC, Boosting, Trees
from tailwise.engine.units import Units
from tailwise.storage import stored

# A floor that holds this share of the rows gets trees of its own.
_MIN_FLOOR_SHARE = 0.02
_FLOOR_DEPTH = 4


class Guess(NamedTuple):
    """What is known of each row before its shape is."""

    size: Floats  # Of the target, in reduced units.
    log_odds: Floats  # Of being above the floor, relative to all rows.
    inputs: Floats32  # The features, as a network wants them.


@stored("location")
@dataclass(frozen=True)
class Centre:
    """Boosted trees that read the features and the hints.

    A second set of trees, where there is one, starts from the hints' straight line.
    """

    transform: Transform
    hints: Hints
    size_trees: list[Trees]
    floor_trees: Trees | None

    @classmethod
    def fit(
        cls, sample: Dataset, units: Units, boostings: tuple[Boosting, ...], settings: Settings
    ) -> tuple["Centre", Guess]:
        """Also return the held-out guess at each row of ``sample``."""
        above = (units.support.classify(sample.y) != 1) | (not units.support.has_floor)
        y = units.reduce(sample.rows, sample.y)
        transform = Transform.mild(y[above])
        sample = replace(sample, y=transform.forward(y))
        hints, (raw, x, line) = Hints.fit(sample, above, settings)
        n_categories = sample.n_categories + (0,) * (raw.shape[1] - len(sample.n_categories))
        sample = replace(sample, rows=replace(sample.rows, x=raw), n_categories=n_categories)
        size_trees, sizes = [], []
        for place, boosting in enumerate(boostings):
            rest = replace(sample, y=sample.y - place * line)
            trees, size = Trees.fit(rest, boosting, settings, learn_from=above)
            size_trees.append(trees)
            sizes.append(size + place * line)
        floor_trees, log_odds = None, np.zeros(len(y))
        if 1 - above.mean() >= _MIN_FLOOR_SHARE:
            shallow = replace(boostings[0], depth=_FLOOR_DEPTH)
            margin = units.exposure_logits(sample.rows)
            floor_trees, log_odds = Trees.fit(
                replace(sample, y=1.0 * above), shallow, settings, LOGISTIC, margin=margin
            )
        settings.progress("Grew the trees")
        centre = cls(transform, hints, size_trees, floor_trees)
        return centre, centre._guess(sizes, log_odds, x)

    @property
    def importances(self) -> Floats:
        """Each column's part in the loss that the trees removed."""
        every = [*self.size_trees, *filter(None, [self.floor_trees])]
        return self.hints.credit(np.sum([t.gains / (t.gains.sum() or 1) for t in every], axis=0))

    def guess(self, raw: Floats32, member: int | None = None) -> Guess:
        raw, x, line = self.hints.read(raw)
        sizes = [
            trees.predict(raw, member) + place * line for place, trees in enumerate(self.size_trees)
        ]
        log_odds = self.floor_trees.predict(raw) if self.floor_trees else np.zeros(len(x))
        return self._guess(sizes, log_odds, x)

    def _guess(self, sizes: list[Floats], log_odds: Floats, x: Floats32) -> Guess:
        level = self.floor_trees.start if self.floor_trees else 0.0
        return Guess(self.transform.inverse(np.mean(sizes, axis=0)), log_odds - level, x)
