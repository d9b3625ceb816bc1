"""A recipe that answers for windows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import Distribution
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.recipes.sequences import SequenceModel
from tailwise.forecasting.windows import Windows
from tailwise.models.base import Rows, Settings, TrainingCurve
from tailwise.models.recipes.recipe import Recipe, fit_recipe
from tailwise.models.recipes.task import Learned, Task
from tailwise.storage import stored

WindowLearner = Callable[[Examples, Task], Learned]


@stored
@dataclass(frozen=True)
class WindowRecipe:
    recipe: Recipe

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.recipe.curves

    @property
    def notes(self) -> list[str]:
        return self.recipe.notes

    def point(self, windows: Windows) -> Floats:
        return self._point(windows, windows.rows()).reshape(windows.anchor.shape)

    def predict(self, windows: Windows) -> Distribution:
        rows = windows.rows()
        return self.recipe.bands.predict(rows, self._point(windows, rows))

    def _point(self, windows: Windows, rows: Rows) -> Floats:
        predictor = self.recipe.predictor
        standard = predictor.predict(windows if isinstance(predictor, SequenceModel) else rows.x)
        return self.recipe.scaling.restore(rows, standard)


def fit_window_recipe(learn: WindowLearner, examples: Examples, settings: Settings) -> WindowRecipe:
    sample, seen = examples.sample(), np.isfinite(examples.y)
    task = Task.of(sample, settings, np.broadcast_to(examples.sizes, seen.shape)[seen])
    fitted = fit_recipe(partial(learn, examples), sample, task)
    return WindowRecipe(cast(Recipe, fitted.model))
