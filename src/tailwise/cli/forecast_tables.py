"""A forecast as the tables that a planner reads."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tailwise.arrays import Floats
from tailwise.data import write_table
from tailwise.errors import DataError
from tailwise.forecasting.forecast import Forecast
from tailwise.forecasting.groups import series_column
from tailwise.preprocessing.roles import beside, read_numbers
from tailwise.values.names import find_column


def read_caps(forecast: Forecast, cap: float | str) -> Floats:
    """Return a cap for each series, from a number or from a column's latest values.

    A series whose column is empty has no cap.
    """
    if not isinstance(cap, str):
        return np.full(forecast.n_series, cap)
    panel = forecast.panel
    if panel is not None and (name := find_column(cap, panel.rows.columns)):
        caps = read_numbers(panel.last_rows.with_columns(panel.latest(name)), name, panel.columns)
    else:
        column = series_column(forecast, cap)
        caps = column.cast(pl.Float64, strict=False)
        if caps.null_count() > column.null_count():
            raise DataError(f"Column {column.name!r} must hold numbers to be a cap.")
    return caps.fill_nan(None).fill_null(np.inf).to_numpy()


def write_tables(
    folder: Path,
    levels: ArrayLike,
    forecast: Forecast,
    caps: Floats | None,
    groups: Forecast | None,
    group_caps: Floats | None,
    with_components: bool,
) -> list[str]:
    """Write the forecast, that of the groups, and a summary of both. Return the files' names."""
    tables = {"forecast.csv": _by_step(forecast, levels, caps)}
    grouped = [] if groups is None else groups.keys.columns
    names = dict.fromkeys([*forecast.keys.columns, *grouped])
    keys = forecast.labels.select(name for name in names if name in forecast.labels.schema)
    summaries = [_by_series(forecast, keys, levels, caps)]
    if groups is not None:
        tables["groups.csv"] = _by_step(groups, levels, group_caps)
        summaries.append(_by_series(groups, groups.keys, levels, group_caps))
    tables["summary.csv"] = pl.concat(summaries, how="diagonal_relaxed")
    if with_components:
        tables["components.csv"] = forecast.components()
    for name, table in tables.items():
        write_table(table, folder / name)
    return list(tables)


def _by_step(forecast: Forecast, levels: ArrayLike, caps: Floats | None) -> pl.DataFrame:
    """Return a row for each series and step, with that step's chance of being above the cap."""
    frame = forecast.to_polars(levels)
    if caps is None:
        return frame
    chances = forecast.distribution.prob_above(np.repeat(caps, forecast.n_steps))
    return beside(frame, pl.DataFrame({"prob_above_cap": chances}))


def _by_series(
    forecast: Forecast, keys: pl.DataFrame, levels: ArrayLike, caps: Floats | None
) -> pl.DataFrame:
    """Return each series' total and peak, and when it may pass its cap."""
    columns = [
        column.alias(f"{name}_{column.name}")
        for name, whole in (("total", forecast.total()), ("peak", forecast.peak()))
        for column in whole.to_polars(levels).get_columns()[forecast.keys.width + 1 :]
    ]
    kind = pl.lit("group" if forecast.panel is None else "series")
    figures = pl.DataFrame(columns).select(kind.alias("row_kind"), pl.all())
    if caps is not None:
        figures = figures.with_columns(_passing(forecast, caps))
    if forecast.panel is not None:
        figures = figures.with_columns(short_history=forecast.panel.is_short)
    return beside(keys, figures)


def _passing(forecast: Forecast, caps: Floats) -> pl.DataFrame:
    chances = forecast.prob_above_by_step(caps)
    is_likely, steps = pl.Series(chances[:, -1] > 0.5), (chances > 0.5).argmax(axis=1)
    times = forecast.times.gather(steps + forecast.n_steps * np.arange(forecast.n_series))
    return pl.select(
        cap_value=pl.Series(caps).replace(np.inf, None),
        prob_any_above_cap=pl.Series(chances[:, -1]),
        first_likely_step=pl.when(is_likely).then(pl.Series(steps + 1)),
        first_likely_time=pl.when(is_likely).then(times),
    )
