"""The quantile network: one member for each fold, all trained at once."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn

from tailwise.arrays import Floats32, Ints
from tailwise.forecasting.examples import N_FOLDS, Examples
from tailwise.forecasting.quantiles import LEVEL_WEIGHTS, LEVELS, MEDIAN, Targets
from tailwise.forecasting.windows import Windows
from tailwise.models.base import Settings, TrainingCurve
from tailwise.models.trainer import Schedule, train
from tailwise.storage import stored

_WIDTH = 64
_BATCH = 512
_RATE = 0.01
_DECAY = 0.1
_N_EPOCHS = 6
_STEPS = 300
_MAX_PASSES = 6
_N_CHECKED_ROWS = 3000
_MAX_LOG_GAP = 6.0
_MOVE_GAIN = 0.2
_BLOCK_ROWS = 4096
_NOISE = 0.0
_WNOISE = 0.0
_MUON = True

# An untrained network gives a logistic law whose mean absolute error is one standard unit.
_LOG_GAPS = np.log(np.diff(special.logit(LEVELS)) / np.log(4))
# Sums the gaps between each level and the median.
_OUTWARD = (np.arange(len(LEVELS) - 1)[:, None] < np.arange(len(LEVELS))) - (
    np.arange(len(LEVELS) - 1)[:, None] < MEDIAN
).astype(float)


class _Members(nn.Module):
    """Each member moves the anchor towards the simple forecasts that it trusts, and sets gaps."""

    def __init__(self, weights: list[Floats32]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.tensor(array) for array in weights)
        self.log_gaps = nn.Buffer(torch.tensor(_LOG_GAPS, dtype=torch.float32))
        self.outward = nn.Buffer(torch.tensor(_OUTWARD, dtype=torch.float32))
        self.layers = list(self.weights)

    def forward(self, x: Tensor, moves: Tensor) -> Tensor:
        """Map features (members, rows, d) and moves (members, rows, m) to standard quantiles."""
        w1, b1, w2, b2, w3, b3 = self.layers
        hidden = torch.baddbmm(b1, x, w1).relu_()
        hidden = hidden + torch.baddbmm(b2, hidden, w2).relu_()
        out = torch.baddbmm(b3, hidden, w3)
        shift, width, gaps, trust = out.split([1, 1, len(LEVELS) - 1, moves.shape[2]], dim=2)
        median = shift + _MOVE_GAIN * (trust * moves).sum(dim=2, keepdim=True)
        gaps = (width + 0.5 * gaps + self.log_gaps).clamp(-2 * _MAX_LOG_GAP, _MAX_LOG_GAP).exp()
        return median + gaps @ self.outward


@stored
@dataclass(frozen=True)
class Network:
    """Inputs are held to the range seen in training, so one that never varied has no effect."""

    weights: list[Floats32]
    low: Floats32
    high: Floats32
    curve: TrainingCurve

    def predict(self, windows: Windows, folds: Ints | None = None) -> Floats32:
        """Return standard quantiles, (n, S, levels): the members' mean, or that of ``folds``."""
        members = _Members(self.weights)
        x = torch.from_numpy(np.clip(windows.table(), self.low, self.high))
        moves = torch.from_numpy(windows.moves.reshape(len(x), -1))
        with torch.no_grad():
            parts = [
                members(*(part.expand(N_FOLDS, -1, -1) for part in block))
                for block in zip(x.split(_BLOCK_ROWS), moves.split(_BLOCK_ROWS), strict=True)
            ]
        each = torch.cat(parts, dim=1).numpy().reshape(N_FOLDS, *windows.anchor.shape, -1)
        return each.mean(axis=0) if folds is None else each[folds, np.arange(len(folds))]


