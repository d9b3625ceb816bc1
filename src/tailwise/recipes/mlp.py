"""The network of the tutorials, alone and on top of boosted trees."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats, Floats32
from tailwise.engine import network
from tailwise.engine.dataset import Rows, TrainingCurve
from tailwise.engine.inputs import InputScaler
from tailwise.engine.network import Body, Dropout
from tailwise.engine.trainer import Schedule
from tailwise.engine.trees import Trees
from tailwise.recipes.boosted import first_guess
from tailwise.recipes.networks import Networks
from tailwise.recipes.task import Learned, Task
from tailwise.storage import stored

_DROPOUT = 0.2
_STEPS_PER_EPOCH = 40
_BATCH_SIZES = (32, 1024)


class _Perceptron(nn.Module):
    """One member of the shared body, with one output."""

    def __init__(self, body: Body, n_inputs: int, generator: torch.Generator) -> None:
        super().__init__()
        for name, value in network.initial_weights(body, 1, n_inputs, 1, generator).items():
            self.register_parameter(name, nn.Parameter(value))
        self._body, self._dropout = body, Dropout(body, generator)

    def forward(self, x: Tensor) -> Tensor:
        weights, dropout = dict(self.named_parameters()), self._dropout if self.training else None
        return (network.run(self._body, weights, x.T[None], dropout) + weights["head_bias"])[0, 0]


@stored("recipe/mlp-design")
@dataclass(frozen=True)
class MLP:
    """Linear, ReLU, dropout, linear, ReLU and one output."""

    n_inputs: int
    widths: tuple[int, int] = (128, 64)
    batch_size: int | None = None  # None follows the number of rows.
    name: str = "MLP"

    def build(self, generator: torch.Generator) -> nn.Module:
        body = Body(self.widths, "relu", dropout=(0, _DROPOUT))
        return _Perceptron(body, self.n_inputs, generator)

    def schedule(self, n_cases: int) -> Schedule:
        return Schedule(
            self.batch_size or int(np.clip(n_cases // _STEPS_PER_EPOCH, *_BATCH_SIZES)),
            learning_rate=0.008,
            max_epochs=200,
            patience=7,
            anneal=False,
            plateau_decay=0.65,
            max_grad_norm=np.inf,  # Clipping would turn the squared error into a robust loss.
            max_steps_per_epoch=400,
        )


@stored("recipe/mlp")
@dataclass(frozen=True)
class TableNetwork:
    """An MLP on a table's rows. With trees, it reads their point and learns what to add to it."""

    inputs: InputScaler
    trees: Trees | None
    networks: Networks

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.networks.curves

    def predict(self, rows: Rows) -> Floats:
        x = rows.x
        guess = self.trees.predict(x) if self.trees else None
        added = self.networks.predict(with_guess(self.inputs.encode(x), guess))
        return added if guess is None else guess + added


def learn_mlp(task: Task, trees: Trees | None = None, guess: Floats | None = None) -> Learned:
    """``guess`` is the out-of-fold point of ``trees``."""
    inputs, x = table_inputs(task)
    x = with_guess(x, guess)
    networks, rows, points = Networks.fit(
        MLP(x.shape[1]), [x], np.arange(len(x))[:, None], guess, task
    )
    return Learned(TableNetwork(inputs, trees, networks), rows, points)


def learn_hybrid(task: Task) -> Learned:
    return learn_mlp(task, *first_guess(task))


def table_inputs(task: Task) -> tuple[InputScaler, Floats32]:
    """Value categories by a tamed target, so that one huge outcome does not set its category's."""
    return InputScaler.fit(replace(task.sample, y=np.arcsinh(task.sample.y)))


def with_guess(x: Floats32, guess: Floats | None) -> Floats32:
    """Add the trees' standard point, if there is one, as the last feature."""
    if guess is None:
        return x
    return np.concatenate([x, np.arcsinh(guess)[..., None]], axis=-1, dtype=np.float32)
