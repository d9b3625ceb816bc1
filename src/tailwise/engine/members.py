"""What the members of a model say about some rows, in the one form that the pipeline reads."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.distribution import SCORES, Distribution
from tailwise.distribution.curve import EMPIRICAL_MAX_XI, knots_from_quantiles
from tailwise.scores.segments import weighted_quantile


class Link(Protocol):
    """A monotone map from the target to the scale on which members answer."""

    def forward(self, y: Floats, /) -> Floats: ...

    def inverse(self, values: Floats, /) -> Floats: ...


class Members(Protocol):
    """Each member's quantile function, for each of n rows."""

    @property
    def n_members(self) -> int: ...

    def __getitem__(self, rows: Any) -> Self: ...

    def at(self, scores: Floats, weights: Floats) -> Floats:
        """Return the weighted mean of their quantiles, (n, k), at normal scores (n or 1, k)."""


@dataclass(frozen=True)
class QuantileMembers:
    """Members that give ``quantiles``, of shape (members, n, levels), at the same ``levels``."""

    levels: Floats
    quantiles: Floats

    @property
    def n_members(self) -> int:
        return len(self.quantiles)

    def __getitem__(self, rows: Any) -> "QuantileMembers":
        return QuantileMembers(self.levels, self.quantiles[:, rows])

    def at(self, scores: Floats, weights: Floats) -> Floats:
        # Measured from the first member, so that members which agree give exactly their value.
        first = self.quantiles[0]
        blended = first + np.tensordot(weights[1:], self.quantiles[1:] - first, 1)
        blended = np.maximum.accumulate(blended, axis=1)
        return interpolate(knots_from_quantiles(self.levels, blended, EMPIRICAL_MAX_XI), scores)


@dataclass(frozen=True)
class TabulatedKnots:
    """One member, whose knots for each row lie at some ``places`` between the rows of a table."""

    table: Floats
    places: Floats
    n_members = 1

    def __getitem__(self, rows: Any) -> "TabulatedKnots":
        return TabulatedKnots(self.table, self.places[rows])

    def at(self, scores: Floats, weights: Floats) -> Floats:
        before, after = (
            self.table[self.places.astype(int)],
            self.table[np.ceil(self.places).astype(int)],
        )
        return interpolate(before + (self.places % 1)[:, None] * (after - before), scores)


@dataclass(frozen=True)
class Predictions:
    """What the members say about n rows, and what else the pipeline needs to know of each.

    A member's value ``v`` stands for ``offset + scale * transform.inverse(v)``. Each array has one
    entry for each row. A bound or a step that is given takes the place of the support's own.
    """

    members: Members
    by: Floats  # What calibration may vary with: a row's predicted size, or its horizon.
    transform: Link | None = None
    offset: Floats | None = None
    scale: Floats | None = None
    atom_logits: Floats | None = None  # (n, atoms): each point mass's log odds against the body.
    lower: Floats | None = None
    upper: Floats | None = None
    step: Floats | None = None

    def __len__(self) -> int:
        return len(self.by)

    def __getitem__(self, rows: Any) -> "Predictions":
        parts = {name: part for name, part in vars(self).items() if name != "transform"}
        return replace(self, **{k: part[rows] for k, part in parts.items() if part is not None})

    def restore(self, values: Floats) -> Floats:
        """Return members' values, (n, k), in the target's units."""
        values = values if self.transform is None else self.transform.inverse(values)
        values = values if self.scale is None else values * self.scale[:, None]
        return values if self.offset is None else values + self.offset[:, None]

    def standardise(self, y: Floats) -> Floats:
        """Return one value for each row on the members' scale."""
        y = y if self.offset is None else y - self.offset
        y = y if self.scale is None else y / self.scale
        return y if self.transform is None else self.transform.forward(y)


@dataclass(frozen=True)
class Observed:
    """What came of the rows of some out-of-fold ``Predictions``."""

    y: Floats
    weights: Floats
    sizes: Floats | None = None  # The unit in which each row's errors are scored, if they differ.
    design_effect: float = 1.0  # The number of rows that tell as much as one independent row.
    balanced: bool = False  # Whether the means must add up to the weighted total.
    keeps_median: bool = False  # Whether the median must stay that of the members.
    # One fold answers out of fold, but their mean is served. Its squared error is less by their
    # variance about it (Krogh and Vedelsby 1995), which is this share of one fold's.
    ambiguity: float = 0.0

    def __getitem__(self, rows: Any) -> "Observed":
        sizes = None if self.sizes is None else self.sizes[rows]
        return replace(self, y=self.y[rows], weights=self.weights[rows], sizes=sizes)


def interpolate(knots: Floats, scores: Floats) -> Floats:
    """Read ``knots`` at ``scores`` (n or 1, k). Past the end knots, the last segment continues."""
    places = np.interp(scores, SCORES, np.arange(len(SCORES)))
    segments = np.minimum(places.astype(np.intp), len(SCORES) - 2)
    along = (scores - SCORES[segments]) / np.diff(SCORES)[segments]
    cells = segments + len(SCORES) * np.arange(len(knots))[:, None]
    start = knots.take(cells)
    return start + along * (knots.take(cells + 1) - start)


def empirical_knots(values: Floats, weights: Floats) -> Floats:
    """Return the quantiles of ``values`` at ``SCORES``, continued where too few reach."""
    edge = 1 / (len(values) + 2)
    levels = np.unique(np.clip(special.ndtr(SCORES), edge, 1 - edge))
    quantiles = weighted_quantile(values, levels, weights)
    return Distribution.from_quantiles(levels, [quantiles]).curve.values[0]
