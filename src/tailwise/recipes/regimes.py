"""One expert for each range of the target, and a gate that tells how likely each range is."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.engine.dataset import Rows, TrainingCurve
from tailwise.engine.trees import LOGISTIC, Trees
from tailwise.recipes.boosted import boosting_for, grow
from tailwise.recipes.task import Learned, Task
from tailwise.scores import EXTREME_LEVEL
from tailwise.storage import stored

_CUT_LEVELS = (0.5, EXTREME_LEVEL)
_MIN_ROWS_IN_A_REGIME = 20
# A row weighs at most a quarter in the logistic loss, and far less once it is nearly certain.
_MIN_GATE_LEAF = 1.0


@stored("recipe/regimes")
@dataclass(frozen=True)
class Regimes:
    """``gates[k]`` gives the log odds of passing range k, for a row that has reached it."""

    experts: list[Trees]
    gates: list[Trees]

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def predict(self, rows: Rows) -> Floats:
        x = rows.x
        return _mix(*([trees.predict(x) for trees in part] for part in (self.experts, self.gates)))


def learn_regimes(task: Task) -> Learned:
    sample = task.sample
    regime = np.searchsorted(_cuts(sample.y), sample.y)
    experts = [grow(task, regime == k) for k in range(regime.max() + 1)]
    boosting = replace(boosting_for(task), min_leaf=_MIN_GATE_LEAF)
    gates = [
        Trees.fit(
            replace(sample, y=(regime > k).astype(float)),
            boosting,
            task.settings,
            LOGISTIC,
            regime >= k,
        )
        for k in range(regime.max())
    ]
    held_out = _mix(*([points for _, points in part] for part in (experts, gates)))
    regimes = Regimes(*([trees for trees, _ in part] for part in (experts, gates)))
    return Learned(regimes, np.arange(len(sample)), held_out)


def _cuts(y: Floats) -> list[float]:
    """Return the upper end of each range but the last. Ties and few rows leave fewer ranges."""
    cuts: list[float] = []
    for cut in np.quantile(y, _CUT_LEVELS):
        inside = (y <= cut) & (y > max(cuts, default=-np.inf))
        if min(inside.sum(), (y > cut).sum()) >= _MIN_ROWS_IN_A_REGIME:
            cuts.append(cut)
    return cuts


def _mix(points: list[Floats], log_odds: list[Floats]) -> Floats:
    """Average the experts' points by the chances of their ranges."""
    mixed = points[-1]
    for point, odds in zip(points[-2::-1], log_odds[::-1], strict=True):
        mixed = point + special.expit(odds) * (mixed - point)
    return mixed
