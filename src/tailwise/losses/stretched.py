"""Stretched MSE: a weighted squared error on predictions pushed away from their mean."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tailwise.arrays import Floats
from tailwise.errors import DataError
from tailwise.losses import checks
from tailwise.losses.base import (
    Loss,
    Reduction,
    divide_or_keep,
    half_gap,
    shares,
    weighted_square,
)


class StretchedMSELoss(Loss):
    """``w * (s - t)^2``, called as ``loss(p, t, temporal_weights=None, weight=None)``.

    Here ``s = mean(p) + stretch_factor * (p - mean(p))`` and
    ``w = (base_weight + prob_weight * u) * (1 + |t - mean(t)| / mean(|t|))``. The temporal
    weights ``u`` are at least 0, and default to 0. The second factor of ``w`` is 1 where
    ``mean(|t|)`` is 0. Row weights also weigh the batch's means.

    Training makes ``s`` match the target, so the raw output ``p`` learns to *shrink*. Fix
    ``prediction_mean``, and predict with :meth:`stretch`.

    Parameters
    ----------
    base_weight, prob_weight : float, at least 0 and not both 0
    stretch_factor : float, above 0
    prediction_mean, target_mean, target_size : float, optional
        Fixed values for ``mean(p)``, ``mean(t)`` and ``mean(|t|)``, in place of the batch's.

    Examples
    --------
    >>> p, t = torch.tensor([50.0, 100, 500]), torch.tensor([52.0, 95, 350])
    >>> round(StretchedMSELoss()(p, t, torch.tensor([0, 0.5, 1])).item(), 1)
    91256.1
    >>> StretchedMSELoss(prediction_mean=100).stretch(p.numpy()).round()
    array([ 40., 100., 580.], dtype=float32)
    """

    is_squared = True

    def __init__(
        self,
        base_weight: float = 1.0,
        prob_weight: float = 2.0,
        stretch_factor: float = 1.2,
        *,
        prediction_mean: float | None = None,
        target_mean: float | None = None,
        target_size: float | None = None,
        reduction: Reduction = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        self.base_weight = checks.number("base_weight", base_weight, at_least=0)
        self.prob_weight = checks.number("prob_weight", prob_weight, at_least=0)
        if self.base_weight == self.prob_weight == 0:
            raise DataError("base_weight and prob_weight cannot both be 0: no row would count.")
        self.stretch_factor = checks.number("stretch_factor", stretch_factor, above=0)
        self.prediction_mean = _optional("prediction_mean", prediction_mean)
        self.target_mean = _optional("target_mean", target_mean)
        self.target_size = _optional("target_size", target_size, at_least=0)
        if (target_mean is None) != (target_size is None):
            raise DataError("Give both target_mean and target_size, the mean of |target|, or none.")

    def forward(  # type: ignore[override]
        self, input: Any, target: Any, temporal_weights: Any = None, weight: Any = None
    ) -> Any:
        return self._evaluate(input, target, weight, recency=temporal_weights, counts=weight)

    def stretch(self, prediction: Any) -> Any:
        """Return the value that was trained to match the target, for a tensor or an array."""
        if self.prediction_mean is None:
            raise DataError(
                "stretch needs a fixed prediction_mean, so that no row depends on its batch. "
                "Pass the mean of the training targets to the constructor."
            )
        return self.prediction_mean + self.stretch_factor * (prediction - self.prediction_mean)

    @classmethod
    def emphasis(
        cls, arguments: Mapping[str, Any], target: Tensor, recency: Floats, weights: Floats
    ) -> Tensor:
        # The weights are all that a recipe needs. A stretch about a fixed mean applies in training
        # and in prediction alike, so a learner may as well put out the stretched value itself.
        return cls(**arguments).weigh(target, recency, weights)

    def weigh(self, target: Tensor, temporal_weights: Any = None, weight: Any = None) -> Tensor:
        """Return each target's ``w``. Row weights count only towards the batch's means."""
        target, _ = checks.promote(target, target)
        part = shares(
            None if weight is None else checks.row_weights("weight", weight, target), target
        )
        return self._weigh(target, temporal_weights, part)

    def _reads_the_batch(self) -> bool:
        return self.prediction_mean is None or self.target_mean is None

    def _terms(
        self,
        prediction: Tensor,
        target: Tensor,
        share: Tensor,
        recency: Any = None,
        counts: Any = None,
    ) -> Tensor:
        if target.numel() == 0:
            return prediction
        part = shares(None if counts is None else share, target)
        push = (self.stretch_factor - 1) * self._half_deviation(prediction, part)
        weight = share * self._weigh(target, recency, part)
        return weighted_square(weight, half_gap(prediction, target) + push)

    def _weigh(self, target: Tensor, recency: Any, part: Tensor) -> Tensor:
        u = 0 if recency is None else checks.row_weights("temporal_weights", recency, target)
        return (self.base_weight + self.prob_weight * u) * (1 + self._remoteness(target, part))

    def _half_deviation(self, prediction: Tensor, part: Tensor) -> Tensor:
        """Return ``(p - mean(p)) / 2``."""
        if self.prediction_mean is not None:
            return half_gap(prediction, self.prediction_mean)
        # Measured from one of the values, a narrow band far from zero keeps its digits.
        half = half_gap(prediction, prediction.detach().flatten().median(0).values)
        return half - (part * half).sum()

    def _remoteness(self, target: Tensor, part: Tensor) -> Tensor:
        """Return ``|t - mean(t)| / mean(|t|)``."""
        if self.target_mean is not None:
            if not self.target_size:
                return torch.zeros_like(target)
            return half_gap(target, self.target_mean).abs() / (self.target_size / 2)
        counted = torch.where(part > 0, target, 0)
        unit = divide_or_keep(counted, counted.detach().abs().max())
        return divide_or_keep((unit - (part * unit).sum()).abs(), (part * unit.abs()).sum())


def _optional(name: str, value: float | None, **bounds: float) -> float | None:
    return None if value is None else checks.number(name, value, **bounds)
