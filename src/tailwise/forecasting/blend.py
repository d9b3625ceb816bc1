"""The default model: the network and the baselines, weighted and calibrated on held-out origins."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import Distribution
from tailwise.forecasting.baselines import Baseline
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.network import Network, fit_network
from tailwise.forecasting.quantiles import LEVELS, MEDIAN, PRIOR, Targets, as_distribution
from tailwise.forecasting.windows import Windows
from tailwise.models.base import Settings, TrainingCurve
from tailwise.storage import stored

_N_CHECKED_ROWS = 16_000
_STRETCHES = np.geomspace(0.7, 2.0, 13, dtype=np.float32)
# No stretch counts as this many outcomes beyond each level.
_PRIOR_OUTCOMES = 10.0


@stored
@dataclass(frozen=True)
class Blend:
    """Each baseline pulls the network's quantiles towards its own, by its weight and its trust."""

    network: Network | None  # None where the history is too short to learn from.
    baselines: list[Baseline]
    weights: Floats32
    stretch: Floats32  # Of each level's distance from the median.
    lower: float

    @property
    def curves(self) -> list[TrainingCurve]:
        return [self.network.curve] if self.network else []

    @property
    def shares(self) -> dict[str, float]:
        """Each member's weight, where every baseline is trusted."""
        names = [baseline.name for baseline in self.baselines]
        own = {"network" if self.network else "simple_blend": 1 - float(self.weights.sum())}
        return own | dict(zip(names, self.weights.tolist(), strict=True))

    def quantiles(self, windows: Windows, folds: Ints | None = None) -> Floats32:
        """Return standard quantiles, (n, S, levels); with ``folds``, from unseen data's members."""
        if self.network is None:
            return np.broadcast_to(PRIOR, (*windows.anchor.shape, len(LEVELS)))
        quantiles = self.network.predict(windows, folds)
        quantiles += np.tensordot(self.weights, self._pulls(windows, quantiles), 1)
        return _stretched(quantiles, self.stretch)

    def predict(self, windows: Windows, folds: Ints | None = None) -> Distribution:
        return as_distribution(windows, self.quantiles(windows, folds), self.lower)

    def point(self, windows: Windows) -> None:
        return None

    def _pulls(self, windows: Windows, quantiles: Floats32) -> Floats32:
        pulls = [
            b.trust(windows)[..., None] * (b.quantiles(windows) - quantiles) for b in self.baselines
        ]
        return np.stack(pulls)


def fit_blend(
    examples: Examples | None, baselines: list[Baseline], lower: float, settings: Settings
) -> Blend:
    """Train the network, then weigh and calibrate on what each member did not train on."""
    no_weights, no_stretch = np.zeros(len(baselines), np.float32), np.ones(len(LEVELS), np.float32)
    blend = Blend(None, baselines, no_weights, no_stretch, lower)
    if examples is None or not examples.fills_folds:
        return blend
    targets = Targets.of(examples, lower)
    network = fit_network(examples, targets, settings)
    checked = settings.rng(3).permutation(len(examples))[: _N_CHECKED_ROWS // examples.y.shape[1]]
    examples, targets = examples[checked], targets[checked]
    held_out = network.predict(examples.windows, examples.folds)
    pulls = blend._pulls(examples.windows, held_out)
    weights = best_weights(targets, held_out, pulls)
    stretch = _best_stretch(targets, held_out + np.tensordot(weights, pulls, 1))
    return replace(blend, network=network, weights=weights, stretch=stretch)


def best_weights(targets: Targets, start: Floats32, pulls: Floats32) -> Floats32:
    """Minimise the loss of ``start + weights @ pulls``, with weights that sum to 1 at most."""
    flat = pulls.reshape(len(pulls), -1)
    first = targets.loss_and_slope(start)[0] or 1.0

    def loss(weights: Floats) -> tuple[float, Floats]:
        moved = start + (weights.astype(np.float32) @ flat).reshape(start.shape)
        value, slope = targets.loss_and_slope(moved)
        return value / first, (flat @ slope.ravel()).astype(float) / first

    found = optimize.minimize(
        loss,
        np.zeros(len(pulls)),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(pulls),
        constraints=optimize.LinearConstraint(np.ones(len(pulls)), ub=1),
        options={"ftol": 1e-5, "maxiter": 20},
    )
    weights = np.clip(found.x, 0, 1)
    return (weights / max(weights.sum(), 1)).astype(np.float32)


def _best_stretch(targets: Targets, quantiles: Floats32) -> Floats32:
    losses = np.array([targets.losses(_stretched(quantiles, factor)) for factor in _STRETCHES])
    n_beyond = (targets.weights > 0).sum() * np.minimum(LEVELS, 1 - LEVELS)
    # Where quantiles sit on the floor no stretch is better, and then none is made.
    best = _STRETCHES[(losses * (1 + 1e-3 * np.abs(np.log(_STRETCHES)))[:, None]).argmin(axis=0)]
    return (best ** (n_beyond / (n_beyond + _PRIOR_OUTCOMES))).astype(np.float32)


def _stretched(quantiles: Floats32, stretch: Floats32) -> Floats32:
    median = quantiles[..., MEDIAN, None]
    return median + (quantiles - median) * stretch
