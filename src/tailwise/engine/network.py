"""The one network body: several small perceptrons that run together, by batched matrix products."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from tailwise.storage import stored

Weights = Mapping[str, Tensor]

_SPARE_MASKS = 2048


@stored("network/body")
@dataclass(frozen=True)
class Body:
    """The size of each network."""

    widths: tuple[int, ...]
    activation: str = "silu"  # Or "relu".
    # Learned cosines of each numeric input, which let it bend sharply (Gorishniy et al. 2022).
    n_periodic: int = 0
    frequency: float = 1.0
    dropout: tuple[float, ...] = ()  # Of the inputs, and then of each layer in turn.


class Dropout:
    """Dropout of (..., units, rows) that leaves torch's global generator alone.

    Drawing a mask costs as much as a layer. The rows of a batch are random already, so each batch
    takes a slice of masks that were drawn once.
    """

    def __init__(self, body: Body, generator: torch.Generator) -> None:
        self._shares, self._generator = dict(enumerate(body.dropout)), generator
        self._masks: dict[int, Tensor] = {}

    def __call__(self, values: Tensor, layer: int) -> Tensor:
        if not (share := self._shares.get(layer)):
            return values
        n_units, n_rows = values.shape[-2:]
        if layer not in self._masks:
            draws = torch.rand(n_units, n_rows + _SPARE_MASKS, generator=self._generator)
            self._masks[layer] = (draws >= share).to(values) / (1 - share)
        start = int(
            torch.randint(self._masks[layer].shape[1] - n_rows, (), generator=self._generator)
        )
        return values * self._masks[layer][:, start : start + n_rows]


def initial_weights(
    body: Body,
    n_members: int,
    n_inputs: int,
    n_outputs: int,
    generator: torch.Generator,
    n_numbers: int = 0,
) -> dict[str, Tensor]:
    """Return weights under which every output is zero. The numeric inputs come first."""

    def normal(*shape: int, std: float) -> Tensor:
        return std * torch.randn(n_members, *shape, generator=generator)

    weights = {}
    if body.n_periodic:
        weights["frequency"] = normal(n_numbers, body.n_periodic, 1, std=body.frequency)
        weights["phase"] = normal(n_numbers, body.n_periodic, 1, std=math.pi)
        n_cosines = n_numbers * body.n_periodic
        weights["periodic"] = normal(body.widths[0], n_cosines, std=0.5 / math.sqrt(n_cosines))
    # ReLU layers start with the variance of nn.Linear's, which is a third of LeCun's.
    gain = 1 / 3 if body.activation == "relu" else 1.0
    for layer, (fan_in, width) in enumerate(
        zip((n_inputs, *body.widths), body.widths, strict=False)
    ):
        weights[f"weight{layer}"] = normal(width, fan_in, std=math.sqrt(gain / max(fan_in, 1)))
        weights[f"bias{layer}"] = normal(width, 1, std=0.3 * gain)
    weights["head"] = torch.zeros(n_members, n_outputs, body.widths[-1])
    weights["head_bias"] = torch.zeros(n_members, n_outputs, 1)
    return weights


def run(body: Body, weights: Weights, x: Tensor, dropout: Dropout | None = None) -> Tensor:
    """Map inputs (members, inputs, rows) to outputs (members, outputs, rows), without their bias.

    Where there are ``direct`` weights, the first input also has a straight path to each output.
    """
    hidden = dropout(x, 0) if dropout else x
    for layer in range(len(body.widths)):
        hidden = torch.baddbmm(weights[f"bias{layer}"], weights[f"weight{layer}"], hidden)
        if body.n_periodic and not layer:
            numbers = x[:, : weights["phase"].shape[1], None].contiguous()
            cosines = torch.addcmul(weights["phase"], weights["frequency"], numbers).cos()
            hidden = torch.baddbmm(hidden, weights["periodic"], cosines.flatten(1, 2))
        hidden = hidden.relu_() if body.activation == "relu" else functional.silu(hidden)
        hidden = dropout(hidden, layer + 1) if dropout else hidden
    outputs = weights["head"] @ hidden
    return outputs.addcmul(weights["direct"], x[:, :1]) if "direct" in weights else outputs


def group_lasso(weights: Weights) -> Tensor:
    """Return the sum over inputs of the length of the weights that each one feeds."""
    total = torch.linalg.vector_norm(weights["weight0"], dim=1).sum()
    if "periodic" not in weights:
        return total
    periodic = weights["periodic"].unflatten(2, weights["phase"].shape[1:3])
    return total + periodic.square().sum(1).sum(-1).add(torch.finfo().tiny).sqrt().sum()
