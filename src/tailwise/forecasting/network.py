"""The forecast network: the shared body, under a head that gives quantiles."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.engine.dataset import Settings, TrainingCurve
from tailwise.engine.ensemble import Ensemble, Training
from tailwise.engine.inputs import Standardiser
from tailwise.engine.network import Body
from tailwise.engine.support import Support
from tailwise.engine.trainer import Schedule
from tailwise.forecasting.examples import Examples, score_weights
from tailwise.forecasting.members import LEVELS, PRIOR, EventScale, median_place
from tailwise.forecasting.origins import N_FOLDS
from tailwise.forecasting.structure.outlook import Outlook
from tailwise.forecasting.windows import WindowRows
from tailwise.storage import stored

_BATCH = 256
_RATE = 0.008
_N_EPOCHS = 5
_N_CHECKED_ROWS = 1000
_N_PROBED_ROWS = 10_000
# The steps and the weight decay for this many horizons of history. More history gets more and less.
_USUAL_HORIZONS, _USUAL_STEPS, _USUAL_DECAY = 2000, 280, 0.8
_MAX_STEPS, _MAX_DECAY, _MAX_PASSES = 600, 20.0, 20
_WIDTHS = (64, 128)  # The wider from twice the usual history.
_DROPOUT = 0.2
# A window's summary tells one period from another, which invites learning each by heart.
_STEP_NOISE, _SUMMARY_NOISE = 0.1, 0.3
# How fast outputs are learned: the shift, the width, each gap, and the trust in each move.
_GAINS = (1.0, 1.0, 1.5, 0.2)
# What all rows share is learned fastest. Where the centre lies for one row is learned slowest.
_SHARED_GAIN, _CENTRE_GAIN = 5.0, 0.3
_SOFT_GAP = 4.0  # Gaps grow exponentially up to about this many times the usual, then linearly.
_CURVED = 2.0  # How far from the anchor the loss follows the target's own units.
_LEAST_STD = 0.3  # An input that varies less is not stretched to a deviation of 1.
_BODY = 6.0  # In mean absolute errors.
_NO_BOUND = 1e30

_N_GAPS = len(LEVELS) - 1
_LEVEL_WEIGHTS = np.where(LEVELS >= 0.9, 2.0, 1.0) / len(LEVELS)


@stored("panel/network")
@dataclass(frozen=True)
class QuantileNetwork:
    """It moves a window's anchor towards the simple forecasts that it trusts, and sets the gaps.

    Where its inputs lie outside all that it trained on, its median falls back to the anchor or,
    after a level shift, to the structural forecast.
    """

    inputs: Standardiser
    ensemble: Ensemble
    usual_gaps: Floats
    events: EventScale
    soft_gap: float = _SOFT_GAP
    reach: float = 8.0
    novelty: float = 4.0  # How far outside, in deviations, the move is halved.
    levels: Floats = field(default_factory=LEVELS.copy)
    name = "network"

    @property
    def curves(self) -> list[TrainingCurve]:
        return [self.ensemble.curve]

    def quantiles(self, rows: WindowRows) -> Floats:
        windows, shape = rows.windows, rows.windows.ahead.shape
        folds = None if rows.folds is None else np.repeat(rows.folds, shape[1])
        outputs = self.ensemble.outputs(self.inputs.apply(rows.x), folds)
        outside = (rows.x - rows.x.clip(self.inputs.low, self.inputs.high)) * self.inputs.gain
        familiar = 1 / (1 + np.einsum("ij,ij->i", outside, outside) / self.novelty**2)
        moves = torch.from_numpy(windows.moves.reshape(len(rows), -1)).T
        gaps, outward = (
            outputs.new_tensor(self.usual_gaps)[:, None],
            outputs.new_tensor(_outward(self.levels)),
        )
        standard = _quantiles(outputs, moves, gaps, outward, self.soft_gap).mean(0).T.numpy()
        outlook = cast(Outlook, windows.outlook)
        safe = (outlook.shifted * windows.standardised(outlook.components().sum(axis=2))).ravel()
        standard += ((1 - familiar) * (safe - standard[:, median_place(self.levels)]))[:, None]
        standard = self.events.narrowed(windows, standard.reshape(*shape, -1))
        return windows.restored(standard, self.reach)


def _outward(levels: Floats) -> Floats:
    """Return the sign with which each gap counts in each level's distance from the median."""
    n_gaps = len(levels) - 1
    return np.tril(np.ones((len(levels), n_gaps)), -1) - (np.arange(n_gaps) < median_place(levels))


def _quantiles(
    outputs: Tensor, moves: Tensor, usual_gaps: Tensor, outward: Tensor, soft_gap: float
) -> Tensor:
    """Read standard quantiles, (members, levels, rows), off outputs (members, outputs, rows)."""
    shift, width, gaps, trust = outputs.split([1, 1, len(usual_gaps), moves.shape[-2]], dim=1)
    logits = (width + gaps + np.log(np.expm1(1 / soft_gap))).clamp(min=-15)
    gaps = soft_gap * usual_gaps * nn.functional.softplus(logits)
    return shift + (trust * moves).sum(dim=1, keepdim=True) + outward @ gaps


