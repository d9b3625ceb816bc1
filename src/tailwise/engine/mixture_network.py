"""A mixture density network: each row's mixture of normals, and its odds of each point mass."""

import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.engine.dataset import Settings
from tailwise.engine.ensemble import Ensemble, Training
from tailwise.engine.mixture import MAX_COMPONENTS, PROBES, Mixture, first_fit
from tailwise.engine.network import Body
from tailwise.engine.trainer import Schedule
from tailwise.storage import stored

# In deviations of the errors about the anchor. No row, however odd, gets a wilder shape.
_LOG_STD_RANGE = (-6.0, 3.0)
_MAX_JUDGED_ROWS = 3000  # For each member, to judge an epoch.
_ROWS_PER_COMPONENT = 40
_MIN_EPOCHS = 3
_FEW_PASSES = 10  # So few cannot overfit, and an earlier epoch would only look better by chance.
_MIN_ATOM_ROWS = 2000
_PATIENCE = 0.4  # As a share of the planned training.


@dataclass(frozen=True)
class NetworkSpec:
    """One kind of mixture network, and how it is trained."""

    name: str
    body: Body
    steps: float  # Up to 10,000 rows. Past that, they grow as the root of the row count.
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    anchored: bool = True  # Whether it starts from the trees' estimate, or learns its own.
    n_members: int | None = None  # None trains one for each fold.
    max_epochs: int = 40
    component_gain: float = 0.3  # How fast a row's components and odds part from all rows'.
    sparsity: float = 0.0
    row_counts: range = range(sys.maxsize)  # The sizes of table that it is trained on.


class NetworkInputs(NamedTuple):
    """What a network reads for each row, and the answer that it starts from."""

    x: Floats32
    anchor: Floats  # A first estimate of the transformed target.
    atom_logits: Floats  # (n, atoms): a first estimate of each atom's log odds against the body.


class NetworkTargets(NamedTuple):
    """What a network learns. Each field has one entry for each row."""

    target: Floats
    classes: Ints  # 0 in the body, and j + 1 on atom j.
    weights: Floats
    folds: Ints


@dataclass(frozen=True)
class RowMixtures:
    """One network's answer for n rows, on the transformed scale."""

    network: "MixtureNetwork"
    outputs: Floats  # (n, outputs)
    anchor: Floats
    atom_logits: Floats

    def __getitem__(self, rows: Any) -> "RowMixtures":
        parts = self.outputs[rows], self.anchor[rows], self.atom_logits[rows]
        return RowMixtures(self.network, *parts)

    def at(self, scores: Floats) -> Floats:
        """Return the quantiles, (n, k), at normal scores of shape (n or 1, k)."""
        own, outputs = self.network, torch.from_numpy(self.outputs).T[None]
        mixture, _ = _read(outputs, self.atom_logits.shape[1], own.log_std_range)
        quantiles = mixture.quantiles(torch.from_numpy(scores), own.probes)[0].numpy()
        return self.anchor[:, None] + own.spread * quantiles


@dataclass(frozen=True)
class MixtureMembers:
    """Several networks' answers, as the pipeline reads them."""

    parts: list[RowMixtures]

    @property
    def n_members(self) -> int:
        return len(self.parts)

    def __getitem__(self, rows: Any) -> "MixtureMembers":
        return MixtureMembers([part[rows] for part in self.parts])

    def at(self, scores: Floats, weights: Floats) -> Floats:
        pairs = zip(weights, self.parts, strict=True)
        return np.sum([weight * part.at(scores) for weight, part in pairs if weight], axis=0)


@stored("network/mixture")
@dataclass(frozen=True)
class MixtureNetwork:
    """An ensemble whose outputs are a mixture about each row's anchor."""

    ensemble: Ensemble
    anchored: bool
    spread: float  # The deviation of the errors about the anchor, which the mixture is in units of.
    log_std_range: tuple[float, float] = _LOG_STD_RANGE
    probes: tuple[float, ...] = PROBES

    @classmethod
    def fit(
        cls,
        inputs: NetworkInputs,
        targets: NetworkTargets,
        n_numbers: int,
        spec: NetworkSpec,
        settings: Settings,
    ) -> "MixtureNetwork":
        """Train on rows whose first ``n_numbers`` inputs are numbers, and the rest flags."""
        body = targets.classes == 0
        errors = np.where(body, targets.target - inputs.anchor, 0)
        spread = math.sqrt(np.average(errors[body] ** 2, weights=targets.weights[body])) or 1.0
        targets = targets._replace(target=errors / spread)
        n_folds, rng = int(targets.folds.max()) + 1, settings.rng(1)
        # Where most rows are on a point mass, a batch would say little of the body. So those are
        # sampled, and weigh more for it (case-control sampling).
        chances = np.where(body, 1, min(max(body.sum(), _MIN_ATOM_ROWS) / max((~body).sum(), 1), 1))
        drawn = rng.random(len(body)) < chances
        targets = targets._replace(weights=targets.weights / chances * drawn)
        head = _MixtureHead(targets, inputs.atom_logits, spec, settings.device)
        n_members = min(spec.n_members or n_folds, n_folds)
        held = targets.folds % n_members == np.arange(n_members)[:, None]
        learned, judged = (
            _stack([rng.permutation(np.flatnonzero(rows & drawn))[:most] for rows in chosen])
            for chosen, most in ((~held, None), (held, _MAX_JUDGED_ROWS))
        )
        schedule = _schedule(spec, learned.shape[1])
        training = Training(
            spec.name, learned, judged, schedule, n_numbers, spec.anchored, spec.sparsity
        )
        return cls(
            Ensemble.fit(inputs.x, spec.body, head, training, settings), spec.anchored, spread
        )

    def predict(self, inputs: NetworkInputs, folds: Ints | None = None) -> RowMixtures:
        """Answer with the mean of all members, or with the one that never saw each row's fold."""
        # In float64, a row's answer does not depend on which rows share its batch.
        x = inputs.x.astype(float) if folds is None else inputs.x
        # Members start from the same components, so their outputs keep the same meaning.
        outputs = self.ensemble.outputs(x, folds).mean(0).T.double().numpy()
        added = outputs[:, outputs.shape[1] - inputs.atom_logits.shape[1] :]
        return RowMixtures(self, outputs, inputs.anchor, inputs.atom_logits + added)


