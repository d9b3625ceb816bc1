"""A first estimate of each row by trees: its size, and its odds of being above the floor."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.engine.dataset import Dataset, Settings
from tailwise.engine.stacked_features import StackedFeatures
from tailwise.engine.target import Target
from tailwise.engine.transform import Transform
from tailwise.engine.trees import LOGISTIC, Boosting, Trees
from tailwise.storage import stored

# A floor that holds this share of the rows gets trees of its own.
_MIN_FLOOR_SHARE = 0.02
_FLOOR_DEPTH = 4


class RowEstimates(NamedTuple):
    """What is known of each row before the shape of its distribution is."""

    size: Floats  # Of the reduced target.
    log_odds: Floats  # What the features add to the log odds of being above the floor.
    inputs: Floats32  # The features, as a network wants them.


@stored("location")
@dataclass(frozen=True)
class Location:
    """Boosted trees on the features and on the stacked ones."""

    transform: Transform
    stacked: StackedFeatures
    size_trees: list[Trees]
    ridge_shares: list[float]  # Of the ridge regression, which each set of trees starts from.
    floor_trees: Trees | None

    @classmethod
    def fit(
        cls,
        data: Dataset,
        target: Target,
        boostings: tuple[Boosting, ...],
        spared: Ints,
        settings: Settings,
    ) -> tuple["Location", RowEstimates]:
        """Also return each row's estimate, out of fold. No size is learned from ``spared``."""
        above = (target.support.classify(data.y) != 1) | (not target.support.has_floor)
        y = target.reduce(data.rows, data.y)
        transform = Transform.mild(y[above])
        data = replace(data, y=transform.forward(y))
        sized = above.copy()
        sized[spared] = False
        stacked, (raw, x, line) = StackedFeatures.fit(data, sized, settings)
        data = data.with_features(raw)
        size_trees, sizes = [], []
        weights = data.weights * sized
        signal = 1 - (weights @ (data.y - line) ** 2) / (weights @ data.y**2 or 1)
        for boosting in boostings:
            share = boosting.ridge_share
            rest = replace(data, y=data.y - share * line)
            trees, size = Trees.fit(
                rest, replace(boosting, known_signal=signal), settings, learn_from=sized
            )
            size_trees.append(trees)
            sizes.append(size + share * line)
        floor_trees, log_odds = None, np.zeros(len(y))
        if 1 - above.mean() >= _MIN_FLOOR_SHARE:
            shallow = replace(boostings[0], depth=_FLOOR_DEPTH)
            margin = target.floor_log_odds(data.rows)
            floor_trees, log_odds = Trees.fit(
                replace(data, y=1.0 * above), shallow, settings, LOGISTIC, margin=margin
            )
        settings.progress("Grew the trees")
        location = cls(
            transform, stacked, size_trees, [b.ridge_share for b in boostings], floor_trees
        )
        return location, location._estimate(sizes, log_odds, x)

    @property
    def importances(self) -> Floats:
        """Each column's part in the loss that the trees removed."""
        return self.stacked.credit([*self.size_trees, *filter(None, [self.floor_trees])])

    def predict(self, raw: Floats32, fold: int | None = None) -> RowEstimates:
        raw, x, line = self.stacked.read(raw)
        sizes = [
            trees.predict(raw, fold) + share * line
            for trees, share in zip(self.size_trees, self.ridge_shares, strict=True)
        ]
        log_odds = self.floor_trees.predict(raw) if self.floor_trees else np.zeros(len(x))
        return self._estimate(sizes, log_odds, x)

    def _estimate(self, sizes: list[Floats], log_odds: Floats, x: Floats32) -> RowEstimates:
        level = self.floor_trees.start if self.floor_trees else 0.0
        return RowEstimates(self.transform.inverse(np.mean(sizes, axis=0)), log_odds - level, x)