class _QuantileHead:
    """The pinball loss of each row, in the target's units."""

    def __init__(self, targets: Floats, moves: Floats32, usual_gaps: Floats, device: str) -> None:
        counts = [1, 1, _N_GAPS, moves.shape[1]]
        gains = np.repeat(_GAINS, counts)
        self.bias = np.zeros(len(gains))
        self.gains = (
            gains * np.repeat([_CENTRE_GAIN, 1, 1, _CENTRE_GAIN], counts),
            _SHARED_GAIN * gains,
        )
        constants = usual_gaps[:, None], LEVELS[:, None], _LEVEL_WEIGHTS[:, None], _outward(LEVELS)
        self._targets, self._moves, self._gaps, self._levels, self._weights, self._outward = (
            torch.as_tensor(part, dtype=torch.float32, device=device)
            for part in (targets, moves, *constants)
        )

    def loss(self, outputs: Tensor, rows: Tensor, training: bool) -> Tensor:
        moves, known = (nn.functional.embedding(rows, x).mT for x in (self._moves, self._targets))
        y, floor, ceiling, spread, tilt, narrowing = known.contiguous().split(1, dim=1)
        quantiles = _quantiles(outputs, moves, self._gaps, self._outward, _SOFT_GAP)
        within = quantiles.clamp(-_BODY, _BODY)
        quantiles = torch.addcmul(within, quantiles - within, narrowing)
        quantiles = quantiles.maximum(floor).minimum(ceiling)
        error = _in_units(y, spread, tilt) - _in_units(quantiles, spread, tilt)
        return (error * ((self._levels - (error < 0).float()) * self._weights)).sum() / rows.numel()


def fit_network(
    examples: Examples, n_horizons: float, support: Support, settings: Settings
) -> QuantileNetwork:
    """Train each member on the folds other than its own, by pinball loss.

    ``n_horizons`` is the history's length in horizons, which says how much can be learned.
    """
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
    inputs = Standardiser.fit(probe, _LEAST_STD)
    events = EventScale(float(np.median(windows.spread.ravel()[learned])), _BODY)
    targets = _targets(examples, support, events, settings.rng(2))
    errors = events.widened(windows, targets[:, 0].reshape(is_seen.shape)).ravel()[learned]
    # Members start from the prior's gaps, or from those of the errors where these are wider.
    usual_gaps = np.maximum(np.diff(np.quantile(errors, LEVELS)), np.diff(PRIOR))
    head = _QuantileHead(
        targets, windows.moves.reshape(len(table), -1), usual_gaps, settings.device
    )
    body = Body((_WIDTHS[bool(n_horizons >= 2 * _USUAL_HORIZONS)],), "relu", dropout=(_DROPOUT,))
    noise = np.repeat(
        [_STEP_NOISE, _SUMMARY_NOISE], [windows.steps.shape[2], windows.summary.shape[1]]
    )
    training = Training("forecast network", learned, checked, schedule, noise=noise)
    ensemble = Ensemble.fit(inputs.apply(table), body, head, training, settings)
    return QuantileNetwork(inputs, ensemble, usual_gaps, events)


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


def _targets(
    examples: Examples, support: Support, events: EventScale, rng: np.random.Generator
) -> Floats:
    """Return each row's outcome and bounds on the standard scale, and what ``_in_units`` needs."""
    windows = examples.windows
    y = np.nan_to_num(windows.standardised(support.smear(examples.y, rng)))
    # A quantile below the floor gets no gradient, so only windows that have touched it have one.
    lower = np.where(windows.extremes[:, :1] == support.lower, support.lower, -np.inf)
    floor = np.maximum(windows.standardised(lower), -_NO_BOUND)
    ceiling = np.minimum(windows.standardised(windows.ceilings), _NO_BOUND)
    narrowing = events.far_spreads(windows) / windows.spread
    parts = y, floor, ceiling, windows.spread, np.tanh(windows.anchor), narrowing
    return np.stack(parts, axis=2, dtype=float).reshape(-1, len(parts))


def _in_units(standard: Tensor, spread: Tensor, tilt: Tensor) -> Tensor:
    """Return the distance from the anchor in the target's units, over one standard unit's there.

    That is ``(sinh(a + u) - sinh(a)) / (spread * cosh(a))``, where ``u = spread * standard`` and
    ``tilt = tanh(a)``. Far out it turns straight, so that no one row rules a batch.
    """
    u = spread * standard
    near = u.clamp(-_CURVED, _CURVED)
    grown = near.expm1()
    return (grown * (1 + tilt + (1 - tilt) / (1 + grown)) / 2 + 3 * (u - near)) / spread
