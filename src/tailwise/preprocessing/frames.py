"""The boundary between the caller's frames or arrays and polars."""

import sys
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_index, is_pandas_series

from tailwise.errors import DataError
from tailwise.values.zones import in_zone


def to_polars(table: Any) -> pl.DataFrame:
    """Return a frame, dict, list of dicts or 2-D array as polars. An array's names are x0, ..."""
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if is_pandas_dataframe(table):
        names = [str(name) for name in table.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(f"Two columns are named {repeated[0]!r}. Rename or drop one.")
        columns = (column for _, column in table.items())
        return pl.DataFrame(dict(zip(names, map(to_series, columns), strict=True)))
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(table):
        raise DataError("Sparse input is not supported. Pass the columns before one-hot encoding.")
    if isinstance(table, Mapping):
        cells = {
            str(name): value if isinstance(value, list) or np.ndim(value) else [value]
            for name, value in table.items()
        }
        if len({len(column) for column in cells.values()}) > 1:
            raise DataError("Every column must have the same number of values.")
        return pl.DataFrame({name: to_series(column) for name, column in cells.items()})
    if _is_records(table):
        names = list(dict.fromkeys(name for row in table for name in row))
        return to_polars({name: [row.get(name) for row in table] for name in names})
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.to_polars()
    array = _as_matrix(table)
    return pl.DataFrame({f"x{index}": to_series(column) for index, column in enumerate(array.T)})


def has_names(table: Any) -> bool:
    """Say whether the columns of ``table`` have names of their own."""
    return hasattr(table, "columns") or isinstance(table, Mapping) or _is_records(table)


def to_series(column: Any) -> pl.Series:
    """Return a pandas or polars series, a 1-D array or a list as a polars series."""
    if isinstance(column, pl.Series):
        return column
    if is_pandas_series(column) or is_pandas_index(column):
        return _from_pandas(column.to_series() if is_pandas_index(column) else column)
    if isinstance(column, np.ma.MaskedArray):
        return to_series(column.data).set(pl.Series(np.ma.getmaskarray(column)), None)
    if isinstance(column, np.ndarray) and column.dtype != object:
        return _from_numpy(column)
    return _from_objects(list(column))


def to_pandas(frame: pl.DataFrame) -> Any:
    """Convert through NumPy, since polars' own conversion needs pyarrow."""
    import pandas as pd

    result = pd.DataFrame({column.name: column.to_numpy() for column in frame})
    for name, dtype in frame.schema.items():
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            result[name] = result[name].dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return result


def _is_records(table: Any) -> bool:
    return isinstance(table, list) and bool(table) and all(isinstance(r, Mapping) for r in table)


def _as_matrix(table: Any) -> np.ndarray:
    # Lists go in as objects, or one text cell would turn every number into text.
    dtype = object if isinstance(table, list | tuple) else None
    array = table if isinstance(table, np.ma.MaskedArray) else np.asarray(table, dtype)
    if array.ndim != 2:
        raise DataError(
            f"Expected a table of rows and columns, but got {array.ndim}-D data. "
            "Reshape your data: pass a data frame, a dict for one row, or X.reshape(-1, 1) for "
            "one column."
        )
    return array


def _from_numpy(values: np.ndarray) -> pl.Series:
    if values.dtype.kind == "c":
        raise DataError("Complex data not supported. Pass the real and imaginary parts apart.")
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] not in ("ms", "us", "ns"):
        values = values.astype(f"{values.dtype.kind}8[us]")
    return pl.Series(values, nan_to_null=values.dtype.kind == "f")


def _from_objects(values: list[Any]) -> pl.Series:
    cleaned = list(map(_plain, values))
    if offsets := _fixed_offsets(cleaned):
        instants = pl.Series([time and time.astimezone(UTC) for time in cleaned])
        return in_zone(instants, pl.Series(offsets))
    series = pl.Series(cleaned, strict=False)
    if series.dtype == pl.Object or series.null_count() > cleaned.count(None):
        return pl.Series([None if value is None else str(value) for value in cleaned])
    return series


def _plain(value: Any) -> Any:
    """Return a cell as one of Python's own types, and None if it is missing."""
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA:
            return None
        if isinstance(value, pandas.Period):
            return value.start_time
    # NaN and NaT are the values that differ from themselves.
    if value is None or value is np.ma.masked or value != value:
        return None
    return value.item() if isinstance(value, np.generic) else value


def _fixed_offsets(values: list[Any]) -> list[timedelta | None]:
    """Return each time's offset from UTC, if all are times whose zone has no name."""
    present = (value for value in values if value is not None)
    if not all(isinstance(v, datetime) and v.tzinfo and not _zone_name(v.tzinfo) for v in present):
        return []
    return [time and time.utcoffset() for time in values] if any(values) else []


def _zone_name(zone: tzinfo) -> str | None:
    """Return the name that zoneinfo or pytz has for a zone."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def _from_pandas(column: Any) -> pl.Series:
    """Convert without pyarrow, which pandas does not require."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    if zone := getattr(dtype, "tz", None):
        utc = _from_numpy(column.dt.tz_convert("UTC").dt.tz_localize(None).to_numpy())
        utc = utc.dt.replace_time_zone("UTC")
        if name := _zone_name(zone):
            return utc.dt.convert_time_zone(name)
        wall = _from_numpy(column.dt.tz_localize(None).to_numpy())
        return in_zone(utc, wall - utc.dt.replace_time_zone(None))
    if dtype.name.startswith("period"):
        return _from_pandas(column.dt.to_timestamp())
    if len(column) == 1:  # Serving one row at a time, where factorising would take longest.
        series = _from_objects([None if column.array.isna()[0] else column.array[0]])
    else:
        codes, distinct = column.array.factorize()
        values = _from_objects(list(distinct)).extend_constant(None, 1)
        series = values.gather(codes)  # A missing cell has code -1, which is the null at the end.
    return series.cast(pl.String).cast(pl.Categorical) if dtype.name == "category" else series
