"""The shape network: each row's mixture of normals and its chance of each point mass."""

import math
import sys
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.engine import network
from tailwise.engine.dataset import Settings, TrainingCurve
from tailwise.engine.mixture import MAX_COMPONENTS, Mixture, first_fit
from tailwise.engine.network import Body, Weights
from tailwise.engine.trainer import Schedule, train
from tailwise.storage import stored

# In deviations of the errors about the anchor. No row, however odd, gets a wilder shape.
_LOG_STD_RANGE = (-6.0, 3.0)
_MAX_HELD_OUT_ROWS = 3000  # For each member, to judge an epoch.
_ROWS_PER_COMPONENT = 40
_MIN_EPOCHS = 3
# As shares of the planned training.
_PENALTY_RAMP, _EARLY_PEAK, _PATIENCE = 0.35, 0.4, 0.4


@dataclass(frozen=True)
class Design:
    """One kind of shape network, and how it is trained."""

    name: str
    body: Body
    steps: float  # Up to 10,000 rows. Past that, they grow as the root of the row count.
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    anchored: bool = True  # Whether it starts from the trees' centre, or learns its own.
    n_members: int | None = None  # None trains one for each fold.
    max_epochs: int = 40
    shape_freedom: float = 0.3  # How fast a row's components part from those of all rows.
    sparsity: float = 0.0  # A group penalty on each input, over the root of the row count.
    row_counts: range = range(sys.maxsize)  # The sizes of table that it is trained on.


class Start(NamedTuple):
    """What a network reads for each row, and the answer that it starts from."""

    x: Floats32
    anchor: Floats  # A first guess at the transformed target.
    atom_logits: Floats  # (n, atoms): a first guess at each atom's log odds against the body.

    def take(self, rows: Ints) -> "Start":
        return Start(self.x[rows], self.anchor[rows], self.atom_logits[rows])


class Outcomes(NamedTuple):
    """What a network learns. Each field has one entry for each row."""

    target: Floats
    classes: Ints  # 0 in the body, and j + 1 on atom j.
    weights: Floats
    folds: Ints


class Forecast(NamedTuple):
    """The body's transformed quantiles at ``SCORES``, and the chances (n, atoms) of the atoms."""

    knots: Floats
    atom_probs: Floats


