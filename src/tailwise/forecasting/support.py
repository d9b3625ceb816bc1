"""Which values a panel can take: none below zero, or only multiples of a step."""

from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Bools, Floats
from tailwise.distribution import Curve, Distribution
from tailwise.forecasting.windows import Windows
from tailwise.storage import stored

_MIN_COUNTED = 30  # Values that are not zero, before a grid is believed.
_GRID_TOLERANCE = 1e-6


@stored("panel/support")
@dataclass(frozen=True)
class Support:
    """What the training history kept to. A window that breaks a rule is freed from it."""

    lower: float
    step: float  # 0 where values are continuous.

    @classmethod
    def of(cls, values: Floats) -> "Support":
        lower = 0.0 if np.nanmin(values) >= 0 else -np.inf
        sizes = np.abs(values)
        sizes = sizes[sizes > 0]
        if len(sizes) < _MIN_COUNTED:
            return cls(lower, 0.0)
        # Counts in any unit show both one unit and two.
        least = float(sizes.min())
        steps = [least, 1.0] if np.isclose(sizes / least, 2).any() else [1.0]
        return cls(lower, next((step for step in steps if _is_multiple(sizes, step).all()), 0.0))

    def floors(self, windows: Windows) -> Floats:
        """Return each window's lower bound, (n, 1)."""
        return np.where(windows.extremes[:, :1] < 0, -np.inf, self.lower)

    def smeared(self, y: Floats, rng: np.random.Generator) -> Floats:
        """Spread counts over their cells. Quantiles learned so are the counts' own once rounded."""
        return np.maximum(y + self.step * rng.uniform(-0.5, 0.5, y.shape), self.lower)

    def confine(self, distribution: Distribution, windows: Windows) -> Distribution:
        """Move the probability below the floor onto it, and round counts."""
        n_steps, curve = windows.ahead.shape[1], distribution.curve
        floors = np.repeat(self.floors(windows), n_steps)
        if (-curve.low.bound < floors).any():
            curve = Curve.through(
                curve.values, np.maximum(-curve.low.bound, floors), curve.high.bound
            )
        plain = replace(
            distribution, curve=curve, atoms=np.maximum(distribution.atoms, floors[:, None])
        )
        if not self.step:
            return plain
        rounded = replace(plain, curve=curve.rounded(self.step, 0.0))
        is_off = np.repeat(~_is_multiple(windows.extremes, self.step).all(axis=1), n_steps)
        if not is_off.any():
            return rounded
        return Distribution.concatenate([rounded, plain])[
            np.arange(len(plain)) + len(plain) * is_off
        ]


def _is_multiple(values: Floats, step: float) -> Bools:
    counts = values / step
    return np.abs(counts - np.rint(counts)) < _GRID_TOLERANCE
