"""The default model: the network and the baselines, weighted and calibrated on held-out origins."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Settings, TrainingCurve
from tailwise.forecasting.baselines import Baseline
from tailwise.forecasting.examples import Amount, Examples
from tailwise.forecasting.network import Network, fit_network
from tailwise.forecasting.quantiles import LEVELS, MEDIAN, PRIOR, Checks, as_distribution
from tailwise.forecasting.support import Support
from tailwise.forecasting.windows import BASELINES, Windows
from tailwise.storage import stored

_N_CHECKED_ROWS = 12_000
_STRETCH_RANGE = (0.7, 2.0)
_IS_OUTER = (LEVELS <= 0.1) | (LEVELS >= 0.9)
# No stretch counts as this many outcomes beyond each level.
_PRIOR_OUTCOMES = 10.0
# Each check is of one member, and their mean errs less. So it needs only these shares of the help
# from the baselines, and of the widening, that a member does.
_HELP_SHARE, _WIDENING_SHARE = 0.25, 0.5
# With under three cycles of history, the network has met each turn of the season once at most,
# and no backtest can check it there. The forecast then moves this share of the way to seasonal
# naive, and this share of their disagreement counts as error.
_UNTESTED_PULL, _UNTESTED_ERROR = 0.4, 0.7
# On little history even the checks are too hopeful. The prior then keeps up to this share, which
# halves at this many horizons. Errors within a window understate those after it.
_PRIOR_SHARE, _PRIOR_HORIZONS, _PRIOR_WIDTH = 0.45, 60, 1.2


@stored("panel/blend")
@dataclass(frozen=True)
class Blend:
    """Each baseline pulls the network's quantiles towards its own, by its weight and its trust."""

    network: Network | None  # None where the history is too short to learn from.
    baselines: list[Baseline]
    weights: Floats
    stretch: Floats  # Of each level's distance from the median.
    prior_share: float  # Of the simple forecasts' own blend, which needs no learning.
    doubt: float  # 1 for two cycles of history or fewer, and 0 from three.
    support: Support

    @property
    def curves(self) -> list[TrainingCurve]:
        return [self.network.curve] if self.network else []

    @property
    def shares(self) -> dict[str, float]:
        """Each member's weight, where every baseline is trusted."""
        learned = {"network": max(1 - float(self.weights.sum()), 0)}
        learned |= zip(BASELINES, self.weights.tolist(), strict=True)
        shares = {name: share * (1 - self.prior_share) for name, share in learned.items()}
        return shares | {"simple_blend": self.prior_share}

    def quantiles(self, windows: Windows, folds: Ints | None = None) -> Floats:
        """Return quantiles, (n, S, levels). With ``folds``, the member that never saw each one."""
        prior = windows.restored(_PRIOR_WIDTH * PRIOR)
        if self.network is None:
            return prior
        quantiles = windows.restored(self.network.predict(windows, folds))
        pulls = self.pulls(windows, quantiles)
        quantiles += np.tensordot(self.weights, pulls, 1)
        median = quantiles[..., MEDIAN, None]
        gaps = (quantiles - median) * self.stretch
        apart = self.doubt * pulls[BASELINES.index("seasonal_naive"), ..., MEDIAN, None]
        gaps = np.copysign(np.hypot(gaps, _UNTESTED_ERROR * apart * PRIOR), PRIOR)
        quantiles = median + _UNTESTED_PULL * apart + gaps
        floors = self.support.floors(windows)[..., None]
        return quantiles + self.prior_share * pull(quantiles, prior, floors)

    def predict(self, windows: Windows, folds: Ints | None = None) -> Distribution:
        return as_distribution(windows, self.quantiles(windows, folds), self.support)

    def point(self, windows: Windows) -> None:
        return None

    def pulls(self, windows: Windows, own: Floats) -> Floats:
        """Return how far each baseline would move ``own`` at full weight."""
        floors = self.support.floors(windows)[..., None]
        return np.stack(
            [
                b.trust(windows)[..., None] * pull(own, b.quantiles(windows), floors)
                for b in self.baselines
            ]
        )


