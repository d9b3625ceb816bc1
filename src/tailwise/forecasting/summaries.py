"""The laws of sums, peaks and troughs: their shape from paths, and the rest from their parts."""

from collections.abc import Iterable

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES, Curve, Distribution
from tailwise.distribution.curve import EMPIRICAL_MAX_XI
from tailwise.distribution.grid import GridCurve

#: Some rows at a time, with their draws: (rows, paths).
Draws = Iterable[tuple[Ints, Floats]]

# How a mean is moved: each knot is read this many normal scores further, times one share. Draws
# miss the mean mostly by too many or too few large values, so the top moves most.
_TILT = 0.1 + np.maximum(SCORES, 0) ** 2 / 8
_MAX_SHARE, _N_SECANT_STEPS = 3.0, 5


def sums_of(parts: Distribution, owners: Ints, draws: Draws) -> Distribution:
    """Return the law of each owner's sum, which has its ``parts``' summed mean, bounds and grid."""
    lower, upper, mean = (
        np.bincount(owners, x).astype(float) for x in (*_bounds(parts), parts.mean())
    )
    steps = _grid_steps(parts, owners)
    if not steps.any() and not (parts.curve.values % 1).any():
        # Format 1 rounds a count's knots, and its sums answer as they were drawn.
        drawn = [Distribution.from_draws(block, lower[own], upper[own]) for own, block in draws]
        return Distribution.concatenate(drawn)
    return Distribution.concatenate(
        [_with_mean(block, lower[own], upper[own], steps[own], mean[own]) for own, block in draws]
    )


def extremes_of(parts: Distribution, n_steps: int, pick: np.ufunc, draws: Draws) -> Distribution:
    """Read the paths, but let no quantile of a peak fall short of a single step's."""
    lower, upper = (pick.reduce(x.reshape(-1, n_steps), axis=1) for x in _bounds(parts))
    steps, found = _grid_steps(parts, np.arange(len(parts)) // n_steps), []
    for own, block in draws:
        drawn = Distribution.from_draws(block, lower[own], upper[own]).curve.values
        each = parts[(own[:, None] * n_steps + np.arange(n_steps)).ravel()].at_scores(SCORES[None])
        knots = pick(drawn, pick.reduce(each.reshape(len(own), n_steps, -1), axis=1))
        found.append(_law(Curve.through(knots, lower[own], upper[own]), steps[own]))
    return Distribution.concatenate(found)


def _with_mean(
    draws: Floats, lower: Floats, upper: Floats, steps: Floats, mean: Floats
) -> Distribution:
    """Move the draws' ranks, and not their values, so that ties such as a mass at zero stay."""
    drawn = Distribution.from_draws(draws, lower, upper)
    start = drawn.curve.values

    def law(knots: Floats) -> Distribution:
        knots = np.maximum.accumulate(knots, axis=1)
        return _law(Curve.through(knots, lower, upper, EMPIRICAL_MAX_XI), steps)

    before, missed = np.zeros(len(mean)), mean - law(start).mean()
    move = drawn.at_scores(SCORES + np.sign(missed)[:, None] * _TILT) - start
    share = before + 0.2
    for _ in range(_N_SECANT_STEPS):
        miss = mean - law(start + share[:, None] * move).mean()
        step = np.divide(miss, missed - miss, out=np.zeros_like(miss), where=miss != missed)
        before, share, missed = share, (share + step * (share - before)).clip(0, _MAX_SHARE), miss
    return law(start + share[:, None] * move)


def _law(curve: Curve, steps: Floats) -> Distribution:
    plain = Distribution.from_curve(curve)
    return plain.on_grid(steps) if steps.any() else plain


def _bounds(parts: Distribution) -> tuple[Floats, Floats]:
    ends = np.column_stack([-parts.curve.low.bound, parts.curve.high.bound, parts.atoms])
    return ends.min(axis=1), ends.max(axis=1)


def _grid_steps(parts: Distribution, owners: Ints) -> Floats:
    """Return the step of the grid that all of each owner's parts lie on, or 0."""
    least, most = np.full(owners.max() + 1, np.inf), np.zeros(owners.max() + 1)
    if isinstance(parts.curve, GridCurve):
        np.minimum.at(least, owners, parts.curve.step)
        np.maximum.at(most, owners, parts.curve.step)
    return np.where(least == most, most, 0)
