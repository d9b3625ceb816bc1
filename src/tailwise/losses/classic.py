"""Losses that depend on the error ``e = prediction - target`` alone."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tailwise.arrays import Floats
from tailwise.errors import DataError
from tailwise.losses import checks
from tailwise.losses.base import Loss, Reduction, half_gap, weighted_square

# In float64, log cosh x is x^2 / 2 below the first bound, and has slope 1 above the second.
_QUADRATIC_BELOW, _LINEAR_ABOVE = 1e-8, 20.0
# log(cosh(x)) as written rounds a cosh near 1, which costs under 4e-6 of a float32 mean this large.
_PLAIN_MIN_MEAN = 1 / 32
# Its second derivative divides by the square of cosh, and float32 must hold that.
_PLAIN_MAX_COSH = 1e15
_CPU = torch.device("cpu")


class MSELoss(Loss):
    """The squared error ``e^2``. Its best point is the mean.

    Examples
    --------
    >>> MSELoss()(torch.tensor([[1.0], [5.0]]), torch.tensor([1.0, 1.0]))
    tensor(8.)
    """

    is_squared = True

    def _plain_mean(self, prediction: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(prediction, target)

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        return weighted_square(share, half_gap(prediction, target))


class MAELoss(Loss):
    """The absolute error ``|e|``. Its best point is the median.

    Examples
    --------
    >>> MAELoss(reduction="none")(torch.tensor([1.0, 5.0]), torch.tensor([2.0, 1.0]))
    tensor([1., 4.])
    """

    @property
    def level(self) -> float:
        return 0.5

    def _plain_mean(self, prediction: Tensor, target: Tensor) -> Tensor:
        return functional.l1_loss(prediction, target)

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        return 2 * share * (prediction - target).sign() * half_gap(prediction, target)


class HuberLoss(Loss):
    """``e^2 / 2`` up to ``|e| = delta``, and ``delta * (|e| - delta / 2)`` beyond (Huber, 1964).

    It discounts large errors, so it suits targets with recording errors.

    Parameters
    ----------
    delta : float, above 0
        The error at which the loss turns linear, in the target's units.

    Examples
    --------
    >>> HuberLoss(delta=10)(torch.tensor([50.0, 100, 500]), torch.tensor([52.0, 95, 350]))
    tensor(488.1667)
    """

    scale_argument = "delta"

    def __init__(self, delta: float = 1.0, *, reduction: Reduction = "mean") -> None:
        super().__init__(reduction=reduction)
        self.delta = checks.number("delta", delta, above=0)

    def slope(self, prediction: Floats, target: Floats) -> Floats:
        return np.clip((prediction - target) / self.delta, -1, 1)

    def _plain_mean(self, prediction: Tensor, target: Tensor) -> Tensor:
        return functional.huber_loss(prediction, target, delta=self._bend(target))

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        slope = (prediction - target).clamp(-self._bend(target), self._bend(target))
        return (2 * share * slope) * (half_gap(prediction, target) - slope / 4)

    def _bend(self, target: Tensor) -> float:
        return min(self.delta, torch.finfo(target.dtype).max)


class LogCoshLoss(Loss):
    """``delta^2 * log(cosh(e / delta))``: a Huber loss with a smooth bend.

    Parameters
    ----------
    delta : float, between 1e-15 and 1e15
        The error around which the loss turns linear, in the target's units.

    Examples
    --------
    >>> LogCoshLoss()(torch.tensor([100.0]), torch.tensor([0.0]))
    tensor(99.3069)
    """

    scale_argument = "delta"

    def __init__(self, delta: float = 1.0, *, reduction: Reduction = "mean") -> None:
        super().__init__(reduction=reduction)
        self.delta = checks.number("delta", delta, above=1e-15, below=1e15)
        self._least_plain_mean = _QUADRATIC_BELOW**2 * self.delta**2

    def slope(self, prediction: Floats, target: Floats) -> Floats:
        return np.tanh((prediction - target) / self.delta)

    def _plain_mean(self, prediction: Tensor, target: Tensor) -> Tensor | None:
        x = prediction - target if self.delta == 1 else (prediction - target) / self.delta
        cosh = x.cosh()
        total = cosh.sum().item()  # Bounds the largest, and costs less.
        if total > _PLAIN_MAX_COSH:
            return None
        if total > (1 + _PLAIN_MIN_MEAN) * x.numel():
            mean = cosh.log().mean()
            if mean.item() >= _PLAIN_MIN_MEAN:
                return mean if self.delta == 1 else mean * self.delta**2
        sinh = x.sinh()  # cosh^2 = 1 + sinh^2 keeps the digits of small errors.
        return _scaled_mean((sinh * sinh).log1p(), self.delta**2 / 2)

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        error, bend = prediction - target, _LINEAR_ABOVE * self.delta
        near = error.clamp(-bend, bend)
        # cosh x = 1 + 2 sinh^2(x / 2) keeps the digits that 1 + x^2 / 2 rounds away.
        curve = self.delta**2 * (2 * (near / (2 * self.delta)).sinh().square()).log1p()
        curve = torch.where(near.abs() < _QUADRATIC_BELOW * self.delta, near * near / 2, curve)
        far_slope = self.delta * (error - near).detach().sign()
        return share * curve + (2 * share * far_slope) * (half_gap(prediction, target) - near / 2)


class QuantileLoss(Loss):
    """The pinball loss: ``quantile * |e|`` for a low prediction, else ``(1 - quantile) * e``.

    Its best point is that quantile (Koenker and Bassett, 1978).

    Parameters
    ----------
    quantile : float, strictly between 0 and 1
        The level.

    Examples
    --------
    >>> QuantileLoss(quantile=0.9)(torch.tensor([50.0, 100, 500]), torch.tensor([52.0, 95, 350]))
    tensor(5.7667)
    """

    def __init__(self, quantile: float = 0.5, *, reduction: Reduction = "mean") -> None:
        super().__init__(reduction=reduction)
        self.quantile = checks.number("quantile", quantile, above=0, below=1)

    @property
    def level(self) -> float:
        return self.quantile

    def _plain_mean(self, prediction: Tensor, target: Tensor) -> Tensor:
        odds = self.quantile / (1 - self.quantile)
        return _scaled_mean(functional.leaky_relu(prediction - target, -odds), 1 - self.quantile)

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        return _pinball(prediction[..., None], target, share, (self.quantile,))


class MultiQuantileLoss(Loss):
    """The mean pinball loss over several levels, for a network with one output for each.

    The prediction has shape (n, len(levels)), and the target (n,) or (n, 1). Further leading
    dimensions, such as steps ahead, are allowed.

    Parameters
    ----------
    levels : sequence of float, each strictly between 0 and 1
        The level of each column of the prediction.

    Examples
    --------
    >>> MultiQuantileLoss([0.1, 0.9])(torch.tensor([[0.0, 4.0]]), torch.tensor([1.0]))
    tensor(0.2000)
    """

    def __init__(self, levels: Iterable[float], *, reduction: Reduction = "mean") -> None:
        super().__init__(reduction=reduction)
        given = list(levels) if isinstance(levels, Iterable) else []
        self.levels = tuple(checks.number("Each level", q, above=0, below=1) for q in given)
        if not self.levels:
            raise DataError(f"levels must be a list such as [0.1, 0.5, 0.9], but got {levels!r}.")

    def _align(self, prediction: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        rows = prediction.shape[:-1]
        if prediction.shape[-1:] != (len(self.levels),) or target.shape not in (rows, (*rows, 1)):
            raise DataError(
                f"With {len(self.levels)} levels the prediction must have shape "
                f"(n, {len(self.levels)}) and the target (n,) or (n, 1), "
                f"but they have {tuple(prediction.shape)} and {tuple(target.shape)}."
            )
        return prediction, target.reshape(rows)

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        return _pinball(prediction, target, share, self.levels)


def _scaled_mean(values: Tensor, factor: float) -> Tensor:
    """Return ``factor * values.mean()`` in fewer operations: a Python number costs a conversion."""
    return values.sum() * torch.scalar_tensor(
        factor / values.numel(), dtype=values.dtype, device=_CPU
    )


def _pinball(quantiles: Tensor, target: Tensor, share: Tensor, levels: tuple[float, ...]) -> Tensor:
    """Return ``share`` times the mean pinball loss over the last dimension of ``quantiles``."""
    over, under = target.new_tensor([[1 - q for q in levels], [-q for q in levels]])
    slope = torch.where(quantiles > target[..., None], over, under)
    half = half_gap(quantiles, target[..., None])
    return (2 / len(levels) * share[..., None] * slope * half).sum(-1)
