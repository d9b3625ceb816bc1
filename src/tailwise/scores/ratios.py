"""The valuers' ratio study, as the IAAO's Standard on Ratio Studies defines it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tailwise.checks import as_column, as_weights, require_rows
from tailwise.scores.segments import weighted_quantile


@dataclass(frozen=True)
class RatioStudy:
    """Figures of the ratios r = valuation / price, whose median is m.

    Attributes
    ----------
    cod
        The coefficient of dispersion, 100 mean(|r - m|) / m.
    prd
        The price-related differential: mean(r), over the total valuation's ratio to the total
        price. Above 1, dear properties are valued lower than cheap ones.
    prb
        The price-related bias: the slope of (r - m) / m on log2((price + valuation / m) / 2). At
        -0.05, ratios fall by 5% each time that value doubles. It is ``nan`` if no value differs.
    """

    median_ratio: float
    cod: float
    prd: float
    prb: float


def ratio_study(y: ArrayLike, point: ArrayLike, weights: ArrayLike | None = None) -> RatioStudy:
    """Return the ratio study of valuations ``point`` beside prices ``y``, all above 0. Shape (n,).

    No ratio is trimmed.

    Examples
    --------
    >>> found = ratio_study([100, 200, 400], [110, 200, 320])
    >>> found.median_ratio, round(found.cod, 1), round(found.prd, 3)
    (1.0, 10.0, 1.074)
    """
    price = as_column(y, "y")
    valuation, weight = as_column(point, "point", len(price)), as_weights(weights, len(price))
    for name, values in (("y", price), ("point", valuation)):
        require_rows(values > 0, values, name, "a number above zero")
    ratios, weight = valuation / price, weight / weight.sum()
    # The mean of the lower and the upper median, which differ on an even count.
    median = (
        float(weighted_quantile(ratios, 0.5, weight) - weighted_quantile(-ratios, 0.5, weight)) / 2
    )
    gaps, value = ratios / median - 1, np.log2((price + valuation / median) / 2)
    has_slope = np.ptp(value[weight > 0]) > 0
    value = value - weight @ value
    return RatioStudy(
        median_ratio=median,
        cod=float(100 * weight @ np.abs(gaps)),
        prd=float(weight @ ratios / (weight @ valuation / (weight @ price))),
        prb=float((weight * value) @ gaps / (weight @ value**2)) if has_slope else np.nan,
    )
