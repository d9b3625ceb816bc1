"""From a learner to a model: choose the loss's scale, learn the point, and put bands around it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tailwise.arrays import Floats, Floats32
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Dataset, Fitted, Model, Rows, TrainingCurve
from tailwise.engine.presets import BANDS
from tailwise.engine.stacking import fit_table
from tailwise.engine.tail import TailFit
from tailwise.recipes.scaling import Scaling
from tailwise.recipes.task import Learned, Predictor, Task
from tailwise.scores.segments import weighted_quantile
from tailwise.storage import stored

Learner = Callable[[Task], Learned]

# Times the median absolute error. For normal errors, that is about their standard deviation.
_DELTA_FACTOR = 1.5
_MAX_ROWS_FOR_BANDS = 20_000
_N_BAND_FOLDS = 2


@stored("recipe")
@dataclass(frozen=True)
class Recipe(Model):
    """A point predictor, and the distribution of the outcomes that follow each of its points."""

    predictor: Predictor
    scaling: Scaling
    bands: Model  # It reads the point as its one feature.
    notes: list[str]

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.predictor.curves

    @property
    def tail(self) -> TailFit | None:
        return self.bands.tail

    def describe(self) -> list[str]:
        return self.notes

    def point(self, rows: Rows) -> Floats:
        return self.scaling.restore(rows, self.predictor.predict(rows))

    def predict(self, rows: Rows) -> Distribution:
        return self.bands.predict(_with_point(rows, self.point(rows)))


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


def fit_recipe(learn: Learner, data: Dataset, task: Task, notes: tuple[str, ...] = ()) -> Fitted:
    """Fit a recipe to ``data``, from which ``task`` was made."""
    task = with_delta(learn, task)
    predictor, rows, points = learn(task)
    rng = task.settings.rng(20)
    kept = rng.permutation(len(rows))[:_MAX_ROWS_FOR_BANDS]
    kept = kept[np.argsort(rows[kept])]
    held = data[rows[kept]]
    of_points = _with_point(held.rows, task.scaling.restore(held.rows, points[kept]))
    folds = rng.permutation(len(held)) % _N_BAND_FOLDS
    bands = fit_table(
        replace(held, rows=of_points, folds=folds, n_categories=(0,)), task.settings, BANDS
    )
    recipe = Recipe(predictor, task.scaling, bands.model, [*notes, *_describe_delta(task)])
    return Fitted(
        recipe, rows[kept], lambda some: bands.held_out(np.searchsorted(rows[kept], some))
    )


def _with_point(rows: Rows, point: Floats) -> Rows:
    # It stays in float64, since a narrow band far from zero would not survive rounding.
    return replace(rows.plain(), x=cast(Floats32, point[:, None]))


def _describe_delta(task: Task) -> list[str]:
    """Tell the user of a scale that was chosen for them."""
    if not task.choice.has_delta or task.choice.delta is not None:
        return []
    where = "" if task.windows is None else " for a typical window"
    return [
        f"The {task.choice.name} loss got a scale of {task.delta * task.usual_size:.4g}{where}: "
        f"{_DELTA_FACTOR:g} times the median absolute held-out error of a first fit."
    ]
