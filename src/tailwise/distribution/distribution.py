"""One predictive distribution for each row, from which every answer is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tailwise import limits
from tailwise.arrays import Floats
from tailwise.checks import as_levels, as_row_values
from tailwise.distribution import best_point, rowwise
from tailwise.distribution.curve import EMPIRICAL_MAX_XI, SCORES, Curve, knots_from_quantiles
from tailwise.distribution.grid import GridCurve
from tailwise.errors import DataError

_TINY = np.finfo(float).tiny
_NODES_PER_SEGMENT = 4


@dataclass(frozen=True, repr=False, eq=False)
class Distribution:
    """The predicted distribution of each of n rows.

    A row is a continuous quantile curve with Pareto tails, mixed with point masses (zero, a cap).
    Every method answers for all rows at once, in the target's units. A limit is one number, or
    one for each row.

    Examples
    --------
    >>> d = Distribution.from_quantiles([0.1, 0.5, 0.9], [[8, 10, 14], [80, 100, 140]])
    >>> d.median()
    array([ 10., 100.])
    >>> d.prob_above(14).round(2)
    array([0.1, 1. ])
    """

    curve: Curve
    atoms: Floats  # (n, m): where the point masses are
    atom_probs: Floats  # (n, m)

    @classmethod
    def from_curve(cls, curve: Curve) -> "Distribution":
        """Return the distribution of ``curve`` alone."""
        nothing = np.empty((len(curve.values), 0))
        return cls(curve, nothing, nothing)

    @classmethod
    def from_quantiles(
        cls,
        levels: ArrayLike,
        quantiles: ArrayLike,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
    ) -> "Distribution":
        """Interpolate ``quantiles`` (n, k) at two or more ``levels``; crossed ones are sorted."""
        levels, quantiles = np.sort(as_levels(levels)), np.sort(np.asarray(quantiles, float))
        if quantiles.shape[1:] != levels.shape or len(np.unique(levels)) < max(len(levels), 2):
            raise DataError("Give two or more distinct levels, and one column for each.")
        if not np.isfinite(quantiles).all():
            row = np.isfinite(quantiles).all(axis=1).argmin() + 1
            raise DataError(f"Quantiles must be finite numbers, but one in row {row} is not.")
        knots = knots_from_quantiles(levels, quantiles, EMPIRICAL_MAX_XI)
        return cls.from_curve(Curve.through(knots, lower, upper, EMPIRICAL_MAX_XI))

    @classmethod
    def from_draws(
        cls, draws: Floats, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf
    ) -> "Distribution":
        """Summarise ``draws`` (n, m). Past the third most extreme draw, a tail takes over."""
        n_draws = draws.shape[1]
        ranks = np.rint(special.ndtr(SCORES) * (n_draws + 1)).astype(np.intp)
        margin = min(3, max(n_draws // 4, 1))
        ranks = np.unique(np.clip(ranks, margin, n_draws + 1 - margin))
        quantiles = np.sort(draws, axis=1)[:, ranks - 1]
        return cls.from_quantiles(ranks / (n_draws + 1), quantiles, lower, upper)

    @classmethod
    def concatenate(cls, parts: Sequence["Distribution"]) -> "Distribution":
        """Return the rows of all ``parts``, in order."""
        n_atoms = max(part.atoms.shape[1] for part in parts)
        if any(isinstance(part.curve, GridCurve) for part in parts):
            parts = [p if isinstance(p.curve, GridCurve) else p.on_grid(0.0) for p in parts]
        return rowwise.concatenate([part._with_room_for(n_atoms) for part in parts])

    def __len__(self) -> int:
        return len(self.atoms)

    def __getitem__(self, rows: Any) -> "Distribution":
        return rowwise.take(self, [rows] if isinstance(rows, int | np.integer) else rows)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_rows={len(self)})"

    def mean(self) -> Floats:
        """Return each row's mean, which is always finite. Shape (n,)."""
        body = np.concatenate([part.curve.mean() for _, part in self._blocks()])
        return self._mix(body, self.atoms)

    def median(self) -> Floats:
        """Return each row's median. Shape (n,)."""
        return self.quantile(0.5)

    def std(self) -> Floats:
        """Return each row's standard deviation. Shape (n,).

        It is ``inf`` where the tail is so heavy (a Pareto shape of 0.5 or more) that the variance
        diverges. Use ``interval`` for the spread of such rows.
        """
        mean = self.mean()
        body = [part.curve.mean_square_about(mean[rows]) for rows, part in self._blocks()]
        return np.sqrt(self._mix(np.concatenate(body), (self.atoms - mean[:, None]) ** 2))

    def quantile(self, levels: ArrayLike) -> Floats:
        """Return the quantiles at ``levels`` in (0, 1). Shape (n, k), or (n,) for one number."""
        quantiles = self.at_scores(special.ndtri(as_levels(levels))[None])
        return quantiles if np.ndim(levels) else quantiles[:, 0]

    def interval(self, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Return the ends, each of shape (n,), of the central band that holds ``coverage``."""
        score = -special.ndtri((1 - as_levels(coverage, "coverage").item()) / 2)
        low, high = self.at_scores(np.array([[-score, score]])).T
        return low, high

    def prob_above(self, limit: ArrayLike) -> Floats:
        """Return the chance of an outcome strictly above ``limit``. Shape (n,)."""
        limit = as_row_values(limit, len(self))
        return np.minimum(self._mix(self.curve.prob_above(limit), self.atoms > limit[:, None]), 1)

    def prob_below(self, limit: ArrayLike) -> Floats:
        """Return the chance of an outcome strictly below ``limit``. Shape (n,)."""
        limit = as_row_values(limit, len(self))
        chances = [part._negated().prob_above(-limit[rows]) for rows, part in self._blocks()]
        return np.concatenate(chances)

    def expected_excess(self, limit: ArrayLike) -> Floats:
        """Return the mean ``max(outcome - limit, 0)``, the cost past a deductible. Shape (n,)."""
        limit = as_row_values(limit, len(self))
        body = [part.curve.excess_over(limit[rows]) for rows, part in self._blocks()]
        return self._mix(np.concatenate(body), np.maximum(self.atoms - limit[:, None], 0))

    def expected_shortfall(self, level: float) -> Floats:
        """Return the mean of the largest ``1 - level`` of outcomes. Shape (n,)."""
        threshold = self.quantile(level)
        return threshold + self.expected_excess(threshold) / (1 - level)

    def sample(
        self, n_draws: int = 1, random_state: int | np.random.Generator | None = None
    ) -> Floats:
        """Return draws of shape (n, n_draws). Rows are independent: do not add them up."""
        if n_draws < 1:
            raise DataError(f"Ask for one draw or more, not {n_draws}.")
        limits.require_within(
            n_draws * len(self), limits.MAX_DRAWS, "draws", "Ask for fewer draws or fewer rows."
        )
        rng = np.random.default_rng(random_state)
        draws = np.empty((len(self), n_draws))
        for rows, part in self._blocks(n_draws):
            draws[rows] = part._at(rng.standard_normal((len(part), n_draws)))
        return draws

    def best_point(self, loss: best_point.PairLoss) -> Floats:
        """Return the prediction with the least expected ``loss`` for each row. Shape (n,).

        ``loss(prediction, target)`` takes two 1-D arrays and gives one value for each pair.

        Examples
        --------
        >>> d = Distribution.from_quantiles([0.1, 0.5, 0.9], [[8, 10, 14]])
        >>> d.best_point(lambda prediction, target: abs(prediction - target)).round(1)
        array([10.])
        """
        points = []
        for _, part in self._blocks(len(SCORES) * _NODES_PER_SEGMENT):
            outcomes, chances = part.quadrature()
            ends = outcomes.min(axis=1), outcomes.max(axis=1)
            starts = np.column_stack([part.curve.values[:, ::8], part.atoms, *ends])
            points.append(best_point.minimise(loss, outcomes, chances, starts))
        return np.concatenate(points)

    def quadrature(self, per_segment: int = _NODES_PER_SEGMENT) -> tuple[Floats, Floats]:
        """Return outcomes and their chances, both (n, k), that stand in for each row's law."""
        outcomes, chances = self.curve.quadrature(per_segment)
        chances = self._curve_prob()[:, None] * chances
        return np.hstack([outcomes, self.atoms]), np.hstack([chances, self.atom_probs])

    def at_scores(self, scores: Floats) -> Floats:
        """Return the quantiles, (n, k), at normal scores of shape (n, k) or (1, k)."""
        quantiles = np.empty((len(self), scores.shape[1]))
        for rows, part in self._blocks(scores.shape[1]):
            quantiles[rows] = part._at(scores if len(scores) == 1 else scores[rows])
        return quantiles

    def scores_of(self, outcomes: ArrayLike, rng: np.random.Generator) -> Floats:
        """Return each outcome's rank in its row as a normal score, with ties broken at random."""
        below, above = self.prob_below(outcomes), self.prob_above(outcomes)
        tied, share = np.maximum(1 - below - above, 0), rng.random(len(self))
        return _normal_score(below + share * tied, above + (1 - share) * tied)

    def scaled(self, scale: ArrayLike, offset: ArrayLike = 0.0) -> "Distribution":
        """Return the distribution of ``scale * outcome + offset``; no scale may be negative."""
        scale, offset = as_row_values(scale, len(self)), as_row_values(offset, len(self))
        if (scale < 0).any():
            raise DataError(f"A scale must not be negative, but one is {scale.min():g}.")
        atoms = self.atoms * scale[:, None] + offset[:, None]
        return Distribution(self.curve.scaled(scale, offset), atoms, self.atom_probs)

    def on_grid(self, step: ArrayLike, origin: ArrayLike = 0.0) -> "Distribution":
        """Return the distribution of the outcome rounded to ``origin + k * step``; 0 leaves it."""
        return replace(self, curve=GridCurve.of(self.curve, step, origin))

    def _blocks(self, width: int = len(SCORES)) -> Iterator[tuple[slice, "Distribution"]]:
        return ((rows, self[rows]) for rows in rowwise.blocks(len(self), width))

    def _curve_prob(self) -> Floats:
        return np.maximum(1 - self.atom_probs.sum(axis=1), _TINY)

    def _mix(self, of_curve: Floats, of_atoms: np.ndarray) -> Floats:
        return self._curve_prob() * of_curve + (self.atom_probs * of_atoms).sum(axis=1)

    def _negated(self) -> "Distribution":
        return Distribution(self.curve.negated(), -self.atoms, self.atom_probs)

    def _with_room_for(self, n_atoms: int) -> "Distribution":
        n_spare = n_atoms - self.atoms.shape[1]
        spare = np.repeat(self.curve.values[:, :1], n_spare, axis=1)
        probs = np.pad(self.atom_probs, ((0, 0), (0, n_spare)))
        return replace(self, atoms=np.hstack([self.atoms, spare]), atom_probs=probs)

    def _at(self, scores: Floats) -> Floats:
        if not self.atoms.shape[1]:
            return self.curve.at(scores)
        # Take out of each level the masses that it has passed, and look the rest up on the curve.
        below, above = special.ndtr(scores), special.ndtr(-scores)
        under = [below <= self.prob_below(atom)[:, None] for atom in self.atoms.T]
        over = [above < self.prob_above(atom)[:, None] for atom in self.atoms.T]
        for prob, is_under, is_over in zip(self.atom_probs.T, under, over, strict=True):
            below, above = below - is_over * prob[:, None], above - is_under * prob[:, None]
        share = self._curve_prob()[:, None]
        quantiles = self.curve.at(_normal_score(below / share, above / share))
        for atom, is_under, is_over in zip(self.atoms.T, under, over, strict=True):
            np.maximum(quantiles, atom[:, None], out=quantiles, where=~is_under)
            np.minimum(quantiles, atom[:, None], out=quantiles, where=~is_over)
        return quantiles


def _normal_score(below: Floats, above: Floats) -> Floats:
    """Convert from whichever of the two chances is smaller, since that one is precise."""
    score = special.ndtri(np.clip(np.minimum(below, above), _TINY, 0.5))
    return np.where(below < above, score, -score)
