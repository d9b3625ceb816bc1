"""Several small networks that run as one, through batched matrix products."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

Weights = Mapping[str, Tensor]


@dataclass(frozen=True)
class Body:
    """The size of each network."""

    width: int
    depth: int
    n_waves: int = 0  # Learned cosines of each numeric input, which let it bend sharply.
    frequency: float = 1.0
    dropout: float = 0.0


def initial_weights(
    body: Body,
    n_members: int,
    n_numbers: int,
    n_inputs: int,
    n_outputs: int,
    generator: torch.Generator,
) -> dict[str, Tensor]:
    """Return weights under which every output is zero. The numeric inputs come first."""

    def normal(*shape: int, std: float) -> Tensor:
        return std * torch.randn(n_members, *shape, generator=generator)

    weights = {}
    if body.n_waves:
        weights["frequency"] = normal(n_numbers, body.n_waves, 1, std=body.frequency)
        weights["phase"] = normal(n_numbers, body.n_waves, 1, std=math.pi)
        n_waves = n_numbers * body.n_waves
        weights["waves"] = normal(body.width, n_waves, std=0.5 / math.sqrt(n_waves))
    for layer in range(body.depth):
        fan_in = body.width if layer else n_inputs
        weights[f"weight{layer}"] = normal(body.width, fan_in, std=1 / math.sqrt(max(fan_in, 1)))
        weights[f"bias{layer}"] = normal(body.width, 1, std=0.3)
    weights["head"] = torch.zeros(n_members, n_outputs, body.width)
    return weights


def run(
    weights: Weights, x: Tensor, dropout: float = 0.0, generator: torch.Generator | None = None
) -> Tensor:
    """Map inputs (members, inputs, rows) to outputs (members, outputs, rows)."""
    hidden = torch.baddbmm(weights["bias0"], weights["weight0"], x)
    if "waves" in weights:
        numbers = x[:, : weights["phase"].shape[1], None].contiguous()
        waves = torch.addcmul(weights["phase"], weights["frequency"], numbers).cos()
        hidden = torch.baddbmm(hidden, weights["waves"], waves.flatten(1, 2))
    layer = 1
    while True:
        hidden = functional.silu(hidden)
        if dropout:
            kept = torch.rand(hidden.shape[1:], generator=generator, device=x.device) > dropout
            hidden = hidden * (kept / (1 - dropout))
        if f"weight{layer}" not in weights:
            outputs = weights["head"] @ hidden
            return outputs.addcmul(weights["direct"], x[:, :1]) if "direct" in weights else outputs
        hidden = torch.baddbmm(weights[f"bias{layer}"], weights[f"weight{layer}"], hidden)
        layer += 1


def input_norms(weights: Weights) -> Tensor:
    """Return the sum over inputs of the length of the weights that each one feeds."""
    total = torch.linalg.vector_norm(weights["weight0"], dim=1).sum()
    if "waves" not in weights:
        return total
    waves = weights["waves"].unflatten(2, weights["phase"].shape[1:3])
    return total + waves.square().sum(1).sum(-1).add(torch.finfo().tiny).sqrt().sum()
