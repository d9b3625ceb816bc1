"""Which series of a forecast make up each group."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tailwise.arrays import Ints
from tailwise.errors import DataError
from tailwise.preprocessing.frames import to_series
from tailwise.preprocessing.roles import padded
from tailwise.values.names import find_column, listed, match_column

if TYPE_CHECKING:
    from tailwise.forecasting.forecast import Forecast

ALL = "all"


def find_groups(forecast: "Forecast", by: Any) -> tuple[pl.DataFrame, pl.DataFrame, Ints, Ints]:
    """Return the groups' keys and labels, their series end to end, and where each group starts."""
    keys = _keys(forecast, by)
    series = np.arange(forecast.n_series)
    if forecast.panel is not None and len(totals := forecast.panel.totals):
        warnings.warn(
            f"Series {listed(forecast.panel.ids.gather(totals))} looks like the sum of the "
            "others, and is left out of the groups.",
            stacklevel=3,
        )
        series = np.setdiff1d(series, totals)
    ranks = keys[series].select(pl.struct(pl.all().map_batches(_sortable)).rank("dense"))
    codes = ranks.to_series().to_numpy().astype(np.int64)
    order = np.argsort(codes, kind="stable")
    members, bounds = series[order], np.searchsorted(codes[order], np.arange(1, codes.max() + 2))
    firsts = np.repeat(members[bounds[:-1]], np.diff(bounds))
    _require_same_times(forecast, members, firsts)
    shared = [c for c in forecast.labels if c.gather(members).equals(c.gather(firsts))]
    labels = pl.DataFrame([column.gather(members[bounds[:-1]]) for column in shared])
    keys = keys[members[bounds[:-1]]]
    return keys, keys.with_columns(c for c in labels if c.name not in keys.schema), members, bounds


def series_column(forecast: "Forecast", name: str) -> pl.Series:
    """Return a column that has one value for each series."""
    labels, panel, name = forecast.labels, forecast.panel, padded(name)
    if found := find_column(name, labels.columns):
        return labels[found]
    if panel is None:
        raise DataError(
            f"Column {name!r} must have one value for each group. "
            f"Those that do are {listed(labels.columns)}."
        )
    name = match_column(name, panel.rows.columns)
    raise DataError(
        f"Column {name!r} must have one value for each series, but it changes "
        f"{panel.columns.describe(panel.rows, panel.first_change(name) or 0)}."
    )


def joined(keys: pl.DataFrame) -> pl.Series:
    """Return one label for each row of ``keys``."""
    if keys.width == 1:
        return keys.to_series()
    text = pl.all().cast(pl.String).fill_null("")
    return keys.select(pl.concat_str(text, separator=" / ")).to_series()


def summed_history(
    forecast: "Forecast", keys: pl.DataFrame, members: Ints, bounds: Ints
) -> pl.DataFrame:
    """Return the sum of each group's past values, at each time."""
    owners = {"group": joined(keys).gather(np.repeat(np.arange(len(keys)), np.diff(bounds)))}
    if forecast.ids is None:
        return forecast.history.with_columns(series=pl.lit(owners["group"][0]))
    owners["series"] = forecast.ids.gather(members)
    rows = forecast.history.drop_nulls("actual").join(pl.DataFrame(owners), "series")
    sums = rows.group_by("time", series="group").agg(pl.col("actual").sum())
    return sums.select("series", "time", "actual").sort("series", "time")


def _keys(forecast: "Forecast", by: Any) -> pl.DataFrame:
    if by is None:
        name = forecast.keys.columns[0] if forecast.keys.width == 1 else "group"
        return pl.repeat(ALL, forecast.n_series, eager=True).to_frame(name)
    names = [by] if isinstance(by, str) else by
    is_list = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if isinstance(by, str) or (
        is_list
        and len(names)
        and (
            len(names) != forecast.n_series
            or set(map(padded, names)) <= set(forecast.labels.columns)
        )
    ):
        return pl.DataFrame({(c := series_column(forecast, name)).name: c for name in names})
    if np.ndim(by) != 1 or len(by) != forecast.n_series:
        raise DataError(
            f"Group by a column's name, or by one label for each of the {forecast.n_series:,} "
            f"series, not by {by!r:.60}."
        )
    return to_series(by).to_frame("group")


def _sortable(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if column.dtype == pl.Categorical else column


def _require_same_times(forecast: "Forecast", members: Ints, firsts: Ints) -> None:
    starts = forecast.times.gather_every(forecast.n_steps)
    ticks = starts.to_physical().to_numpy()
    if forecast.panel is not None:
        ticks = forecast.panel.frequency.ticks(starts)
    if (apart := ticks[members] != ticks[firsts]).any():
        group = members[firsts == firsts[apart.argmax()]]
        values, counts = np.unique(ticks[group], return_counts=True)
        is_usual = ticks[group] == values[len(counts) - 1 - counts[::-1].argmax()]
        names, odd = forecast.keys.to_series(), group[~is_usual]
        raise DataError(
            f"A group's series must end together. Most are forecast from "
            f"{starts[int(group[is_usual][0])]}, but not {listed(names.gather(odd))} (the first "
            f"from {starts[int(odd[0])]}). Add rows with an empty target up to a common end, or "
            "leave those series out."
        )
