"""The one training loop, for every network in the product."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tailwise.engine.dataset import TrainingCurve
from tailwise.engine.optimiser import Optimiser
from tailwise.errors import DataError

_WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a network learns.

    With ``anneal``, the rate warms up and then falls linearly to zero at ``max_epochs``.
    Without, it is multiplied by ``plateau_decay`` after each epoch that brings no gain.
    """

    batch_size: int
    learning_rate: float
    max_epochs: int
    patience: int | None = None  # Epochs without a gain before it stops; None runs them all.
    anneal: bool = True
    plateau_decay: float = 1.0
    weight_decay: float = 0.0
    max_grad_norm: float = 10.0
    max_steps_per_epoch: int | None = None  # Shortens an epoch to a random part of the rows.
    keeps_last: bool = False  # For members whose mean is best when each is fully trained.


@torch.inference_mode(False)
@torch.enable_grad()
def train(
    network: nn.Module,
    batch_loss: Callable[[Tensor], Tensor],
    held_out_loss: Callable[[], Tensor | float],
    n_rows: int,
    schedule: Schedule,
    generator: torch.Generator,
    *,
    name: str = "network",
    progress: Callable[[str], None] | None = None,
) -> TrainingCurve:
    """Train ``network``, and leave it in evaluation mode with its best held-out weights.

    Parameters
    ----------
    batch_loss
        Takes row numbers below ``n_rows``, on the network's device, and gives their mean loss.
    held_out_loss
        Gives the loss on rows that are not trained on. It is called after each epoch.
    generator
        Shuffles the rows.
    """
    parameters = [p for p in network.parameters() if p.requires_grad]
    optimiser = Optimiser(parameters, schedule.weight_decay)
    n_batches = math.ceil(n_rows / schedule.batch_size)
    n_steps = min(n_batches, schedule.max_steps_per_epoch or n_batches)
    train_losses: list[float] = []
    held_out_losses: list[float] = []
    grad_norms: list[float] = []
    best_epoch, best_state, rate = 0, {}, schedule.learning_rate
    for epoch in range(1, schedule.max_epochs + 1):
        network.train()
        order = torch.randperm(n_rows, generator=generator, device=generator.device)
        losses, norms = [], []
        for step, rows in enumerate(order.to(parameters[0].device).tensor_split(n_batches)):
            if step == n_steps:
                break
            done = (epoch - 1 + (step + 0.5) / n_steps) / schedule.max_epochs
            share = min(done / _WARM_UP_SHARE, 1 - done) if schedule.anneal else 1.0
            loss = batch_loss(rows)
            grads = torch.autograd.grad(loss, parameters, materialize_grads=True)
            norms.append(optimiser.step(grads, rate * share, schedule.max_grad_norm))
            losses.append(loss.detach())
        network.eval()
        with torch.no_grad():
            held_out_losses.append(float(held_out_loss()))
        train_losses.append(float(torch.stack(losses).mean()))
        grad_norms.append(float(torch.stack(norms).mean()))
        if not math.isfinite(train_losses[-1] + held_out_losses[-1] + grad_norms[-1]):
            raise DataError(
                f"The loss of the {name} was not finite in epoch {epoch}. "
                "Check that the loss is defined for every target, or choose another loss."
            )
        is_best = not best_epoch or held_out_losses[-1] < held_out_losses[best_epoch - 1]
        if is_best or schedule.keeps_last:
            best_epoch = epoch
            best_state = {key: value.clone() for key, value in network.state_dict().items()}
        elif schedule.patience is not None and epoch - best_epoch >= schedule.patience:
            break
        else:
            rate *= schedule.plateau_decay
    network.load_state_dict(best_state)
    if progress:
        progress(f"Trained the {name}: kept epoch {best_epoch} of {len(train_losses)}")
    return TrainingCurve(name, train_losses, held_out_losses, grad_norms, best_epoch)
