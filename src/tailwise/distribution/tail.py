"""The generalised Pareto tail at each end of a quantile curve."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tailwise.arrays import Floats

# The prior on a tail's shape. From 1 on, the mean would be infinite; from 0.5 on, the variance is.
MAX_XI = 0.8


@dataclass(frozen=True)
class Tail:
    """The law of the excess over ``edge``, given that there is one. Each field has shape (n,).

    It faces upwards: a lower tail is kept as the upper tail of the negated variable.
    """

    edge: Floats
    scale: Floats
    xi: Floats
    bound: Floats

    @classmethod
    def through(
        cls,
        depths: Floats,
        values: Floats,
        bound: Floats,
        max_xi: float,
        shape: float | Floats | None = None,
    ) -> "Tail":
        """Continue three quantiles, ``values`` (n, 3), whose tail chances are ``exp(-depths)``.

        A Pareto quantile's slope against depth grows as ``exp(xi * depth)``, so two slopes give
        the shape, unless it is known. No unbounded tail is lighter than exponential, and a bounded
        one ends at its bound.
        """
        inner, outer = (np.diff(values, axis=1) / np.diff(depths)).T
        growth = np.divide(outer, inner, out=np.ones_like(outer), where=(inner > 0) & (outer > 0))
        xi = np.clip(np.log(growth) / ((depths[2] - depths[0]) / 2), 0, max_xi)
        xi = xi if shape is None else np.full_like(xi, np.maximum(shape, 0))
        edge = values[:, 2]
        room = bound - edge
        scale = np.where(room > 0, outer / special.exprel(xi * (depths[1] - depths[2])), 0)
        ends = np.isfinite(room) & (scale > 0)
        return cls(edge, scale, np.divide(-scale, room, out=xi, where=ends), bound)

    def value_at(self, depth: Floats) -> Floats:
        """Return the value that is passed with chance ``exp(-depth)``."""
        # exprel is smooth through zero, so the exponential tail needs no branch.
        excess = self.scale * depth * special.exprel(self.xi * depth)
        return np.minimum(self.edge + excess, self.bound)

    def prob_above(self, limit: Floats) -> Floats:
        """Return the chance of a value above ``limit``."""
        excess = np.maximum(limit - self.edge, 0)
        inside = (self.scale + self.xi * excess > 0) & (self.scale > 0) & (limit < self.bound)
        depth = np.divide(excess, self.scale, out=np.zeros_like(excess), where=inside)
        curved = inside & (self.xi != 0)
        with np.errstate(divide="ignore"):  # At the bound the depth is infinite, as it should be.
            growth = np.log1p(np.maximum(self.xi * depth, -1))
        np.divide(growth, self.xi, out=depth, where=curved)
        return np.where(inside, np.exp(-depth), limit < self.edge)

    def excess_over(self, limit: Floats) -> Floats:
        """Return the expected excess over ``limit``, or over the edge where that is higher."""
        limit = np.maximum(limit, self.edge)
        scale_there = np.maximum(self.scale + self.xi * (limit - self.edge), 0)
        return self.prob_above(limit) * scale_there / (1 - self.xi)

    def mean_excess(self) -> Floats:
        return self.scale / (1 - self.xi)

    def mean_square_about(self, centre: Floats) -> Floats:
        """Return the expected squared distance from ``centre``: infinite from a shape of 0.5."""
        excess, gap = self.mean_excess(), self.edge - centre
        square = np.divide(
            2 * self.scale * excess,
            1 - 2 * self.xi,
            out=np.full_like(excess, np.inf),
            where=self.xi < 0.5,
        )
        return gap**2 + 2 * gap * excess + square

    def scaled(self, scale: Floats, offset: Floats) -> "Tail":
        # A zero scale leaves an infinite bound where it is: the tail then has no spread to bound.
        bound = np.multiply(self.bound, scale, out=self.bound.copy(), where=np.isfinite(self.bound))
        return Tail(self.edge * scale + offset, self.scale * scale, self.xi, bound + offset)