def fit_network(examples: Examples, targets: Targets, settings: Settings) -> Network:
    """Train each member on the folds other than its own, by pinball loss."""
    rng, device = settings.rng(2), settings.device
    table = examples.windows.table()
    rows = np.flatnonzero(targets.weights.ravel() > 0)
    probe = table[rng.choice(rows, min(len(rows), 20_000), replace=False)]
    low, high, mean, std = probe.min(0), probe.max(0), probe.mean(0), probe.std(0)
    gain = np.where(high > low, 1 / np.maximum(std, 0.3), 0).astype(np.float32)
    table -= mean
    table *= gain
    x = torch.from_numpy(table).to(device)
    moves = torch.from_numpy(examples.windows.moves.reshape(len(x), -1)).to(device)
    known = torch.from_numpy(np.stack([targets.y, targets.floor, targets.weights], 2)).to(device)
    known = known.reshape(-1, 3)
    folds = np.repeat(examples.folds, examples.y.shape[1])[rows]
    learned = _by_member([rows[folds != fold] for fold in range(N_FOLDS)], None, rng).to(device)
    checked = _by_member([rows[folds == fold] for fold in range(N_FOLDS)], _N_CHECKED_ROWS, rng).to(
        device
    )
    members = _Members(_initial_weights(x.shape[1], moves.shape[1], rng)).to(device)
    levels, level_weights = (
        torch.tensor(a, dtype=torch.float32, device=device) for a in (LEVELS, LEVEL_WEIGHTS)
    )

    sizes = np.r_[
        np.full(examples.windows.steps.shape[2], _NOISE),
        np.full(examples.windows.summary.shape[1], _WNOISE),
    ]
    noise = torch.from_numpy(
        (sizes * rng.standard_normal((N_FOLDS, 2 * _BATCH, x.shape[1]))).astype(np.float32)
    ).to(device)

    def loss(index: Tensor) -> Tensor:
        features, trusted, outcome = (
            part.index_select(0, index.ravel()).view(*index.shape, -1) for part in (x, moves, known)
        )
        y, floor, weight = outcome.split(1, dim=2)
        if members.training:
            start = rng.integers(_BATCH)
            features += noise[:, start : start + index.shape[1]]
        quantiles = members(features, trusted)
        with torch.no_grad():
            error = y - torch.maximum(quantiles, floor)
            slope = (levels - (error < 0).float()) * level_weights * weight
            value = (slope * error).sum()
            slope *= quantiles > floor
        pull = -(slope * quantiles).sum()
        return (pull + (value - pull.detach())) / index.numel()

    n_rows = learned.shape[1]
    batch = min(_BATCH, max(n_rows // 16, 32))
    n_steps = min(_STEPS, _MAX_PASSES * n_rows // batch + 1)
    per_epoch = min(max(n_steps // _N_EPOCHS, 1), -(-n_rows // batch))
    schedule = Schedule(
        batch,
        _RATE,
        n_steps // per_epoch,
        weight_decay=_DECAY,
        max_steps_per_epoch=per_epoch,
        max_grad_norm=1.0,
    )
    curve = train(
        members,
        lambda index: loss(learned[:, index]),
        lambda: loss(checked),
        n_rows,
        schedule,
        torch.Generator().manual_seed(settings.seed),
        name="forecast network",
        orthogonal=members.layers[:4:2] if _MUON else (),
        progress=settings.progress,
    )
    w1, b1, *rest = (weight.detach().cpu().numpy() for weight in members.layers)
    w1 = w1 * gain[:, None]
    return Network([w1, b1 - (mean @ w1)[:, None], *rest], low, high, curve)


def _by_member(rows: list[Ints], most: int | None, rng: np.random.Generator) -> Tensor:
    """Shuffle each member's rows, and repeat the shorter lists to one length."""
    length = min(max(map(len, rows)), most or np.inf)
    return torch.from_numpy(np.stack([np.resize(rng.permutation(own), length) for own in rows]))


def _initial_weights(n_inputs: int, n_moves: int, rng: np.random.Generator) -> list[Floats32]:
    sizes = [(n_inputs, _WIDTH, 1.0), (_WIDTH, _WIDTH, 1.0), (_WIDTH, len(LEVELS) + 1 + n_moves, 0)]
    arrays = []
    for n_in, n_out, size in sizes:
        arrays.append(rng.normal(0, size / np.sqrt(3 * n_in), (N_FOLDS, n_in, n_out)))
        arrays.append(np.zeros((N_FOLDS, 1, n_out)))
    return [array.astype(np.float32) for array in arrays]
