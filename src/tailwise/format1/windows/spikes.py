"""Rare spikes, set aside so that they move neither a window's level nor its usual spread."""

import numpy as np

from tailwise.arrays import Bools, Floats32, Ints
from tailwise.forecasting.past import Past, quantiles, recent_means
from tailwise.format1.windows.signals import Signals

_N_PROBED = 97  # A prime, so that the probed steps fall on all phases of a season.
_LEAST_COUNT = 6
# A spike lies this many times the span of the middle 60% beyond it: 6 deviations of a normal.
_FENCE = 3.0


def find_spikes(past: Past, recurrences: dict[int, int]) -> Floats32:
    """Return how far each spike lies from the window's ordinary range, and 0 elsewhere.

    A value is no spike if it recurs with a season, or if it has lasted up to the origin and so
    may be a new level.
    """
    above, below, low, high = _outside(past)
    is_spike = _is_lone(above, recurrences) | _is_lone(below, recurrences)
    return np.where(is_spike, past.z - np.clip(past.z, low, high), 0)


def add_spikes(signals: Signals, past: Past, spikes: Floats32, ahead: Ints, season: int) -> None:
    """Add how often the window spikes and how far, and the spikes that may carry on or recur."""
    half_lives = [2.0, max(len(spikes) / 2, 12.0)]
    shares = recent_means((spikes > 0).astype(np.float32), past.seen, half_lives)
    signals.plain.extend([*np.sqrt(16 * shares), spikes.max(axis=0), spikes.min(axis=0)])
    signals.moves.append(spikes[-1])
    if 1 < season <= len(spikes):
        signals.moves.append(np.take_along_axis(spikes[-season:], (ahead - 1) % season, axis=0))


def _outside(past: Past) -> tuple[Bools, Bools, Floats32, Floats32]:
    """Say which values lie far above and far below each window's ordinary range, and give that."""
    z, seen = past.z, past.seen > 0
    probed = np.linspace(0, len(z) - 1, min(len(z), _N_PROBED)).astype(int)
    values = np.where(seen[probed], z[probed], np.nan).T.copy()
    low, high = np.nan_to_num(quantiles(values, np.array([0.2, 0.8], np.float32)))
    has_range = (high > low) & (seen[probed].sum(axis=0) >= _LEAST_COUNT)
    reach = np.where(has_range, _FENCE * (high - low), np.inf)
    return seen & (z > high + reach), seen & (z < low - reach), low, high


def _is_lone(is_far: Bools, recurrences: dict[int, int]) -> Bools:
    is_lone = is_far.copy()
    for season, needed in recurrences.items():
        n_starts = max(len(is_far) - (needed - 1) * season, 0)
        cycles = [slice(k * season, k * season + n_starts) for k in range(needed)]
        is_broken = ~np.logical_and.reduce([is_far[cycle] for cycle in cycles])
        for cycle in cycles:
            is_lone[cycle] &= is_broken
    n_lasting = is_far[::-1].argmin(axis=0)
    is_lasting = np.arange(len(is_far))[::-1, None] < n_lasting * (n_lasting > 1)
    return is_lone & ~is_lasting
