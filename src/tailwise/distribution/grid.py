"""A curve whose outcomes are rounded to a grid, as counts are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tailwise.arrays import Floats, Ints
from tailwise.distribution.curve import MEDIAN_KNOT, TAIL_PROB, Curve
from tailwise.distribution.rowwise import take
from tailwise.distribution.tail import Tail

# The cells about a row's median that its moments sum one by one. Elsewhere a sum of chances is
# their integral, by the midpoint rule.
_EXACT_CELLS = 16
_ON_A_POINT = 1e-9  # In steps: a limit this close to a point of the grid is that point.


@dataclass(frozen=True)
class GridCurve(Curve):
    """The law of a curve's value, moved to the nearest ``origin + k * step``.

    A row whose ``step`` is 0 stays continuous. The bounds must lie on the grid.
    """

    step: Floats
    origin: Floats

    @classmethod
    def of(cls, curve: Curve, step: ArrayLike, origin: ArrayLike = 0.0) -> "GridCurve":
        steps, origins = (np.full(len(curve.values), part, float) for part in (step, origin))
        return cls(curve.values, curve.low, curve.high, steps, origins)

    @property
    def latent(self) -> Curve:
        """The curve before rounding."""
        return Curve(self.values, self.low, self.high)

    def scaled(self, scale: Floats, offset: Floats) -> "GridCurve":
        curve = self.latent.scaled(scale, offset)
        return self.of(curve, self.step * scale, self.origin * scale + offset)

    def negated(self) -> "GridCurve":
        return self.of(self.latent.negated(), self.step, -self.origin)

    def at(self, scores: Floats) -> Floats:
        return self._rounded(self.latent.at(scores).T).T

    def prob_above(self, limit: Floats) -> Floats:
        return self.latent.prob_above(self._next_above(limit) - self.step / 2)

    def excess_over(self, limit: Floats) -> Floats:
        start = self._next_above(limit)
        from_start = np.maximum(self.latent.excess_over(start) + self._rounding_gain(start), 0)
        return (start - limit) * self.prob_above(limit) + from_start

    def mean(self) -> Floats:
        return self.latent.mean() + self._rounding_gain(np.full(len(self.step), -np.inf))

    def mean_square_about(self, centre: Floats) -> Floats:
        """Sum the cells near the median. Where steps are fine, add Sheppard's correction."""
        result, rows = self.latent.mean_square_about(centre), self._coarse_rows()
        result += self.step**2 / 12
        part, centre = take(self, rows), centre[rows]
        offsets = np.arange(-4 * _EXACT_CELLS, 4 * _EXACT_CELLS + 1)[:, None]
        points = part._rounded(part.values[:, MEDIAN_KNOT]) + part.step * offsets
        chances = -np.diff(part.prob_above(points[:-1]), axis=0, prepend=1, append=0)
        result[rows] = (chances * (points - centre) ** 2).sum(axis=0)
        result[rows] += _square_beyond(part.latent, points[-1], centre)
        result[rows] += _square_beyond(part.latent.negated(), -points[0], -centre)
        return result

    def quadrature(self, per_segment: int) -> tuple[Floats, Floats]:
        """Round the nodes. Where they reach every point of the grid, the chances are exact."""
        values, chances = self.latent.quadrature(per_segment)
        values, rows = self._rounded(values.T), self._coarse_rows()
        chances, nodes = np.tile(chances, (len(self.step), 1)), values[:, rows]
        above = take(self, rows).prob_above((nodes[1:] + nodes[:-1]) / 2)
        chances[rows] = -np.diff(above, axis=0, prepend=1, append=0).T
        return values.T, chances

    def _coarse_rows(self) -> Ints:
        """Return the rows whose deviation is so few steps that rounding shows in their moments."""
        widths = self.values[:, MEDIAN_KNOT + 8] - self.values[:, MEDIAN_KNOT - 8]
        return np.flatnonzero(widths < _EXACT_CELLS * self.step)

    def _rounded(self, values: Floats) -> Floats:
        """Round ``values``, of shape (..., n)."""
        return self._on_grid(values, np.floor(self._in_steps(values) + 0.5))

    def _next_above(self, limit: Floats) -> Floats:
        return self._on_grid(limit, np.floor(self._in_steps(limit) + _ON_A_POINT) + 1)

    def _in_steps(self, values: Floats) -> Floats:
        return (values - self.origin) / np.where(self.step > 0, self.step, 1)

    def _on_grid(self, values: Floats, counts: Floats) -> Floats:
        return np.where(self.step > 0, self.origin + self.step * counts, values)

    def _rounding_gain(self, start: Floats) -> Floats:
        """Return what rounding adds to the expected excess over ``start``, a point of the grid.

        That excess is ``step * sum(S(start + (j + 1/2) * step))``, where ``S`` is the latent chance
        of a higher value, and the latent excess is the integral of ``S``.
        """
        gain, rows = np.zeros(len(start)), self._coarse_rows()
        part = take(self, rows)
        curve, step = part.latent, part.step
        first = part._rounded(curve.values[:, MEDIAN_KNOT]) - _EXACT_CELLS // 2 * step
        first = np.maximum(np.maximum(first, -curve.low.bound), start[rows])
        summed = curve.prob_above(first + step * (np.arange(_EXACT_CELLS)[:, None] + 0.5))
        integral = curve.excess_over(first) - curve.excess_over(first + _EXACT_CELLS * step)
        gain[rows] = step * summed.sum(axis=0) - integral
        return gain


def _square_beyond(curve: Curve, end: Floats, centre: Floats) -> Floats:
    """Return what values above ``end`` add to the mean square, beyond what ``end`` itself would."""
    nodes, chances = curve.quadrature(per_segment=4)
    at_end, high = (end - centre) ** 2, curve.high
    body = ((np.maximum(nodes[:, :-1].T, end) - centre) ** 2 - at_end).T @ chances[:-1]
    start = np.clip(end, high.edge, high.bound)
    rest = Tail(
        start, np.maximum(high.scale + high.xi * (start - high.edge), 0), high.xi, high.bound
    )
    chance = TAIL_PROB * np.where(end < high.edge, 1, high.prob_above(end))
    return body + chance * np.where(chance > 0, rest.mean_square_about(centre) - at_end, 0)
