"""Ceilings that a series' values pile up against, such as a throttled plan's limit."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.storage import stored


@stored("panel/structure/ceilings")
@dataclass(frozen=True)
class Ceilings:
    """A series that reaches its highest value again either ties with it or passes it.

    Under a ceiling it always ties. Otherwise it ties with a chance that follows from how often its
    lower values repeat, for which the panel's rate is the prior. So ``k`` ties give a ceiling odds
    of ``chance^-k``.
    """

    repeat_rate: float
    # For normal values on a grid, one that reaches the record ties with it about this many times
    # as often as a value repeats the one before.
    tie_ratio: float = 7.0
    least_odds: float = 10.0

    @classmethod
    def fit(cls, values: Floats) -> "Ceilings":
        """Learn from (T, n)."""
        n_repeats, n_lower = (counts[-1].sum() for counts in _repeats(values))
        return cls(float((n_repeats + 0.5) / (n_lower + 1)))

    def find(self, values: Floats) -> Floats:
        """Return the ceiling that is known after each step of (T, n), or infinity."""
        highest = np.fmax.accumulate(values)
        is_tie = np.zeros(values.shape, bool)
        is_tie[1:] = values[1:] == highest[:-1]
        if not is_tie.any():
            return np.full(values.shape, np.inf)
        ties = is_tie.cumsum(axis=0)
        ties -= np.maximum.accumulate(np.where((values == highest) & ~is_tie, ties, 0))
        n_repeats, n_lower = _repeats(values)
        chance = self.tie_ratio * (n_repeats + 0.5) / (n_lower + 0.5 / self.repeat_rate)
        # Values that have only ever stood still have not pressed against anything.
        has_pressed = (n_lower > 0) & (highest > 0)
        is_believed = has_pressed & (-ties * np.log(chance) > np.log(self.least_odds))
        return np.where(is_believed, highest, np.inf)


def _repeats(values: Floats) -> tuple[Ints, Ints]:
    """Count, up to each step, the values below the highest so far, and those that repeat."""
    is_lower = values < np.fmax.accumulate(values)
    is_repeat = is_lower & (values == np.roll(values, 1, axis=0))
    return is_repeat.cumsum(axis=0), is_lower.cumsum(axis=0)
