"""What the past of an origin says about the steps after it.

Arrays are time-major, (steps, windows), so that each weighted mean is one matrix product. Values
are ``arcsinh(y / unit) - centre``, with a unit and a centre from the window itself: like a
logarithm for large values, and plain around zero.
"""

from dataclasses import dataclass, field

import numpy as np

from tailwise.arrays import Floats32, Ints
from tailwise.forecasting.past import (
    LEAST_WEIGHT,
    Past,
    by_cycle,
    flushed,
    quantiles,
    ratio,
    recent_means,
)

_FEW_VALUES = 8
_N_CYCLES = 14
# How much of its weight a cycle keeps with each one after it. The first is seasonal naive.
_CYCLE_DECAYS = (1e-8, 0.6, 0.9)
_N_RANKED_CYCLES = 7
_QUANTILES = np.array([0.5, 0.0, 1.0, 0.1, 0.25, 0.75, 0.9, 0.97], np.float32)
# A trend must cut the error by more than this to be followed, since most do not last.
_TREND_PENALTY = 2.0


@dataclass
class Signals:
    """Lists of arrays that are (n,) for a window or (steps, n) for each step. NaN is unknown."""

    # Simple forecasts by name, each with its usual error within the window.
    guesses: dict[str, tuple[Floats32, Floats32]] = field(default_factory=dict)
    others: list[Floats32] = field(default_factory=list)  # Forecasts without a known error.
    moves: list[Floats32] = field(default_factory=list)  # Changes that may carry on.
    levels: list[Floats32] = field(default_factory=list)
    spreads: list[Floats32] = field(default_factory=list)
    plain: list[np.ndarray] = field(default_factory=list)  # Already of unit size.


def add_levels(signals: Signals, past: Past, ahead: Ints, horizon: int) -> None:
    """Add the last values, smoothed levels, the trend, and how far the series moves."""
    z, seen = past.z, past.seen
    half_lives = np.geomspace(0.7, max(len(z) / 4, 8), 5).tolist()
    last, smooth = past.last, recent_means(z, seen, half_lives)
    smooth = np.where(np.isnan(smooth), last, smooth)
    memory = [max(4.0, horizon / 2), max(12.0, 4.0 * horizon, len(z) / 8)]
    # Errors so far back would weigh little, and take most of the time.
    z, seen = (part[-int(3 * memory[1]) :] for part in (z, seen))
    step_error = trend_error = np.full(z.shape[1], np.nan, np.float32)
    for lag in np.unique(np.geomspace(1, max(horizon, 3), 3).round().astype(int)):
        paired = seen[lag:] * seen[:-lag]
        change = (z[lag:] - z[:-lag]) * paired
        if lag == 1:
            slope, n_pairs = recent_means(change, paired, memory[1:])[0], paired.sum(axis=0)
        errors = recent_means(np.abs(change), paired, memory)
        left = recent_means(np.abs(change - int(lag) * slope) * paired, paired, memory[1:])[0]
        is_nearest = ~np.isnan(left) & ((2 * ahead >= lag) | (lag == 1))
        # A lag of one season would flatter the steps near it, so no error shrinks with the lag.
        step_error = np.where(is_nearest, np.fmax(errors[1], step_error), step_error)
        trend_error = np.where(
            is_nearest, np.fmax(left * _flattery(n_pairs / int(lag)), trend_error), trend_error
        )
        signals.spreads.extend(errors)
    signals.guesses["last_value"] = last, step_error
    signals.guesses["trend"] = (
        _trend(past, last, slope, memory[1], ahead),
        _TREND_PENALTY * trend_error,
    )
    for name, level in zip(("level", "past_mean"), smooth[-2:], strict=True):
        about = recent_means(np.abs(z - level) * seen, seen, memory)
        signals.guesses[name] = level, about[1] * _flattery(past.count)
        signals.spreads.extend(about)
    signals.others.extend(smooth[:-2])
    signals.levels.extend(np.where(seen[-3:-1] > 0, z[-3:-1], np.nan))
    # The count itself would tell the periods of a short history apart, so only a low one shows.
    signals.plain.extend([np.log1p(past.age), np.log(np.maximum(_FEW_VALUES / past.count, 1))])


def _trend(past: Past, last: Floats32, slope: Floats32, memory: float, ahead: Ints) -> Floats32:
    """Continue the trend as a straight line in the target's units, which cannot explode."""
    at, slope = past.centre + last, np.nan_to_num(slope)
    # The slope was measured over the window, so it is converted at the window's own level.
    rise = slope * np.cosh(at - slope * np.minimum(past.count / 2, memory))
    return (np.arcsinh(np.sinh(at) + rise * ahead) - past.centre).astype(np.float32)


