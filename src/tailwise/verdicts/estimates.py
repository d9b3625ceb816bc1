"""Figures that come with a 95% interval, and what may be concluded from one."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy import special

from tailwise import scores
from tailwise.arrays import Floats
from tailwise.scores.gains import dependent_units
from tailwise.verdicts.outcomes import Scored

# Scores are too skewed for Student's t to hold on fewer rows.
MIN_ROWS_FOR_A_GAIN = 10
_N_SLICES = 40  # Of a row's levels, in geometric steps towards 1.
_Z = special.ndtri(0.975)

Judgement = Literal["low", "high", "fine", "unclear"]


@dataclass(frozen=True)
class Estimate:
    """A figure and the ends of its interval. All are ``nan`` where it is not defined."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def judge(self, right: float, tolerance: float, widest: float) -> Judgement:
        """Call the figure wrong only if its whole interval misses ``right`` by ``tolerance``.

        It is "fine" only if the interval is narrower than ``widest``, and the figure is within
        the tolerance or within chance of ``right``.
        """
        if self.high < right - tolerance:
            return "low"
        if self.low > right + tolerance:
            return "high"
        is_near = abs(self.value - right) <= tolerance or self.low <= right <= self.high
        return "fine" if is_near and self.high - self.low < widest else "unclear"


def level_key(prefix: str, level: float) -> str:
    """Return the name of a figure at a level.

    Examples
    --------
    >>> level_key("coverage", 0.9), level_key("above", 0.999), level_key("above", 0.05)
    ('coverage_90', 'above_999', 'above_05')
    """
    return f"{prefix}_{f'{level:.12f}'[2:].rstrip('0'):0<2}"


def estimate_of(metrics: Mapping[str, Any], name: str) -> Estimate:
    """Read a figure and its interval back."""
    return Estimate(*(metrics.get(name + end, np.nan) for end in ("", "_low", "_high")))


def gain(rows: Scored, loss: str, level: float = 0.95) -> Estimate:
    """Return the share of the baseline's ``loss`` that the model removes; for ``mse``, of RMSE."""
    if not rows.weights.any():
        return Estimate()
    model, baseline = rows.losses[loss], rows.baseline_losses[loss]
    found = scores.gain(
        model, baseline, rows.weights, clusters=rows.clusters, time=rows.time, level=level
    )
    if len(rows) < MIN_ROWS_FOR_A_GAIN:
        found = scores.Gain(found.estimate, -np.inf, 1.0)
    return Estimate(*(1 - (1 - g) ** 0.5 if loss == "mse" else g for g in astuple(found)))


def share(rows: Scored, hits: Floats) -> Estimate:
    """Return the mean of ``hits`` in [0, 1], with Wilson's interval, which holds for rare hits.

    Dependence between the rows lowers the count that the interval is based on.
    """
    if not rows.weights.any():
        return Estimate()
    mean, count = _share_and_count(rows, hits, 0.95)
    if not count:
        return Estimate(mean, 0.0, 1.0)
    centre = (count * mean + _Z**2 / 2) / (count + _Z**2)
    half = _Z * np.sqrt(count * mean * (1 - mean) + _Z**2 / 4) / (count + _Z**2)
    return Estimate(mean, min(centre - half, mean), max(centre + half, mean))


def exact_share(rows: Scored, hits: Floats, level: float) -> Estimate:
    """Return the mean of ``hits``, with an interval that holds at levels near 1 too.

    It is Clopper and Pearson's, on the effective count of rows (Korn and Graubard, 1998).
    """
    mean, count = _share_and_count(rows, hits, level)
    reach = rows.margin(rows.weights * (hits - mean) / rows.weights.sum())
    if rows.clusters is not None and np.isclose(reach, 0):
        # Units that all agree cannot show their dependence. Each cluster at each time counts once.
        cells = {"cluster": rows.clusters, "time": rows.time}
        count = min(count, pl.DataFrame(cells).n_unique())
    return clopper_pearson(mean, count, level)


def clopper_pearson(mean: float, count: float, level: float) -> Estimate:
    """Return a share of ``count`` independent rows, which need not be whole, with its interval."""
    hits, misses, tail = count * mean, count * (1 - mean), (1 - level) / 2
    low = special.betaincinv(hits, misses + 1, tail) if hits else 0.0
    high = special.betainccinv(hits + 1, misses, tail) if misses else 1.0
    return Estimate(mean, float(low), float(high))


def count_if_calibrated(rows: Scored, normal_scores: Floats) -> float:
    """Return how many independent rows these are worth, if each row's distribution is right.

    The normal scores z then have variance 1, so two rows' correlation is 1 - E(z_i - z_j)^2 / 2,
    which the pairs within a unit show even where there is one unit. Under a Gaussian copula no
    function of z is more correlated than z is (Gebelein, 1941). With weights w that add up to 1,
    the count is 1 / (sum of w_i^2 + sum over the pairs within units of w_i w_j corr_ij).
    """
    weights = rows.weights / rows.weights.sum()
    variance = alone = weights @ weights
    units = dependent_units(len(rows), rows.clusters, rows.time)
    for unit in [np.zeros(len(rows), int)] if rows.is_one_period else units:
        size, first, second = (np.bincount(unit, weights * normal_scores**k) for k in range(3))
        variance += max(size @ size - alone - (size @ second - first @ first), 0)
    return float(1 / min(variance, 1))


