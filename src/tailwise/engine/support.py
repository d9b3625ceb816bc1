"""Which values a target can take: its bounds, its point masses and its grid."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Curve, Distribution
from tailwise.storage import stored

_MAX_ATOMS = 8
_MIN_ATOM_ROWS = 8
_MIN_INNER_SHARE = 0.02
_MIN_END_SHARE = 0.005
# On a grid every value is repeated, so a mass must also stand this far above its neighbours.
_MIN_PROMINENCE = 3.0
# A grid is worth honouring once a single point of it holds this share of the rows.
_MIN_GRID_SHARE = 0.01
_MIN_ROWS_PER_GRID_VALUE = 4
# A grid's last value is rare where a tail thins out. Held by this many rows, it ends a scale.
_MIN_BOUND_ROWS = 25


@stored("support")
@dataclass(frozen=True)
class Support:
    """The target's point masses, and the bounds and grid of the other values: its body."""

    atoms: Floats
    lower: float
    upper: float
    step: float  # The body lies on origin + k * step; 0 where it is continuous.
    origin: float

    @classmethod
    def of(cls, y: Floats, zero_is_special: bool = False) -> "Support":
        """Find the support. ``zero_is_special`` makes any zeros at the floor a point mass."""
        values, counts = np.unique(y, return_counts=True)
        step = _grid_step(values, counts)
        is_atom = _stands_out(values, counts, step)
        if values[0] == 0 and (zero_is_special or (counts[0] > 1 and not step)):
            is_atom[0] = True
        if is_atom.all():
            is_atom[-1] = False  # The body needs a value.
        lower = _bound(values[0], counts[0], is_atom[0], step, 0.0 if values[0] >= 0 else -np.inf)
        is_negative = values[0] < 0 >= values[-1]
        upper = _bound(values[-1], counts[-1], is_atom[-1], -step, 0.0 if is_negative else np.inf)
        return cls(values[is_atom], lower, upper, step, float(values[0]))

    @property
    def has_floor(self) -> bool:
        """Whether the first point mass is the lowest value that the target takes."""
        return bool(len(self.atoms) and self.atoms[0] == self.origin)

    def classify(self, y: Floats) -> Ints:
        """Return 0 for a value in the body, and j + 1 for one on atom j."""
        return (y[:, None] == self.atoms) @ np.arange(1, len(self.atoms) + 1)

    def smear(self, y: Floats, rng: np.random.Generator) -> Floats:
        """Spread values on the grid evenly over their cells, so that they have a density."""
        return y + self.step * rng.uniform(-0.5, 0.5, len(y)) if self.step else y

    def distribution(self, knots: Floats, atom_probs: Floats) -> Distribution:
        """Join the body's knots (n, len(SCORES)) with the chances of the atoms (n, m)."""
        curve = Curve.through(knots, self.lower, self.upper)
        if self.step:
            curve = curve.rounded(self.step, self.origin)
        return Distribution(curve, np.tile(self.atoms, (len(knots), 1)), atom_probs)


def _bound(end: float, count: int, is_atom: bool, inward: float, otherwise: float) -> float:
    """Return where the body stops, at one ``end`` of the values that ``count`` rows share."""
    if is_atom:
        return float(end + inward)
    return float(end) if inward and count >= _MIN_BOUND_ROWS else otherwise


def _grid_step(values: Floats, counts: Ints) -> float:
    """Return the step of the grid that the values lie on, or 0 if none matters."""
    inner = counts[1:-1] if len(values) > 2 else counts[1:]
    repeated = inner.sum() >= _MIN_ROWS_PER_GRID_VALUE * len(inner) > 0
    # Several values must be common: one alone is a mass among finely rounded values.
    if not repeated or np.sort(inner)[-5:].min() < min(_MIN_GRID_SHARE * inner.sum(), inner.mean()):
        return 0.0
    span = values[-1] - values[0]
    step = span / np.rint(span / np.diff(values).min())
    positions = (values - values[0]) / step
    on_grid = np.abs(positions - np.rint(positions)).max() < 1e-3
    common = np.sort(values[np.argsort(counts)[-10:]])
    return float(step) if on_grid and np.diff(common).min() < 1.5 * step else 0.0


def _stands_out(values: Floats, counts: Ints, step: float) -> np.ndarray:
    """Say which of the distinct values are point masses."""
    shares = np.full(len(values), _MIN_INNER_SHARE)
    shares[[0, -1]] = _MIN_END_SHARE
    common = counts >= np.maximum(shares * counts.sum(), _MIN_ATOM_ROWS)
    if step:
        adjacent = np.diff(values) < 1.5 * step
        before, after = np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0]
        common &= counts >= _MIN_PROMINENCE * np.maximum(before, after)
    common[np.argsort(-counts * common, kind="stable")[_MAX_ATOMS:]] = False
    return common
