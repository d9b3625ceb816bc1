"""From a learner to a model: choose the loss's scale, learn the point, and put bands around it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import Distribution
from tailwise.engine.bands import PointBands
from tailwise.engine.dataset import Dataset, Fitted, Rows, TrainingCurve
from tailwise.recipes.scaling import Scaling
from tailwise.recipes.task import Learned, Predictor, Task
from tailwise.scores.segments import weighted_quantile
from tailwise.storage import stored

Learner = Callable[[Task], Learned]

# Times the median absolute error. For normal errors, that is about their standard deviation.
_DELTA_FACTOR = 1.5
_MAX_ROWS_FOR_BANDS = 20_000


@stored("recipe")
@dataclass(frozen=True)
class Recipe:
    """A point predictor, and the distribution of the outcomes that follow each of its points."""

    predictor: Predictor
    scaling: Scaling
    bands: PointBands
    notes: list[str]

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.predictor.curves

    def point(self, rows: Rows) -> Floats:
        return self.scaling.restore(rows, self.predictor.predict(rows))

    def predict(self, rows: Rows) -> Distribution:
        return self.bands.predict(rows, self.point(rows))


def with_delta(learn: Learner, task: Task) -> Task:
    """Give the loss the scale that the user fixed, or else that of a first fit's errors."""
    if not task.choice.has_delta:
        return task
    if task.choice.delta is not None:
        return replace(task, delta=task.choice.delta / task.usual_size)
    _, rows, points = learn(replace(task.squared(), quick=True))
    errors, weights = np.abs(task.sample.y[rows] - points), task.sample.weights[rows]
    # Where most rows are predicted exactly, the others set the scale.
    typical = float(weighted_quantile(errors, 0.5, weights)) or float(errors.mean()) or 1.0
    return replace(task, delta=_DELTA_FACTOR * typical)


def fit_recipe(learn: Learner, sample: Dataset, task: Task, notes: tuple[str, ...] = ()) -> Fitted:
    """Fit a recipe to ``sample``, from which ``task`` was made."""
    task = with_delta(learn, task)
    predictor, rows, points = thinned(learn(task), task)
    held = sample[rows]
    bands, held_out = PointBands.fit(held, task.scaling.restore(held.rows, points), task.settings)
    recipe = Recipe(predictor, task.scaling, bands, [*notes, *describe_delta(task)])
    return Fitted(recipe, held_out, rows)


def thinned(learned: Learned, task: Task) -> Learned:
    """Keep as many of the held-out rows as the bands need, in order."""
    kept = task.settings.rng(20).permutation(len(learned.rows))[:_MAX_ROWS_FOR_BANDS]
    kept = kept[np.argsort(learned.rows[kept])]
    return Learned(learned.predictor, learned.rows[kept], learned.held_out[kept])


def describe_delta(task: Task, where: str = "") -> list[str]:
    """Tell the user of a scale that was chosen for them."""
    if not task.choice.has_delta or task.choice.delta is not None:
        return []
    return [
        f"The {task.choice.name} loss got a scale of {task.delta * task.usual_size:.4g}{where}: "
        f"{_DELTA_FACTOR:g} times the median absolute held-out error of a first fit."
    ]
