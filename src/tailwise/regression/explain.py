"""What drives each row's centre, and what drives its tail risk apart from the centre.

Each row is compared with one typical row. The model is asked about the rows on the way from one to
the other, changing one column at a time, first in one order and then in the reverse. The mean of
a column's two steps is its Shapley value wherever columns interact at most in pairs (Mitchell et
al. 2022, antithetic permutations), and the steps always add up to the whole difference.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tailwise.arrays import Bools, Floats, Floats32
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Dataset, Fitted, Rows
from tailwise.errors import DataError
from tailwise.preprocessing.frames import to_pandas
from tailwise.storage import stored

Predict = Callable[[Rows], Distribution]

OTHER_COLUMNS = "(other columns)"
_MAX_COLUMNS = 40
_MAX_ROWS = 1200
_TAIL_LEVEL = 0.95
# A tail this much shorter than the usual one counts as none, which keeps its logarithm finite.
_SHORTEST_TAIL = 0.01
_ROWS_PER_CALL = 1 << 15
_CELLS_PER_CALL = 1 << 24


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each column's part in the difference between each row and a typical row.

    Attributes
    ----------
    features : list of str
        The columns. Past the 40 that matter most, the rest count as one.
    centre_name : {"median", "mean"}
        The centre is the median, unless many rows have the same one (zero claims).
    typical_centre : float
        The centre of a row that has every column's median or most frequent category.
    centre : ndarray of shape (n, len(features))
        In the target's units. A row's effects and ``typical_centre`` add up to its centre.
    tail : ndarray of shape (n, len(features))
        Effects on the log of the tail's length (from the centre to the mean of the top 5% of
        outcomes), beyond what is usual at that centre. 0.69 makes the tail twice as long.
    """

    features: list[str]
    centre_name: str
    typical_centre: float
    centre: Floats
    tail: Floats
    _as_pandas: bool = field(default=False, repr=False)

    def to_frame(self, top: int = 3) -> Any:
        """Return each row's ``top`` drivers of each kind, largest first, in the type of ``X``.

        The columns are ``centre_driver_1``, ``centre_effect_1``, ..., ``tail_driver_1``,
        ``tail_effect_1``, ... A driver is missing where its effect is zero.
        """
        if top < 1:
            raise DataError(f"top must be 1 or more, not {top}.")
        names, columns = pl.Series([*self.features, None], dtype=pl.String), {}
        for kind, effects in (("centre", self.centre), ("tail", self.tail)):
            order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :top]
            for rank, feature in enumerate(order.T, start=1):
                effect = effects[np.arange(len(effects)), feature]
                columns[f"{kind}_driver_{rank}"] = names.gather(np.where(effect, feature, -1))
                columns[f"{kind}_effect_{rank}"] = pl.Series(effect)
        frame = pl.DataFrame(columns)
        return to_pandas(frame) if self._as_pandas else frame

    def __repr__(self) -> str:
        typical = f"a typical row, whose {self.centre_name} is {self.typical_centre:,.6g}"
        return f"Drivers of {len(self.centre):,} rows, against {typical}\n{self.to_frame(2)}"


