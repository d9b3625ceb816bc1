"""Format 1's forecasters, from their windows on."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from scipy import special

from tailwise.arrays import Bools, Floats, Floats32, Ints
from tailwise.distribution import Curve, Distribution
from tailwise.engine.dataset import Model, Rows, TrainingCurve
from tailwise.forecasting.pretrained import load_pipeline
from tailwise.forecasting.windows import WindowRows, Windows
from tailwise.format1.rounding import rounded
from tailwise.format1.windows.reader import BASELINES, ContextWindows
from tailwise.recipes.scaling import Scaling
from tailwise.recipes.task import Predictor
from tailwise.storage import stored

_LEVELS = np.array(
    [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 0.997]
)
_MEDIAN, _N_GAPS = 6, 14
_PRIOR = special.logit(_LEVELS) / np.log(4)
_OUTWARD = np.triu(np.ones((_N_GAPS, len(_LEVELS))), 1) - (np.arange(_N_GAPS) < _MEDIAN)[:, None]
_SOFT_GAP, _REACH = 4.0, 5.0
_TRUST_SHARPNESS = 6
_UNTESTED_PULL, _UNTESTED_ERROR, _PRIOR_WIDTH = 0.4, 0.7, 1.2
_ROUNDING, _GRID_TOLERANCE = 1e-10, 1e-6


@stored("format1/panel-support")
@dataclass(frozen=True)
class FloorAndGrid:
    lower: float
    step: float

    def floors(self, windows: Windows) -> Floats:
        """Return each window's lower bound, (n, 1)."""
        return np.where(windows.extremes[:, :1] < 0, -np.inf, self.lower)

    def confine(self, distribution: Distribution, windows: Windows) -> Distribution:
        """Move the probability below the floor onto it, and round counts."""
        n_steps, curve = windows.ahead.shape[1], distribution.curve
        floors = np.repeat(self.floors(windows), n_steps)
        if (-curve.low.bound < floors).any():
            curve = Curve.through(
                curve.values, np.maximum(-curve.low.bound, floors), curve.high.bound
            )
        plain = replace(
            distribution, curve=curve, atoms=np.maximum(distribution.atoms, floors[:, None])
        )
        if not self.step:
            return plain
        on_grid = replace(plain, curve=rounded(curve, self.step, 0.0))
        is_off = np.repeat(~_is_multiple(windows.extremes, self.step).all(axis=1), n_steps)
        if not is_off.any():
            return on_grid
        return Distribution.concatenate([on_grid, plain])[
            np.arange(len(plain)) + len(plain) * is_off
        ]


def _is_multiple(values: Floats, step: float) -> Bools:
    counts = values / step
    return np.abs(counts - np.rint(counts)) < _GRID_TOLERANCE


@stored("format1/panel-network")
@dataclass(frozen=True)
class GapNetwork:
    """One hidden layer, which gives a shift and the gaps between quantiles."""

    weights: list[Floats32]
    low: Floats32
    high: Floats32
    curve: TrainingCurve

    def predict(self, windows: Windows, folds: Ints | None) -> Floats:
        w1, b1, w2, b2, usual_gaps = self.weights
        out = np.maximum(np.clip(windows.table(), self.low, self.high) @ w1 + b1, 0) @ w2 + b2
        shift, width, gaps, trust = np.split(out, [1, 2, 2 + _N_GAPS], axis=2)
        logits = np.maximum(width + gaps + np.log(np.expm1(1 / _SOFT_GAP)), -15)
        moved = (trust * windows.moves.reshape(out.shape[1], -1)).sum(axis=2, keepdims=True)
        each = shift + moved + usual_gaps * _SOFT_GAP * np.logaddexp(0, logits) @ _OUTWARD
        each = each.reshape(len(out), *windows.ahead.shape, -1)
        return each.mean(axis=0) if folds is None else each[folds, np.arange(len(folds))]


@stored("format1/panel-baseline")
@dataclass(frozen=True)
class SimpleForecast:
    name: str
    shape: Floats
    support: FloorAndGrid

    def point(self, windows: Windows) -> Floats:
        return self._forecast(windows)[0]

    def quantiles(self, windows: Windows, folds: Ints | None = None) -> Floats:
        point, width = self._forecast(windows)
        return point[..., None] + width[..., None] * self.shape

    def trust(self, windows: Windows) -> Floats:
        error = windows.baselines[:, :, BASELINES.index(self.name), 1]
        return np.maximum(error, 1, dtype=float) ** -_TRUST_SHARPNESS

    def _forecast(self, windows: Windows) -> tuple[Floats, Floats]:
        point, error = np.moveaxis(windows.baselines[:, :, BASELINES.index(self.name)], -1, 0)
        at = windows.anchor + windows.spread * point
        return windows.unit * np.sinh(at), windows.unit * np.cosh(at) * windows.spread * error


