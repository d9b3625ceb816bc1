"""The far tail, fitted to outcomes: peaks over a threshold (Davison and Smith 1990).

An outcome above one of its row's high quantiles has an excess over it. In units of the row's own
scale, these excesses follow one generalised Pareto law.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES
from tailwise.storage import stored

_MEDIAN = len(SCORES) // 2
_DEPTHS = -special.log_ndtr(-SCORES)
_SHAPES = np.linspace(-0.975, 0.975, 40)
_MIN_EXCESSES = 10


def thresholds(n_rows: float) -> Ints:
    """Return the knots that may start the tail, lowest first."""
    counts = 0.7 * n_rows ** (2 / 3) * np.array([2.0, 1.0, 0.5])
    counts = counts[counts >= _MIN_EXCESSES]
    return np.unique(np.searchsorted(SCORES, -special.ndtri(counts / max(n_rows, 1))))


@stored("tail")
@dataclass(frozen=True)
class ParetoTail:
    """Above each of ``starts``, the excess at each knot in units of the row's scale."""

    starts: Ints
    weights: Floats
    excesses: Floats  # (starts, len(SCORES))
    shape: float

    @classmethod
    def fit(cls, knots: Floats, y: Floats, weights: Floats, starts: Ints) -> "ParetoTail | None":
        scale = knots[:, starts[0]] - knots[:, _MEDIAN]
        excesses, shapes = [], []
        for start in starts:
            above = (y > knots[:, start]) & (scale > 0)
            if above.sum() < _MIN_EXCESSES:
                break
            excess, w = (y - knots[:, start])[above] / scale[above], weights[above]
            sizes = np.median(excess) * np.geomspace(0.4, 4, 30)[:, None]
            inside = 1 + _SHAPES[:, None] * (excess / sizes[..., None])
            logs = np.log(np.maximum(inside, 1e-300)) @ w
            fit = -w.sum() * np.log(sizes) - (1 + 1 / _SHAPES) * logs
            fit = np.where(inside.min(axis=2) > 0, fit, -np.inf) - (_SHAPES - 0.2) ** 2 / 0.18
            chances = special.softmax(fit)
            shape, size = (chances * _SHAPES).sum(), np.exp((chances * np.log(sizes)).sum())
            depths = np.maximum(_DEPTHS - _DEPTHS[start], 0)
            excesses.append(size * depths * special.exprel(shape * depths))
            shapes.append(shape)
        if not (n := len(shapes)):
            return None
        return cls(starts[:n], np.full(n, 1 / n), np.array(excesses), float(np.mean(shapes)))

    def apply(self, knots: Floats) -> Floats:
        """Return ``knots`` with the tail in place of the members' own."""
        first = self.starts[0]
        scale, spliced = knots[:, [first]] - knots[:, [_MEDIAN]], knots.copy()
        for start, weight, excess in zip(self.starts, self.weights, self.excesses, strict=True):
            own = knots[:, start:] - knots[:, [start]]
            spliced[:, start:] += weight * (scale > 0) * (scale * excess[start:] - own)
        return np.maximum.accumulate(spliced, axis=1)
