"""The shape network: each row's mixture of normals and its chance of each point mass."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.models import network
from tailwise.models.base import Settings, TrainingCurve
from tailwise.models.mixture import Mixture, first_fit
from tailwise.models.network import Body, Weights
from tailwise.models.trainer import Schedule, train
from tailwise.storage import stored

# In deviations of the errors about the anchor. No row, however odd, gets a wilder shape.
_LOG_STD_RANGE = (-6.0, 3.0)
_MAX_HELD_OUT_ROWS = 4000  # For each member, to judge an epoch.
_ROWS_PER_COMPONENT = 40


@dataclass(frozen=True)
class Design:
    """One kind of shape network, and how it is trained."""

    name: str
    body: Body
    epochs: float
    min_steps: int
    max_steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    anchored: bool = True  # Whether it starts from the trees' centre, or learns its own.
    n_components: int = 4
    shape_freedom: float = 0.3  # How fast a row's components part from those of all rows.
    sparsity: float = 0.0  # A group penalty on each input, over the root of the row count.
    orthogonal: bool = False
    emphasis: float = 0.0
    location_freedom: float = 1.0


class Examples(NamedTuple):
    """What a network learns from. Each field has one entry for each row."""

    x: Floats32
    anchor: Floats  # A first guess at the transformed target.
    atom_logits: Floats  # (n, atoms): a first guess at each atom's log odds against the body.
    target: Floats
    classes: Ints
    weights: Floats
    folds: Ints


@stored
@dataclass(frozen=True)
class Shape:
    """One network for each fold, trained on the other folds."""

    weights: dict[str, Floats32]
    gains: Floats32
    n_components: int
    spread: float  # The deviation of the errors about the anchor, which the mixture is in units of.
    curve: TrainingCurve

    @classmethod
    def fit(cls, data: Examples, n_numbers: int, design: Design, settings: Settings) -> "Shape":
        body = data.classes == 0
        errors = np.where(body, data.target - data.anchor, 0)
        spread = math.sqrt(np.average(errors[body] ** 2, weights=data.weights[body])) or 1.0
        n_components = int(np.clip(body.sum() // _ROWS_PER_COMPONENT, 1, design.n_components))
        start = first_fit(errors[body] / spread, data.weights[body], n_components)
        n_atoms, n_members = data.atom_logits.shape[1], int(data.folds.max()) + 1
        bias = torch.tensor(
            np.concatenate([[0, 0], *start, np.zeros(n_atoms)]), dtype=torch.float32
        )
        gains = np.r_[
            design.location_freedom,
            1,
            np.full(3 * n_components, design.shape_freedom),
            np.ones(n_atoms),
        ]
        gains = gains.astype(np.float32)[:, None]
        generator = torch.Generator().manual_seed(int(settings.rng(1).integers(2**31)))
        weights = network.initial_weights(
            design.body, n_members, n_numbers, data.x.shape[1], len(bias), generator
        )
        weights["head_bias"] = bias[:, None].repeat(n_members, 1, 1)
        module = nn.ParameterDict(weights).to(settings.device)
        curve = _train(
            module,
            gains,
            data._replace(target=errors / spread),
            n_components,
            design,
            settings,
            generator,
        )
        arrays = {name: value.detach().cpu().numpy() for name, value in module.items()}
        return cls(arrays, gains, n_components, spread, curve)

    @cached_property
    def _tensors(self) -> dict[str, Tensor]:
        # In float64, a row's answer does not depend on which rows share its batch.
        return {
            name: torch.tensor(value, dtype=torch.float64) for name, value in self.weights.items()
        }

    def predict(
        self, x: Floats32, anchor: Floats, atom_logits: Floats, member: int | None = None
    ) -> tuple[Floats, Floats]:
        """Return knots (members, n, len(SCORES)) and atoms' chances (members, n, atoms)."""
        weights = self._tensors
        if member is not None:
            weights = {name: value[member : member + 1] for name, value in weights.items()}
        inputs = torch.from_numpy(x).double().T.expand(len(weights["head"]), -1, -1)
        outputs = network.run(weights, inputs)
        mixture, log_chances = _read(
            torch.addcmul(weights["head_bias"], outputs, torch.tensor(self.gains)),
            torch.from_numpy(atom_logits).T,
            self.n_components,
        )
        knots = anchor[:, None] + self.spread * mixture.knots().numpy()
        return knots, log_chances[:, 1:].exp().mT.numpy()


