"""A Parquet file as blocks of rows."""

import base64
import re
from collections.abc import Collection, Iterator
from datetime import timedelta
from pathlib import Path

import polars as pl

from tailwise import limits
from tailwise.data.formats.blocks import CELLS_PER_BLOCK, ROW, CellBlock
from tailwise.data.reading import Dialect
from tailwise.data.rows.layout import distinct_names
from tailwise.data.source import check_unpacked
from tailwise.errors import DataError
from tailwise.values.zones import in_zone

# How the Arrow schema holds a zone such as +05:30: after its length, and before a NUL.
_PART_HOUR = re.compile(rb"(?<=\x06\0\0\0)[-+][0-9]{2}:(?!00)[0-5][0-9](?=\0)")
_PERIOD = re.compile(r'"field_name": "([^"]*)",[^{}]*"numpy_type": "period\[([^\]]*)\]"')
# Pandas counts periods from 1970. For each frequency: the step, and the days before it to begin.
_PERIODS = {
    **dict.fromkeys(("Y-DEC", "A-DEC"), ("{}y", 0)),
    **dict.fromkeys(("h", "H"), ("{}h", 0)),
    **dict.fromkeys(("min", "T"), ("{}m", 0)),
    "Q-DEC": ("{}q", 0),
    "M": ("{}mo", 0),
    "W-SUN": ("{}w", 10),
    "D": ("{}d", 0),
}


class ParquetFile:
    """A Parquet file, which needs no layout."""

    layout = None
    dialect = Dialect("parquet")

    def __init__(self, path: Path, whole: bool) -> None:
        self.path, self.whole = path, whole

    def blocks(self, floats: Collection[str] = ()) -> Iterator[CellBlock]:
        """Yield the rows as they are typed in the file."""
        try:
            metadata = pl.read_parquet_metadata(self.path)
            source, offsets = _with_whole_hours(self.path, metadata.get("ARROW:schema", ""))
            scan = pl.scan_parquet(source, glob=False)
            n_columns, n_rows = len(scan.collect_schema()), scan.select(pl.len()).collect().item()
            self._check_size(n_rows, n_columns)
            periods = dict(_PERIOD.findall(metadata.get("pandas", "")))
            step = max(n_rows if self.whole else CELLS_PER_BLOCK // max(n_columns, 1), 1)
            for start in range(0, max(n_rows, 1), step):
                rows = scan.slice(start, step).collect()
                columns = [_from_pandas(c, periods.get(c.name), offsets) for c in rows]
                cells = pl.DataFrame(columns)
                cells.columns = _tidy_names(cells.columns)
                yield CellBlock(cells.with_row_index(ROW, start + 1))
        except DataError:
            raise
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise DataError(f"{self.path} is damaged ({reason}). Copy it again.") from error

    def _check_size(self, n_rows: int, n_columns: int) -> None:
        limits.require_within(n_columns, limits.MAX_COLUMNS, "columns", "Save fewer.")
        if self.whole:
            n_cells = n_rows * n_columns
            limits.require_within(n_cells, limits.MAX_PARQUET_CELLS, "cells", "Save fewer rows.")
            if n_cells > limits.FREE_TABLE_BYTES // 16:  # A cell of text takes 16 bytes.
                check_unpacked(n_cells, self.path.stat().st_size)


def _with_whole_hours(path: Path, schema: str) -> tuple[Path | bytes, dict[str, timedelta]]:
    """Return the file with a stand-in for each zone such as +05:30, and each stand-in's offset.

    Polars cannot open a file with such a zone. The instants are in UTC, whatever the zone.
    """
    decoded = base64.b64decode(schema)
    if not (odd := set(_PART_HOUR.findall(decoded))):
        return path, {}
    offsets = {}
    unused = [hours for hours in range(1, 13) if b"-%02d:00" % hours not in decoded]
    for zone, hours in zip(odd, unused, strict=False):
        decoded = decoded.replace(zone, b"-%02d:00" % hours)
        offset = timedelta(hours=int(zone[1:3]), minutes=int(zone[4:]))
        offsets[f"Etc/GMT+{hours}"] = -offset if zone.startswith(b"-") else offset
    return path.read_bytes().replace(schema.encode(), base64.b64encode(decoded)), offsets


def _from_pandas(column: pl.Series, period: str | None, offsets: dict[str, timedelta]) -> pl.Series:
    """Return periods as their first moments, or else their numbers, and times at their offset."""
    if hasattr(column.dtype, "ext_storage"):  # An extension type, which nothing can be cast from.
        column = column.ext.storage()
    if period:
        steps = column.cast(pl.Int64)
        if period not in _PERIODS:
            return steps
        step, n_days = _PERIODS[period]
        start = pl.datetime(1970, 1, 1) - timedelta(n_days)
        times = pl.select(start.dt.offset_by(pl.format(step, pl.lit(steps)))).to_series()
        return (times if step in ("{}h", "{}m") else times.dt.date()).alias(column.name)
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone in offsets:
        return in_zone(column, offsets[column.dtype.time_zone])
    return column


def _tidy_names(names: list[str]) -> list[str]:
    stripped = [name.strip() for name in names]
    return distinct_names(stripped if len(set(stripped)) == len(names) else names)
