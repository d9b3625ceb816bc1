"""``Forecast``: each series' distribution at each step, and what follows from their joint paths."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tailwise import limits
from tailwise.arrays import Floats, Ints
from tailwise.checks import as_levels, as_row_values
from tailwise.distribution import Distribution
from tailwise.distribution.answers import DEFAULT_LEVELS, Questions
from tailwise.errors import DataError
from tailwise.forecasting import paths
from tailwise.forecasting.components import Decomposer
from tailwise.forecasting.groups import find_groups, joined, summed_history
from tailwise.forecasting.paths import Kept, Paths, Reduced, Summed
from tailwise.forecasting.summaries import extremes_of, sums_of
from tailwise.preprocessing.frames import to_pandas
from tailwise.preprocessing.panel import Panel
from tailwise.preprocessing.roles import beside

# A forecast gets this many paths over the square root of its rows, within the range.
_PATH_BUDGET, _N_PATHS = 120_000, (400, 8192)


@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """The forecast of n series over ``n_steps``. Its rows go series by series, and step by step.

    ``TailForecaster.predict`` makes one, and ``group``, ``total``, ``peak`` and ``trough`` make
    others from it. They apply in order: ``f.group().peak()`` is the peak of the sum.

    Attributes
    ----------
    keys : polars.DataFrame
        One row for each series: its id, or a group's labels. It has no column for a lone series.
    times : polars.Series
        The time of each row.
    notes : list of str
        What the user should know, such as which series are short.
    """

    keys: pl.DataFrame
    times: pl.Series
    n_steps: int
    labels: pl.DataFrame  # What the series can be grouped by.
    panel: Panel | None  # The history, unless this is a forecast of groups.
    paths: Paths
    summarise: Callable[["Forecast"], Distribution]
    recall: Callable[[], pl.DataFrame]
    seed: int
    as_pandas: bool
    point: Floats | None = None  # A recipe's own prediction for each row.
    notes: Sequence[str] = ()
    decomposer: Decomposer | None = None

    def __repr__(self) -> str:
        return f"Forecast({self.n_series:,} series, {self.n_steps:,} steps)"

    @property
    def n_series(self) -> int:
        return len(self.times) // self.n_steps

    @cached_property
    def distribution(self) -> Distribution:
        """The distribution of each row of ``to_frame``."""
        return self.summarise(self)

    @cached_property
    def ids(self) -> pl.Series | None:
        """Each series' id or each group's label, in order. None for a lone series without one."""
        return joined(self.keys) if self.keys.width else None

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The ``series`` and the ``time`` of each row."""
        ids = None if self.ids is None else self.ids.gather(self._row_series)
        return pl.DataFrame({"time": self.times}).select(series=ids, time="time")

    @cached_property
    def history(self) -> pl.DataFrame:
        """The past of these series or groups: ``series``, ``time`` and ``actual``."""
        return self.recall()

    @property
    def key_rows(self) -> pl.DataFrame:
        """The keys and the time of each row, under the history's own names."""
        return pl.DataFrame([*(key.gather(self._row_series) for key in self.keys), self.times])

    @property
    def _row_series(self) -> Ints:
        return np.repeat(np.arange(self.n_series), self.n_steps)

    def to_polars(self, levels: ArrayLike = DEFAULT_LEVELS) -> pl.DataFrame:
        """Return ``to_frame`` as polars, whatever the history was."""
        answers = Questions(as_levels(levels).tolist()).answer(self.distribution)
        point = {} if self.point is None else {"point": self.point}
        figures = {"mean": answers.pop("mean"), **point, **answers}
        return beside(self.key_rows, pl.DataFrame(figures))

    def to_frame(self, levels: ArrayLike = DEFAULT_LEVELS) -> Any:
        """Return the id, the time, ``mean`` and a column such as ``q0.95`` for each level.

        The frame is pandas if the history was, and polars otherwise. A classic recipe or a
        baseline adds its own prediction as ``point``.
        """
        frame = self.to_polars(levels)
        return to_pandas(frame) if self.as_pandas else frame

    @property
    def has_components(self) -> bool:
        return self.decomposer is not None and self.decomposer.structure is not None

    def components(self, series: ArrayLike | None = None) -> pl.DataFrame:
        """Return ``TailForecaster.components``: for all series, or those at some places."""
        if self.decomposer is None:
            raise DataError("Only the forecast of each series and step has components.")
        places = np.arange(self.n_series) if series is None else np.unique(series)
        return self.decomposer.table(places, self.distribution.mean())

    def group(self, by: Any = None) -> "Forecast":
        """Return the forecast of sums over series, in sorted order of their labels.

        ``by`` is a column that is constant within each series, a list of such columns, or one
        label for each series. Without it, all series are summed. A group's series must end
        together. A series that is itself the sum of the others is left out, with a warning.
        """
        keys, labels, members, bounds = find_groups(self, by)
        rows = (members[bounds[:-1], None] * self.n_steps + np.arange(self.n_steps)).ravel()
        steps, groups = np.arange(self.n_steps), np.repeat(np.arange(len(keys)), np.diff(bounds))
        added, owners = ((x[:, None] * self.n_steps + steps).ravel() for x in (members, groups))
        return replace(
            self,
            keys=keys,
            times=self.times.gather(rows),
            labels=labels,
            panel=None,
            paths=Kept(Summed(self.paths, members, bounds, self.n_steps), len(keys), self.n_steps),
            summarise=partial(_sums, self, added, owners),
            recall=partial(summed_history, self, keys, members, bounds),
            point=None,
            decomposer=None,
        )

    def total(self) -> "Forecast":
        """Return the forecast of each series' sum over the horizon, stamped with the last step."""
        return self._reduced(np.add, partial(_sums, self, slice(None), self._row_series))

    def peak(self) -> "Forecast":
        """Return the forecast of each series' highest value, stamped with the last step."""
        return self._reduced(np.maximum, partial(_extremes, self, np.maximum))

    def trough(self) -> "Forecast":
        """Return the forecast of each series' lowest value, stamped with the last step."""
        return self._reduced(np.minimum, partial(_extremes, self, np.minimum))

    def prob_any_above(self, limit: ArrayLike) -> Floats:
        """Return each series' chance of a value strictly above ``limit`` at any step. Shape (n,).

        The limit is one number, or one for each series.
        """
        return self.prob_above_by_step(limit)[:, -1]

    def prob_any_below(self, limit: ArrayLike) -> Floats:
        """Return each series' chance of a value strictly below ``limit`` at any step."""
        return self._prob_by_step(limit, np.less, self.distribution.prob_below)[:, -1]

    def prob_above_by_step(self, limit: ArrayLike) -> Floats:
        """Return the chance of having passed ``limit`` by each step. Shape (n, n_steps)."""
        return self._prob_by_step(limit, np.greater, self.distribution.prob_above)

    def sample_paths(self, n_paths: int = 1000, random_state: int | None = None) -> Floats:
        """Return joint draws, of shape (n, n_steps, n_paths).

        Without ``random_state``, the forecaster's own seed is used.
        """
        if not isinstance(n_paths, int | np.integer) or n_paths < 1:
            raise DataError(f"n_paths must be a whole number from 1 up, not {n_paths!r}.")
        remedy = "Ask for fewer paths, or use group, total and peak, which keep none."
        limits.require_within(n_paths * len(self.times), limits.MAX_DRAWS, "draws", remedy)
        draws = np.empty((self.n_series, self.n_steps, n_paths))
        for series, block in self._draws(None, n_paths, random_state):
            draws[series] = block.swapaxes(0, 1)
        return draws

    def _draws(
        self, series: Ints | None = None, n_paths: int | None = None, seed: int | None = None
    ) -> Iterator[tuple[Ints, Floats]]:
        """Give a few series at a time, with their paths: (steps, series, paths)."""
        series = np.arange(self.n_series) if series is None else series
        n_paths = n_paths or int(np.clip(_PATH_BUDGET / np.sqrt(self.paths.n_cells), *_N_PATHS))
        draw = self.paths.drawer(n_paths, self.seed if seed is None else seed)
        return ((block, draw(block)) for block in paths.blocks(series, self.paths.width, n_paths))

    def _by_step(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.n_series, self.n_steps, *values.shape[1:])

    def _reduced(
        self, reduction: np.ufunc, summarise: Callable[["Forecast"], Distribution]
    ) -> "Forecast":
        if self.n_steps == 1:
            return self
        return replace(
            self,
            times=self.times.gather_every(self.n_steps, self.n_steps - 1),
            n_steps=1,
            paths=Reduced(self.paths, reduction),
            summarise=summarise,
            point=None,
            decomposer=None,
        )

    def _prob_by_step(
        self, limit: ArrayLike, passes: np.ufunc, prob: Callable[[Floats], Floats]
    ) -> Floats:
        limit = as_row_values(limit, self.n_series)
        alone = self._by_step(prob(np.repeat(limit, self.n_steps)))
        # The steps' own chances bound the answer, and settle it where too few paths would pass.
        least, most = np.maximum.accumulate(alone, axis=1), np.minimum(alone.cumsum(axis=1), 1)
        chances = least.copy()
        for series, block in self._draws(np.flatnonzero(most[:, -1] > least[:, -1])):
            passed = passes(block, limit[series, None])
            n_any = np.logical_or.accumulate(passed, axis=0).sum(axis=2).T
            n_each = passed.sum(axis=2).T.cumsum(axis=1)
            # The paths give the share of passes that are a first, which is far less noisy.
            chances[series] = alone[series].cumsum(axis=1) * (n_any + 1) / (n_each + 1)
            common = n_any > block.shape[2] / 4
            chances[series] = np.where(common, n_any / block.shape[2], chances[series])
        return np.maximum.accumulate(np.clip(chances, least, most), axis=1)


def _by_row(forecast: Forecast) -> Iterator[tuple[Ints, Floats]]:
    """Give a few rows at a time, with their draws: (rows, paths)."""
    for series, block in forecast._draws():
        rows = (series[:, None] * forecast.n_steps + np.arange(forecast.n_steps)).ravel()
        yield rows, block.swapaxes(0, 1).reshape(len(rows), -1)


def _sums(source: Forecast, rows: Ints | slice, owners: Ints, sums: Forecast) -> Distribution:
    return sums_of(source.distribution[rows], owners, _by_row(sums))


def _extremes(source: Forecast, pick: np.ufunc, extremes: Forecast) -> Distribution:
    return extremes_of(source.distribution, source.n_steps, pick, _by_row(extremes))