def add_season(signals: Signals, past: Past, ahead: Ints, season: int) -> None:
    """Add same-season forecasts, with the errors that they made earlier in the window."""
    n_cycles = min(-(-len(past.z) // season), _N_CYCLES)
    z, seen = (by_cycle(part, n_cycles, season) for part in (past.z, past.seen))
    n = past.z.shape[1]
    at_target = (ahead - 1) % season * n + np.arange(n)
    half_lives = [0.1, max(season / 8, 1.5), max(season / 2, 4.0)]
    memory = [half_lives[-1], max(2.0 * season, len(z) * season / 4)]
    ages = np.arange(1, n_cycles + 1)[:, None] - np.arange(1, n_cycles + 1)
    for decay in _CYCLE_DECAYS:
        weights = flushed(np.where(ages >= 0, decay ** np.abs(ages), 0))
        total = weights @ seen
        profile = (weights @ z) / np.maximum(total, LEAST_WEIGHT)
        # Each cycle is held against the profile of those before it.
        paired = seen[1:] * (total[:-1] > 0)
        error = (z[1:] - profile[:-1]) * paired
        size = np.abs(error)
        latest = np.where(total[-1] > 0, profile[-1], np.nan).reshape(season, n)
        guess = latest.take(at_target)
        flat, flat_paired = error.reshape(-1, n), paired.reshape(-1, n)
        shifts = recent_means(flat, flat_paired, half_lives)
        spreads = recent_means(size.reshape(-1, n), flat_paired, memory)
        is_naive = decay == _CYCLE_DECAYS[0] and "seasonal_naive" not in signals.guesses
        signals.guesses["seasonal_naive" if is_naive else f"{season} {decay}"] = guess, spreads[1]
        signals.moves.extend(shifts)
        signals.spreads.extend(spreads)
        if decay == _CYCLE_DECAYS[0]:
            signals.guesses[f"{season} grown"] = _grown(guess, flat, flat_paired, ahead, season)
        elif decay == _CYCLE_DECAYS[-1]:
            both = flat_paired[1:] * flat_paired[:-1]
            signals.spreads.extend(
                recent_means(np.abs(np.diff(flat, axis=0)) * both, both, memory[1:])
            )
    by_phase = np.stack([weights[-1, 1:] @ size, weights[-1, 1:] @ paired]).reshape(2, season, n)
    nearby = by_phase + np.roll(by_phase, 1, axis=1) + np.roll(by_phase, -1, axis=1)
    signals.spreads.extend(ratio(*sums).take(at_target) for sums in (by_phase, nearby))
    signals.others.extend(np.roll(latest, shift, axis=0).take(at_target) for shift in (-1, 1))
    same = np.where(seen[-_N_RANKED_CYCLES:] > 0, z[-_N_RANKED_CYCLES:], np.nan).T[at_target]
    low, median, high, highest = quantiles(same, np.array([0.1, 0.5, 0.8, 1], np.float32))
    signals.others.append(median)
    signals.levels.extend([low, high, highest])


def latest_in_season(past: Past, ahead: Ints, season: int) -> Floats32:
    """Return the latest value at each step's place in the season, or NaN if there is none."""
    n_cycles, n = min(-(-len(past.z) // season), 3), past.z.shape[1]
    z, seen = (by_cycle(part, n_cycles, season) for part in (past.z, past.seen))
    return recent_means(z, seen, [0.04]).take((ahead - 1) % season * n + np.arange(n))


def _grown(
    naive: Floats32, change: Floats32, paired: Floats32, ahead: Ints, season: int
) -> tuple[Floats32, Floats32]:
    """Return seasonal naive moved by the recent growth from cycle to cycle, and its error."""
    change, paired = change[-3 * season :], paired[-3 * season :]
    growth = recent_means(change, paired, [season])[0]
    error = recent_means(np.abs(change - growth) * paired, paired, [2 * season])[0]
    n_cycles = (1 + (ahead - 1) // season).astype(np.float32)
    return naive + growth * n_cycles, _TREND_PENALTY * error * _flattery(paired.sum(axis=0))


def add_windows(signals: Signals, past: Past, windows: tuple[int, ...]) -> None:
    """Add each window's mean, median, spread, minimum and peak, and the longest one's quantiles."""
    for length in windows:
        z, seen = past.z[-length:], past.seen[-length:]
        count = seen.sum(axis=0)
        mean = ratio(z.sum(axis=0), count)
        levels = _QUANTILES if length == windows[-1] else _QUANTILES[:3]
        median, *others = quantiles(np.where(seen > 0, z, np.nan).T.copy(), levels)
        signals.others.append(median)
        signals.levels.extend([mean, *others])
        signals.spreads.append(np.sqrt(ratio((np.square(z - mean) * seen).sum(axis=0), count)))


def add_sizes(signals: Signals, past: Past, horizon: int) -> None:
    """Add how often the series is zero, and how large it is when it is not."""
    half_lives = [3.0, max(horizon, 8.0), max(len(past.z) / 4, 2.0 * horizon, 16.0)]
    is_active = (past.relative != 0).astype(np.float32)
    shares = recent_means(is_active, past.seen, half_lives)
    active = recent_means(past.relative, is_active, half_lives)
    squares = recent_means(np.square(past.relative), is_active, half_lives[1:])
    sizes = np.concatenate([np.nan_to_num(active[1:]) * shares[1:], active[1:], np.sqrt(squares)])
    # These are float32 and not centred, so they say nothing about a narrow band far from zero.
    is_wide = past.deviation > 1e-3 * past.unit
    signals.levels.extend(np.where(is_wide, np.arcsinh(sizes) - past.centre, np.nan))
    idle = is_active[::-1].argmax(axis=0) + past.count * (shares[-1] == 0)
    signals.plain.extend([*shares, np.log1p(idle)])


def _flattery(count: Floats32) -> Floats32:
    """Return how far the error about a mean of ``count`` values understates the next one."""
    return ratio(count + 1, count - 1)
