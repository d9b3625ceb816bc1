"""Losses that pull predictions towards rare targets, at the price of a bias."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tailwise.arrays import Floats
from tailwise.errors import DataError
from tailwise.limits import MAX_BALANCED_BATCH
from tailwise.losses import checks
from tailwise.losses.base import Loss, Reduction, half_gap, weighted_square

# A sample of training targets is kept as this many of its order statistics.
_N_KNOTS = 128
# exp is 0 from here down, in float64 too.
_MIN_EXPONENT = -750.0


class DensityWeightedLoss(Loss):
    """The squared error, weighted by the inverse density of the target.

    The density is the count of training targets within a window of Silverman's width. The
    weights average 1 over the training targets.

    Parameters
    ----------
    targets : array-like
        The training targets, in the units that the loss will see.
    power : float, at least 0
        Weights go as ``density ** -power``; 0.5 is milder and 0 is plain MSE.
    max_ratio : float, at least 1
        No target weighs more than this many of the commonest, so that one row cannot take over.

    Examples
    --------
    >>> loss = DensityWeightedLoss([1.0] * 9 + [50.0])
    >>> loss.weigh(torch.tensor([1.0, 50.0]))
    tensor([0.5556, 5.0000])
    """

    is_squared = True

    def __init__(
        self,
        targets: ArrayLike | Tensor,
        power: float = 1.0,
        max_ratio: float = 20.0,
        *,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        self.targets = values = checks.sorted_targets(targets)
        self.power = checks.number("power", power, at_least=0)
        self.max_ratio = checks.number("max_ratio", max_ratio, at_least=1)
        knots = np.union1d(_knots(values), np.linspace(values[0], values[-1], _N_KNOTS))
        reach = _window_reach(values)
        counts = values.searchsorted(knots + reach, "right") - values.searchsorted(knots - reach)
        weights = np.minimum((counts.max() / np.maximum(counts, 1)) ** self.power, self.max_ratio)
        edges = knots[:-1] / 2 + knots[1:] / 2
        # Not buffers: model.half() must not round them.
        self._edges = torch.from_numpy(edges)
        self._weights = torch.from_numpy(weights / weights[edges.searchsorted(values)].mean())

    @classmethod
    def emphasis(
        cls, arguments: Mapping[str, Any], target: Tensor, recency: Floats, weights: Floats
    ) -> Tensor:
        return cls(**{"targets": target, **arguments}).weigh(target)

    def weigh(self, target: Tensor) -> Tensor:
        """Return each target's weight, which any other loss also takes as ``weight``."""
        target, _ = checks.promote(target, target)
        cell = torch.bucketize(target.detach().contiguous(), self._edges.to(target))
        return self._weights.to(target)[cell]

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        return weighted_square(share * self.weigh(target), half_gap(prediction, target))


class BalancedMSELoss(Loss):
    """Balanced MSE (Ren, Zhang, Yu and Liu, 2022), in its batch Monte Carlo form.

    With ``v = 2 * noise^2``, a row's loss is ``(p - t)^2 + v * log(sum_j exp(-(p - t_j)^2 / v))``.
    It fits as if every target were equally common. The noise is fixed here, where the paper
    can also learn it.

    Parameters
    ----------
    noise : float, between 1e-15 and 1e15
        The standard deviation of the errors, in the target's units.
    targets : array-like, optional
        The training targets. With them, ``t_j`` runs over the row's own target and 128 of their
        quantiles, so no row depends on its batch. Without, it runs over the batch, which must
        have shape (n,) or (n, 1), and the cost grows as n^2.

    Examples
    --------
    >>> BalancedMSELoss()(torch.tensor([0.0, 1.0]), torch.tensor([0.0, 1.0]))
    tensor(0.9482)
    """

    scale_argument = "noise"

    def __init__(
        self,
        noise: float = 1.0,
        targets: ArrayLike | Tensor | None = None,
        *,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        self.noise = checks.number("noise", noise, above=1e-15, below=1e15)
        self.targets = None if targets is None else _knots(checks.sorted_targets(targets))
        self._others = None if self.targets is None else torch.from_numpy(self.targets)

    def _reads_the_batch(self) -> bool:
        return self._others is None

    def _terms(self, prediction: Tensor, target: Tensor, share: Tensor) -> Tensor:
        if target.numel() == 0:
            return prediction
        p, t, rivals = prediction[..., None], target[..., None], self._rivals(target)
        # Measured from the nearest rival, no exponent is above 0.
        nearest, v = _nearest(p, rivals), 2 * self.noise**2
        exponent = half_gap(rivals, nearest) * _past_midpoint(p, rivals, nearest) * (16 / v)
        ties = rivals == nearest
        rest = torch.where(ties, 0, exponent.clamp(min=_MIN_EXPONENT).exp()).sum(-1)
        crowding = v * (rest + (ties.sum(-1) - 1)).log1p()
        miss = share[..., None] * half_gap(nearest, t) * _past_midpoint(p, nearest, t)
        return 16 * miss[..., 0] + share * crowding

    def _rivals(self, target: Tensor) -> Tensor:
        """Return the ``t_j`` of each row, along a new last dimension."""
        if self._others is not None:
            others = self._others.to(target).expand(*target.shape, -1)
            return torch.cat([target[..., None], others], -1)
        if target.shape[1:] not in ((), (1,)) or target.numel() > MAX_BALANCED_BATCH:
            raise DataError(
                f"BalancedMSELoss compares all pairs in one column of up to {MAX_BALANCED_BATCH:,} "
                f"rows, but got shape {tuple(target.shape)}. Pass targets= to lift both limits."
            )
        return target.flatten().expand(*target.shape, -1)


def _past_midpoint(p: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Return ``(p - (a + b) / 2) / 4``. Times ``8 (a - b)``, it is ``(p - b)^2 - (p - a)^2``."""
    return half_gap(p, a) / 4 + half_gap(p, b) / 4


def _nearest(p: Tensor, rivals: Tensor) -> Tensor:
    """Find the rival nearest to ``p`` by order, since distances from afar round to one value."""
    below = torch.where(rivals <= p, rivals, rivals.amin(-1, True)).amax(-1, True)
    above = torch.where(rivals >= p, rivals, rivals.amax(-1, True)).amin(-1, True)
    return torch.where(_past_midpoint(p, below, above) > 0, above, below)


def _knots(values: Floats) -> Floats:
    """Return evenly spaced order statistics of sorted values, with both ends."""
    return values[np.linspace(0, len(values) - 1, min(len(values), _N_KNOTS)).round().astype(int)]


def _window_reach(values: Floats) -> float:
    """Return the half-width of the box that has the variance of Silverman's Gaussian kernel."""
    low, high = np.quantile(values, [0.25, 0.75])
    spread = min(values.std(), (high - low) / 1.34) or values.std()
    return float(np.sqrt(3) * 0.9 * spread * len(values) ** -0.2)
