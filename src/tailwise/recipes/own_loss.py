"""A user's own loss, called as written: ``loss(prediction, target)`` in the target's units."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tailwise.errors import DataError

_DRAWS_PER_ROW = 4


@torch.inference_mode(False)
@torch.enable_grad()
def check_own_loss(loss: Callable[..., Any]) -> None:
    """Try ``loss`` on a few values, so that one which cannot train fails before any work."""
    prediction = torch.tensor([0.2, 0.5, 0.6], dtype=torch.float64, requires_grad=True)
    try:
        torch.autograd.grad(loss(prediction, prediction.detach().flip(0)).mean(), prediction)
    except Exception as error:
        raise DataError(
            "A loss must take two float64 tensors of shape (n,), the prediction and the target, "
            f"and give a tensor that has a gradient. {loss!r} does not: {error}"
        ) from error


def call_own_loss(
    loss: Callable[[Tensor, Tensor], Tensor],
    prediction: Tensor,
    target: Tensor,
    weight: Tensor | None,
    floor: float,
) -> Tensor:
    """Return the weighted mean of ``loss``, whether it gives one value or one for each row.

    It sees no prediction below ``floor``, so that it may take logarithms. The gradient at the floor
    still reaches such a prediction.
    """
    prediction = prediction.detach().clamp(min=floor) + (prediction - prediction.detach())
    if weight is None:
        return loss(prediction, target).mean()
    # The loss takes no weights, so each row is repeated in proportion to its own.
    ends, n_draws = weight.double().cumsum(0), _DRAWS_PER_ROW * len(weight)
    marks = (torch.arange(n_draws, device=ends.device) + 0.5) * (ends[-1] / n_draws)
    rows = torch.searchsorted(ends, marks).clamp(max=len(weight) - 1)
    return loss(prediction[rows], target[rows]).mean()
