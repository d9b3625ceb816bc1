"""The quantile network: one member for each fold, all trained at once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import rowwise
from tailwise.engine.dataset import Settings, TrainingCurve
from tailwise.engine.trainer import Schedule, train
from tailwise.forecasting.examples import N_FOLDS, Examples, score_weights
from tailwise.forecasting.quantiles import LEVEL_WEIGHTS, LEVELS, MEDIAN, PRIOR
from tailwise.forecasting.support import Support
from tailwise.forecasting.windows import Windows
from tailwise.storage import stored

_BATCH = 256
_RATE = 0.008
_N_EPOCHS = 5
_N_CHECKED_ROWS = 1000
_N_PROBED_ROWS = 10_000
# The steps and the weight decay for this many horizons of history. More history gets more and less.
_USUAL_HORIZONS, _USUAL_STEPS, _USUAL_DECAY = 2000, 200, 0.8
_MAX_STEPS, _MAX_DECAY, _MAX_PASSES = 600, 20.0, 10
_WIDTHS = (64, 128)  # The wider from twice the usual history.
_DROPOUT = 0.2
# A window's summary tells one period from another, which invites learning each by heart.
_STEP_NOISE, _SUMMARY_NOISE = 0.1, 0.3
# How fast outputs are learned: the shift, the width, each gap, and the trust in each move.
_GAINS = (1.0, 1.0, 0.5, 0.2)
# What all rows share is learned fastest. Where the centre lies for one row is learned slowest.
_SHARED_GAIN, _CENTRE_GAIN = 5.0, 0.3
_SOFT_GAP = 4.0  # Gaps grow exponentially up to about this many times the usual, then linearly.
_KNEE = -float(np.log(np.expm1(1 / _SOFT_GAP)))
_CURVED = 2.0  # How far from the anchor the loss follows the target's own units.
_NO_FLOOR = -1e30

_N_GAPS = len(LEVELS) - 1
# Sums the gaps between each level and the median.
_OUTWARD = (
    torch.ones(_N_GAPS, len(LEVELS)).triu(1) - (torch.arange(_N_GAPS) < MEDIAN).float()[:, None]
)


def _quantiles(weights: list[Tensor], x: Tensor, moves: Tensor) -> Tensor:
    """Map features (members, rows, d) and moves (members, rows, m) to standard quantiles.

    Each member moves the anchor towards the simple forecasts that it trusts, and sets the gaps.
    """
    w1, b1, w2, b2, usual_gaps = weights
    out = torch.baddbmm(b2, torch.baddbmm(b1, x, w1).relu_(), w2)
    shift, width, gaps, trust = out.split([1, 1, _N_GAPS, moves.shape[2]], dim=2)
    gaps = usual_gaps * _SOFT_GAP * nn.functional.softplus((width + gaps - _KNEE).clamp(min=-15))
    return shift + (trust * moves).sum(dim=2, keepdim=True) + gaps @ _OUTWARD.to(x.device)


@stored("panel/network")
@dataclass(frozen=True)
class Network:
    """Inputs are held to the range seen in training, so one that never varied has no effect."""

    weights: list[Floats32]
    low: Floats32
    high: Floats32
    curve: TrainingCurve

    def predict(self, windows: Windows, folds: Ints | None = None) -> Floats32:
        """Return standard quantiles, (n, S, levels): the members' mean, or that of ``folds``."""
        weights, table = [torch.tensor(array) for array in self.weights], windows.table()
        inputs = (
            np.clip(table, self.low, self.high, out=table),
            windows.moves.reshape(len(table), -1),
        )
        parts = [
            _quantiles(
                weights, *(torch.from_numpy(x[rows]).expand(N_FOLDS, -1, -1) for x in inputs)
            )
            for rows in rowwise.blocks(*table.shape)
        ]
        each = torch.cat(parts, dim=1).numpy().reshape(N_FOLDS, *windows.ahead.shape, -1)
        return each.mean(axis=0) if folds is None else each[folds, np.arange(len(folds))]


