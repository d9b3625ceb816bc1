"""The simple forecasts that every model is held against, with their errors within the window."""

import numpy as np

from tailwise.arrays import Floats32, Ints
from tailwise.forecasting.past import Past, by_cycle, ratio, recent_means

BASELINES = ("last_value", "past_mean", "seasonal_naive", "seasonal_growth")
_N_CYCLES = 3  # How far back seasonal naive looks for a value.
_LATEST = 0.04  # A half-life, in cycles, that leaves the latest value all the weight.
_MAX_LOG_GROWTH = 20.0  # Keeps a tiny base from overflowing.


def simple_forecasts(past: Past, ahead: Ints, season: int, horizon: int) -> Floats32:
    """Return each baseline's forecast and mean absolute error, as ``past.z``: (4, 2, S, n).

    An error is NaN where the window is too short to show one. Where there is no season to repeat,
    seasonal naive is the last value, and seasonal growth is the last value with a drift.
    """
    found = np.empty((len(BASELINES), 2, *ahead.shape), np.float32)
    memory = max(12, 4 * horizon, len(past.z) // 8)
    found[0, 0], found[0, 1] = past.last, _step_errors(past, ahead, horizon, memory)
    found[1, 0] = mean = past.transformed(past.mean)
    about = recent_means(np.abs(past.z - mean) * past.seen, past.seen, [memory])[0]
    found[1, 1] = about * ratio(past.count + 1, past.count - 1)
    found[2] = found[0]
    found[3, 0], found[3, 1] = _drift(past, ahead), found[0, 1]
    if 1 < season <= len(past.z):
        n, n_cycles = past.z.shape[1], min(-(-len(past.z) // season), _N_CYCLES)
        z, seen = (by_cycle(part, n_cycles, season) for part in (past.z, past.seen))
        naive = recent_means(z, seen, [_LATEST]).take((ahead - 1) % season * n + np.arange(n))
        rounds = (1 + (ahead - 1) // season).astype(np.float32)
        changes, paired = (part[-3 * max(memory, season) :] for part in past.changes(season))
        usual = recent_means(changes, paired, [memory])[0]
        sizes = (np.abs(changes), np.abs(changes - usual) * paired)
        plain, grown = (recent_means(size, paired, [memory])[0] * rounds**0.5 for size in sizes)
        n_pairs = paired.sum(axis=0)
        grown *= ratio(n_pairs + 1, n_pairs - 1)
        growing = _grown(past, naive, rounds, season, max(season, horizon))
        for own, point, error in ((found[2], naive, plain), (found[3], growing, grown)):
            own[0] = np.where(np.isnan(point), own[0], point)
            own[1] = np.where(np.isnan(point) | np.isnan(error), own[1], error)
    return found


def _step_errors(past: Past, ahead: Ints, horizon: int, memory: int) -> Floats32:
    """Return the mean change over about as many steps as each lies ahead."""
    errors = np.full(ahead.shape, np.nan, np.float32)
    for lag in np.unique(np.geomspace(1, max(horizon, 3), 3).round().astype(int)):
        changes, paired = (part[-3 * memory :] for part in past.changes(lag))
        size = recent_means(np.abs(changes), paired, [memory])[0]
        # A lag of one season would flatter the steps near it, so no error shrinks with the lag.
        errors = np.where(2 * ahead >= lag, np.fmax(size, errors), errors)
    return errors


def _drift(past: Past, ahead: Ints) -> Floats32:
    """Continue the straight line from the window's first value through its last."""
    first = (past.seen > 0).argmax(axis=0)
    start, end = (
        np.sinh(past.centre + z) for z in (past.z[first, np.arange(len(first))], past.last)
    )
    slope = (end - start) / np.maximum(len(past.z) - 1 - past.age - first, 1)
    return past.transformed(past.unit * (end + slope * (ahead + past.age)))


def _grown(past: Past, naive: Floats32, rounds: Floats32, season: int, span: int) -> Floats32:
    """Multiply by the ratio of the last ``span`` values to those a season earlier, each round.

    Where a value is negative or the earlier ones are all zero, their mean difference is added.
    """
    paired = past.changes(season)[1][-span:]
    count, last = paired.sum(axis=0), np.sinh(past.centre + naive)
    now, before = (
        (np.sinh(past.centre + z[len(z) - len(paired) :]) * paired).sum(axis=0)
        for z in (past.z, past.z[:-season])
    )
    has_base = (past.relative[:-season][len(past.z) - season - len(paired) :] * paired).any(axis=0)
    is_ratio = (past.lowest >= 0) & has_base & (now > 0)
    logs = np.log(np.divide(now, before, out=np.ones_like(now), where=is_ratio & (before > 0)))
    grown = last * np.exp(np.minimum(rounds * logs, _MAX_LOG_GROWTH))
    shifted = last + rounds * (now - before) / np.where(count > 0, count, np.nan)
    return past.transformed(past.unit * np.where(is_ratio, grown, shifted))
