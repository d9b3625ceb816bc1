"""Which values a target can take: its bounds, its point masses and its grid."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Curve, Distribution
from tailwise.engine.members import Predictions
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
_GRID_TOLERANCE = 1e-3  # In steps.
# A grid's last value is rare where a tail thins out. Held by this many rows, it ends a scale.
_MIN_BOUND_ROWS = 25
_MIN_WHOLE_ROWS = 30  # So many whole numbers besides zero, and no other, show that all are.


@stored("support")
@dataclass(frozen=True)
class Support:
    """The target's point masses, and the bounds and grid of the other values: its body.

    For particular rows, a bound or the step may hold one value for each.
    """

    atoms: Floats
    lower: float
    upper: float
    step: float  # The body lies on origin + k * step; 0 where it is continuous.
    origin: float

    @classmethod
    def of(cls, y: Floats, zero_is_special: bool = False) -> "Support":
        """Find the support. ``zero_is_special`` makes any zeros at the floor a point mass."""
        values, counts = np.unique(y, return_counts=True)
        coarse = _grid_step(values, counts)
        is_atom = _stands_out(values, counts, coarse)
        if values[0] == 0 and (zero_is_special or (counts[0] > 1 and not coarse)):
            is_atom[0] = True
        if is_atom.all():
            is_atom[-1] = False  # The body needs a value.
        lower = _bound(values[0], counts[0], is_atom[0], coarse, 0.0 if values[0] >= 0 else -np.inf)
        is_negative = values[0] < 0 >= values[-1]
        upper = _bound(values[-1], counts[-1], is_atom[-1], -coarse, 0.0 if is_negative else np.inf)
        step = coarse or float(_are_whole(values, counts))
        return cls(values[is_atom], lower, upper, step, float(values[0]))

    @property
    def has_floor(self) -> bool:
        """Whether the first point mass is the lowest value that the target takes."""
        return bool(len(self.atoms) and self.atoms[0] == self.origin)

    def classify(self, y: Floats) -> Ints:
        """Return 0 for a value in the body, and j + 1 for one on atom j."""
        return (y[:, None] == self.atoms) @ np.arange(1, len(self.atoms) + 1)

    @classmethod
    def of_series(cls, y: Floats) -> "Support":
        """Find the support of values that may move on: a floor at zero, and a grid through it."""
        values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
        step = _grid_step(values, counts)
        if not step or abs(math.remainder(values[0] / step, 1)) > _GRID_TOLERANCE:
            step = float(_are_whole(values, counts))
        return cls(values[:0], 0.0 if values[0] >= 0 else -np.inf, np.inf, step, 0.0)

    @staticmethod
    def is_of_counts(y: Floats) -> bool:
        """Say whether values are whole, not negative, and so small that they repeat."""
        values, counts = np.unique(y, return_counts=True)
        if values[0] < 0 or (values % 1).any():
            return False
        return values[(counts * (values > 0)).argmax()] == 1 or _grid_step(values, counts) == 1

    def of_rows(self, predicted: Predictions) -> "Support":
        """Return the support with whichever bounds and step the rows have of their own."""
        own = {name: getattr(predicted, name) for name in ("lower", "upper", "step")}
        return replace(self, **{name: part for name, part in own.items() if part is not None})

    def smear(self, y: Floats, rng: np.random.Generator) -> Floats:
        """Spread values on the grid evenly over their cells, so that they have a density."""
        return y + self.step * rng.uniform(-0.5, 0.5, y.shape) if np.any(self.step) else y

    def bounds(self, n_rows: int) -> tuple[Floats, Floats]:
        return np.full(n_rows, self.lower, float), np.full(n_rows, self.upper, float)

    def clip(self, knots: Floats) -> Floats:
        return np.clip(knots, np.reshape(self.lower, (-1, 1)), np.reshape(self.upper, (-1, 1)))

    def distribution(
        self, knots: Floats, atom_probs: Floats, shapes: tuple[float | None, float | None]
    ) -> Distribution:
        """Join the body's knots (n, len(SCORES)) and tail shapes with the atoms' chances (n, m)."""
        curve = Curve.through(knots, self.lower, self.upper, shapes=shapes)
        plain = Distribution(curve, np.tile(self.atoms, (len(knots), 1)), atom_probs)
        return plain.on_grid(self.step, self.origin) if np.any(self.step) else plain


def _bound(end: float, count: int, is_atom: bool, inward: float, otherwise: float) -> float:
    """Return where the body stops, at one ``end`` of the values that ``count`` rows share."""
    if is_atom:
        return float(end + inward)
    return float(end) if inward and count >= _MIN_BOUND_ROWS else otherwise


def _are_whole(values: Floats, counts: Ints) -> bool:
    are_many = len(values) > 1 and counts[values != 0].sum() >= _MIN_WHOLE_ROWS
    return are_many and bool((values == values.round()).all())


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
    on_grid = np.abs(positions - np.rint(positions)).max() < _GRID_TOLERANCE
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
