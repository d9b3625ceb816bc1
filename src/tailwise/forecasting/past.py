"""The values up to each origin, on a scale of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.preprocessing.panel import UNIT_SHARE, Panel

LEAST_WEIGHT = 1e-25  # Smaller ones count as 0, because subnormal floats are slow.
# A window that varies by less than this share of its unit is transformed in double precision.
_NARROW = 0.01
_LARGEST = 1e15  # Its square, summed over a window, is still a float32.
_SKEW_ALLOWED = 2.0  # Of the mean over the geometric mean.


@dataclass(frozen=True)
class Past:
    """n windows. The first three are (length, n), oldest first, with 0 where a value is missing."""

    z: Floats32  # arcsinh(y / unit) - centre
    relative: Floats32  # y / unit
    seen: Floats32
    count: Floats32
    unit: Floats
    centre: Floats
    mean: Floats
    deviation: Floats
    lowest: Floats
    highest: Floats

    @property
    def age(self) -> Ints:
        """The steps since each window's last value."""
        return (self.seen[::-1] > 0).argmax(axis=0)

    @property
    def last(self) -> Floats32:
        return self.z[-1 - self.age, np.arange(len(self.unit))]

    def changes(self, lag: int) -> tuple[Floats32, Floats32]:
        """Return each value less the one ``lag`` steps before it, and whether both were seen."""
        paired = self.seen[lag:] * self.seen[:-lag]
        return (self.z[lag:] - self.z[:-lag]) * paired, paired

    def transformed(self, y: Floats) -> Floats32:
        """Put ``y``, (..., n), on the scale of ``z``."""
        return (np.arcsinh(y / self.unit) - self.centre).astype(np.float32)


def read_past(panel: Panel, origins: Ints, length: int, usual_size: float) -> Past:
    """Cut the ``length`` cells that end with ``origins``, each of which has a value up to it."""
    cells = origins + np.arange(1 - length, 1)[:, None]
    raw = panel.values.take(cells, mode="clip")
    raw[cells < panel.starts_of(origins)] = np.nan
    # After a gap longer than the window, the last value is still better than nothing.
    lost = np.flatnonzero(panel.last_seen[origins] < cells[0])
    raw[0, lost] = panel.values[panel.last_seen[origins[lost]]]
    lowest, highest, is_missing = np.fmin.reduce(raw), np.fmax.reduce(raw), np.isnan(raw)
    raw[is_missing] = 0
    seen = (~is_missing).astype(np.float32)
    count = seen.sum(axis=0)
    mean = raw.sum(axis=0) / count
    size = np.abs(raw).sum(axis=0) / count if (lowest < 0).any() else mean
    size = np.where(size > 0, size, usual_size)
    unit = UNIT_SHARE * size * _spike_discount(np.abs((raw / size).astype(np.float32)), count)
    raw /= unit
    relative = raw.clip(-_LARGEST, _LARGEST).astype(np.float32)
    centre = np.arcsinh(mean / unit)
    z = _arcsinh(relative) - centre.astype(np.float32)
    narrow = np.flatnonzero(highest - lowest < _NARROW * unit)
    z[:, narrow] = np.arcsinh(raw[:, narrow]) - centre[narrow]
    z *= seen
    raw -= mean / unit
    raw[is_missing] = 0
    deviation = unit * np.sqrt(np.einsum("ij,ij->j", raw, raw) / count)
    return Past(z, relative, seen, count, unit, centre, mean, deviation, lowest, highest)


def _spike_discount(shares: Floats32, count: Floats32) -> Floats32:
    """Return the factor, 1 at most, that keeps a few spikes from setting a window's unit.

    ``shares`` are the values over their mean size. Their geometric mean hardly heeds a spike.
    """
    is_zero = shares == 0
    n_active = len(shares) - is_zero.sum(axis=0)
    typical = np.exp(np.log(shares + is_zero).sum(axis=0) / np.maximum(n_active, 1))
    return np.where(n_active > 0, np.minimum(_SKEW_ALLOWED * typical * n_active / count, 1), 1)


def recent_means(values: Floats32, seen: Floats32, half_lives: Sequence[float]) -> Floats32:
    """Return exponentially weighted means, (half_lives, n), of ``values``: 0 where not seen."""
    weights = _decays(len(values), tuple(half_lives))
    return ratio(weights @ values, weights @ seen)


def quantiles(values: Floats32, levels: Floats32) -> Floats32:
    """Return quantiles, (levels, ...), along the last axis, which is sorted in place."""
    values.sort(axis=-1)
    top = np.maximum(values.shape[-1] - 1 - np.isnan(values).sum(axis=-1), 0)
    places = np.multiply.outer(levels, top.astype(np.float32))
    first = values.shape[-1] * np.arange(top.size).reshape(top.shape)
    under = np.floor(places)
    low, high = (values.take(first + part.astype(np.intp)) for part in (under, np.ceil(places)))
    return (low + (places - under) * (high - low)).astype(np.float32)


def by_cycle(values: Floats32, n_cycles: int, season: int) -> Floats32:
    """Return the last cycles as (n_cycles, season * n)."""
    length = n_cycles * season
    padded = np.pad(values, ((length - len(values), 0), (0, 0))) if length > len(values) else values
    return padded[-length:].reshape(n_cycles, -1)


def flushed(weights: np.ndarray) -> Floats32:
    return np.where(weights < LEAST_WEIGHT, 0, weights).astype(np.float32)


def ratio(top: Floats32, bottom: Floats32) -> Floats32:
    """Divide, with NaN where ``bottom`` is not above zero."""
    return (top / np.where(bottom > 0, bottom, np.nan)).astype(np.float32, copy=False)


@lru_cache(maxsize=64)
def _decays(length: int, half_lives: tuple[float, ...]) -> Floats32:
    return flushed(np.exp2(-np.arange(length)[::-1] / np.array(half_lives)[:, None]))


def _arcsinh(x: Floats32) -> Floats32:
    """NumPy vectorises the logarithm on more processors than it does arcsinh."""
    return np.copysign(np.log(np.abs(x) + np.sqrt(x * x + 1)), x)