def _read(outputs: Tensor, atom_logits: Tensor, n_components: int) -> tuple[Mixture, Tensor]:
    """Split outputs into the mixture, and the log chances of the body and of each atom."""
    sizes = [1, 1, *[n_components] * 3, atom_logits.shape[-2]]
    location, log_scale, logits, means, log_stds, atoms = outputs.split(sizes, dim=1)
    log_scale = log_scale.clamp(*_LOG_STD_RANGE)
    mixture = Mixture(
        logits.log_softmax(1),
        torch.addcmul(location, log_scale.exp(), means),
        (log_scale + log_stds).clamp(*_LOG_STD_RANGE),
    )
    return mixture, nn.functional.pad(atoms + atom_logits, (0, 0, 1, 0)).log_softmax(1)


def _train(module, gains, data, n_components, design, settings, generator) -> TrainingCurve:
    device = settings.device
    weights = dict(module.items())
    x, target, row_weights, atom_logits, gain = (
        torch.as_tensor(part, dtype=torch.float32, device=device)
        for part in (
            data.x,
            data.target,
            data.weights / data.weights.mean(),
            data.atom_logits,
            gains,
        )
    )
    classes = torch.as_tensor(data.classes, device=device)
    rng = settings.rng(2)
    members = range(len(weights["head"]))
    training = _stack([rng.permutation(np.flatnonzero(data.folds != k)) for k in members], device)
    held = _stack([np.flatnonzero(data.folds == k)[:_MAX_HELD_OUT_ROWS] for k in members], device)
    noise = torch.Generator(device).manual_seed(int(rng.integers(2**31)))

    def loss(rows: Tensor, dropout: float = 0.0) -> Tensor:
        outputs = network.run(weights, nn.functional.embedding(rows, x).mT, dropout, noise)
        outputs = torch.addcmul(weights["head_bias"], outputs, gain)
        mixture, log_chances = _read(outputs, atom_logits[rows].mT, n_components)
        fit = mixture.log_density(target[rows])
        if atom_logits.shape[1]:
            kinds = classes[rows]
            fit = fit * (kinds == 0) + log_chances.gather(1, kinds[:, None])[:, 0]
        return -(fit * row_weights[rows]).mean()

    n_rows = training.shape[1]
    strength = design.sparsity / math.sqrt(n_rows) / len(members)

    def batch_loss(index: Tensor) -> Tensor:
        value = loss(training[:, index], design.body.dropout)
        if strength:
            value = value + strength * torch.linalg.vector_norm(weights["weight0"], dim=1).sum()
            if "waves" in weights:
                waves = weights["waves"].unflatten(2, (-1, design.body.n_waves))
                value = value + strength * (waves.square().sum(1).sum(-1) + 1e-12).sqrt().sum()
        return value

    batch_size = min(design.batch_size, max(n_rows // 8, 32))
    n_batches = math.ceil(n_rows / batch_size)
    n_steps = min(
        max(design.epochs * n_batches, design.min_steps), design.max_steps, 60 * n_batches
    )
    per_epoch = min(n_batches, math.ceil(n_steps / 4))
    schedule = Schedule(
        batch_size,
        design.learning_rate,
        round(n_steps / per_epoch),
        weight_decay=design.weight_decay,
        max_grad_norm=2.0,
        max_steps_per_epoch=per_epoch,
    )
    hidden = [value for name, value in weights.items() if name.startswith(("weight", "waves"))]
    return train(
        module,
        batch_loss,
        lambda: loss(held),
        n_rows,
        schedule,
        generator,
        name=design.name,
        orthogonal=hidden if design.orthogonal else (),
        progress=settings.progress,
    )


def _stack(rows: list[Ints], device: str) -> Tensor:
    """Stack each member's row numbers, repeating some where a member has fewer."""
    length = max(map(len, rows))
    return torch.as_tensor(np.stack([np.resize(part, length) for part in rows]), device=device)
