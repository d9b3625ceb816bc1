"""The values of the columns that are known ahead, for each series and step."""

import numpy as np
import polars as pl

from tailwise.errors import DataError
from tailwise.preprocessing.panel import Panel
from tailwise.preprocessing.panel_building import require_positive
from tailwise.preprocessing.roles import adopt_names, read_keys, read_numbers
from tailwise.values.names import listed


def match_future(
    panel: Panel, times: pl.Series, future: pl.DataFrame | None
) -> pl.DataFrame | None:
    """Return the row of ``future`` for each of ``times``, which go series by series."""
    columns = panel.columns
    if not columns.known:
        if future is not None:
            raise DataError(
                "future was given, but no column is known ahead. Name them with known_cols= "
                "(--known) when fitting."
            )
        return None
    if future is None:
        raise DataError(
            f"{listed(columns.known)} is known ahead, so the forecast needs its coming values. "
            f"Pass future= (--future), with the columns {listed([*columns.keys, *columns.known])}."
        )
    future = read_keys(adopt_names(future, columns.future_names(future.columns)), columns)
    series = np.repeat(np.arange(len(panel)), len(times) // len(panel))
    wanted = pl.DataFrame([panel.ids.gather(series), times][columns.id is None :])
    names = [name for name in columns.keys if name in future.schema]
    given, asked = (_keys(panel, frame.select(names)) for frame in (future, wanted))
    # The hour that a clock change repeats is asked for twice, and may be given twice.
    is_repeat = (given.is_duplicated() & future.select(names).is_duplicated()).to_numpy()
    found = asked.join(
        given.with_row_index("row").unique(given.columns, keep="first"),
        given.columns,
        "left",
        maintain_order="left",
    )["row"]
    if found.has_nulls():
        raise DataError(
            f"future has no row {columns.describe(wanted, found.is_null().arg_max() or 0)}. "
            f"Give one for each series and step ({found.null_count():,} are missing)."
        )
    if (twice := is_repeat[found.to_numpy()]).any():
        where = columns.describe(wanted, int(twice.argmax()))
        raise DataError(f"future has two rows {where}. Keep one.")
    matched = wanted.with_columns(future.select(columns.known)[found])
    if columns.per in columns.known:
        matched = matched.with_columns(read_numbers(matched, columns.per, columns))
        require_positive(matched, columns)
    return matched


def _keys(panel: Panel, keys: pl.DataFrame) -> pl.DataFrame:
    """Return ids as text and times as ticks, so that their types need not agree."""
    times, like = keys[panel.columns.time], panel.rows[panel.columns.time]
    if times.dtype.is_temporal() != like.dtype.is_temporal():
        raise DataError(f"{times.name!r} holds {like.dtype} in the history, but not in future.")
    if getattr(times.dtype, "time_zone", None) and (zone := getattr(like.dtype, "time_zone", None)):
        times = times.dt.convert_time_zone(zone)
    found = {"tick": pl.Series(panel.frequency.ticks(times))}
    if keys.width > 1:
        found["id"] = keys.to_series().cast(pl.String)
    return pl.DataFrame(found)
