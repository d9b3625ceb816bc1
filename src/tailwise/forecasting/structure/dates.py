"""Effects of single days: the 1st of each month, 22 December, the last Monday of May."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import stats

from tailwise.arrays import Floats, Ints
from tailwise.preprocessing.frequency import month_starts
from tailwise.storage import stored

_N_SLOTS = 12 * 35
_DOF = 3  # Of the Student-t law of a day's error, whose tail accounts for one-off events.
_VARIATION = 0.25  # An effect differs by this share of itself from one occasion to the next.
_PRIOR_ODDS = 0.01  # That a given day has an effect.


@stored("panel/structure/dates")
@dataclass(frozen=True)
class DateEffects:
    """An effect for each slot of each way to name a day. Most are zero."""

    effects: Floats  # (namings, slots)

    @classmethod
    def fit(cls, days: Ints, errors: Floats) -> "DateEffects":
        """Learn from the errors of a smooth fit on ``days``, which count from 1970."""
        slots = np.array(list(_namings(days)))
        effects = np.zeros((len(slots), _N_SLOTS + 1))
        noise = stats.median_abs_deviation(errors, scale="normal") if len(errors) else 0.0
        if not np.any(errors):
            return cls(effects)
        noise = max(noise, np.finfo(np.float32).eps * np.abs(errors).max())
        # The naming that explains most goes first, so that the month's last day is not taken for
        # the 31st, nor Christmas for the fourth Monday of December.
        left, waiting = errors.copy(), list(range(len(slots)))
        while waiting:
            found = [_slot_effects(left, slots[naming], noise) for naming in waiting]
            best = int(np.argmax([evidence for _, evidence in found]))
            naming = waiting.pop(best)
            effects[naming] = found[best][0]
            left -= effects[naming, slots[naming]]
        return cls(effects)

    def at(self, days: Ints) -> Floats:
        """Return the effect on each of ``days``."""
        return np.sum([e[s] for e, s in zip(self.effects, _namings(days), strict=True)], axis=0)


def _namings(days: Ints) -> Iterator[Ints]:
    """Yield each day's slot under each naming. Slot -1 is for days that a naming leaves out."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]").astype(np.int64)
    first, following = month_starts(months), month_starts(months + 1)
    day, left = (dates - first).astype(np.int64), (following - dates).astype(np.int64) - 1
    month, weekday = months % 12, (days + 3) % 7
    yield day
    yield np.where(left < 7, left, -1)
    after, before = np.busday_count(first, dates), np.busday_count(dates, following)
    yield np.where((weekday < 5) & (after < 3), after, -1)
    yield np.where((weekday < 5) & (before <= 3), before, -1)
    yield 31 * month + day
    yield 35 * month + 7 * (day // 7) + weekday
    yield np.where(left < 7, 7 * month + weekday, -1)


def _slot_effects(errors: Floats, slots: Ints, noise: float) -> tuple[Floats, float]:
    """Return each slot's effect under a spike-and-slab prior, and the log evidence for them all.

    The slab is the law of the errors themselves, so one occasion is no evidence however large it
    is, and two that agree are strong evidence.
    """
    errors, slots = errors[slots >= 0], slots[slots >= 0]
    rows = pl.DataFrame({"slot": slots, "error": errors})
    found = rows.group_by("slot").agg(pl.col("error").median())
    medians = np.zeros(_N_SLOTS + 1)
    medians[found["slot"].to_numpy()] = found["error"].to_numpy()
    spreads = np.hypot(noise, _VARIATION * medians)
    gains = _log_density(errors - medians[slots], spreads[slots]) - _log_density(errors, noise)
    counts = np.maximum(np.bincount(slots, minlength=len(medians)), 1)
    # Laplace's approximation to the integral over the effect.
    cost = _log_density(medians, noise) - _log_density(0.0, spreads / np.sqrt(counts))
    log_odds = np.bincount(slots, gains, len(medians)) + cost + np.log(_PRIOR_ODDS)
    return medians * (log_odds > 0), float(np.maximum(log_odds, 0).sum())


def _log_density(x: Floats | float, scale: Floats | float) -> Floats:
    """Student's t, but for a constant."""
    return np.asarray(-(_DOF + 1) / 2 * np.log1p(np.square(x / scale) / _DOF) - np.log(scale))
