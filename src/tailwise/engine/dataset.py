"""What every model takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import Distribution, rowwise
from tailwise.storage import stored


@dataclass(frozen=True)
class Rows:
    """Features ``x`` (n, d), with NaN where missing and with categories as codes from 0.

    A model learns ``(y - offset) / scale``, and answers in the units of ``y``.
    """

    x: Floats32
    exposure: Floats | None = None
    offset: Floats | None = None
    scale: Floats | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> "Rows":
        return rowwise.take(self, rows)


@dataclass(frozen=True)
class Dataset:
    """Training rows with their targets, each assigned to one of the folds 0, 1, ..."""

    rows: Rows
    y: Floats
    weights: Floats
    folds: Ints
    n_categories: tuple[int, ...]  # For each column; 0 where it holds numbers.
    recency: Floats | None = None  # From 0 for the oldest row to 1 for the newest.

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "Dataset":
        recency = None if self.recency is None else self.recency[rows]
        parts = self.rows[rows], self.y[rows], self.weights[rows], self.folds[rows]
        return Dataset(*parts, self.n_categories, recency)

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1


def _say_nothing(message: str) -> None:
    pass


@dataclass(frozen=True)
class Settings:
    """An estimator's arguments, checked and resolved."""

    preset: str = "default"
    model: str | None = None
    loss: Any = None
    delta: float | None = None
    quantile: float | None = None
    seed: int = 0
    n_jobs: int = 1
    device: str = "cpu"
    progress: Callable[[str], None] = _say_nothing

    def rng(self, stream: int = 0) -> np.random.Generator:
        """Return a fresh generator; each ``stream`` is independent of the others."""
        return np.random.default_rng([self.seed, stream])


@stored("training-curve")
@dataclass(frozen=True)
class TrainingCurve:
    """A network's losses and mean gradient norm after each epoch. Epochs count from 1."""

    name: str
    train_loss: list[float]
    held_out_loss: list[float]
    grad_norm: list[float]
    best_epoch: int


class Model(Protocol):
    """A fitted model. Its class is ``@stored``."""

    @property
    def curves(self) -> list[TrainingCurve]: ...

    def predict(self, rows: Rows) -> Distribution: ...

    def point(self, rows: Rows) -> Floats | None:
        """Return a recipe's own prediction, or None where that is the distribution's mean."""


@dataclass(frozen=True)
class Fitted:
    """A model, and what parts of it predict for the sample's ``rows`` that they never saw."""

    model: Model
    held_out: Distribution
    rows: Ints