class _MixtureHead:
    """The negative log-likelihood of each row."""

    def __init__(
        self, targets: NetworkTargets, atom_logits: Floats, spec: NetworkSpec, device: str
    ) -> None:
        body = targets.classes == 0
        n_components = int(np.clip(body.sum() // _ROWS_PER_COMPONENT, 1, MAX_COMPONENTS))
        shared = first_fit(targets.target[body], targets.weights[body], n_components)
        self.bias = np.concatenate([[0, 0], *shared, np.zeros(atom_logits.shape[1])])
        self.gains = np.ones(len(self.bias)), np.ones(len(self.bias))
        self.gains[0][2:] = spec.component_gain
        self._logits, self._target, self._weights = (
            torch.as_tensor(part, dtype=torch.float32, device=device)
            for part in (
                atom_logits,
                targets.target,
                targets.weights / targets.weights[targets.weights > 0].mean(),
            )
        )
        self._classes = torch.as_tensor(targets.classes, device=device)
        self._anchored = spec.anchored

    def loss(self, outputs: Tensor, rows: Tensor, training: bool) -> Tensor:
        mixture, atoms = _read(outputs, self._logits.shape[1], _LOG_STD_RANGE)
        fit = mixture.log_density(self._target[rows])
        if training and not self._anchored:
            # Likelihood lets a network give up on hard rows by widening them. Weighting each row
            # by the root of its scale takes back half of that (Seitzer et al. 2022).
            roots = (outputs[:, 1].detach().clamp(*_LOG_STD_RANGE) / 2).exp()
            fit = fit * (roots / roots.mean())
        if self._logits.shape[1]:
            logits = nn.functional.pad(atoms + self._logits[rows].mT, (0, 0, 1, 0))
            classes = self._classes[rows]
            of_class = logits.log_softmax(1).gather(1, classes[:, None])[:, 0]
            fit = torch.addcmul(of_class, fit, classes == 0)
        return -(fit * self._weights[rows]).mean()


def _read(outputs: Tensor, n_atoms: int, limits: tuple[float, float]) -> tuple[Mixture, Tensor]:
    """Split outputs (members, outputs, rows) into the mixture and the atoms' part."""
    sizes = [1, 1, *[(outputs.shape[1] - 2 - n_atoms) // 3] * 3, n_atoms]
    location, log_scale, logits, means, log_stds, atoms = outputs.split(sizes, dim=1)
    log_scale = log_scale.clamp(*limits)
    means = torch.addcmul(location, log_scale.exp(), means)
    return Mixture(logits.log_softmax(1), means, (log_scale + log_stds).clamp(*limits)), atoms


def _schedule(spec: NetworkSpec, n_learned: int) -> Schedule:
    batch_size = min(spec.batch_size, max(n_learned // 8, 32))
    n_batches = math.ceil(n_learned / batch_size)
    n_steps = spec.steps * max(n_learned / 10_000, 1) ** 0.5
    n_steps = min(n_steps, spec.max_epochs * n_batches)
    per_epoch = min(n_batches, math.ceil(n_steps / _MIN_EPOCHS))
    n_epochs = round(n_steps / per_epoch)
    return Schedule(
        batch_size,
        spec.learning_rate,
        n_epochs,
        patience=max(round(_PATIENCE * n_epochs), _MIN_EPOCHS),
        weight_decay=spec.weight_decay,
        max_grad_norm=2.0,
        max_steps_per_epoch=per_epoch,
        keeps_last=n_steps < _FEW_PASSES * n_batches,
    )


def _stack(rows: list[Ints]) -> Ints:
    """Stack each member's row numbers, repeating some where a member has fewer."""
    length = max(map(len, rows))
    return np.stack([np.resize(part, length) for part in rows])