@stored("network/mixture")
@dataclass(frozen=True)
class Shape:
    """Several networks. Member k is trained without fold k."""

    anchored: bool
    weights: dict[str, Floats32]
    spread: float  # The deviation of the errors about the anchor, which the mixture is in units of.
    curve: TrainingCurve

    @classmethod
    def fit(
        cls, start: Start, outcomes: Outcomes, n_numbers: int, design: Design, settings: Settings
    ) -> "Shape":
        """Train on rows whose first ``n_numbers`` inputs are numbers, and the rest flags."""
        body = outcomes.classes == 0
        errors = np.where(body, outcomes.target - start.anchor, 0)
        spread = math.sqrt(np.average(errors[body] ** 2, weights=outcomes.weights[body])) or 1.0
        n_components = int(np.clip(body.sum() // _ROWS_PER_COMPONENT, 1, MAX_COMPONENTS))
        shared = first_fit(errors[body] / spread, outcomes.weights[body], n_components)
        bias = np.concatenate([[0, 0], *shared, np.zeros(start.atom_logits.shape[1])])
        gains = np.ones((len(bias), 1), np.float32)
        gains[2 : 2 + 3 * n_components] = design.shape_freedom
        n_folds = int(outcomes.folds.max()) + 1
        n_members = min(design.n_members or n_folds, n_folds)
        rng = settings.rng(1)
        generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
        first = network.initial_weights(
            design.body, n_members, n_numbers, start.x.shape[1], len(bias), generator
        )
        first["head_bias"] = torch.tensor(bias[:, None]).float().repeat(n_members, 1, 1)
        if design.anchored:
            # A straight path from the trees' guess, which can also undo the anchor exactly.
            first["direct"] = torch.zeros(n_members, len(bias), 1)
        outcomes = outcomes._replace(target=errors / spread)
        lesson = _Lesson(gains, start, outcomes, n_members, design, rng, settings.device)
        schedule = _schedule(design, lesson.n_rows)
        weights, curve = lesson.teach(first, schedule, generator)
        if curve.best_epoch <= _EARLY_PEAK * schedule.max_epochs:
            # It overfitted while its rate was still high. A shorter run can end at a low one.
            shorter = replace(schedule, max_epochs=2 * curve.best_epoch, patience=None)
            tries = (weights, curve), lesson.teach(first, shorter, generator)
            weights, curve = min(tries, key=lambda taught: min(taught[1].held_out_loss))
        settings.progress(f"Trained the {design.name}")
        for name in weights.keys() & {"head", "direct"}:
            weights[name] *= gains
        return cls(design.anchored, weights, spread, curve)

    @cached_property
    def _tensors(self) -> dict[str, Tensor]:
        # In float64, a row's answer does not depend on which rows share its batch.
        return {name: torch.tensor(value).double() for name, value in self.weights.items()}

    def predict(self, start: Start, member: int | None = None) -> Forecast:
        """Predict with one member, or with the mean of all members' outputs."""
        weights = self._tensors
        if member is not None:
            weights = {name: value[member % len(value), None] for name, value in weights.items()}
        inputs = torch.from_numpy(start.x).double().T.expand(len(weights["head"]), -1, -1)
        # Members start from the same components, so their outputs keep the same meaning.
        outputs = (network.run(weights, inputs) + weights["head_bias"]).mean(0, keepdim=True)
        mixture, atoms = _read(outputs, start.atom_logits.shape[1])
        log_chances = _log_chances(atoms, torch.from_numpy(start.atom_logits).T)
        knots = start.anchor[:, None] + self.spread * mixture.knots()[0].numpy()
        return Forecast(knots, log_chances[0, 1:].exp().T.numpy())


def _read(outputs: Tensor, n_atoms: int) -> tuple[Mixture, Tensor]:
    """Split outputs (members, outputs, rows) into the mixture and the atoms' part."""
    sizes = [1, 1, *[(outputs.shape[1] - 2 - n_atoms) // 3] * 3, n_atoms]
    location, log_scale, logits, means, log_stds, atoms = outputs.split(sizes, dim=1)
    log_scale = log_scale.clamp(*_LOG_STD_RANGE)
    means = torch.addcmul(location, log_scale.exp(), means)
    log_stds = (log_scale + log_stds).clamp(*_LOG_STD_RANGE)
    return Mixture(logits.log_softmax(1), means, log_stds), atoms


def _log_chances(atoms: Tensor, first_logits: Tensor) -> Tensor:
    """Return the log chances of the body and of each atom."""
    return nn.functional.pad(atoms + first_logits, (0, 0, 1, 0)).log_softmax(1)


def _schedule(design: Design, n_rows: int) -> Schedule:
    batch_size = min(design.batch_size, max(n_rows // 8, 32))
    n_batches = math.ceil(n_rows / batch_size)
    n_steps = design.steps * max(n_rows / 10_000, 1) ** 0.5
    n_steps = min(n_steps, design.max_epochs * n_batches)
    per_epoch = min(n_batches, math.ceil(n_steps / _MIN_EPOCHS))
    n_epochs = round(n_steps / per_epoch)
    return Schedule(
        batch_size,
        design.learning_rate,
        n_epochs,
        patience=max(round(_PATIENCE * n_epochs), _MIN_EPOCHS),
        weight_decay=design.weight_decay,
        max_grad_norm=2.0,
        max_steps_per_epoch=per_epoch,
    )


class _Lesson:
    """The rows on the network's device, and their negative log-likelihood."""

    def __init__(
        self,
        gains: Floats32,
        start: Start,
        outcomes: Outcomes,
        n_members: int,
        design: Design,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        self._design, self._device = design, device
        weights = outcomes.weights / outcomes.weights.mean()
        self._x, self._logits, self._gains, self._target, self._row_weights = (
            torch.as_tensor(part, dtype=torch.float32, device=device)
            for part in (start.x, start.atom_logits, gains, outcomes.target, weights)
        )
        self._classes = torch.as_tensor(outcomes.classes, device=device)
        held = [outcomes.folds == member for member in range(n_members)]
        training = [rng.permutation(np.flatnonzero(~rows)) for rows in held]
        judging = [rng.permutation(np.flatnonzero(rows))[:_MAX_HELD_OUT_ROWS] for rows in held]
        self._training, self._held = _stack(training).to(device), _stack(judging).to(device)
        self._noise = torch.Generator(device).manual_seed(int(rng.integers(2**31)))
        self.n_rows = self._training.shape[1]
        self._strength = design.sparsity / math.sqrt(self.n_rows) / n_members

    def teach(
        self, first: dict[str, Tensor], schedule: Schedule, generator: torch.Generator
    ) -> tuple[dict[str, Floats32], TrainingCurve]:
        """Train a copy of the ``first`` weights."""
        module = nn.ParameterDict({name: value.clone() for name, value in first.items()})
        weights, steps = dict(module.to(self._device).items()), count(1)
        ramp = _PENALTY_RAMP * schedule.max_epochs * (schedule.max_steps_per_epoch or 1)

        def batch_loss(index: Tensor) -> Tensor:
            loss = self._loss(weights, self._training[:, index], training=True)
            # At full strength from the start, the penalty would silence inputs still untried.
            strength = self._strength * min(next(steps) / ramp, 1)
            return (
                torch.add(loss, network.input_norms(weights), alpha=strength) if strength else loss
            )

        held_out_loss = partial(self._loss, weights, self._held, training=False)
        name = self._design.name
        curve = train(
            module, batch_loss, held_out_loss, self.n_rows, schedule, generator, name=name
        )
        return {name: value.detach().cpu().numpy() for name, value in weights.items()}, curve

    def _loss(self, weights: Weights, rows: Tensor, training: bool) -> Tensor:
        dropout = self._design.body.dropout * training
        x = nn.functional.embedding(rows, self._x).mT
        outputs = network.run(weights, x, dropout, self._noise)
        outputs = torch.addcmul(weights["head_bias"], outputs, self._gains)
        mixture, atoms = _read(outputs, self._logits.shape[1])
        fit = mixture.log_density(self._target[rows])
        if training and not self._design.anchored:
            # Likelihood lets a network give up on hard rows by widening them. Weighting each row
            # by the root of its scale takes back half of that (Seitzer et al. 2022).
            roots = (outputs[:, 1].detach().clamp(*_LOG_STD_RANGE) / 2).exp()
            fit = fit * (roots / roots.mean())
        if self._logits.shape[1]:
            classes, log_chances = self._classes[rows], _log_chances(atoms, self._logits[rows].mT)
            fit = torch.addcmul(log_chances.gather(1, classes[:, None])[:, 0], fit, classes == 0)
        return -(fit * self._row_weights[rows]).mean()


def _stack(rows: list[Ints]) -> Tensor:
    """Stack each member's row numbers, repeating some where a member has fewer."""
    length = max(map(len, rows))
    return torch.from_numpy(np.stack([np.resize(part, length) for part in rows]))
