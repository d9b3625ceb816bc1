"""Train any network that puts out one point for each row, and keep it in a form that saves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.engine.dataset import TrainingCurve
from tailwise.engine.trainer import Schedule, train
from tailwise.recipes.task import Task
from tailwise.storage import stored

_BLOCK = 2048
_MAX_CHECKED_ROWS = 20_000
_QUICK_EPOCHS = 3
_MAX_SHIFT = 0.5  # In standard units.


class Architecture(Protocol):
    """A kind of network. Its class is ``@stored``."""

    @property
    def name(self) -> str: ...

    def build(self, generator: torch.Generator) -> nn.Module:
        """Return a network that puts out zeros, and whose last bias is ``head_bias``."""

    def schedule(self, n_cases: int) -> Schedule: ...


@stored("recipe/networks")
@dataclass(frozen=True)
class Networks:
    """One network for each fold that was held out. Their points are averaged."""

    design: Architecture
    weights: list[dict[str, Floats32]]
    curves: list[TrainingCurve]

    @classmethod
    @torch.inference_mode(False)
    @torch.enable_grad()
    def fit(
        cls,
        design: Architecture,
        inputs: Sequence[Floats32],
        cells: Ints,
        base: Floats | None,
        task: Task,
    ) -> tuple["Networks", Ints, Floats]:
        """Learn what to add to ``base``, which has one value for each of the task's rows.

        Each of the ``inputs`` has one entry for each case: a row, or a window. ``cells``, of shape
        (cases, outputs), gives the task's row for each output, or -1. Also return the rows that
        were held out, and their points.
        """
        weights, curves, rows, points = [], [], [], []
        trainer = _PointTrainer(
            inputs, cells, np.zeros(len(task.y)) if base is None else base, task
        )
        for index, held in enumerate(task.held_out_folds()):
            is_held = held[cells.max(axis=1)]
            checked = np.flatnonzero(is_held)
            network, curve = trainer.train(design, np.flatnonzero(~is_held), checked, index)
            weights.append({k: v.cpu().numpy() for k, v in network.state_dict().items()})
            curves.append(curve)
            found, at = trainer.points(network, checked)
            rows.append(at)
            points.append(found)
        return cls(design, weights, curves), np.concatenate(rows), np.concatenate(points)

    @cached_property
    def _networks(self) -> list[nn.Module]:
        # In float64, a row's answer does not depend on which rows share its batch.
        states = [{k: torch.tensor(v).double() for k, v in part.items()} for part in self.weights]
        return [_assemble(self.design, state).eval() for state in states]

    @torch.no_grad()
    def predict(self, *inputs: Floats32) -> Floats:
        """Return what to add to the base, for each output of each case in turn."""
        blocks = zip(*(torch.tensor(part).split(_BLOCK) for part in inputs), strict=True)
        points = [
            torch.stack([net(*map(Tensor.double, block)) for net in self._networks]).mean(0)
            for block in blocks
        ]
        return torch.cat(points).numpy().ravel()


class _PointTrainer:
    """A task's data on its device."""

    def __init__(self, inputs: Sequence[Floats32], cells: Ints, base: Floats, task: Task) -> None:
        self._task, self._device = task, task.settings.device
        self._inputs = [torch.as_tensor(part, device=self._device) for part in inputs]
        self._cells, self._has_gaps = self._tensor(cells), bool((cells < 0).any())
        self._base = self._tensor(base).float()
        self._loss = task.mean_loss(self._device)

    def train(
        self, design: Architecture, cases: Ints, checked: Ints, index: int
    ) -> tuple[nn.Module, TrainingCurve]:
        """Train a new network on ``cases``, and stop by its loss on ``checked``."""
        settings, rng = self._task.settings, self._task.settings.rng(30 + index)
        generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
        network = design.build(generator).to(self._device)
        errors = self._task.sample.y - self._base.cpu().numpy()
        self._centre(network, cases, (errors.min(), errors.max()))
        schedule = design.schedule(len(cases))
        if self._task.quick:
            schedule = replace(schedule, max_epochs=_QUICK_EPOCHS, anneal=True)
        most = _MAX_CHECKED_ROWS // self._cells.shape[1]
        learned, judged = self._tensor(cases), self._tensor(rng.permutation(checked)[:most])
        unit = self._unit(network, learned[:: -(-len(cases) // _BLOCK)])
        curve = train(
            network,
            lambda batch: self._loss(*self._run(network, learned[batch])) / unit,
            lambda: self._loss(*self._run_in_blocks(network, judged)),
            len(cases),
            schedule,
            generator,
            name=design.name if index == 0 else f"{design.name} {index + 1}",
            progress=None if self._task.quick else settings.progress,
        )
        # Dropout and the noise of the last steps leave the output a little off.
        self._centre(network, cases, (-_MAX_SHIFT, _MAX_SHIFT))
        return network, replace(curve, train_loss=[unit * loss for loss in curve.train_loss])

    def points(self, network: nn.Module, cases: Ints) -> tuple[Floats, Ints]:
        """Return the points of the cases' rows, and those rows."""
        points, rows = self._run_in_blocks(network.eval(), self._tensor(cases))
        return points.cpu().double().numpy(), rows.cpu().numpy()

    def _centre(self, network: nn.Module, cases: Ints, bounds: tuple[float, float]) -> None:
        """Set the last bias to its best value."""
        shift = self._task.best_shift(*self.points(network, cases), bounds)
        network.get_parameter("head_bias").detach().add_(shift)

    def _unit(self, network: nn.Module, cases: Tensor) -> float:
        """Return what to divide the loss by, for its slopes to be about 1 whatever its units."""
        points, rows = self._run_in_blocks(network, cases)
        (slopes,) = torch.autograd.grad(self._loss(points.requires_grad_(), rows), points)
        return float(slopes.abs().sum()) or 1.0

    def _run(self, network: nn.Module, cases: Tensor) -> tuple[Tensor, Tensor]:
        points = network(*(part.index_select(0, cases) for part in self._inputs)).ravel()
        rows = self._cells[cases].ravel()
        if self._has_gaps:
            points, rows = points[rows >= 0], rows[rows >= 0]
        return points + self._base[rows], rows

    @torch.no_grad()
    def _run_in_blocks(self, network: nn.Module, cases: Tensor) -> tuple[Tensor, Tensor]:
        points, rows = zip(*(self._run(network, part) for part in cases.split(_BLOCK)), strict=True)
        return torch.cat(points), torch.cat(rows)

    def _tensor(self, values: Ints | Floats) -> Tensor:
        return torch.tensor(values, device=self._device)


def _assemble(design: Architecture, weights: dict[str, Tensor]) -> nn.Module:
    network = design.build(torch.Generator())
    network.load_state_dict(weights, assign=True)
    return network
