"""Figures that come with a 95% interval, and what may be concluded from one."""

from dataclasses import astuple, dataclass
from typing import Literal

import numpy as np
from scipy import special

from tailwise import scores
from tailwise.arrays import Floats
from tailwise.verdicts.outcomes import Scored

# Scores are too skewed for Student's t to hold on fewer rows.
MIN_ROWS_FOR_A_GAIN = 10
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


def gain(rows: Scored, loss: str) -> Estimate:
    """Return the share of the baseline's ``loss`` that the model removes; for ``mse``, of RMSE."""
    if not rows.weights.any():
        return Estimate()
    model, baseline = rows.losses[loss], rows.baseline_losses[loss]
    found = scores.gain(model, baseline, rows.weights, clusters=rows.clusters, time=rows.time)
    if len(rows) < MIN_ROWS_FOR_A_GAIN:
        found = scores.Gain(found.estimate, -np.inf, 1.0)
    return Estimate(*(1 - (1 - g) ** 0.5 if loss == "mse" else g for g in astuple(found)))


def share(rows: Scored, hits: Floats) -> Estimate:
    """Return the mean of ``hits`` in [0, 1], with Wilson's interval, which holds for rare hits.

    Dependence between the rows lowers the count that the interval is based on.
    """
    if not rows.weights.any():
        return Estimate()
    weights = rows.weights / rows.weights.sum()
    mean = float(np.clip(weights @ hits, 0, 1))
    count = 1 / (weights @ weights)
    reach = rows.margin(weights * (hits - mean))
    if np.isinf(reach):
        return Estimate(mean, 0.0, 1.0)
    if reach and 0 < mean < 1:
        count = min(count, mean * (1 - mean) * (_Z / reach) ** 2)
    centre = (count * mean + _Z**2 / 2) / (count + _Z**2)
    half = _Z * np.sqrt(count * mean * (1 - mean) + _Z**2 / 4) / (count + _Z**2)
    return Estimate(mean, min(centre - half, mean), max(centre + half, mean))


def bias(rows: Scored, point: Floats) -> Estimate:
    """Return by what share the predictions' total passes the actual one, in the target's units."""
    weights = rows.weights * rows.scale
    value = scores.point_errors(rows.y, point, weights).bias
    if np.isnan(value):
        return Estimate()
    size = np.abs(rows.y)
    reach = rows.margin(weights * (point - rows.y - value * size) / (weights @ size))
    return Estimate(value, value - reach, value + reach)


def slope(rows: Scored, point: Floats) -> Estimate:
    """Return the least-squares slope of actual on predicted, both for each unit of exposure.

    It is 1 for the true conditional mean, and 2 if that is shrunk halfway to the overall mean.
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
    reach = rows.margin(pull * (y - value * x) / left_to_others)
    # A sample that lacks the rare huge outcomes has too low a slope, and residuals too small to
    # show it. Those about a slope of 1 do not shrink in that way.
    upwards = max(reach, rows.margin(pull * (y - x) / left_to_others)) if value < 1 else reach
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
