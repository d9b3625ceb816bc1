"""The monotone map that takes a skewed target to a scale on which it is easy to learn."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.storage import stored

# A target whose middle half spans less than this share of its size is a band around an offset.
_NARROW_BAND = 0.1
_MAX_ROWS_COMPARED = 4000
_ROWS_PER_BIN = 100
_MAX_BINS = 10


@stored("arcsinh")
@dataclass(frozen=True)
class Transform:
    """``arcsinh((y - origin) / size)``, standardised: linear near the origin, a log far from it."""

    origin: float
    size: float
    mean: float
    std: float  # 0 for a constant target.
    seen: tuple[float, float]  # The range of the training values, before standardising.

    @classmethod
    def fit(cls, y: Floats, origin: float, size: float) -> "Transform":
        raw = np.arcsinh((y - origin) / size)
        std = float(raw.std()) if np.ptp(y) else 0.0
        return cls(origin, size, float(raw.mean()), std, (float(raw.min()), float(raw.max())))

    @classmethod
    def mild(cls, y: Floats) -> "Transform":
        """Tame the tail, yet leave large values the weight that they have in every score."""
        low, median, high = np.quantile(y, [0.25, 0.5, 0.75])
        if high - low < _NARROW_BAND * abs(median) or not np.ptp(y):
            return cls.fit(y, float(median), 4 * _typical_size(y - median))
        return cls.fit(y, 0.0, _typical_size(y))

    @classmethod
    def likeliest(cls, y: Floats, centre: Floats) -> "Transform":
        """Choose the map under which the errors about held-out ``centre`` are nearest normal."""
        mild = cls.mild(y)
        if len(y) < _ROWS_PER_BIN or not mild.std:
            return mild
        median = float(np.median(y))
        options = [(0.0, _typical_size(y) * 4.0**power) for power in range(-3, 2)]
        options += [(median, _typical_size(y - median) * 4.0**power) for power in range(3)]
        order = np.argsort(centre, kind="stable")[:: -(-len(y) // _MAX_ROWS_COMPARED)]
        some, centres = y[order], centre[order]
        return cls.fit(y, *min(options, key=lambda option: _misfit(some, centres, *option)))

    def forward(self, y: Floats) -> Floats:
        raw = np.arcsinh((y - self.origin) / self.size)
        return (raw - self.mean) / self.std if self.std else np.zeros_like(raw)

    def slope(self, values: Floats) -> Floats:
        """Return the inverse's slope, relative to that at the origin."""
        return np.cosh(np.clip(values * self.std + self.mean, *self.seen))

    def inverse(self, values: Floats) -> Floats:
        """Map back. From e times past the training range the map is straight.

        Otherwise one wild row's error would be exponentiated, and would swamp every total.
        """
        raw = values * self.std + self.mean
        within = np.clip(raw, self.seen[0] - 1, self.seen[1] + 1)
        curved = np.sinh(within)
        return self.origin + self.size * (curved + np.sqrt(1 + curved**2) * (raw - within))


def _typical_size(values: Floats) -> float:
    sizes = np.abs(values[values != 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def _misfit(y: Floats, centre: Floats, origin: float, size: float) -> float:
    """Return the negative log-likelihood of normal errors whose spread follows the centre."""
    errors = np.arcsinh((y - origin) / size) - np.arcsinh((centre - origin) / size)
    bins = np.array_split(errors, min(len(y) // _ROWS_PER_BIN, _MAX_BINS))
    spreads = sum(len(part) * np.log(max(part.std(), np.finfo(float).tiny)) for part in bins)
    return float(spreads + np.log(np.hypot(y - origin, size)).sum())
