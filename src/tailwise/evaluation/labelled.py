"""A table's rows with their targets, and their split into those learned and those scored."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from tailwise.arrays import Floats, Ints
from tailwise.checks import as_seed
from tailwise.errors import DataError
from tailwise.preprocessing import splits
from tailwise.preprocessing.clocks import as_times
from tailwise.preprocessing.copies import find_copies, joined
from tailwise.preprocessing.frames import to_polars
from tailwise.preprocessing.labels import label_codes
from tailwise.values.names import match_column
from tailwise.verdicts.formats import counted

if TYPE_CHECKING:
    from tailwise.regression import TailRegressor

# More would hardly narrow an interval, and would be missed in training.
MOST_HELD_OUT_ROWS = 100_000
_LEAST_LEARNED_ROWS = 4


@dataclass(frozen=True)
class Labelled:
    """Rows of features, with their targets and weights, and what a split of them must respect."""

    X: pl.DataFrame
    y: Floats
    weights: Floats
    time: pl.Series | None = None  # As numbers.
    clusters: pl.Series | None = None  # A customer's rows, or a row's copies, stay on one side.
    baseline: Floats | None = None  # Another model's means, in place of the constant baseline.

    @classmethod
    def of(cls, estimator: "TailRegressor", X: Any, y: Any, sample_weight: Any) -> "Labelled":
        """Check the rows before any split, so that an error counts them as the user does."""
        from tailwise.regression import arguments

        frame = to_polars(X)
        n_rows = len(frame)
        data = cls(
            frame, arguments.as_target(y, n_rows), arguments.as_sample_weight(sample_weight, n_rows)
        )
        if (exposure := data.column(estimator.exposure_col)) is not None:
            arguments.as_exposure(exposure)
        time, split = data.column(estimator.time_col), data.column(estimator.split_col)
        others = (column for column in frame if split is None or column.name != split.name)
        copies = find_copies(frame.select(others), data.y)
        clusters = joined(
            None if split is None else label_codes(split), copies.codes if copies else None
        )
        return replace(
            data,
            time=None if time is None else pl.Series(time.name, as_times(time)),
            clusters=None
            if clusters is None
            else pl.Series(estimator.split_col or "cells", clusters),
        )

    def __getitem__(self, rows: Ints) -> "Labelled":
        time, clusters = (
            None if part is None else part[rows] for part in (self.time, self.clusters)
        )
        baseline = None if self.baseline is None else self.baseline[rows]
        return Labelled(self.X[rows], self.y[rows], self.weights[rows], time, clusters, baseline)

    def column(self, name: str | None) -> pl.Series | None:
        """Return the column that an argument such as ``time_col`` names, if it names one."""
        return None if name is None else self.X[match_column(name, self.X.columns)]

    def split(self, held_out: float, random_state: Any) -> tuple[Ints, Ints]:
        """Return the rows to learn from and those to score: the latest, if there is a time."""
        if not 0 < held_out < 1:
            raise DataError(f"held_out must lie strictly between 0 and 1, but got {held_out}.")
        n_rows = len(self.y)
        if n_rows > _LEAST_LEARNED_ROWS:
            train, test = splits.hold_out(
                n_rows,
                min(held_out, MOST_HELD_OUT_ROWS / n_rows),
                time=self.time,
                groups=self.clusters,
                seed=as_seed(random_state),
            )
            if len(train) >= _LEAST_LEARNED_ROWS:
                return train, test
        raise DataError(
            f"{counted(n_rows, 'row')} cannot be split: a model needs {_LEAST_LEARNED_ROWS} to "
            "learn from, beside those held out. Add rows, or hold out fewer."
        )
