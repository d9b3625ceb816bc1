"""What a recipe's learner is given: a standard target, and the loss on that scale."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from tailwise import losses
from tailwise.arrays import Bools, Floats, Ints
from tailwise.engine.dataset import Dataset, Rows, Settings, TrainingCurve
from tailwise.recipes.choice import Choice
from tailwise.recipes.own_loss import call_own_loss
from tailwise.recipes.scaling import Scaling, per_exposure
from tailwise.registry.models import OWN_LOSS

# Folds are held out in turn until they hold this many rows, from which the bands are learned.
_ENOUGH_HELD_OUT = 1000
_MAX_ROWS_SEARCHED = 10_000
# In standard units. Past these a bend makes no difference, and float32 still holds its square.
_DELTA_RANGE = (1e-6, 1e6)
_UNDEFINED_LOSS = 1e100  # The search needs numbers. Training then reports the cause.
# A row with a temporal weight of 0 keeps this much, so that no fold or range is left with none.
_LEAST_EMPHASIS = 1e-9
_FLOOR_SHARE = 1e-3  # Of the mean target.


class Predictor(Protocol):
    """A learner's result. Its class is ``@stored``."""

    @property
    def curves(self) -> list[TrainingCurve]: ...

    def predict(self, rows: Rows) -> Floats:
        """Return standard points."""


class Learned(NamedTuple):
    """A predictor, and its points for the ``rows`` that were held out from parts of it."""

    predictor: Predictor
    rows: Ints
    held_out: Floats


@dataclass(frozen=True)
class Task:
    """``sample`` holds the standard target, and weights that include the loss's own."""

    sample: Dataset
    settings: Settings
    choice: Choice
    scaling: Scaling
    y: Floats  # In the target's units, for one unit of exposure.
    delta: float = 1.0  # In standard units.
    quick: bool = False  # A first fit, which only has to tell the size of the errors.
    windows: Any = None  # In a forecast, the examples whose steps are the sample's rows.

    @classmethod
    def of(cls, sample: Dataset, settings: Settings, sizes: Floats | float = 1.0) -> "Task":
        """``sizes`` make the targets of different series comparable, to tell which are rare."""
        choice, y = Choice.of(settings), per_exposure(sample)
        scaling = Scaling.fit(sample, choice.is_squared)
        standard = scaling.standardise(sample)
        weights = standard.weights * _emphasis(choice, standard, y, sizes)
        return cls(
            replace(standard, weights=weights / weights.mean()), settings, choice, scaling, y
        )

    @property
    def usual_size(self) -> float:
        """One standard unit of the median row, in the target's units."""
        return float(np.median(self.scaling.frame(self.sample.rows)[1]))

    def squared(self) -> "Task":
        """Return the same task under the squared error."""
        return replace(self, choice=Choice("mse"))

    def held_out_folds(self) -> Iterator[Bools]:
        """Yield the rows of each fold that is to be held out. The best preset takes them all."""
        n_held = 0
        for fold in np.unique(self.sample.folds):
            yield (held := self.sample.folds == fold)
            n_held += held.sum()
            if n_held >= _ENOUGH_HELD_OUT and (self.quick or self.settings.preset != "best"):
                return

    def built_in_loss(self) -> losses.Loss:
        """Return the chosen loss for the standard target, without its own weights."""
        return self.choice.standard(float(np.clip(self.delta, *_DELTA_RANGE)), self.sample.y)

    @property
    def floor(self) -> float:
        """The lowest prediction that a user's own loss is shown."""
        if self.scaling.lowest < 0:
            return -np.inf
        return _FLOOR_SHARE * float(self.y.mean()) or _FLOOR_SHARE

    def mean_loss(self, device: str = "cpu") -> Callable[[Tensor, Tensor], Tensor]:
        """Return a function of standard points and their row numbers, which gives their loss."""

        def tensor(values: Floats, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.tensor(values, dtype=dtype, device=device)

        weights = tensor(self.sample.weights) if np.ptp(self.sample.weights) else None
        if self.choice.name == OWN_LOSS:
            parts = (*self.scaling.frame(self.sample.rows), self.y)
            origin, size, y = (tensor(part, torch.float64) for part in parts)
            floor = self.floor
        else:
            loss, y = self.built_in_loss(), tensor(self.sample.y)

        def mean(points: Tensor, rows: Tensor) -> Tensor:
            weight = None if weights is None else weights[rows]
            if self.choice.name == OWN_LOSS:
                points = origin[rows] + size[rows] * points
                value = call_own_loss(self.choice.own, points, y[rows], weight, floor)
            else:
                value = loss(points, y[rows], weight)
            # A batch counts by its weight, or rare heavy rows would count for too little.
            return value if weight is None else value * weight.mean()

        return mean

    def best_shift(self, points: Floats, rows: Ints, bounds: tuple[float, float]) -> float:
        """Return the constant that lowers the loss of ``rows`` most, when added to ``points``."""
        if self.choice.is_squared:
            return float(
                np.average(self.sample.y[rows] - points, weights=self.sample.weights[rows])
            )
        some = slice(None, None, -(-len(rows) // _MAX_ROWS_SEARCHED))
        loss, start, index = self.mean_loss(), torch.tensor(points[some]), torch.tensor(rows[some])

        def cost(shift: float) -> float:
            value = loss(start + shift, index).item()
            return value if np.isfinite(value) else _UNDEFINED_LOSS

        return float(optimize.minimize_scalar(cost, bounds=bounds, options={"xatol": 1e-4}).x)


def _emphasis(choice: Choice, sample: Dataset, y: Floats, sizes: Floats | float) -> Floats:
    """Return the weights that the loss itself puts on each row."""
    # Targets and means that the user fixed are in the target's own units.
    is_fixed = "targets" in choice.arguments or "target_mean" in choice.arguments
    target = torch.tensor(y if is_fixed else y / sizes)
    # Without an order in time, every row is as recent as any other.
    recency = np.ones(len(y)) if sample.recency is None else sample.recency
    weights = choice.kind.emphasis(choice.arguments, target, recency, sample.weights)
    return weights.numpy().clip(min=_LEAST_EMPHASIS)
