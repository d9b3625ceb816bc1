"""Stretches of history for the filters to run along, each of which serves many origins."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailwise.arrays import Bools, Floats, Ints
from tailwise.preprocessing.panel import Panel


@dataclass(frozen=True)
class Stretches:
    """n stretches, side by side and T steps long. Origin i is step ``steps[i]`` of ``rows[i]``."""

    panel: Panel
    starts: Ints  # (n,): the first cell
    ends: Ints  # (n,): the last
    folds: Ints  # (n,)
    asked: Ints  # The origins' places in the request.
    rows: Ints
    steps: Ints

    @cached_property
    def offsets(self) -> Ints:
        """Each step's distance from the start, (T, 1)."""
        return np.arange((self.ends - self.starts).max() + 1)[:, None]

    @cached_property
    def values(self) -> Floats:
        """(T, n), with NaN past each one's end."""
        panel, cells = self.panel, self.starts + self.offsets
        values = np.where(cells <= self.ends, panel.values.take(cells, mode="clip"), np.nan)
        # After a gap longer than the stretch, the last value is still better than nothing.
        latest = panel.last_seen[self.starts]
        is_own = latest >= panel.starts_of(self.starts)
        values[0, is_own] = panel.values[latest[is_own]]
        return values

    @cached_property
    def is_signed(self) -> Bools:
        """Whether a value up to each step was negative, (T, n)."""
        return np.logical_or.accumulate(self.values < 0)

    @cached_property
    def sizes(self) -> Floats:
        """The values, but NaN for zeros until a value is negative."""
        return np.where((self.values == 0) & ~self.is_signed, np.nan, self.values)

    @cached_property
    def hits(self) -> Floats:
        """1 where there is a size, 0 where there is a zero, and NaN where there is no value."""
        return np.where(np.isnan(self.values), np.nan, ~np.isnan(self.sizes))


def find_stretches(
    panel: Panel, origins: Ints, folds: Ints, lookback: int
) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the stretches' first cells, last cells and folds, and each origin's stretch.

    Every origin gets at least ``lookback`` steps of its series, and at most twice as many.
    """
    series = panel.series_of(origins)
    spells = (panel.bounds[series + 1] - 1 - origins) // lookback
    keys = (panel.bounds[series] + spells) * (folds.max(initial=0) + 1) + folds
    _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)
    first, ends = origins[firsts], origins[firsts]
    np.minimum.at(first, rows, origins)
    np.maximum.at(ends, rows, origins)
    return np.maximum(first - lookback + 1, panel.bounds[series[firsts]]), ends, folds[firsts], rows


def cut_segments(
    panel: Panel, origins: Ints, folds: Ints, lookback: int, max_rows: int, max_cells: int
) -> Iterator[Stretches]:
    """Give the origins' stretches in blocks of up to ``max_rows`` and ``max_cells``."""
    starts, ends, own_folds, rows = find_stretches(panel, origins, folds, lookback)
    # Stretches of like length go together, so that little of a block is padding.
    order = np.argsort(starts - ends, kind="stable")
    places = np.argsort(order)[rows]
    by_place = np.argsort(places, kind="stable")
    bounds, done = np.searchsorted(places[by_place], np.arange(len(order) + 1)), 0
    while done < len(order):
        length = ends[order[done]] - starts[order[done]] + 1
        own = order[done : done + max(min(max_rows, max_cells // length), 1)]
        asked = by_place[bounds[done] : bounds[done + len(own)]]
        steps = origins[asked] - starts[rows[asked]]
        yield Stretches(
            panel, starts[own], ends[own], own_folds[own], asked, places[asked] - done, steps
        )
        done += len(own)