@stored("format1/panel-blend")
@dataclass(frozen=True)
class PulledNetwork:
    """The network, moved towards each baseline and then towards a prior."""

    network: GapNetwork | None
    baselines: list[SimpleForecast]
    weights: Floats
    stretch: Floats
    prior_share: float
    doubt: float
    support: FloorAndGrid

    def quantiles(self, windows: Windows, folds: Ints | None = None) -> Floats:
        prior = windows.restored(_PRIOR_WIDTH * _PRIOR, _REACH)
        if self.network is None:
            return prior
        floors = self.support.floors(windows)[..., None]
        own = windows.restored(self.network.predict(windows, folds), _REACH)
        pulls = np.stack(
            [
                b.trust(windows)[..., None] * _pull(own, b.quantiles(windows), floors)
                for b in self.baselines
            ]
        )
        own += np.tensordot(self.weights, pulls, 1)
        median = own[..., _MEDIAN, None]
        apart = self.doubt * pulls[BASELINES.index("seasonal_naive"), ..., _MEDIAN, None]
        gaps = np.hypot((own - median) * self.stretch, _UNTESTED_ERROR * apart * _PRIOR)
        own = median + _UNTESTED_PULL * apart + np.copysign(gaps, _PRIOR)
        return own + self.prior_share * _pull(own, prior, floors)


@stored("format1/panel-pretrained")
@dataclass(frozen=True)
class PulledToChronos:
    blend: PulledNetwork
    name: str
    weight: float

    def quantiles(self, windows: Windows, folds: Ints | None = None) -> Floats:
        own = self.blend.quantiles(windows, folds)
        if folds is not None:  # Dependence was learned without it.
            return own
        levels = np.array(load_pipeline(self.name).quantiles)
        weights = np.array([np.interp(_LEVELS, levels, unit) for unit in np.eye(len(levels))])
        theirs = _chronos_quantiles(self.name, cast(ContextWindows, windows)) @ weights
        last = np.searchsorted(_LEVELS, levels[-1], side="right") - 1
        theirs[..., last:] += own[..., last:] - own[..., last, None]
        return own + self.weight * _pull(own, theirs, self.blend.support.floors(windows)[..., None])


@stored("format1/panel-quantiles")
@dataclass(frozen=True)
class QuantileForecast(Model):
    """Any of the three above, as a model."""

    source: Any
    support: FloorAndGrid
    own_curves: list[TrainingCurve]

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.own_curves

    def point(self, rows: Rows) -> Floats | None:
        if not isinstance(self.source, SimpleForecast):
            return None
        windows = cast(WindowRows, rows).windows
        return np.maximum(self.source.point(windows), self.support.floors(windows)).ravel()

    def predict(self, rows: Rows) -> Distribution:
        assert isinstance(rows, WindowRows)
        windows, quantiles = rows.windows, self.source.quantiles(rows.windows, rows.folds)
        lowest, highest = windows.extremes.T
        flat = np.flatnonzero(lowest == highest)
        value, own = lowest[flat, None, None], quantiles[flat]
        own = np.where(np.abs(own - value) < _ROUNDING * windows.unit[flat, None], value, own)
        quantiles[flat] = np.where(_LEVELS < 0.5, np.minimum(own, value), np.maximum(own, value))
        quantiles[flat, :, _MEDIAN] = value[..., 0]
        floors = np.repeat(self.support.floors(windows), quantiles.shape[1])
        plain = Distribution.from_quantiles(_LEVELS, quantiles.reshape(-1, len(_LEVELS)), floors)
        return self.support.confine(plain, windows)


@stored("format1/panel-recipe")
@dataclass(frozen=True)
class StandardRecipe(Model):
    """A recipe whose bands are on the standard scale."""

    predictor: Predictor
    scaling: Scaling
    bands: Model
    support: FloorAndGrid

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.predictor.curves

    def point(self, rows: Rows) -> Floats:
        return self.scaling.restore(rows, self.predictor.predict(rows))

    def predict(self, rows: Rows) -> Distribution:
        origin, size = self.scaling.frame(rows)
        standard = self.bands.predict(Rows(cast(Floats32, self.predictor.predict(rows)[:, None])))
        return self.support.confine(standard.scaled(size, origin), cast(WindowRows, rows).windows)


def _chronos_quantiles(name: str, windows: ContextWindows) -> np.ndarray:
    """Return the model's own quantiles in the target's units, (n, S, its levels)."""
    # It works in float32, so a narrow band far from zero is centred first.
    centre, unit = windows.offset[:, :1], windows.unit
    contexts = ((windows.context - centre) / unit).astype(np.float32)
    inputs = [torch.from_numpy(row[np.isfinite(row).argmax() :]) for row in contexts]
    parts = load_pipeline(name).predict(inputs, int(windows.ahead.max()), batch_size=64)
    by_step = torch.cat(parts).mT.float().numpy()
    values = np.take_along_axis(by_step, windows.ahead[..., None] - 1, axis=1)
    return np.sort(values, axis=2) * unit[..., None] + centre[..., None]


def _pull(own: Floats, other: Floats, floors: Floats) -> Floats:
    return np.where(own > floors, np.maximum(other, floors) - own, 0)
