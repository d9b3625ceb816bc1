"""The distribution of a sum, from its draws and from what its rows fix exactly.

Draws give the shape. The rows give the bounds, the mean, the chance of zero and the far tail.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from tailwise.arrays import Bools, Floats, Ints
from tailwise.distribution import SCORES, Curve, Distribution
from tailwise.regression.shared_error import spreads_of
from tailwise.regression.sums import sum_by

# The body of the draws can miss the true mean by this share of the spread. A larger miss comes
# from too many or too few huge draws, and is undone by stretching the top of the curve.
_BODY_MISS = 0.05
_TOP_KNOT = int(np.searchsorted(SCORES, special.ndtri(0.9)))
_MOST_STRETCH = 4


@dataclass(frozen=True)
class SumLaw:
    """What is known exactly of each group's sum."""

    lower: Floats
    upper: Floats
    mean: Floats
    zero_prob: Floats
    xi: Floats

    @classmethod
    def of(cls, rows: Distribution, groups: Ints) -> "SumLaw":
        ends = np.column_stack([-rows.curve.low.bound, rows.curve.high.bound, rows.atoms])
        lower, upper = sum_by(groups, ends.min(axis=1)), sum_by(groups, ends.max(axis=1))
        mean = sum_by(groups, rows.mean())
        # A sum of rows that cannot be negative is zero only where all of them are.
        zero_prob = ((lower == 0) & (mean > 0)).astype(float)
        np.multiply.at(zero_prob, groups, 1 - rows.prob_above(0))
        # Far out, a sum has the tail of its heaviest row.
        xi = np.zeros(len(mean))
        np.maximum.at(xi, groups, rows.curve.high.xi)
        return cls(lower, upper, mean, zero_prob, xi)

    @property
    def is_positive(self) -> Bools:
        return (self.lower >= 0) & (self.mean > 0)

    def distribution(self, draws: Floats) -> Distribution:
        """Return the distribution of ``draws`` (groups, m), made to agree with what is known."""
        drawn = Distribution.from_draws(draws, self.lower, self.upper)
        if not self.zero_prob.any():
            return Distribution.from_curve(self._with_mean(drawn.curve.values, self.mean))
        # The curve then describes the positive draws alone.
        share = np.where(self.zero_prob > 0, (draws > 0).mean(axis=1), 1).clip(1 / draws.shape[1])
        knots = drawn.at_scores(-special.ndtri(special.ndtr(-SCORES) * share[:, None]))
        mean = np.divide(
            self.mean, 1 - self.zero_prob, out=self.mean.copy(), where=self.zero_prob < 1
        )
        curve = self._with_mean(knots, mean)
        # An atom without probability must still lie within the bounds.
        atoms = np.where(self.zero_prob > 0, 0, curve.values[:, 0])
        return Distribution(curve, atoms[:, None], self.zero_prob[:, None])

    def _with_mean(self, knots: Floats, mean: Floats) -> Curve:
        curve = self._curve(knots)
        miss, margin = mean - curve.mean(), _BODY_MISS * spreads_of(Distribution.from_curve(curve))
        top = knots[:, _TOP_KNOT, None]
        stretch = 1 + _share(miss - np.clip(miss, -margin, margin), curve.excess_over(top[:, 0]))
        stretch = np.clip(stretch, 1 / _MOST_STRETCH, _MOST_STRETCH)[:, None]
        knots = np.minimum(knots, top) + stretch * np.maximum(knots - top, 0)

        centre = self._curve(knots).mean()
        by_factor = (self.is_positive & (centre > 0))[:, None]
        moved = np.where(
            by_factor, knots * _share(mean, centre)[:, None], knots + (mean - centre)[:, None]
        )
        return self._curve(moved)

    def _curve(self, knots: Floats) -> Curve:
        curve = Curve.through(knots, self.lower, self.upper)
        xi = np.where(np.isinf(self.upper), self.xi, curve.high.xi)
        return replace(curve, high=replace(curve.high, xi=xi))


def _share(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