@stored("typical-row")
@dataclass(frozen=True)
class Explainer:
    """The typical row, and the usual length of the tail at each centre."""

    typical_x: Floats32
    typical_exposure: float | None
    centre_name: str
    shortest_tail: float
    knots: Floats
    log_tails: Floats

    @classmethod
    def fit(cls, data: Dataset, fitted: Fitted, times: Floats32) -> "Explainer":
        """``times`` are those of the clocks, which come last in the rows that are explained."""
        kept = np.random.default_rng(0).permutation(fitted.rows)[:_MAX_ROWS]
        rows, predicted = data.rows[kept], fitted.held_out(kept)
        n_tied = np.unique(predicted.median(), return_counts=True)[1].max()
        centre_name = "mean" if n_tied > len(kept) / 10 else "median"
        centres, tails = _centres_and_tails(predicted, centre_name)
        shortest = _SHORTEST_TAIL * float(tails.mean()) or 1.0
        knots, log_tails = _fit_broken_line(centres, np.log(np.maximum(tails, shortest)))
        features = map(_typical, rows.x.T, data.n_categories)
        typical = np.array([*features, *(_typical(own, 0) for own in times[kept].T)], np.float32)
        exposure = None if rows.exposure is None else float(np.median(rows.exposure))
        return cls(typical, exposure, centre_name, shortest, knots, log_tails)

    def explain(
        self,
        predict: Predict,
        rows: Rows,
        columns: Mapping[str, Sequence[int]],
        as_pandas: bool = False,
    ) -> Explanation:
        """Explain ``rows``. ``columns`` gives each name's places in ``rows.x``, by importance.

        The place just past the end of ``rows.x`` is the exposure.
        """
        names, owner = _assign(columns, rows.x.shape[1] + 1)
        typical = np.r_[self.typical_x.astype(float), self.typical_exposure or 1.0]
        base = self._measure(predict, typical[None])[0]
        per_call = min(_ROWS_PER_CALL, _CELLS_PER_CALL // len(typical))
        effects = np.zeros((len(rows), len(names), 2))
        step = max(per_call // (2 * len(names) or 1), 1)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            exposure = np.ones(len(part)) if part.exposure is None else part.exposure
            cells = np.column_stack([part.x, exposure])
            effects[start : start + step] = self._effects(predict, cells, typical, base, owner)
        centre, tail = effects.transpose(2, 0, 1)
        return Explanation(names, self.centre_name, float(base[0]), centre, tail, as_pandas)

    def _effects(
        self, predict: Predict, cells: Floats, typical: Floats, base: Floats, owner: Bools
    ) -> Floats:
        """Return effects (n, features, 2). ``owner`` (features, cells) gives each one's cells."""
        same = (cells == typical) | (np.isnan(cells) & np.isnan(typical))
        differs = ~same @ owner.T
        effects = np.zeros((*differs.shape, 2))
        for order in (slice(None), slice(None, None, -1)):
            # Only a column that differs from the typical row's needs a step.
            row, feature = np.nonzero(differs[:, order])
            if not len(row):
                break
            changed = np.logical_or.accumulate(owner[order])[feature]
            after = self._measure(predict, np.where(changed, cells[row], typical))
            is_first = np.r_[True, row[1:] != row[:-1]]
            before = np.where(is_first[:, None], base, np.roll(after, 1, axis=0))
            effects[:, order][row, feature] += (after - before) / 2
        return effects

    def _measure(self, predict: Predict, cells: Floats) -> Floats:
        """Return the centre, and the log of the tail's length over the usual one. Shape (n, 2)."""
        exposure = None if self.typical_exposure is None else cells[:, -1]
        predicted = predict(Rows(cells[:, :-1].astype(np.float32), exposure))
        centres, tails = _centres_and_tails(predicted, self.centre_name)
        usual = np.interp(centres, self.knots, self.log_tails)
        return np.column_stack([centres, np.log(np.maximum(tails, self.shortest_tail)) - usual])


def _centres_and_tails(predicted: Distribution, centre_name: str) -> tuple[Floats, Floats]:
    centres = predicted.mean() if centre_name == "mean" else predicted.median()
    return centres, predicted.expected_shortfall(_TAIL_LEVEL) - centres


def _typical(column: Floats32, n_categories: int) -> float:
    known = column[~np.isnan(column)]
    if len(known) < len(column) / 2:
        return np.nan
    if n_categories:
        return float(np.bincount(known.astype(np.int64)).argmax())
    return float(np.quantile(known, 0.5, method="lower"))


def _fit_broken_line(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the knots and the heights of the least-squares line with a few bends."""
    knots = np.unique(np.quantile(x, [0, 0.02, 0.15, 0.5, 0.85, 0.98, 1], method="lower"))
    hats = np.column_stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])
    return knots, np.linalg.lstsq(hats, y)[0].astype(float)


def _assign(columns: Mapping[str, Sequence[int]], n_cells: int) -> tuple[list[str], Bools]:
    """Return the names to explain by, and which cells of a row belong to each."""
    names = list(columns)
    if len(names) > _MAX_COLUMNS + 1:
        names = [*names[:_MAX_COLUMNS], OTHER_COLUMNS]
    owner = np.zeros((len(names), n_cells), bool)
    for rank, places in enumerate(columns.values()):
        owner[min(rank, len(names) - 1), list(places)] = True
    return names, owner