class _Members(nn.Module):
    """The weights while they are learned."""

    def __init__(
        self,
        n_inputs: int,
        n_moves: int,
        width: int,
        usual_gaps: Tensor,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        counts = torch.tensor([1, 1, _N_GAPS, n_moves])
        gains = torch.tensor(_GAINS).repeat_interleave(counts)
        own = torch.tensor([_CENTRE_GAIN, 1, 1, _CENTRE_GAIN]).repeat_interleave(counts)
        self.shared_gains, self.own_gains = nn.Buffer(_SHARED_GAIN * gains), nn.Buffer(own * gains)
        self.usual_gaps = nn.Buffer(usual_gaps)
        first = torch.randn(N_FOLDS, n_inputs, width, generator=generator)
        self.w1 = nn.Parameter(first / np.sqrt(3 * n_inputs))
        self.w2 = nn.Parameter(torch.zeros(N_FOLDS, width, len(gains)))
        # As columns, the biases are spared from weight decay.
        self.b1, self.b2 = (nn.Parameter(torch.zeros(N_FOLDS, n, 1)) for n in (width, len(gains)))

    def weights(self) -> list[Tensor]:
        return [
            self.w1,
            self.b1.mT,
            self.w2 * self.own_gains,
            self.b2.mT * self.shared_gains,
            self.usual_gaps,
        ]


def fit_network(
    examples: Examples, n_horizons: float, support: Support, settings: Settings
) -> Network:
    """Train each member on the folds other than its own, by pinball loss.

    ``n_horizons`` is the history's length in horizons, which says how much can be learned.
    """
    rng, generator = settings.rng(2), torch.Generator().manual_seed(settings.seed)
    windows, table = examples.windows, examples.windows.table()
    is_seen = np.isfinite(examples.y)
    chances = score_weights(windows.slope / examples.sizes) * examples.relevance * is_seen
    folds = np.repeat(examples.folds, is_seen.shape[1])
    is_own = folds == np.arange(N_FOLDS)[:, None]
    schedule = _schedule(int(is_seen.sum()), n_horizons)
    n_draws = schedule.batch_size * _N_EPOCHS * (schedule.max_steps_per_epoch or 0)
    learned = _drawn(chances.ravel() * ~is_own, n_draws)
    checked = _drawn(chances.ravel() * is_own, _N_CHECKED_ROWS)
    probe = table[_drawn((is_seen * examples.relevance).reshape(1, -1), _N_PROBED_ROWS)[0]]
    low, high, mean = probe.min(axis=0), probe.max(axis=0), probe.mean(axis=0)
    gain = np.where(high > low, 1 / np.maximum(probe.std(axis=0), 0.3), 0).astype(np.float32)
    table -= mean
    table *= gain

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=settings.device)

    x, moves = tensor(table), tensor(windows.moves.reshape(len(table), -1))
    targets = _targets(examples, support, rng)
    known, usual_gaps = tensor(targets), tensor(_usual_gaps(targets[learned, 0]))
    levels, level_weights = tensor(LEVELS), tensor(LEVEL_WEIGHTS)
    width = _WIDTHS[bool(n_horizons >= 2 * _USUAL_HORIZONS)]
    members = _Members(x.shape[1], moves.shape[1], width, usual_gaps, generator).to(settings.device)
    kept, noise = map(tensor, _disturbances(windows, rng))

    def loss(rows: Ints) -> Tensor:
        index = torch.from_numpy(rows.ravel()).to(settings.device)
        features, trusted, outcome = (
            part.index_select(0, index).view(*rows.shape, -1) for part in (x, moves, known)
        )
        if members.training:
            at = slice(start := rng.integers(_BATCH), start + rows.shape[1])
            features = torch.addcmul(noise[:, at], features, kept[:, at])
        y, floor, spread, tilt = outcome.split(1, dim=2)
        quantiles = torch.maximum(_quantiles(members.weights(), features, trusted), floor)
        error = _in_units(y, spread, tilt) - _in_units(quantiles, spread, tilt)
        return (error * ((levels - (error < 0).float()) * level_weights)).sum() / rows.size

    curve = train(
        members,
        lambda index: loss(learned[:, index.cpu().numpy()]),
        lambda: loss(checked),
        n_draws,
        schedule,
        generator,
        name="forecast network",
        progress=settings.progress,
    )
    w1, b1, *rest = (weight.detach().cpu().numpy().copy() for weight in members.weights())
    w1 *= gain[:, None]
    return Network([w1, b1 - (mean @ w1)[:, None], *rest], low, high, curve)


def _schedule(n_rows: int, n_horizons: float) -> Schedule:
    plenty = n_horizons / _USUAL_HORIZONS
    batch = int(np.clip(n_rows // 8, 32, _BATCH))
    n_steps = min(_USUAL_STEPS * max(plenty, 0.5) ** 0.5, _MAX_STEPS, _MAX_PASSES * n_rows / batch)
    return Schedule(
        batch,
        _RATE,
        _N_EPOCHS,
        weight_decay=min(_USUAL_DECAY / plenty, _MAX_DECAY),
        max_grad_norm=1.0,
        keeps_last=True,
        max_steps_per_epoch=int(np.ceil(n_steps / _N_EPOCHS)),
    )


def _drawn(chances: Floats, n_draws: int) -> Ints:
    """Pick ``n_draws`` rows for each member, evenly along its running sum of ``chances``."""
    places = (np.arange(n_draws) + 0.5) / n_draws
    return np.stack([np.searchsorted(sums, places * sums[-1]) for sums in chances.cumsum(axis=1)])


def _targets(examples: Examples, support: Support, rng: np.random.Generator) -> Floats:
    """Return each row's outcome and floor on the standard scale, and what ``_in_units`` needs."""
    windows = examples.windows
    y = np.nan_to_num(windows.standardised(support.smeared(examples.y, rng)))
    floor = np.maximum(windows.standardised(np.array(support.lower)), _NO_FLOOR)
    return np.stack([y, floor, windows.spread, np.tanh(windows.anchor)], axis=2).reshape(-1, 4)


def _usual_gaps(errors: Floats) -> Floats:
    """Return the gaps that each member starts from: the prior's, or its own errors' if wider."""
    found = np.diff(np.quantile(errors, LEVELS, axis=1), axis=0).T
    return np.maximum(found, np.diff(PRIOR))[:, None]


def _disturbances(windows: Windows, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return a pool of dropout masks and of noise. Each batch takes a random stretch of it."""
    sizes = np.repeat(
        [_STEP_NOISE, _SUMMARY_NOISE], [windows.steps.shape[2], windows.summary.shape[1]]
    )
    shape = (N_FOLDS, 2 * _BATCH, len(sizes))
    return (rng.random(shape) > _DROPOUT) / (1 - _DROPOUT), sizes * rng.standard_normal(shape)


def _in_units(standard: Tensor, spread: Tensor, tilt: Tensor) -> Tensor:
    """Return the distance from the anchor in the target's units, over one standard unit's there.

    That is ``(sinh(a + u) - sinh(a)) / (spread * cosh(a))``, where ``u = spread * standard`` and
    ``tilt = tanh(a)``. Far out it turns straight, so that no one row rules a batch.
    """
    u = spread * standard
    near = u.clamp(-_CURVED, _CURVED)
    grown = near.expm1()
    return (grown * (1 + tilt + (1 - tilt) / (1 + grown)) / 2 + 3 * (u - near)) / spread
