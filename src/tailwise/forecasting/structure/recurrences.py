"""Events that come back in one series: a spike each February, or on its own day of the month.

The filter sets each such error aside as an outlier. One that came at the same place in enough
cycles running is expected again.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.forecasting.structure.outlook import COMPONENTS
from tailwise.forecasting.structure.segments import Stretches
from tailwise.preprocessing.frequency import DAY, month_starts
from tailwise.storage import stored

_PRIOR_ODDS = 3e-4  # That a given place in a given series' cycle has an event of its own.
_N_RUNNING = (2, 4)


@stored("panel/structure/recurrences")
@dataclass(frozen=True)
class Recurrences:
    seasons: tuple[int, ...]
    n_running: int

    @classmethod
    def fit(cls, seasons: tuple[int, ...], event_rate: float) -> "Recurrences":
        """Ask for the fewest ``k`` at which chance, ``event_rate^k``, is below the prior odds."""
        needed = np.ceil(np.log(_PRIOR_ODDS) / np.log(np.clip(event_rate, _PRIOR_ODDS, 0.5)))
        return cls(tuple(s for s in seasons if s > 1), int(np.clip(needed, *_N_RUNNING)))

    def add(self, parts: Floats, events: Floats, segments: Stretches, ahead: Ints) -> None:
        """Add to ``parts``, (m, K, S, 4), the mean of the ``events``, (T, n, K), that recur."""
        has_enough = (np.count_nonzero(events, axis=0) >= self.n_running).any(axis=1)
        if not len(asked := np.flatnonzero(has_enough[segments.rows])):
            return
        rows, origins = segments.rows[asked], segments.steps[asked, None]
        is_free = np.ones((len(asked), ahead.shape[1], events.shape[2]), bool)
        for component, earlier in self._earlier(segments, rows, origins, ahead[asked]):
            is_known = (earlier >= 0) & (earlier <= origins)
            found = events[earlier * is_known, rows[:, None]] * is_known[..., None]
            recurs = is_free & (np.abs(np.sign(found).sum(axis=0)) == self.n_running)
            added = (found.mean(axis=0) * recurs).swapaxes(1, 2)
            parts[asked, :, :, COMPONENTS.index(component)] += added
            is_free &= ~recurs

    def _earlier(
        self, segments: Stretches, rows: Ints, origins: Ints, ahead: Ints
    ) -> Iterator[tuple[str, Ints]]:
        """Give the latest steps at each target's place in each cycle: (n_running, m, S)."""
        rounds, targets = np.arange(self.n_running)[:, None, None], origins + ahead
        for season in self.seasons:
            yield "cycles", targets - season * (rounds + 1 + (ahead - 1) // season)
        frequency = segments.panel.frequency
        if (frequency.unit, frequency.size) != ("clock", DAY):
            return
        first = segments.panel.ticks_of(segments.starts[rows, None]) // DAY
        (month, day), (last_month, last_day) = (
            _month_and_day(first + s) for s in (targets, origins)
        )
        for n_months in (1, 12):
            back = (month - last_month - (day <= last_day)) // n_months + 1
            months = month - n_months * (back + rounds)
            start, end = (month_starts(months + k).astype(np.int64) for k in (0, 1))
            yield "calendar", np.minimum(start + day, end - 1) - first


def _month_and_day(days: Ints) -> tuple[Ints, Ints]:
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    return months.astype(np.int64), days - months.astype("datetime64[D]").astype(np.int64)
