"""What every loss requires of its arguments and its tensors."""

import math
from numbers import Real

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tailwise.arrays import Floats
from tailwise.errors import DataError


def number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
) -> float:
    """Return ``value`` as a float, if it is one finite number within the bounds."""
    if isinstance(value, Tensor | np.ndarray) and value.ndim == 0:
        value = value.item()
    result = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if above < result < below and result >= at_least:
        return result
    bounds = {"above": above, "of at least": at_least, "below": below}
    wanted = " and".join(f" {word} {at:g}" for word, at in bounds.items() if math.isfinite(at))
    raise DataError(f"{name} must be a finite number{wanted}, but got {value!r}.")


def sorted_targets(targets: ArrayLike | Tensor) -> Floats:
    """Return a sample of training targets as a sorted vector."""
    values = targets.detach().cpu().double().numpy() if isinstance(targets, Tensor) else targets
    ordered = np.sort(np.asarray(values, dtype=np.float64), axis=None)
    if ordered.size == 0 or not np.isfinite(ordered).all():
        raise DataError("targets must hold the training targets: at least one, and all finite.")
    return ordered


def is_readable(tensor: Tensor) -> bool:
    """Say whether Python may branch on the values: not while compiling, tracing or mapping."""
    return not (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or tensor.is_meta
        # Only a tensor inside a transform of torch.func unwraps to another.
        or torch.func.debug_unwrap(tensor) is not tensor
    )


def is_plain(prediction: object, target: object) -> bool:
    """Say whether these are float32 tensors on a CPU, where looking at a result costs nothing."""
    return (
        isinstance(prediction, Tensor)
        and isinstance(target, Tensor)
        and prediction.dtype is target.dtype is torch.float32
        and target.is_cpu
        and is_readable(prediction)
        and is_readable(target)
        and target.numel() > 0
    )


def promote(prediction: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Bring both tensors to one floating type of at least 32 bits."""
    if not (isinstance(prediction, Tensor) and isinstance(target, Tensor)):
        raise DataError(
            "A loss takes two tensors or two NumPy arrays, "
            f"but got {type(prediction).__name__} and {type(target).__name__}."
        )
    dtype = torch.promote_types(torch.promote_types(prediction.dtype, target.dtype), torch.float32)
    if dtype.is_complex:
        raise DataError("A loss takes real numbers, but got complex ones.")
    return prediction.to(dtype), target.to(dtype)


def align(prediction: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Give the target the prediction's shape, where they differ only as (n, 1) and (n,) do."""
    if prediction.shape == target.shape:
        return prediction, target
    if (prediction.ndim == 1 and target.shape == (*prediction.shape, 1)) or (
        target.ndim == 1 and prediction.shape == (*target.shape, 1)
    ):
        return prediction, target.view_as(prediction)
    raise DataError(
        f"The prediction has shape {tuple(prediction.shape)} and the target "
        f"{tuple(target.shape)}. They must be equal, or (n, 1) and (n,)."
    )


def row_weights(name: str, weight: ArrayLike | Tensor, target: Tensor) -> Tensor:
    """Return weights in the target's shape, from one for each row or one for each value."""
    if not isinstance(weight, Tensor):
        weight = torch.from_numpy(np.array(weight, dtype=np.float64))
    weight = weight.to(target)
    if weight.shape != target.shape:
        if target.ndim == 0 or weight.shape not in (target.shape[:1], (len(target), 1)):
            raise DataError(
                f"{name} has shape {tuple(weight.shape)}, but must hold one number for each row "
                f"or each value of the target, which has shape {tuple(target.shape)}."
            )
        weight = weight.reshape(len(target), *[1] * (target.ndim - 1)).expand_as(target)
    if is_readable(weight) and not ((weight >= 0) & (weight < math.inf)).all():
        raise DataError(f"{name} must be finite and not negative.")
    return weight
