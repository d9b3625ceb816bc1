"""How the target's level moves in time, once the other columns are allowed for.

Each period's level is the sum of a straight line, a random walk, a wandering slope, a yearly wave
and noise of its own: a structural time series (Harvey 1989). The size of each part has a prior with
a spike at zero, and the answer is the average over all their combinations.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Floats32
from tailwise.storage import stored

_N_PERIODS, _MIN_PERIOD_ROWS, _MIN_PERIODS = 24, 10, 3
_RIDGE = 10.0
_STILL = 0.8  # The prior chance that the level does not move at all.
# The deviations tried for each part over the whole span, in those of the levels, and their priors.
_LINE = {0: 0.5, 3: 0.5}
_WALK = {0: 0.5, 0.25: 0.125, 0.6: 0.125, 1.5: 0.125, 4: 0.125}
_BEND = {0: 0.7, 2: 0.15, 8: 0.15}
_WAVE = {0: 0.5, 0.5: 0.5}
_NOISE = {0: 0.5, 0.1: 0.15, 0.3: 0.15, 0.8: 0.2}


@stored("trend")
@dataclass(frozen=True)
class Trend:
    """Time counts in spans of the training data, and is 0 at its end."""

    times: Floats
    levels: Floats
    slope: float
    variances: Floats  # Past the end, the level's variance is this polynomial in time.

    def level(self, times: Floats) -> Floats:
        """Return the level, which is the mean one where a time is missing."""
        levels = np.interp(times, self.times, self.levels) + self.slope * np.maximum(times, 0)
        return np.nan_to_num(levels)

    def variance(self, times: Floats) -> Floats:
        return np.where(times > 0, np.polynomial.polynomial.polyval(times, self.variances), 0)

    def unfollowed(self) -> "Trend":
        """Return the trend of a model that does not continue it, and errs by that much more."""
        missed = np.array([0, 0, self.slope**2, 0])
        return replace(self, levels=0 * self.levels, slope=0.0, variances=self.variances + missed)


def fit_trend(
    times: Floats, z: Floats, x: Floats32, weights: Floats, year: float | None, are_ratios: bool
) -> Trend | None:
    """Return the trend of ``z``, or None if no movement is likelier than some.

    ``x`` holds the other columns, standardised. ``year`` is its length, if a feature follows it.
    Where ``z`` holds ``are_ratios`` to the mean, the trend is that of their mean's log.
    """
    if (n_periods := min(len(z) // _MIN_PERIOD_ROWS, _N_PERIODS)) < _MIN_PERIODS:
        return None
    edges = np.quantile(times, np.arange(1, n_periods) / n_periods)
    periods = np.unique(np.searchsorted(edges, times), return_inverse=True)[1]
    if periods.max() + 1 < _MIN_PERIODS:
        return None
    shares = (periods == np.arange(periods.max() + 1)[:, None]) * weights
    shares /= shares.sum(axis=1, keepdims=True)
    # The other columns' effects are learned within periods, so that none can stand in for time.
    within = (x - (shares @ x)[periods]).astype(np.float32) * np.sqrt(weights, dtype=np.float32)[
        :, None
    ]
    rest = (z - (shares @ z)[periods]) * np.sqrt(weights)
    effects = np.linalg.solve(within.T @ within + _RIDGE * np.eye(x.shape[1]), within.T @ rest)
    adjusted = z - (x - np.average(x, axis=0, weights=weights)) @ effects
    levels = shares @ adjusted
    noise = np.square(shares).sum(axis=1) * np.average(
        (adjusted - levels[periods]) ** 2, weights=weights
    )
    if are_ratios:
        levels = np.maximum(levels, np.sqrt(noise))
        levels, noise = np.log(levels), noise / levels
    return _smooth(shares @ times, levels - levels.mean(), noise, year)


def _smooth(times: Floats, levels: Floats, noise: Floats, year: float | None) -> Trend | None:
    if not (unit := np.sqrt(levels.var() + noise.mean())):
        return None
    grids = _LINE, _WALK, _BEND, _WAVE if year else {0: 1.0}, _NOISE
    sizes = (unit * np.array(list(product(*grids)))) ** 2
    prior = np.log(list(product(*(grid.values() for grid in grids)))).sum(axis=1)
    is_still = ~sizes[:, [0, 1, 2, 4]].any(axis=1)
    for part, chance in ((is_still, _STILL), (~is_still, 1 - _STILL)):
        prior[part] += np.log(chance) - special.logsumexp(prior[part])
    # The level is wanted at the start, in each period, at the end, and one span later.
    at, seen = np.r_[-1, times, 0, 1], slice(1, -2)
    early, late = np.minimum.outer(at, at) + 1, np.maximum.outer(at, at) + 1
    turns = 2 * np.pi * (late - early) / (year or 1)
    kernels = np.stack(
        [
            early * late,
            early,
            early**2 * (3 * late - early) / 6,
            np.cos(turns) + np.cos(2 * turns) / 4,
            np.eye(len(at)),
        ]
    )
    # The overall level has a vague prior, and a sliver of noise keeps exact data solvable.
    moving = np.tensordot(sizes[:, :3], kernels[:3], 1) + 100 * unit**2
    observed = (moving + np.tensordot(sizes[:, 3:], kernels[3:], 1))[:, seen, seen]
    observed += np.diag(noise + 1e-6 * unit**2)
    inverses = np.linalg.inv(observed)
    evidence = -(np.linalg.slogdet(observed)[1] + inverses @ levels @ levels) / 2
    chances = special.softmax(evidence + prior)
    if chances[is_still].sum() > 0.5:
        return None
    means = (moving[:, :, seen] @ (inverses @ levels)[..., None])[..., 0]
    ends = moving[:, -2:, seen]
    doubts = moving[:, -2:, -2:] - ends @ inverses @ ends.mT
    slopes, (_, walk, bend, _, own) = means[:, -1] - means[:, -2], chances @ sizes
    slope = float(chances @ slopes)
    # A span later, the level has moved by its slope, by the walk, and by the slope's own walk.
    rise = chances @ (doubts @ [-1, 1] @ [-1, 1] + (slopes - slope) ** 2) - walk - bend / 3
    start = own + chances @ (doubts[:, 0, 0] + (means[:, -2] - chances @ means[:, -2]) ** 2)
    return Trend(
        at[:-1], (chances @ means)[:-1], slope, np.array([start, walk, max(rise, 0), bend / 3])
    )
