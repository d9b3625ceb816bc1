"""One network for each fold, trained together under any head."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import rowwise
from tailwise.engine import network
from tailwise.engine.dataset import Settings, TrainingCurve
from tailwise.engine.network import Body, Dropout
from tailwise.engine.trainer import Schedule, train
from tailwise.storage import stored

# As shares of the planned training.
_PENALTY_RAMP, _EARLY_PEAK = 0.35, 0.4
_SPARE_NOISE = 512


class Head(Protocol):
    """What a network's outputs mean, and the loss that they are trained by."""

    @property
    def bias(self) -> Floats:
        """The outputs before any training."""

    @property
    def gains(self) -> tuple[Floats, Floats]:
        """How fast each output learns: what differs between rows, and what they all share."""

    def loss(self, outputs: Tensor, rows: Tensor, training: bool) -> Tensor:
        """Return the mean loss of ``outputs`` (members, outputs, n) for ``rows`` (members, n)."""


@dataclass(frozen=True)
class Training:
    """The rows that each member learns from and is judged on, (members, n), and how it learns."""

    name: str
    learned: Ints
    judged: Ints
    schedule: Schedule
    n_numbers: int = 0  # The first inputs, which get periodic embeddings.
    direct: bool = False  # Whether the first input has a straight path to the outputs.
    sparsity: float = 0.0  # Of a group lasso on the inputs, over the root of the row count.
    noise: Floats | None = None  # The deviation of the noise that is added to each input.


@stored("network")
@dataclass(frozen=True)
class Ensemble:
    """Several networks. Member k is trained without fold k."""

    body: Body
    weights: dict[str, Floats32]
    curve: TrainingCurve

    @classmethod
    def fit(
        cls, x: Floats32, body: Body, head: Head, training: Training, settings: Settings
    ) -> "Ensemble":
        """Train on the rows of ``x``, (n, inputs)."""
        generator = torch.Generator().manual_seed(int(settings.rng(9).integers(2**31)))
        sizes = len(training.learned), x.shape[1], len(head.bias)
        first = network.initial_weights(body, *sizes, generator, training.n_numbers)
        if training.direct:
            first["direct"] = torch.zeros_like(first["head_bias"])
        trainer = _EnsembleTrainer(x, body, head, training, generator, settings.device)
        schedule = training.schedule
        fitted = trainer.train(first, schedule)
        if schedule.patience and fitted.curve.best_epoch <= _EARLY_PEAK * schedule.max_epochs:
            # It overfitted while its rate was still high. A shorter run can end at a low one.
            shorter = replace(schedule, max_epochs=2 * fitted.curve.best_epoch, patience=None)
            tries = fitted, trainer.train(first, shorter)
            fitted = min(tries, key=lambda tried: min(tried.curve.held_out_loss))
        settings.progress(f"Trained the {training.name}")
        return fitted

    @property
    def n_members(self) -> int:
        return len(self.weights["head"])

    def outputs(self, x: np.ndarray, folds: Ints | None = None) -> Tensor:
        """Return outputs, (members, outputs, n), as precise as ``x``, (n, inputs).

        With ``folds``, there is one for each row: that of the member that never saw its fold.
        """
        weights = self._tensors[x.dtype.itemsize]
        if folds is None:
            return self._run(weights, x)
        outputs = weights["head"].new_empty(1, weights["head"].shape[1], len(x))
        for member in range(self.n_members):
            rows = np.flatnonzero(folds % self.n_members == member)
            own = {name: value[member, None] for name, value in weights.items()}
            outputs[..., rows] = self._run(own, x[rows])
        return outputs

    @cached_property
    def _tensors(self) -> dict[int, dict[str, Tensor]]:
        single = {name: torch.tensor(value) for name, value in self.weights.items()}
        return {4: single, 8: {name: value.double() for name, value in single.items()}}

    def _run(self, weights: network.Weights, x: np.ndarray) -> Tensor:
        n_members, blocks = len(weights["head"]), rowwise.blocks(len(x), self.body.widths[0])
        inputs = (torch.from_numpy(x[rows]).T.expand(n_members, -1, -1) for rows in blocks)
        outputs = [network.run(self.body, weights, part) for part in inputs]
        return torch.cat(outputs, dim=2) + weights["head_bias"]


class _EnsembleTrainer:
    """The rows on the network's device."""

    def __init__(
        self,
        x: Floats32,
        body: Body,
        head: Head,
        training: Training,
        generator: torch.Generator,
        device: str,
    ) -> None:
        self._body, self._head, self._training = body, head, training
        self._generator, self._dropout = generator, Dropout(body, generator)
        self._x = torch.as_tensor(x, device=device)
        self._learned, self._judged = (
            torch.as_tensor(rows, device=device) for rows in (training.learned, training.judged)
        )
        self._bias, self._own_gains, self._shared_gains = (
            self._x.new_tensor(part)[:, None] for part in (head.bias, *head.gains)
        )
        self._noise = None
        if training.noise is not None:
            shape = len(training.learned), training.schedule.batch_size + _SPARE_NOISE, x.shape[1]
            draws = torch.randn(shape, generator=generator).to(device)
            self._noise = draws * self._x.new_tensor(training.noise)

    def train(self, first: dict[str, Tensor], schedule: Schedule) -> Ensemble:
        """Train a copy of the ``first`` weights."""
        module = nn.ParameterDict({name: value.clone() for name, value in first.items()})
        weights, steps = dict(module.to(self._x.device).items()), count(1)
        n_members, n_rows = self._learned.shape
        ramp = _PENALTY_RAMP * schedule.max_epochs * (schedule.max_steps_per_epoch or 1)
        strength = self._training.sparsity / math.sqrt(n_rows) / n_members

        def batch_loss(index: Tensor) -> Tensor:
            loss = self._loss(weights, self._learned[:, index], training=True)
            if not strength:
                return loss
            # At full strength from the start, the penalty would silence inputs still untried.
            share = min(next(steps) / ramp, 1)
            return torch.add(loss, network.group_lasso(weights), alpha=strength * share)

        def held_out_loss() -> Tensor:
            return self._loss(weights, self._judged, training=False)

        name = self._training.name
        curve = train(
            module, batch_loss, held_out_loss, n_rows, schedule, self._generator, name=name
        )
        weights |= {
            name: weights[name] * self._own_gains for name in {"head", "direct"} & {*weights}
        }
        weights["head_bias"] = self._shared(weights)
        kept = {name: value.detach().cpu().numpy() for name, value in weights.items()}
        return Ensemble(self._body, kept, curve)

    def _shared(self, weights: network.Weights) -> Tensor:
        return torch.addcmul(self._bias, weights["head_bias"], self._shared_gains)

    def _loss(self, weights: network.Weights, rows: Tensor, training: bool) -> Tensor:
        x = nn.functional.embedding(rows, self._x)
        if training and self._noise is not None:
            start = int(torch.randint(_SPARE_NOISE, (), generator=self._generator))
            x += self._noise[:, start : start + rows.shape[1]]
        outputs = network.run(self._body, weights, x.mT, self._dropout if training else None)
        outputs = torch.addcmul(self._shared(weights), outputs, self._own_gains)
        return self._head.loss(outputs, rows, training)
