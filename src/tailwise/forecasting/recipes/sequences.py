"""Train a sequence network on windows, alone or on top of boosted trees."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from tailwise.arrays import Floats, Floats32
from tailwise.engine.dataset import Rows, TrainingCurve
from tailwise.engine.inputs import Standardiser
from tailwise.engine.trees import Trees
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.recipes.encoders import SequenceNetwork
from tailwise.forecasting.windows import WindowRows, Windows
from tailwise.recipes.boosted import first_guess
from tailwise.recipes.mlp import with_guess
from tailwise.recipes.networks import Networks
from tailwise.recipes.task import Learned, Task
from tailwise.storage import stored


@stored("recipe/sequence")
@dataclass(frozen=True)
class SequenceModel:
    """With trees, the network reads their point for each step, and learns what to add to it."""

    bounds: list[Standardiser]
    trees: Trees | None
    networks: Networks

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.networks.curves

    def predict(self, rows: Rows) -> Floats:
        guess = self.trees.predict(rows.x) if self.trees else None
        added = self.networks.predict(*_inputs(cast(WindowRows, rows).windows, self.bounds, guess))
        return added if guess is None else guess + added


def learn_sequences(name: str, with_trees: bool, task: Task) -> Learned:
    """``task`` holds the steps of its windows that have a target, in order."""
    examples: Examples = task.windows
    windows, seen = examples.windows, np.isfinite(examples.y)
    cells = np.where(seen, seen.cumsum().reshape(seen.shape) - 1, -1)
    used = seen.any(axis=1)
    trees, guess = first_guess(task) if with_trees else (None, None)
    bounds = [
        Standardiser.fit(x)
        for x in (windows.past[used], windows.summary[used], windows.steps[seen])
    ]
    inputs = [x[used] for x in _inputs(windows, bounds, None if guess is None else guess[cells])]
    design = SequenceNetwork(name, inputs[0].shape[1], inputs[1].shape[1], inputs[2].shape[2])
    networks, rows, points = Networks.fit(design, inputs, cells[used], guess, task)
    return Learned(SequenceModel(bounds, trees, networks), rows, points)


learn_lstm = partial(learn_sequences, "LSTM", False)
learn_transformer = partial(learn_sequences, "transformer", False)
learn_hybrid = partial(learn_sequences, "LSTM", True)


def _inputs(windows: Windows, bounds: list[Standardiser], guess: Floats | None) -> list[Floats32]:
    parts = windows.past, windows.summary, windows.steps
    past, summary, steps = (bound.apply(x) for bound, x in zip(bounds, parts, strict=True))
    guess = None if guess is None else guess.reshape(steps.shape[:2])
    return [past, summary, with_guess(steps, guess)]
