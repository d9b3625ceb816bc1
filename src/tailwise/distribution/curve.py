"""A quantile function that is piecewise linear in the normal score, between two Pareto tails.

Every quantity has a closed form, so quantiles, chances and moments describe one law exactly.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tailwise.arrays import Floats
from tailwise.distribution.rowwise import take
from tailwise.distribution.tail import MAX_XI, Tail

_EDGE_SCORE = 3.5
_HALF_KNOTS = 32
# Knots crowd the centre, where no gap then holds over 2.4% of the probability.
_CROWDING = 2.0
_SPAN = _EDGE_SCORE / np.sinh(_CROWDING)

#: The normal scores of the knots, shared by all rows and symmetric about zero.
SCORES: Floats = _SPAN * np.sinh(np.arange(-_HALF_KNOTS, _HALF_KNOTS + 1) * _CROWDING / _HALF_KNOTS)
MEDIAN_KNOT = _HALF_KNOTS
TAIL_PROB = float(special.ndtr(-_EDGE_SCORE))

_WIDTHS = np.diff(SCORES)
# Bins are narrower than any segment, so a score is in its bin's first segment or in the next.
_BINS_PER_SCORE = 32
_SEGMENT_ENDS = np.r_[SCORES[1:-1], np.inf]
_BIN_STARTS = np.arange(2 * _EDGE_SCORE * _BINS_PER_SCORE + 1) / _BINS_PER_SCORE - _EDGE_SCORE
_SEGMENT_OF_BIN = np.searchsorted(_SEGMENT_ENDS, _BIN_STARTS)
_TAIL_KNOTS = np.array([-5, -3, -1])
# A shape read off a few draws or quantiles is too noisy to declare the variance infinite.
EMPIRICAL_MAX_XI = 0.3


def _density(score: Floats) -> Floats:
    return np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)


def _normal_excess(score: Floats) -> Floats:
    """Return the expected excess of a standard normal over ``score``."""
    return _density(score) - score * special.ndtr(-score)


def _segment_moments() -> Floats:
    """Integrate 1, t and t^2 against the normal density, as t goes from 0 to 1 along a segment."""
    start = SCORES[:-1]
    mass = np.diff(special.ndtr(SCORES))
    first = -np.diff(_density(SCORES))
    second = mass - np.diff(SCORES * _density(SCORES))
    shifted = [mass, first - start * mass, second - 2 * start * first + start**2 * mass]
    return np.stack([moment / _WIDTHS**power for power, moment in enumerate(shifted)])


_KNOT_EXCESS = _normal_excess(SCORES)
_MOMENTS = _segment_moments()


@dataclass(frozen=True)
class Curve:
    """For each of n rows, the quantiles at ``SCORES`` and the tails past them."""

    values: Floats
    low: Tail
    high: Tail

    @classmethod
    def through(
        cls,
        values: Floats,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        max_xi: float = MAX_XI,
        shapes: tuple[float | Floats | None, float | Floats | None] = (None, None),
    ) -> "Curve":
        """Join ordered knots (n, len(SCORES)). Probability past a bound becomes a mass on it.

        The lower and the upper tail have the given ``shapes``, or else those that the knots show.
        """
        floor, cap = (np.full(len(values), bound, dtype=float) for bound in (lower, upper))
        values = np.clip(values, floor[:, None], cap[:, None])
        depths = -special.log_ndtr(-SCORES[_TAIL_KNOTS])
        low = Tail.through(depths, -values[:, ~_TAIL_KNOTS], -floor, max_xi, shapes[0])
        return cls(
            values, low, Tail.through(depths, values[:, _TAIL_KNOTS], cap, max_xi, shapes[1])
        )

    def scaled(self, scale: Floats, offset: Floats) -> "Curve":
        values = self.values * scale[:, None] + offset[:, None]
        return Curve(values, self.low.scaled(scale, -offset), self.high.scaled(scale, offset))

    def negated(self) -> "Curve":
        return Curve(-self.values[:, ::-1], self.high, self.low)

    def at(self, scores: Floats) -> Floats:
        """Return the quantiles, (n, k), at normal scores of shape (n, k) or (1, k)."""
        bins = (np.clip(scores, -_EDGE_SCORE, _EDGE_SCORE) + _EDGE_SCORE) * _BINS_PER_SCORE
        segment = _SEGMENT_OF_BIN.take(bins.astype(np.intp))
        segment += scores >= _SEGMENT_ENDS.take(segment)
        along = np.clip((scores - SCORES.take(segment)) / _WIDTHS.take(segment), 0, 1)
        cells = segment + len(SCORES) * np.arange(len(self.values))[:, None]
        knots = self.values.ravel()
        start, end = knots.take(cells), knots.take(cells + 1)
        result = np.minimum(start + along * (end - start), end)
        for sign, tail in ((-1, self.low), (1, self.high)):
            if (far := sign * scores > _EDGE_SCORE).any():
                rows, columns = np.nonzero(np.broadcast_to(far, result.shape))
                far_scores = np.broadcast_to(scores, result.shape)[rows, columns]
                depth = np.log(TAIL_PROB) - special.log_ndtr(-sign * far_scores)
                result[rows, columns] = sign * take(tail, rows).value_at(np.maximum(depth, 0))
        return result

    def prob_above(self, limit: Floats) -> Floats:
        """Return the chance of a value strictly above ``limit``, of shape (..., n)."""
        below_all, above_all = limit < self.values[:, 0], limit >= self.values[:, -1]
        chance = special.ndtr(-score_within(self.values, limit))
        chance = np.where(above_all, TAIL_PROB * self.high.prob_above(limit), chance)
        return np.where(below_all, 1 - TAIL_PROB * self.low.prob_above(-limit), chance)

    def log_density(self, value: Floats) -> Floats:
        """Return the log density, (n,), at a ``value`` that lies above the first knot."""
        score = score_within(self.values, value)
        segment = np.minimum(np.searchsorted(SCORES, score, "right") - 1, len(_WIDTHS) - 1)
        slope = (np.diff(self.values) / _WIDTHS)[np.arange(len(value)), segment]
        high, is_far = self.high, value > self.high.edge
        spread = np.where(is_far, high.scale + high.xi * (value - high.edge), slope)
        chance = np.where(is_far, TAIL_PROB * high.prob_above(value), _density(score))
        tiny = np.finfo(float).tiny
        return np.log(np.maximum(chance, tiny)) - np.log(np.maximum(spread, tiny))

    def excess_over(self, limit: Floats) -> Floats:
        """Return the expectation of ``max(value - limit, 0)``, of shape (n,)."""
        from_limit = _normal_excess(score_within(self.values, limit))
        reach = -np.diff(np.minimum(_KNOT_EXCESS, from_limit[:, None]), axis=1)
        body = (np.diff(self.values, axis=1) / _WIDTHS * reach).sum(axis=1)
        under_edge = np.maximum(self.values[:, 0] - limit, 0)
        low = under_edge - TAIL_PROB * (self.low.mean_excess() - self.low.excess_over(-limit))
        return np.where(under_edge > 0, low, 0) + body + TAIL_PROB * self.high.excess_over(limit)

    def mean(self) -> Floats:
        body = np.diff(self.values, axis=1) @ (-np.diff(_KNOT_EXCESS) / _WIDTHS)
        tails = TAIL_PROB * (self.high.mean_excess() - self.low.mean_excess())
        return self.values[:, 0] + body + tails

    def mean_square_about(self, centre: Floats) -> Floats:
        start, rise = self.values[:, :-1] - centre[:, None], np.diff(self.values, axis=1)
        body = start**2 @ _MOMENTS[0] + 2 * (start * rise) @ _MOMENTS[1] + rise**2 @ _MOMENTS[2]
        tails = self.low.mean_square_about(-centre) + self.high.mean_square_about(centre)
        return body + TAIL_PROB * tails

    def quadrature(self, per_segment: int) -> tuple[Floats, Floats]:
        """Return ordered values (n, k) and chances (k,) of a discrete law with the same mean."""
        steps = np.arange(len(_WIDTHS) * per_segment + 1) / per_segment
        cuts = np.interp(steps, np.arange(len(SCORES)), SCORES)
        mass = np.diff(special.ndtr(cuts))
        body = self.at((-np.diff(_density(cuts)) / mass)[None])
        low, high = (tail.edge + tail.mean_excess() for tail in (self.low, self.high))
        return np.column_stack([-low, body, high]), np.r_[TAIL_PROB, mass, TAIL_PROB]


def score_within(knots: Floats, limit: Floats) -> Floats:
    """Return the highest score, between the end knots, whose quantile is at most ``limit``."""
    n_within = (knots <= limit[..., None]).sum(axis=-1)
    segment, rows = np.clip(n_within - 1, 0, len(_WIDTHS) - 1), np.arange(len(knots))
    start, end = knots[rows, segment], knots[rows, segment + 1]
    inside = (start <= limit) & (limit < end)
    along = np.divide(limit - start, end - start, out=(limit >= end) * 1.0, where=inside)
    return SCORES[segment] + along * _WIDTHS[segment]


def knots_from_quantiles(levels: Floats, quantiles: Floats, max_xi: float) -> Floats:
    """Read knots off ordered quantiles (n, k), and continue both ends with Pareto tails."""
    scores = special.ndtri(levels)
    position = np.interp(SCORES, scores, np.arange(len(scores)))
    segment = np.minimum(position.astype(np.intp), len(scores) - 2)
    start, end = quantiles[:, segment], quantiles[:, segment + 1]
    knots = np.minimum(start + (position - segment) * (end - start), end)
    for sign in (-1, 1):
        outward = sign * scores[::sign]
        # Far-apart anchors, one normal score in all, keep noise out of the shape.
        anchors = np.maximum(outward[-1] - np.array([1.0, 0.5, 0.0]), outward[0])
        anchors[1] = anchors[[0, 2]].mean()
        weights = np.stack([np.interp(anchors, outward, unit) for unit in np.eye(len(scores))])
        depths = -special.log_ndtr(-anchors)
        values = sign * quantiles[:, ::sign]
        # Measured from the last quantile, so that equal quantiles give exactly no slope.
        anchored = (values - values[:, -1:]) @ weights + values[:, -1:]
        tail = Tail.through(depths, np.sort(anchored, axis=1), np.full(len(knots), np.inf), max_xi)
        for knot in np.flatnonzero(sign * SCORES > outward[-1]):
            depth = -special.log_ndtr(-sign * SCORES[knot]) - depths[-1]
            knots[:, knot] = sign * tail.value_at(depth)
    return knots
