"""What the past of an origin says about the steps after it.

Arrays are time-major, (steps, windows), so that each weighted mean is one matrix product. Values
are ``arcsinh(y / unit) - centre``, with a unit and a centre from the window itself: like a
logarithm for large values, and plain around zero.
"""

from dataclasses import dataclass, field

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.forecasting.panel import UNIT_SHARE, Panel

_N_CYCLES = 14
# How much of its weight a cycle keeps with each one after it. The first is seasonal naive.
_CYCLE_DECAYS = (0.01, 0.6, 0.9)
_N_RANKED_CYCLES = 7
_QUANTILES = np.array([0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1.0], np.float32)
_LEAST_WEIGHT = 1e-25  # Smaller ones count as 0, because subnormal floats are slow.


@dataclass(frozen=True)
class Past:
    """The values up to and including each origin. All are (length, n), oldest first."""

    raw: Floats  # 0 where missing
    z: Floats32  # 0 where missing
    seen: Floats32
    unit: Floats  # (n,)
    centre: Floats  # (n,)
    mean: Floats  # (n,)

    @property
    def deviation(self) -> Floats:
        """Each window's standard deviation, in the target's units."""
        relative = (self.raw - self.mean) / self.unit * self.seen
        return self.unit * np.sqrt(
            np.einsum("ij,ij->j", relative, relative) / self.seen.sum(axis=0)
        )

    def transformed(self, y: Floats) -> Floats32:
        """Put ``y``, (..., n), on the scale of ``z``."""
        return (np.arcsinh(y / self.unit) - self.centre).astype(np.float32)


@dataclass
class Signals:
    """Lists of arrays that are (n,) for a window or (steps, n) for each step. NaN is unknown."""

    guesses: list[Floats32] = field(default_factory=list)  # Simple forecasts...
    errors: list[Floats32] = field(default_factory=list)  # ...and each one's usual error.
    others: list[Floats32] = field(default_factory=list)  # Forecasts without a known error.
    moves: list[Floats32] = field(default_factory=list)  # Changes that may carry on.
    levels: list[Floats32] = field(default_factory=list)
    spreads: list[Floats32] = field(default_factory=list)
    plain: list[Floats32] = field(default_factory=list)  # Already of unit size.


def read_past(panel: Panel, origins: Ints, length: int, usual_size: float) -> Past:
    """Cut the ``length`` cells that end with each of ``origins``, which have a value before them."""
    starts = panel.starts_of(origins)
    cells = origins + np.arange(1 - length, 1)[:, None]
    raw = panel.values.take(cells, mode="clip")
    seen = (cells >= starts) & ~np.isnan(raw)
    # After a gap longer than the window, the last value is still better than nothing.
    lost = np.flatnonzero(panel.last_seen[origins] < cells[0])
    raw[0, lost], seen[0, lost] = panel.values[panel.last_seen[origins[lost]]], True
    raw[~seen] = 0
    count = seen.sum(axis=0)
    size = np.abs(raw).sum(axis=0) / count
    unit = UNIT_SHARE * np.where(size > 0, size, usual_size)
    z = np.arcsinh(raw / unit)
    centre = z.sum(axis=0) / count
    mask = seen.astype(np.float32)
    return Past(
        raw, (z - centre).astype(np.float32) * mask, mask, unit, centre, raw.sum(axis=0) / count
    )


def add_levels(signals: Signals, past: Past, ahead: Ints, horizon: int) -> None:
    """Add the last values, smoothed levels, and how far the series moves in a few steps."""
    z, seen = past.z, past.seen
    half_lives = np.geomspace(0.7, max(len(z) / 4, 8), 5)
    last, *smooth = recent_means(z, seen, [0.1, *half_lives])
    memory = [max(4.0, horizon / 2), max(12.0, 4.0 * horizon, len(z) / 8)]
    lags = np.unique(np.geomspace(1, max(horizon, 3), 3).round().astype(int))
    changes = [_lag_errors(z, seen, lag, memory) for lag in lags]
    step_error = changes[0][1]
    for lag, (_, error) in zip(lags[1:], changes[1:], strict=True):
        step_error = np.where(np.isnan(error) | (2 * ahead < lag), step_error, error)
    signals.guesses.append(last)
    signals.errors.append(step_error)
    for level in smooth[-2:]:
        about = recent_means(np.abs(z - level), seen, memory)
        signals.guesses.append(level)
        # A level that was fitted to few values flatters itself.
        count = seen.sum(axis=0)
        signals.errors.append(about[1] * _ratio(count + 1, count - 1))
        signals.spreads.extend(about)
    signals.others.extend(smooth[:-2])
    signals.spreads.extend(error for pair in changes for error in pair)
    signals.levels.extend(np.where(seen[-3:-1] > 0, z[-3:-1], np.nan))
    age = (seen[::-1] > 0).argmax(axis=0)
    signals.plain.extend([np.log1p(seen.sum(axis=0)), np.log1p(age, dtype=np.float32)])


