"""The frame that every loss shares: shapes, types, weights and the reduction."""

import copy
import inspect
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats
from tailwise.errors import DataError
from tailwise.losses import checks

Reduction = Literal["mean", "sum", "none"]


class Loss(nn.Module):
    """A loss with one value for each row, called as ``loss(input, target, weight=None)``.

    ``input`` and ``target`` have equal shapes, or (n, 1) and (n,). ``weight`` holds one number of
    at least 0 for each row or for each value. Half-precision tensors give a float32 loss.
    Two NumPy arrays give a float64 array with the loss of each pair, whatever the reduction.

    Parameters
    ----------
    reduction : {"mean", "sum", "none"}
        The mean is the weighted one, and is 0 where no row has any weight.
    """

    # What the recipes must know of a loss, in order to learn with it.
    #: The argument that is a size of error, in the target's units. A recipe learns it if not given.
    scale_argument: ClassVar[str | None] = None
    #: Whether it is the squared error, with each row weighted by ``emphasis``.
    is_squared: ClassVar[bool] = False

    def __init__(self, *, reduction: Reduction = "mean") -> None:
        super().__init__()
        if reduction not in get_args(Reduction):
            raise DataError(f"reduction must be 'mean', 'sum' or 'none', but got {reduction!r}.")
        self.reduction = reduction
        self._least_plain_mean = 0.0

    @property
    def level(self) -> float | None:
        """The level of the quantile that is its best point, if that is one."""
        return None

    @classmethod
    def emphasis(
        cls, arguments: Mapping[str, Any], target: Tensor, recency: Floats, weights: Floats
    ) -> Tensor:
        """Return the weight that a squared loss with these ``arguments`` puts on each row."""
        return torch.ones_like(target)

    def slope(self, prediction: Floats, target: Floats) -> Floats:
        """Return each pair's derivative by the prediction, up to one positive factor, for trees.

        A subclass with a closed form gives it, since autograd takes longer than the trees do.
        """
        with torch.inference_mode(False), torch.enable_grad():
            at = torch.tensor(prediction, requires_grad=True)
            total = self._reduce(at, torch.tensor(target), weight=None, reduction="sum")
            return torch.autograd.grad(total, at)[0].numpy()

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """Return the constructor's arguments, as a scikit-learn estimator does."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments, so that a grid search can try them."""
        vars(self).update(vars(type(self)(**self.get_params() | params)))
        return self

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def extra_repr(self) -> str:
        shown = {name: item for name, item in self.get_params().items() if name != "targets"}
        return ", ".join(f"{name}={value!r}" for name, value in shown.items() if value is not None)

    def forward(self, input: Any, target: Any, weight: Any = None) -> Any:
        # The general path costs a training step 11% or more (benchmarks/loss_speed.py).
        if weight is None and self.reduction == "mean" and checks.is_plain(input, target):
            if input.shape != target.shape:
                input, target = self._align(input, target)
            mean = self._plain_mean(input, target)
            if mean is not None and self._least_plain_mean <= mean.item() < math.inf:
                return mean
        return self._evaluate(input, target, weight)

    def _evaluate(self, prediction: Any, target: Any, weight: Any, **extras: Any) -> Any:
        if not isinstance(target, Tensor) and isinstance(prediction, np.ndarray | np.generic):
            if self._reads_the_batch():
                raise DataError(
                    f"This {type(self).__name__} depends on the whole batch, so a pair of NumPy "
                    "values has no loss of its own. Pass tensors, or fix what it reads from the "
                    "batch in its constructor."
                )
            pair = (torch.from_numpy(np.array(a, dtype=np.float64)) for a in (prediction, target))
            return self._reduce(*pair, weight=weight, reduction="none", **extras).numpy()
        return self._reduce(prediction, target, weight=weight, reduction=self.reduction, **extras)

    def _reduce(
        self, prediction: Tensor, target: Tensor, *, weight: Any, reduction: str, **extras: Any
    ) -> Tensor:
        rows = getattr(target, "ndim", None) == 1
        prediction, target = self._align(*checks.promote(prediction, target))
        if weight is not None:
            weight = checks.row_weights("weight", weight, target)
        if reduction == "mean":
            share = shares(weight, target)
        else:
            share = target.new_ones(()) if weight is None else weight
        terms = self._terms(prediction, target, share, **extras)
        if reduction != "none":
            return terms.sum()
        return terms.flatten() if rows else terms

    def _align(self, prediction: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return checks.align(prediction, target)

    def _reads_the_batch(self) -> bool:
        """Say whether a row's loss depends on the other rows."""
        return False

    def _plain_mean(self, prediction: Tensor, target: Tensor) -> Tensor | None:
        """Return the mean by the cheapest formula, or None. A result out of range is redone."""
        return None

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        """Return ``share`` times each row's loss.

        The share goes in before the last product: one row's loss may overflow where the mean
        does not.
        """
        raise NotImplementedError


def shares(weight: Tensor | None, target: Tensor) -> Tensor:
    """Return each value's part in the weighted mean."""
    if weight is None or target.numel() == 0:
        return target.new_ones(()) / max(target.numel(), 1)
    relative = divide_or_keep(weight, weight.detach().max())
    return divide_or_keep(relative, relative.sum())


def divide_or_keep(values: Tensor, size: Tensor) -> Tensor:
    """Divide by a size that is 0 only where the values are."""
    return values / torch.where(size > 0, size, 1)


def half_gap(a: Tensor, b: Tensor | float) -> Tensor:
    """Return ``(a - b) / 2``, which is finite even where ``a - b`` is not."""
    return 0.5 * a - 0.5 * b


def weighted_square(weight: Tensor, half: Tensor) -> Tensor:
    """Return ``weight * (2 * half)**2``, without forming the square alone."""
    return (4 * weight * half) * half
