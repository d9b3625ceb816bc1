"""What every model takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import Distribution, rowwise
from tailwise.engine.members import Observed
from tailwise.engine.support import Support
from tailwise.engine.tail import TailFit
from tailwise.storage import stored


@dataclass(frozen=True)
class Rows:
    """Features ``x`` (n, d), with NaN where missing and with categories as codes from 0.

    A model learns ``(y - offset) / scale``, and answers in the units of ``y``. A row's own
    bounds and step, where it has them, take the place of the target's.
    """

    x: Floats32
    exposure: Floats | None = None
    offset: Floats | None = None
    scale: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    step: Floats | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> "Rows":
        return rowwise.take(self.plain(), rows)

    def plain(self) -> "Rows":
        """Return these rows without whatever a subclass adds."""
        return Rows(**{field.name: getattr(self, field.name) for field in fields(Rows)})


@dataclass(frozen=True)
class Dataset:
    """Training rows with their targets, each assigned to one of the folds 0, 1, ..."""

    rows: Rows
    y: Floats
    weights: Floats
    folds: Ints
    n_categories: tuple[int, ...]  # For each column; 0 where it holds numbers.
    recency: Floats | None = None  # From 0 for the oldest row to 1 for the newest.
    support: Support | None = None  # Where the caller knows it. Otherwise it is read from y.
    clusters: Ints | None = None  # Rows with one number stay on one side of every split.
    design_effect: float = 1.0  # The number of rows that tell as much as one independent row.

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "Dataset":
        own = {
            name: getattr(self, name)
            for name in ("rows", "y", "weights", "folds", "recency", "clusters")
        }
        return replace(self, **{name: part[rows] for name, part in own.items() if part is not None})

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def observed(self) -> Observed:
        """The outcomes, for a pipeline. A table's means add up to its total."""
        return Observed(
            self.y, self.weights, None, self.design_effect, balanced=self.support is None
        )

    def with_features(self, x: Floats32) -> "Dataset":
        """Return the rows with more features: ``x`` holds their own, and then further numbers."""
        n_categories = self.n_categories + (0,) * (x.shape[1] - len(self.n_categories))
        return replace(self, rows=replace(self.rows, x=x), n_categories=n_categories)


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


class Model:
    """A fitted model of a table. Its class is ``@stored``."""

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    @property
    def importances(self) -> Floats | None:
        """Each column's part in the predictions, if the model can tell."""
        return None

    @property
    def weights(self) -> dict[str, float] | None:
        """Each member's share, if the model is a blend of members with names."""
        return None

    @property
    def tail(self) -> TailFit | None:
        """What outcomes showed of the upper tail, if one was fitted."""
        return None

    def describe(self) -> list[str]:
        """Return what the user should know of choices that the model made."""
        return []

    def predict(self, rows: Rows) -> Distribution:
        raise NotImplementedError

    def drift(self, rows: Rows, predicted: Distribution) -> Floats | None:
        """Return the deviation of the error that time adds to each row, and that all share."""
        return None

    def point(self, rows: Rows) -> Floats | None:
        """Return a recipe's own prediction, or None where that is the distribution's mean."""
        return None


@dataclass(frozen=True)
class Fitted:
    """A model, and what parts of it predict for any of the ``rows`` that they never saw."""

    model: Model
    rows: Ints  # Of the data set, in order.
    held_out: Callable[[Ints], Distribution]  # Takes some of those rows' numbers.
