"""AdamW on one flat buffer.

Small networks spend their time launching operations, so a few on one buffer beat ``torch.optim``,
which also takes a second to import on first use. ``benchmarks/optimiser.py`` measures both.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_BETAS = (0.9, 0.97)
_EPSILON = 1e-8


class Optimiser:
    """Update ``parameters`` in place. Weight decay spares vectors, also stacked ones."""

    def __init__(self, parameters: Sequence[Tensor], weight_decay: float) -> None:
        self._parameters, self._weight_decay = list(parameters), weight_decay
        self._matrices = [p for p in parameters if weight_decay and p.ndim > 1 and p.shape[-1] > 1]
        sizes = [p.numel() for p in parameters]
        self._grad, self._mean, self._square, self._update = parameters[0].new_zeros(4, sum(sizes))
        parts = zip(self._update.split(sizes), parameters, strict=True)
        self._updates = [part.view(p.shape) for part, p in parts]
        self._n_steps = 0

    @torch.no_grad()
    def step(self, grads: Sequence[Tensor], rate: float, max_norm: float) -> Tensor:
        """Take one step, and return the gradient's norm before it was clipped."""
        grad = torch.cat([part.reshape(-1) for part in grads], out=self._grad)
        norm = torch.linalg.vector_norm(grad)
        grad.div_((norm / max_norm).clamp_(min=1))
        self._n_steps += 1
        mean_bias, square_bias = (1 - beta**self._n_steps for beta in _BETAS)
        self._mean.lerp_(grad, 1 - _BETAS[0])
        self._square.mul_(_BETAS[1]).addcmul_(grad, grad, value=1 - _BETAS[1])
        torch.sqrt(self._square, out=self._update).add_(_EPSILON)
        torch.div(self._mean, self._update, out=self._update)
        for matrix in self._matrices:
            matrix.mul_(1 - rate * self._weight_decay)
        for parameter, update in zip(self._parameters, self._updates, strict=True):
            parameter.sub_(update, alpha=rate * square_bias**0.5 / mean_bias)
        return norm
