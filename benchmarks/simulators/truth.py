"""Simulated rows with their true distribution, and the avoidable part of a score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

_BISECTIONS = 60
_ARCSINH_BOUND = 30.0  # Every simulated quantile lies within sinh(30) = 5e12 of zero.
_NODES = 64


@dataclass(frozen=True)
class Draw:
    """Features, one outcome for each row, and the distribution function that it came from.

    ``cdf`` maps values of shape (k, n) to probabilities of the same shape.
    """

    x: pd.DataFrame
    y: np.ndarray
    cdf: Callable[[np.ndarray], np.ndarray]

    def quantile(self, levels: np.ndarray) -> np.ndarray:
        """Return the true quantiles, of shape (n, len(levels))."""
        high = np.full((len(levels), len(self.y)), _ARCSINH_BOUND)
        low = -high
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            below = self.cdf(np.sinh(middle)) < levels[:, None]
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.sinh(high).T

    def excess_pinball(self, quantiles: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return the expected pinball loss of ``quantiles`` less the truth's, of shape (n, k).

        The expected loss of a value q has slope ``cdf(q) - level``, so the excess is the
        integral of that from the true quantile to q. No outcome enters, and so no noise.
        """
        truth = self.quantile(levels).T
        error = quantiles.T - truth
        midpoints = (np.arange(_NODES) + 0.5) / _NODES
        mean_cdf = sum(self.cdf(truth + share * error) for share in midpoints) / _NODES
        return (error * (mean_cdf - levels[:, None])).T
