"""A recipe that answers for windows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import Distribution
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.recipes.sequences import SequenceModel
from tailwise.forecasting.windows import Windows
from tailwise.models.bands import PointBands
from tailwise.models.base import Rows, Settings, TrainingCurve
from tailwise.models.recipes.recipe import describe_delta, thinned, with_delta
from tailwise.models.recipes.scaling import Scaling
from tailwise.models.recipes.task import Learned, Predictor, Task
from tailwise.storage import stored

WindowLearner = Callable[[Examples, Task], Learned]


@stored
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
        rows = windows.rows()
        point = self.scaling.restore(rows, self._standard(windows, rows))
        return point.reshape(windows.anchor.shape)

    def predict(self, windows: Windows) -> Distribution:
        rows = windows.rows()
        origin, size = self.scaling.frame(rows)
        return self.bands.predict(Rows(rows.x), self._standard(windows, rows)).scaled(size, origin)

    def _standard(self, windows: Windows, rows: Rows) -> Floats:
        reads_windows = isinstance(self.predictor, SequenceModel)
        return self.predictor.predict(windows if reads_windows else rows.x)


def fit_window_recipe(
    learner: WindowLearner, examples: Examples, settings: Settings
) -> WindowRecipe:
    sample, seen = examples.sample(), np.isfinite(examples.y)
    sizes, learn = np.broadcast_to(examples.sizes, seen.shape)[seen], partial(learner, examples)
    task = with_delta(learn, Task.of(sample, settings, sizes))
    predictor, rows, points = thinned(learn(task), task)
    held = replace(sample[rows], rows=Rows(sample.rows.x[rows]), y=task.sample.y[rows])
    bands, _ = PointBands.fit(held, points, settings)
    notes = describe_delta(task, " for a typical window")
    return WindowRecipe(predictor, replace(task.scaling, lowest=-np.inf), bands, notes)
