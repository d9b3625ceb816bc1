"""Columns worked out from the target, each row's from the other folds alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailwise.arrays import Bools, Floats, Floats32
from tailwise.models.base import Sample, Settings
from tailwise.models.inputs import NetInputs
from tailwise.models.neighbours import Neighbours
from tailwise.models.ridge import fit_ridge, predict_ridge
from tailwise.storage import stored


@stored
@dataclass(frozen=True)
class Hints:
    """What trees cannot work out for themselves: a straight line, and the view from a map."""

    inputs: NetInputs
    neighbours: Neighbours | None
    ridge: Floats

    @classmethod
    def fit(cls, sample: Sample, used: Bools, settings: Settings) -> tuple["Hints", "Hinted"]:
        """Learn from the ``used`` rows. Also return each row's hints from the other folds."""
        inputs, x = NetInputs.fit(sample)
        weights = sample.weights * used
        ridge, line = fit_ridge(x, sample.y, weights, sample.folds)
        neighbours, nearby = Neighbours.fit(
            x[:, : len(sample.n_categories)] * np.equal(sample.n_categories, 0),
            np.column_stack([sample.y, sample.y - line]),
            np.flatnonzero(used),
            sample.folds,
            settings.rng(8),
        )
        if neighbours:
            x = np.hstack([nearby, x])
            ridge, line = fit_ridge(x, sample.y, weights, sample.folds)
        return cls(inputs, neighbours, ridge), _hinted(sample.rows.x, x, nearby, line)

    def read(self, raw: Floats32) -> "Hinted":
        x = self.inputs.encode(raw)
        nearby = self.neighbours.read(x) if self.neighbours else x[:, :0]
        x = np.hstack([nearby, x])
        return _hinted(raw, x, nearby, predict_ridge(self.ridge, x))

    def credit(self, gains: Floats) -> Floats:
        """Hand the trees' gain from each hint on to the columns that it came from."""
        n_columns = len(self.inputs.sizes)
        own, nearby, line = gains[:n_columns].copy(), gains[n_columns:-1], gains[-1]
        parts = self.ridge[1:] ** 2 * np.r_[np.ones(len(nearby)), self.inputs.variances]
        parts *= (line if gains.any() else 1) / (parts.sum() or 1)
        if self.neighbours:
            pair = slice(self.neighbours.column, self.neighbours.column + 2)
            own[pair] += (nearby.sum() + parts[: len(nearby)].sum()) / 2
        return own + np.bincount(self.inputs.sources, parts[len(nearby) :])


class Hinted(NamedTuple):
    for_trees: Floats32
    for_networks: Floats32
    line: Floats


def _hinted(raw: Floats32, x: Floats32, nearby: Floats32, line: Floats) -> Hinted:
    return Hinted(np.hstack([raw, nearby, line[:, None]], dtype=np.float32), x, line)
