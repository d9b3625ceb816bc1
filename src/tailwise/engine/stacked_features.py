"""Features that simpler models work out from the target, for each row out of fold (stacking)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tailwise.arrays import Bools, Floats, Floats32, Ints
from tailwise.engine.dataset import Dataset, Settings
from tailwise.engine.inputs import InputScaler
from tailwise.engine.neighbours import Neighbours
from tailwise.engine.ridge import fit_ridge, predict_ridge
from tailwise.engine.target_encoding import TargetEncoding
from tailwise.engine.trees import Trees
from tailwise.storage import stored

_MANY_CATEGORIES = 12


class Stacked(NamedTuple):
    for_trees: Floats32
    for_networks: Floats32
    line: Floats  # The ridge regression's prediction.


@stored("stacked-features")
@dataclass(frozen=True)
class StackedFeatures:
    """What trees are slow to find: straight lines, many small effects, and the view from a map."""

    inputs: InputScaler
    varied: Ints  # The columns with many categories.
    effects: TargetEncoding  # Of those, once the other columns' effects are taken out.
    neighbours: Neighbours | None
    ridge: Floats

    @classmethod
    def fit(
        cls, data: Dataset, used: Bools, settings: Settings
    ) -> tuple["StackedFeatures", Stacked]:
        """Learn from the ``used`` rows. Also return each row's features, out of fold."""
        inputs, x = InputScaler.fit(data)
        raw, y, weights, folds = data.rows.x, data.y, data.weights * used, data.folds
        n_codes = np.array(data.n_categories)
        varied, plain = np.flatnonzero(n_codes > _MANY_CATEGORIES), n_codes <= _MANY_CATEGORIES
        rest = (
            y - fit_ridge(x[:, plain[inputs.sources]], y, weights, folds)[1] if len(varied) else y
        )
        rest = rest / (rest[used].std() or 1)
        effects, extra = TargetEncoding.fit(
            raw[:, varied], tuple(n_codes[varied]), rest, weights, folds
        )
        ridge, line = fit_ridge(np.hstack([extra, x]), y, weights, folds)
        neighbours, nearby = Neighbours.fit(
            x[:, : len(n_codes)] * (n_codes == 0),
            np.column_stack([y, y - line]),
            np.flatnonzero(used),
            folds,
            settings.rng(8),
        )
        extra = np.hstack([nearby, extra])
        x = np.hstack([extra, x])
        if neighbours:
            ridge, line = fit_ridge(x, y, weights, folds)
        return cls(inputs, varied, effects, neighbours, ridge), _stacked(raw, extra, x, line)

    def read(self, raw: Floats32) -> Stacked:
        x = self.inputs.encode(raw)
        nearby = self.neighbours.read(x) if self.neighbours else x[:, :0]
        extra = np.hstack([nearby, self.effects.encode(raw[:, self.varied])])
        x = np.hstack([extra, x])
        return _stacked(raw, extra, x, predict_ridge(self.ridge, x))

    def credit(self, trees: list[Trees]) -> Floats:
        """Hand the trees' gain from each stacked feature on to the columns that it came from."""
        gains = np.sum([part.gains / (part.gains.sum() or 1) for part in trees], axis=0)
        n_columns = len(self.inputs.sizes)
        own, extra, line = gains[:n_columns], gains[n_columns:-1], gains[-1]
        parts = self.ridge[1:] ** 2 * np.r_[np.ones(len(extra)), self.inputs.variances]
        parts *= (line if gains.any() else 1) / (parts.sum() or 1)
        parts[: len(extra)] += extra
        n_nearby = len(extra) - len(self.varied)
        shares = own + np.bincount(np.r_[self.varied, self.inputs.sources], parts[n_nearby:])
        if self.neighbours:
            shares[list(self.neighbours.columns)] += parts[:n_nearby].sum() / 2
        return shares


def _stacked(raw: Floats32, extra: Floats32, x: Floats32, line: Floats) -> Stacked:
    return Stacked(np.hstack([raw, extra, line[:, None]], dtype=np.float32), x, line)
