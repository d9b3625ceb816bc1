"""The LSTM and the transformer: each reads a window's past, and one decoder answers every step."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tailwise.engine.trainer import Schedule
from tailwise.storage import stored

# The past is read in at most this many patches of neighbouring values, which are the time steps.
_MAX_PATCHES = 16
_STATE_WIDTH = 32
_DECODER_WIDTH = 64
_N_HEADS = 4

_linear = partial(nn.Linear, device="meta")


@stored("recipe/sequence-design")
@dataclass(frozen=True)
class SequenceNetwork:
    name: str  # "LSTM" or "transformer"
    n_lags: int
    n_summaries: int
    n_step_features: int

    def build(self, generator: torch.Generator) -> nn.Module:
        # Layers on the meta device draw nothing from torch's global generator.
        network = _Network(self).to_empty(device="cpu").float()
        for module in network.modules():
            _initialise(module, generator)
        for parameter in (network.head.weight, network.head_bias):
            nn.init.zeros_(parameter)
        return network

    def schedule(self, n_cases: int) -> Schedule:
        return Schedule(
            int(np.clip(n_cases // 24, 16, 128)),
            learning_rate=0.006,
            max_epochs=6,
            weight_decay=0.1,
            max_grad_norm=5.0,
        )


def _initialise(module: nn.Module, generator: torch.Generator) -> None:
    """Draw a layer's own weights as ``nn.Linear`` does: evenly within 1 / sqrt(inputs)."""
    if isinstance(module, nn.LayerNorm):
        module.reset_parameters()
        return
    bound = 1.0
    for parameter in module.parameters(recurse=False):
        if parameter.ndim > 1:  # A bias follows its matrix.
            bound = 1 / math.sqrt(parameter.shape[-1])
        nn.init.uniform_(parameter, -bound, bound, generator=generator)


class _Network(nn.Module):
    def __init__(self, design: SequenceNetwork) -> None:
        super().__init__()
        self.patch = math.ceil(design.n_lags / _MAX_PATCHES)
        self.n_patches = math.ceil(design.n_lags / self.patch)
        encoder = _LSTM if design.name == "LSTM" else _Transformer
        self.encoder = encoder(2 * self.patch, self.n_patches)
        self.window = _linear(_STATE_WIDTH + design.n_summaries, _DECODER_WIDTH)
        self.step = _linear(design.n_step_features, _DECODER_WIDTH)
        self.hidden = _linear(_DECODER_WIDTH, _DECODER_WIDTH)
        self.head = _linear(_DECODER_WIDTH, 1, bias=False)
        self.head_bias = nn.Parameter(torch.empty(1, device="meta"))

    def forward(self, past: Tensor, summary: Tensor, steps: Tensor) -> Tensor:
        """Map past (n, lags, 2), summary (n, d) and steps (n, S, k) to points (n, S, 1)."""
        padded = functional.pad(past, (0, 0, self.n_patches * self.patch - past.shape[1], 0))
        state = self.encoder(padded.reshape(len(past), self.n_patches, -1))
        hidden = (self.window(torch.cat([state, summary], 1))[:, None] + self.step(steps)).relu()
        return self.head(hidden + self.hidden(hidden).relu()) + self.head_bias


class _LSTM(nn.Module):
    def __init__(self, n_inputs: int, n_patches: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(n_inputs, _STATE_WIDTH, batch_first=True, device="meta")

    def forward(self, patches: Tensor) -> Tensor:
        return self.lstm(patches)[0][:, -1]


class _Transformer(nn.Module):
    def __init__(self, n_inputs: int, n_patches: int) -> None:
        super().__init__()
        self.embed = _linear(n_inputs, _STATE_WIDTH)
        self.places = nn.Parameter(torch.empty(n_patches, _STATE_WIDTH, device="meta"))
        self.layer = nn.TransformerEncoderLayer(
            _STATE_WIDTH,
            _N_HEADS,
            2 * _STATE_WIDTH,
            dropout=0,
            batch_first=True,
            device="meta",
            norm_first=True,
        )

    def forward(self, patches: Tensor) -> Tensor:
        return self.layer(self.embed(patches) + self.places)[:, -1]