def pull(own: Floats, other: Floats, floors: Floats) -> Floats:
    """Return ``other - own``. A quantile on the floor stays, so that a mass at zero survives."""
    return np.where(own > floors, np.maximum(other, floors) - own, 0)


def fit_blend(
    examples: Examples | None,
    amount: Amount,
    baselines: list[Baseline],
    support: Support,
    settings: Settings,
) -> Blend:
    """Train the network, then weigh and calibrate on what each member did not train on."""
    doubt = float(np.clip(3 - amount.n_cycles, 0, 1))
    blend = Blend(
        None, baselines, np.zeros(len(baselines)), np.ones(len(LEVELS)), 1.0, doubt, support
    )
    if examples is None or not examples.fills_folds:
        return blend
    network, rng = fit_network(examples, amount.n_horizons, support, settings), settings.rng(3)
    n_windows = _N_CHECKED_ROWS // examples.y.shape[1]
    waits = rng.standard_exponential(len(examples)) / examples.relevance[:, 0]
    examples = examples[np.argsort(waits)[:n_windows]]
    checks, windows = Checks.of(examples, support, rng), examples.windows
    held_out = windows.restored(network.predict(windows, examples.folds))
    held_out, pulls = held_out[checks.seen], blend.pulls(windows, held_out)[:, checks.seen]
    weights = _best_weights(checks, held_out, pulls)
    # A network that the checks reject outright gets no such allowance.
    weights *= _HELP_SHARE + (1 - _HELP_SHARE) * weights.sum()
    stretch = _stretch(checks, held_out + np.tensordot(weights, pulls, 1))
    share = _PRIOR_SHARE / (1 + amount.n_horizons / _PRIOR_HORIZONS)
    return replace(blend, network=network, weights=weights, stretch=stretch, prior_share=share)


def _best_weights(checks: Checks, start: Floats, pulls: Floats) -> Floats:
    """Minimise the loss of ``start + weights @ pulls``, with weights that sum to 1 at most."""
    first = checks.loss_and_slope(start)[0] or 1.0

    def loss(weights: Floats) -> tuple[float, Floats]:
        value, slope = checks.loss_and_slope(start + np.tensordot(weights, pulls, 1))
        return value / first, np.tensordot(pulls, slope, 2) / first

    found = optimize.minimize(
        loss,
        np.zeros(len(pulls)),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(pulls),
        constraints=optimize.LinearConstraint(np.ones(len(pulls)), ub=1),
        options={"ftol": 1e-5, "maxiter": 15},
    )
    weights = np.clip(found.x, 0, 1)
    return weights / max(weights.sum(), 1)


def _stretch(checks: Checks, quantiles: Floats) -> Floats:
    """Return the factor for each level that leaves the right share of outcomes beyond it."""
    stretch, median = np.ones(len(LEVELS)), quantiles[:, MEDIAN]
    for place in np.flatnonzero(_IS_OUTER):
        level, own = LEVELS[place], quantiles[:, place]
        rows = np.flatnonzero((own > checks.lower) & (own != median))
        if rows.size:
            reaches = (checks.y[rows, 0] - median[rows]) / (own - median)[rows]
            gaps = np.abs(own - median)[rows] / checks.sizes[rows]
            # Rows with almost no band would otherwise decide how far the upper tail reaches.
            weights = checks.relevance[rows] * (np.sqrt(gaps) if level > 0.5 else 1)
            share = max(level, 1 - level)
            needed = np.quantile(reaches, share, weights=weights, method="inverted_cdf")
            n_beyond = len(rows) * (1 - share)
            trust = n_beyond / (n_beyond + _PRIOR_OUTCOMES)
            stretch[place] = np.clip(needed, *_STRETCH_RANGE) ** trust
    stretch = np.interp(LEVELS, LEVELS[_IS_OUTER], stretch[_IS_OUTER])
    return np.minimum(stretch, stretch**_WIDENING_SHARE)
