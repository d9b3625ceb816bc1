"""XGBoost under any loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
import xgboost as xgb
from scipy import optimize, special
from torch import Tensor

from tailwise.arrays import Bools, Floats, Floats32
from tailwise.engine.dataset import Rows, TrainingCurve
from tailwise.engine.trees import SQUARED, Boosting, Objective, Trees
from tailwise.errors import DataError
from tailwise.losses import Loss
from tailwise.recipes.own_loss import call_own_loss
from tailwise.recipes.task import Learned, Task
from tailwise.registry.models import MODELS, OWN_LOSS
from tailwise.scores.segments import weighted_quantile
from tailwise.storage import stored

PairFunction = Callable[[Floats, Floats], Floats]  # Of (points, targets).

_BOOSTING = {"default": Boosting(), "best": Boosting(rate=0.04, max_rounds=1500, patience=4)}
_QUICK = Boosting(rate=0.3, max_rounds=48, patience=1, tolerance=0.003)
_LEAST_CURVATURE = 0.01  # Of the usual one, where a loss is flat.
_LEAST_REACH, _START_PRECISION = 1e-3, 1e-4  # In standard units.


@stored("recipe/trees")
@dataclass(frozen=True)
class Boosted:
    trees: Trees

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def predict(self, rows: Rows) -> Floats:
        return self.trees.predict(rows.x)


def learn_xgboost(task: Task) -> Learned:
    trees, held_out = grow(task)
    return Learned(Boosted(trees), np.arange(len(held_out)), held_out)


def first_guess(task: Task) -> tuple[Trees, Floats]:
    """Grow a hybrid's trees. Some losses are left to the network, and the trees learn the mean."""
    is_left = task.choice.name in (OWN_LOSS, *MODELS["xgboost"].refuses)
    return grow(task.squared() if is_left else task)


def boosting_for(task: Task) -> Boosting:
    return _QUICK if task.quick else _BOOSTING[task.settings.preset]


def grow(task: Task, learn_from: Bools | None = None) -> tuple[Trees, Floats]:
    """Return trees that minimise the task's loss, and each row's out-of-fold point."""
    boosting = boosting_for(task)
    if task.choice.is_squared:
        objective = SQUARED
    elif task.choice.name == OWN_LOSS:
        objective = _own_objective(task)
    elif (loss := task.built_in_loss()).level is None:
        objective = _objective(loss, loss.slope)
    else:
        objective = _quantile(loss, loss.level)
        # A leaf of n rows tells of its quantile in proportion to n * level * (1 - level).
        min_leaf = boosting.min_leaf / (4 * loss.level * (1 - loss.level))
        boosting = replace(boosting, min_leaf=min_leaf)
    return Trees.fit(task.sample, boosting, task.settings, objective, learn_from)


def _quantile(loss: Loss, level: float) -> Objective:
    """Boost the pinball loss. XGBoost's own objective differs by version: 3.4 made it smooth.

    The expected loss has the density at the quantile as its curvature. That of normal errors,
    relative to their density at the median, scales the absolute error's weights 1 / (2 |error|).
    """
    size = np.exp(-(special.ndtri(level) ** 2) / 2) / 2

    def slopes(points: Floats, y: Floats) -> Floats:
        return np.where(points == y, 0, (points > y) - level)

    objective = _objective(loss, slopes, lambda points, y: np.full(len(y), size))
    return replace(objective, start=lambda y, weights: float(weighted_quantile(y, level, weights)))


def _own_objective(task: Task) -> Objective:
    origin, size = (part.item() for part in task.scaling.frame(task.sample.rows[:1]))
    floor = task.floor

    def mean_loss(points: Tensor, y: Floats) -> Tensor:
        # XGBoost rounds the targets to float32, which must not make a zero negative.
        target = torch.tensor(np.maximum(origin + size * y, task.scaling.lowest))
        return call_own_loss(task.choice.own, origin + size * points, target, None, floor)

    def losses(points: Floats, y: Floats) -> Floats:
        # Trees stop by their relative gain, so a perfect prediction must cost nothing.
        excess = mean_loss(torch.tensor(points), y) - mean_loss(torch.tensor(y), y)
        return np.full(len(y), excess.item())

    @torch.inference_mode(False)
    @torch.enable_grad()
    def slopes(points: Floats, y: Floats) -> Floats:
        at = torch.tensor(points, requires_grad=True)
        found = torch.autograd.grad(mean_loss(at, y), at)[0]
        if not found.isfinite().all():
            raise DataError(
                "The gradient of the loss was not finite. "
                "Check that the loss is defined for every target, or choose another loss."
            )
        return found.numpy()

    return _objective(losses, slopes)


def _objective(
    losses: PairFunction, slopes: PairFunction, sizes: PairFunction | None = None
) -> Objective:
    """Boost by iteratively reweighted least squares, from any multiple of the loss's slopes.

    A row's curvature is its slope over its error. The second derivative would be 0 far from the
    target, and leave steps unbounded. Near the target, where a kink would make it infinite, it is
    taken a typical error away. ``sizes`` stands in for the slopes there.
    """

    def derivatives(margin: Floats32, data: xgb.DMatrix) -> tuple[Floats, Floats]:
        points, y = margin.astype(float), data.get_label().astype(float)
        errors = points - y
        reach = max(np.abs(errors).mean() / 2, _LEAST_REACH)
        errors[np.abs(errors) < reach] = reach
        curvature = np.abs((sizes or slopes)(y + errors, y) / errors)
        unit = np.median(curvature) or curvature.mean() or 1.0  # A leaf's least weight is in rows.
        weights = (data.get_weight() if len(data.get_weight()) else 1.0) / unit
        return weights * slopes(points, y), weights * np.maximum(curvature, _LEAST_CURVATURE * unit)

    def start(y: Floats, weights: Floats) -> float:
        def total_slope(point: float) -> float:
            return float(slopes(np.full(len(y), point), y) @ weights)

        low, high = y.min(), y.max()
        if total_slope(low) >= 0 or total_slope(high) <= 0:  # The best point is at an end.
            return float(low if total_slope(low) >= 0 else high)
        return optimize.brentq(total_slope, low, high, xtol=_START_PRECISION)

    return Objective(derivatives, losses, start)
