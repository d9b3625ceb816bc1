"""AdamW on one flat buffer, with Muon's orthogonal steps for chosen matrices.

Small networks spend their time launching operations, so a few on one buffer beat ``torch.optim``,
which also takes a second to import on first use.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_BETAS = (0.9, 0.97)
_EPSILON = 1e-8
# The quintic iteration of Jordan et al., "Muon" (2024), which drives singular values towards 1.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 4
# The root mean square of a typical Adam step, so that one learning rate serves both.
_ORTHOGONAL_STEP = 0.3


class Optimiser:
    """Update ``parameters`` in place. Weight decay spares vectors, also stacked ones."""

    def __init__(
        self, parameters: Sequence[Tensor], weight_decay: float, orthogonal: Sequence[Tensor] = ()
    ) -> None:
        self._parameters = parameters
        self._weight_decay = weight_decay
        self._orthogonal = [any(p is matrix for matrix in orthogonal) for p in parameters]
        size = sum(p.numel() for p in parameters)
        self._grad, self._mean, self._square, self._update = parameters[0].new_zeros(4, size)
        self._updates, self._means = self._views(self._update), self._views(self._mean)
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
        adam_rate = rate * square_bias**0.5 / mean_bias
        for index, parameter in enumerate(self._parameters):
            if self._weight_decay and parameter.ndim > 1 and parameter.shape[-1] > 1:
                parameter.mul_(1 - rate * self._weight_decay)
            if self._orthogonal[index]:
                size = _ORTHOGONAL_STEP * max(parameter.shape[-2:]) ** 0.5
                parameter.sub_(_orthogonalise(self._means[index]), alpha=rate * size)
            else:
                parameter.sub_(self._updates[index], alpha=adam_rate)
        return norm

    def _views(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([p.numel() for p in self._parameters])
        return [part.view(p.shape) for part, p in zip(parts, self._parameters, strict=True)]


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Return nearly the closest semi-orthogonal matrix to each of ``matrices`` (..., m, n)."""
    tall = matrices.shape[-2] > matrices.shape[-1]
    x = matrices.reshape(-1, *matrices.shape[-2:])
    x = x.mT if tall else x
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + _EPSILON)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if tall else x).reshape(matrices.shape)
