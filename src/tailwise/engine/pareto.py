"""The posterior of a generalised Pareto law, on a grid of shapes and scales."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tailwise.arrays import Floats

#: The shapes that the prior allows. Each is below 1, so that the mean is finite.
SHAPES = np.linspace(-0.9875, 0.9875, 80)
# The prior is a normal about a mildly heavy tail, tapered to nothing at -1 and 1.
_PRIOR_MEAN, _PRIOR_STD = 0.2, 0.25
LOG_PRIOR = special.log_softmax(
    np.log1p(-(SHAPES**2)) / 2 - ((SHAPES - _PRIOR_MEAN) / _PRIOR_STD) ** 2 / 2
)
_N_SCALES, _SCALE_ERRORS = 17, 7.0  # The log median is tried within this many times 1 / sqrt(n).
_LOG_MEDIAN_RANGE = 2.5  # The width of its flat prior.
_N_BINS = 90
_LEAST_CHANCE = 1e-5


@dataclass(frozen=True)
class ParetoPosterior:
    """The chance of each pair of a shape and a scale, (shapes, scales)."""

    chances: Floats
    scales: Floats
    log_evidence: float

    @classmethod
    def fit(cls, excesses: Floats, weights: Floats) -> "ParetoPosterior":
        """Each excess counts as its weight in observations."""
        order, n = np.argsort(-excesses), weights.sum()
        # The largest count one by one, and the rest in ever larger bins.
        cuts = np.unique(np.geomspace(1, len(order), _N_BINS).astype(int)) - 1
        counts = np.add.reduceat(weights[order], cuts)
        values = np.add.reduceat((weights * excesses)[order], cuts) / counts
        median = np.interp(n / 2, counts.cumsum() - counts / 2, values)
        steps = np.linspace(-1, 1, _N_SCALES) * _SCALE_ERRORS / np.sqrt(max(n, 1))
        shapes = SHAPES[:, None]
        scales = median * np.exp(steps) / (np.log(2) * special.exprel(shapes * np.log(2)))
        depths = depth_of(values, shapes[..., None], scales[..., None])
        fit = LOG_PRIOR[:, None] - n * np.log(scales) - (1 + shapes) * (depths @ counts)
        evidence = special.logsumexp(fit) + np.log((steps[1] - steps[0]) / _LOG_MEDIAN_RANGE)
        return cls(special.softmax(fit), scales, float(evidence))

    def prob_above(self, excesses: Floats) -> Floats:
        """Return the predictive chance of passing each of ``excesses``."""
        shape, scale = np.nonzero(self.chances > _LEAST_CHANCE)
        depths = depth_of(excesses, SHAPES[shape, None], self.scales[shape, scale, None])
        return np.average(np.exp(-depths), axis=0, weights=self.chances[shape, scale])

    def excess_at(self, depths: Floats) -> Floats:
        """Return the excesses whose predictive chance of being passed is ``exp(-depths)``."""
        scale = (self.chances * self.scales).sum()
        tried = scale * np.geomspace(1e-2, 1e4, 100)
        chances = np.maximum(self.prob_above(tried), np.finfo(float).tiny)
        reached = np.log(-np.log(chances))
        return np.exp(np.interp(np.log(depths), reached, np.log(tried)))


def depth_of(excess: Floats, shape: Floats, scale: Floats) -> Floats:
    """Return minus the log of the chance of passing ``excess``. No shape may be 0."""
    with np.errstate(divide="ignore"):  # At a light tail's end, the depth is infinite.
        return np.log1p(np.maximum(shape * excess / scale, -1)) / shape