def _share_and_count(rows: Scored, hits: Floats, level: float) -> tuple[float, float]:
    """Return the mean of ``hits``, and the independent rows whose interval would be as wide."""
    weights = rows.weights / rows.weights.sum()
    mean = float(np.clip(weights @ hits, 0, 1))
    count, reach = 1 / (weights @ weights), rows.margin(weights * (hits - mean), level)
    if np.isinf(reach):
        return mean, 0.0
    if reach and 0 < mean < 1:
        count = min(count, mean * (1 - mean) * (special.ndtri((1 + level) / 2) / reach) ** 2)
    return mean, count


def shortfall(rows: Scored, factors: Floats, level: float) -> float:
    """Return by how much ``factors @ y`` may fall short of its mean, by the rows' distributions.

    Under a heavy tail most samples lack the rare outcomes that make much of the mean, and cannot
    show it. So each row is capped at its quantile 1 - 1 / n, which n rows pass about once. The mean
    above the caps is all allowed for, and the capped sum is taken as normal.
    """
    if rows.distribution is None:
        return 0.0
    predicted, factors = rows.distribution[rows.positions], factors / rows.scale
    edges = 1 - np.geomspace(1, 1 / (len(rows) + 1), _N_SLICES)
    quantiles = predicted.quantile(np.r_[(edges[1:] + edges[:-1]) / 2, edges[-1]])
    chances = np.diff(np.r_[edges, 1])
    variances = (quantiles - (quantiles @ chances)[:, None]) ** 2 @ chances
    unseen = factors @ predicted.expected_excess(quantiles[:, -1])
    return float(unseen + special.ndtri((1 + level) / 2) * np.sqrt(factors**2 @ variances))


def bias(rows: Scored, point: Floats, level: float = 0.95, by_model: bool = False) -> Estimate:
    """Return by what share the predictions' total passes the actual one, in the target's units.

    With ``by_model`` the interval also allows for a ``shortfall`` of the actual total.
    """
    weights = rows.weights * rows.scale
    value = scores.point_errors(rows.y, point, weights).bias
    if np.isnan(value):
        return Estimate()
    size = np.abs(rows.y)
    reach = rows.margin(weights * (point - rows.y - value * size) / (weights @ size), level)
    # One huge outcome drags the bias towards -1, and leaves small residuals about that value.
    about_0 = rows.margin(weights * (point - rows.y) / (weights @ size), level) if value < 0 else 0
    short = shortfall(rows, weights, level) / (weights @ size) if by_model and value > 0 else 0
    return Estimate(value, value - max(reach, float(short)), value + max(reach, about_0))


def slope(rows: Scored, point: Floats, level: float = 0.95, by_model: bool = False) -> Estimate:
    """Return the least-squares slope of actual on predicted, both for each unit of exposure.

    It is 1 for the true conditional mean, and 2 if that is shrunk halfway to the overall mean.
    ``by_model`` is as for ``bias``.
    """
    weights = rows.weights * rows.exposure
    x, y = rows.rate(point), rows.rate(rows.y)
    seen = x[weights > 0]
    # Rates that differ only by the rounding of a division are one rate.
    if len(seen) < 3 or np.ptp(seen) <= 1e-12 * np.abs(seen).max():
        return Estimate()
    x, y = x - np.average(x, weights=weights), y - np.average(y, weights=weights)
    pull = weights * x / (weights @ x**2)
    value = float(pull @ y)
    # Each residual is taken as if its row had been left out: the largest predictions draw the
    # line towards themselves, and would hide their own error.
    left_to_others = 1 - pull * x - weights / weights.sum()
    if left_to_others.min() <= 0:
        return Estimate(value, -np.inf, np.inf)
    reach = rows.margin(pull * (y - value * x) / left_to_others, level)
    # A sample that lacks the rare huge outcomes has too low a slope, and residuals too small to
    # show it. Those about a slope of 1 shrink less, and those of all the rows pooled hardly at all.
    upwards = reach
    if value < 1:
        pooled = np.mean((weights * (y - x) ** 2)[weights > 0]) / (weights @ x**2)
        about_1 = rows.margin(pull * (y - x) / left_to_others, level)
        upwards = max(reach, about_1, special.ndtri((1 + level) / 2) * pooled**0.5)
        if by_model:
            upwards = max(upwards, shortfall(rows, rows.rate(pull), level))
    return Estimate(value, value - reach, value + upwards)


def lorenz_curve(rows: Scored, by: Floats) -> tuple[Floats, Floats]:
    """Return the running shares of exposure and of the actual total, lowest ``by`` first."""
    place = np.unique(rows.rate(by), return_inverse=True)[1]
    exposure, actual = (
        np.r_[0, np.bincount(place, rows.weights * values).cumsum()]
        for values in (rows.exposure, rows.y)
    )
    return exposure / exposure[-1], actual / actual[-1]


def gini(rows: Scored, by: Floats) -> float:
    """Return twice the area between the Lorenz curve and the diagonal; 0 is a random order."""
    if (rows.y < 0).any() or not rows.weights @ (rows.y * rows.exposure):
        return np.nan
    exposure, actual = lorenz_curve(rows, by)
    return float(1 - 2 * np.trapezoid(actual, exposure))