def add_season(signals: Signals, past: Past, ahead: Ints, season: int) -> None:
    """Add same-season forecasts, with the errors that they made earlier in the window."""
    n_cycles = min(-(-len(past.z) // season), _N_CYCLES)
    z, seen = (_by_cycle(part, n_cycles, season) for part in (past.z, past.seen))
    n = past.z.shape[1]
    at_target = (ahead - 1) % season * n + np.arange(n)
    half_lives = [0.1, max(season / 8, 1.5), max(season / 2, 4.0)]
    memory = [half_lives[-1], max(2.0 * season, len(z) * season / 4)]
    ages = np.arange(1, n_cycles + 1)[:, None] - np.arange(1, n_cycles + 1)
    for decay in _CYCLE_DECAYS:
        weights = _flushed(np.where(ages >= 0, decay ** np.abs(ages), 0))
        total = weights @ seen
        profile = (weights @ z) / np.maximum(total, _LEAST_WEIGHT)
        # Each cycle is held against the profile of those before it.
        paired = seen[1:] * (total[:-1] > 0)
        error = (z[1:] - profile[:-1]) * paired
        size = np.abs(error)
        guess = np.where(total[-1] > 0, profile[-1], np.nan).take(at_target)
        flat, flat_paired = error.reshape(-1, n), paired.reshape(-1, n)
        shifts = recent_means(flat, flat_paired, half_lives)
        spreads = recent_means(size.reshape(-1, n), flat_paired, memory)
        signals.guesses.append(guess)
        signals.errors.append(spreads[1])
        signals.moves.extend(shifts)
        signals.spreads.extend(spreads)
        if decay != _CYCLE_DECAYS[1]:
            signals.spreads.append(_lag_errors(flat, flat_paired, 1, memory[1:])[0])
    by_phase = np.stack([weights[-1, 1:] @ size, weights[-1, 1:] @ paired]).reshape(2, season, n)
    nearby = by_phase + np.roll(by_phase, 1, axis=1) + np.roll(by_phase, -1, axis=1)
    signals.spreads.extend(_ratio(*sums).take(at_target) for sums in (by_phase, nearby))
    signals.plain.append(np.log1p(paired.reshape(-1, n).sum(axis=0)))
    latest = np.where(total[-1] > 0, profile[-1], np.nan).reshape(season, n)
    signals.others.extend(np.roll(latest, shift, axis=0).take(at_target) for shift in (-1, 1))
    same = np.where(seen > 0, z, np.nan)[-_N_RANKED_CYCLES:].T[at_target]
    low, median, high, highest = _quantiles(same, np.array([0.1, 0.5, 0.8, 1], np.float32))
    signals.others.append(median)
    signals.levels.extend([low, high, highest])


def add_windows(signals: Signals, past: Past, windows: tuple[int, ...]) -> None:
    """Add each window's mean, spread, minimum and peak, and the longest one's quantiles."""
    for length in windows:
        z, seen = past.z[-length:], past.seen[-length:]
        count = seen.sum(axis=0)
        mean = _ratio(z.sum(axis=0), count)
        levels = _QUANTILES if length == windows[-1] else _QUANTILES[[0, 3, -1]]
        signals.levels.extend([mean, *_quantiles(np.where(seen > 0, z, np.nan).T.copy(), levels)])
        signals.spreads.append(np.sqrt(_ratio((np.square(z - mean) * seen).sum(axis=0), count)))
    is_zero = (past.raw == 0) * past.seen
    signals.plain.extend(recent_means(is_zero, past.seen, [3.0, len(is_zero) / 2]))


def extremes(past: Past) -> tuple[Floats32, Floats32]:
    """Return each window's lowest and highest value."""
    values = np.where(past.seen > 0, past.z, np.nan)
    return np.fmin.reduce(values), np.fmax.reduce(values)


def recent_means(values: Floats32, seen: Floats32, half_lives: list[float]) -> Floats32:
    """Return exponentially weighted means, (half_lives, n), of the seen ``values``."""
    ages = np.arange(len(values))[::-1]
    weights = _flushed(np.exp2(-ages / np.array(half_lives)[:, None]))
    return _ratio(weights @ (values * seen), weights @ seen)


def _lag_errors(z: Floats32, seen: Floats32, lag: int, half_lives: list[float]) -> Floats32:
    return recent_means(np.abs(z[lag:] - z[:-lag]), seen[lag:] * seen[:-lag], half_lives)


def _quantiles(values: Floats32, levels: Floats32) -> Floats32:
    """Return quantiles, (levels, ...), along the last axis, which is sorted in place."""
    values.sort(axis=-1)
    top = np.maximum(values.shape[-1] - 1 - np.isnan(values).sum(axis=-1), 0)
    places = np.multiply.outer(levels, top.astype(np.float32))
    first = values.shape[-1] * np.arange(top.size).reshape(top.shape)
    under = np.floor(places)
    low, high = (values.take(first + part.astype(np.intp)) for part in (under, np.ceil(places)))
    return low + (places - under) * (high - low)


def _by_cycle(values: Floats32, n_cycles: int, season: int) -> Floats32:
    """Return the last cycles as (n_cycles, season * n)."""
    length = n_cycles * season
    padded = np.pad(values, ((length - len(values), 0), (0, 0))) if length > len(values) else values
    return padded[-length:].reshape(n_cycles, -1)


def _flushed(weights: Floats) -> Floats32:
    return np.where(weights < _LEAST_WEIGHT, 0, weights).astype(np.float32)


def _ratio(top: Floats32, bottom: Floats32) -> Floats32:
    return top / np.where(bottom > 0, bottom, np.nan)
