"""A recipe that answers for windows."""

from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import Distribution
from tailwise.engine.bands import PointBands
from tailwise.engine.dataset import Rows, Settings, TrainingCurve
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.windows import WindowRows, Windows
from tailwise.recipes.recipe import Learner, describe_delta, thinned, with_delta
from tailwise.recipes.scaling import Scaling
from tailwise.recipes.task import Predictor, Task
from tailwise.storage import stored


@stored("panel/recipe")
@dataclass(frozen=True)
class WindowRecipe:
    """Its bands are on the standard scale, and have no floor: each window gets its own later."""

    predictor: Predictor
    scaling: Scaling
    bands: PointBands
    notes: list[str]

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.predictor.curves

    def point(self, windows: Windows) -> Floats:
        rows = WindowRows.of(windows)
        point = self.scaling.restore(rows, self.predictor.predict(rows))
        return point.reshape(windows.anchor.shape)

    def predict(self, windows: Windows) -> Distribution:
        rows = WindowRows.of(windows)
        origin, size = self.scaling.frame(rows)
        return self.bands.predict(Rows(rows.x), self.predictor.predict(rows)).scaled(size, origin)


def fit_window_recipe(learn: Learner, examples: Examples, settings: Settings) -> WindowRecipe:
    sample, seen = examples.sample(), np.isfinite(examples.y)
    sizes = np.broadcast_to(examples.sizes, seen.shape)[seen]
    task = with_delta(learn, replace(Task.of(sample, settings, sizes), windows=examples))
    predictor, rows, points = thinned(learn(task), task)
    held = replace(sample[rows], rows=Rows(sample.rows.x[rows]), y=task.sample.y[rows])
    bands, _ = PointBands.fit(held, points, settings)
    notes = describe_delta(task, " for a typical window")
    return WindowRecipe(predictor, replace(task.scaling, lowest=-np.inf), bands, notes)
