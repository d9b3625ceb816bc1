"""From a user's table to the data set that a model learns from."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Floats32
from tailwise.engine.dataset import Dataset, Rows, Settings
from tailwise.errors import DataError
from tailwise.notes import Note
from tailwise.preprocessing import splits
from tailwise.preprocessing.clocks import as_times
from tailwise.preprocessing.copies import find_copies, joined
from tailwise.preprocessing.features import Features
from tailwise.preprocessing.labels import label_codes
from tailwise.regression import arguments, outliers
from tailwise.regression.extrapolation import detrended, fit_trends, is_never_negative
from tailwise.regression.trend import Trend
from tailwise.values.names import match_column

_MIN_ROWS = 4
_MAX_ROWS = 2_000_000  # Past this, a weighted sample that keeps both tails stands in for all.


@dataclass(frozen=True)
class TrainingRows:
    """The rows that are learned from, with weights of mean 1."""

    frame: pl.DataFrame
    y: Floats
    weights: Floats
    exposure: Floats | None
    exposure_column: pl.Series | None
    notes: list[str]

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        y: Any,
        sample_weight: Any,
        exposure_col: str | None,
        settings: Settings,
    ) -> "TrainingRows":
        if not frame.width:
            raise DataError(
                "X has no columns: 0 feature(s) (shape=(0, 0)) while a minimum of 1 is required."
            )
        y = arguments.as_target(y, frame.height)
        weights = arguments.as_sample_weight(sample_weight, frame.height) if frame.height else y
        kept = np.flatnonzero(weights)
        if len(kept) < _MIN_ROWS:
            raise DataError(
                f"A model needs at least {_MIN_ROWS} rows, but X has {len(kept)} sample(s)."
            )
        outliers.require_shared_weight(weights)
        exposure = None
        if (column := named_column(frame, exposure_col)) is not None:
            exposure = arguments.as_exposure(
                column.zip_with(pl.Series(weights > 0), column[kept[[0]]])
            )
        absurd = outliers.absurd_targets(y[kept], None if exposure is None else exposure[kept])
        notes: list[str] = [
            Note(
                f"Row {row + 1} has a target of {y[row]:,.10g}, far past all the others, and is "
                "left out as an error. If it is real, no model can learn its like from these rows.",
                "skipped",
            )
            for row in kept[absurd]
        ]
        drawn, undoing = splits.thin(y[kept[~absurd]], _MAX_ROWS, settings.rng(7))
        kept = kept[~absurd][drawn]
        weights, frame = (
            weights[kept] * undoing,
            frame if len(kept) == frame.height else frame[kept],
        )
        exposure = None if exposure is None else exposure[kept]
        return cls(frame, y[kept], weights / weights.mean(), exposure, column, notes)


@dataclass(frozen=True)
class Prepared:
    """The data set, whose rows carry the level of the ``trends`` at their ``times``."""

    data: Dataset
    features: Features
    times: Floats32
    trends: list[Trend]
    notes: list[str]


def prepare(
    rows: TrainingRows,
    time_col: str | None,
    split_col: str | None,
    categorical: list[str],
    settings: Settings,
) -> Prepared:
    """Encode the rows, deal them into folds, and take out what time does to their level."""
    time, split = (named_column(rows.frame, name) for name in (time_col, split_col))
    frame = _without(rows.frame, split, rows.exposure_column)
    features = Features.fit(frame, categorical)
    features, x = features.settled(features.encode(frame))
    order = None if time is None else as_times(time, features.date_format(time.name))
    recency = None if order is None else (order - order.min()) / (np.ptp(order) or 1)

    copies = find_copies(_without(rows.frame, split), rows.y)
    clusters = joined(
        None if split is None else label_codes(split), copies.codes if copies else None
    )
    folds = splits.assign_folds(rows.y, clusters, settings.rng())
    if not folds.any():
        raise DataError(f"No rows can be held out: all have the same {split_col!r}.")
    effect = len(rows.y) / (len(rows.y) - copies.n_rows) if copies else 1.0
    data = Dataset(
        Rows(x, rows.exposure),
        rows.y,
        rows.weights,
        folds,
        features.n_categories,
        recency,
        None,
        clusters,
        effect,
    )
    notes = [*rows.notes, *([copies.note] if copies and copies.are_many else []), *features.notes]
    if settings.model == "constant":
        return Prepared(data, features, x[:, :0], [], notes)

    features = features.with_clocks(time)
    times = features.times(frame)
    found = fit_trends(data, times, features)
    moves = [trend is not None for trend in found]
    features, times = (
        replace(features, clocks=tuple(compress(features.clocks, moves))),
        times[:, moves],
    )
    # A classic recipe stays the textbook's, and only its bands allow for time.
    is_default = settings.model in (None, "default")
    trends = [trend if is_default else trend.unfollowed() for trend in found if trend]
    own = detrended(Rows(np.hstack([x, times]), rows.exposure), trends, is_never_negative(rows.y))
    return Prepared(replace(data, rows=replace(own, x=x)), features, times, trends, notes)


def named_column(frame: pl.DataFrame, name: str | None, needed: bool = True) -> pl.Series | None:
    """Return the column that an argument names, if it names one."""
    if name is None or not (needed or name in frame.schema):
        return None
    return frame[match_column(str(name), frame.columns)]


def _without(frame: pl.DataFrame, *columns: pl.Series | None) -> pl.DataFrame:
    names = {column.name for column in columns if column is not None}
    return (
        frame.drop(
            pl.selectors.by_index([j for j, name in enumerate(frame.columns) if name in names])
        )
        if names
        else frame
    )
