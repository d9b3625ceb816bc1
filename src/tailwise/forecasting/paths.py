"""Joint draws, made a few series at a time so that memory stays bounded.

A series' paths depend on the seed alone, and not on which others are drawn with it. So sums,
peaks and chances all read the same paths without any being kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import Distribution
from tailwise.forecasting.dependence import Dependence
from tailwise.parallel import map_blocks
from tailwise.preprocessing.labels import label_codes

_BLOCK_CELLS, _TASK_CELLS = 1 << 21, 1 << 17
_KEPT_CELLS = 1 << 22

# Takes the numbers of some series, and gives their paths: (steps, series, paths).
Draw = Callable[[Ints], Floats]


class Paths(Protocol):
    """A source of joint draws for some series."""

    @property
    def n_cells(self) -> int:
        """The number of series times steps that one path is worked out from."""

    @property
    def width(self) -> int:
        """The number of steps that are worked out for one series."""

    def drawer(self, n_paths: int, seed: int) -> Draw: ...


def blocks(series: Ints, width: int, n_paths: int, most: int = _BLOCK_CELLS) -> list[Ints]:
    """Cut ``series`` into parts whose paths hold up to ``most`` values."""
    size = max(most // (width * n_paths), 1)
    return [series[start : start + size] for start in range(0, len(series), size)]


@dataclass(frozen=True)
class SeriesPaths:
    """Each series' own distributions, joined by the dependence of its errors."""

    distribution: Distribution
    ids: pl.Series
    labels: pl.DataFrame
    learn: Callable[[], Dependence]
    n_threads: int

    @property
    def n_cells(self) -> int:
        return len(self.distribution)

    @property
    def width(self) -> int:
        return len(self.distribution) // len(self.ids)

    @cached_property
    def _mix(self) -> tuple[Floats32, list[tuple[Ints, Floats32]]]:
        """Return each series' factor loadings, and the key and weight of each other draw."""
        dependence = self.learn()
        loadings = dependence.loadings_of(self.ids)
        shares = {n: s for n, s in dependence.shares.items() if n in self.labels.schema}
        shared = np.square(loadings).sum(axis=1) + sum(shares.values())
        excess = np.maximum(shared, 1)
        parts = [(np.arange(len(self.ids)), 1 - shared / excess)]
        parts += [
            (label_codes(self.labels[name], missing_alike=True), s / excess)
            for name, s in shares.items()
        ]
        weights = [(keys, np.sqrt(share).astype(np.float32)) for keys, share in parts]
        return (loadings / np.sqrt(excess)[:, None]).astype(np.float32), weights

    def drawer(self, n_paths: int, seed: int) -> Draw:
        bank, rng = self.learn().bank, np.random.default_rng(seed)
        loadings, parts = self._mix
        size = bank.shape[1]
        laps, places = np.divmod(np.arange(n_paths), size)

        def walks(n_keys: int) -> Ints:
            return rng.integers(size, size=(2, n_keys, laps[-1] + 1))

        def picked(walk: Ints, keys: Ints) -> Floats32:
            # An odd stride from a random start visits the bank's paths without a repeat.
            start, stride = walk[:, keys][:, :, laps if laps[-1] else slice(None)]
            return bank.take((start + (stride | 1) * places) & (size - 1), axis=1)

        factors = picked(walks(loadings.shape[1]), np.arange(loadings.shape[1]))
        part_walks = [walks(keys.max() + 1) for keys, _ in parts]

        def draw(series: Ints) -> Floats:
            scores = loadings[series] @ factors
            for walk, (keys, weights) in zip(part_walks, parts, strict=True):
                scores += weights[series, None] * picked(walk, keys[series])
            rows = (series * self.width + np.arange(self.width)[:, None]).ravel()
            by_row = scores.reshape(len(rows), -1).astype(float)
            return self.distribution[rows].at_scores(by_row).reshape(scores.shape)

        def draw_on_all_cores(series: Ints) -> Floats:
            tasks = blocks(series, self.width, n_paths, _TASK_CELLS)
            return np.concatenate(map_blocks(draw, tasks, self.n_threads), axis=1)

        return draw_on_all_cores


@dataclass(frozen=True)
class _Derived:
    source: Paths

    @property
    def n_cells(self) -> int:
        return self.source.n_cells

    @property
    def width(self) -> int:
        return self.source.width


@dataclass(frozen=True)
class Kept(_Derived):
    """Another source, whose latest paths are kept for the next question if they are small."""

    n_series: int
    n_steps: int
    _latest: dict[tuple[int, int], Floats] = field(default_factory=dict)

    def drawer(self, n_paths: int, seed: int) -> Draw:
        if self.n_series * self.n_steps * n_paths > _KEPT_CELLS:
            return self.source.drawer(n_paths, seed)
        if (paths := self._latest.get((n_paths, seed))) is None:
            draw = self.source.drawer(n_paths, seed)
            parts = blocks(np.arange(self.n_series), self.width, n_paths)
            paths = np.concatenate([draw(part) for part in parts], axis=1)
            self._latest.clear()
            self._latest[n_paths, seed] = paths
        return lambda series: paths[:, series]


@dataclass(frozen=True)
class Reduced(_Derived):
    """The sum, the maximum or the minimum of each path over its steps."""

    reduction: np.ufunc

    def drawer(self, n_paths: int, seed: int) -> Draw:
        draw = self.source.drawer(n_paths, seed)
        return lambda series: self.reduction.reduce(draw(series), axis=0, keepdims=True)


@dataclass(frozen=True)
class Summed(_Derived):
    """Sums of series. Group g holds ``members[bounds[g]:bounds[g + 1]]``."""

    members: Ints
    bounds: Ints
    n_steps: int

    def drawer(self, n_paths: int, seed: int) -> Draw:
        draw = self.source.drawer(n_paths, seed)

        def draw_sums(groups: Ints) -> Floats:
            sizes = np.diff(self.bounds)[groups]
            owners = np.repeat(np.arange(len(groups)), sizes)
            places = np.arange(len(owners)) + (self.bounds[groups + 1] - np.cumsum(sizes))[owners]
            sums = np.zeros((self.n_steps, len(groups), n_paths))
            for block in blocks(np.arange(len(owners)), self.width, n_paths):
                own, firsts = np.unique(owners[block], return_index=True)
                sums[:, own] += np.add.reduceat(draw(self.members[places[block]]), firsts, axis=1)
            return sums

        return draw_sums
