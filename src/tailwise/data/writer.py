"""Writing tables, whole or not at all, so that users' text stays text in a spreadsheet."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

import polars as pl

from tailwise.atomic import PathLike, write_file
from tailwise.errors import DataError
from tailwise.values import numbers

_FORMULA = r"^(?:[\t\r]|\s*[-=+@])"


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write a table as Parquet, or else as CSV (also ``.tsv`` or ``.gz``), by the extension.

    In CSV, text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    write_blocks([frame], path)


def write_blocks(
    blocks: Iterable[pl.DataFrame], path: PathLike, inputs: Iterable[PathLike | None] = ()
) -> None:
    """Write blocks of rows as one table, holding one at a time. "-" is standard output."""
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    if suffixes[-1:] in ([".xlsx"], [".xls"]):
        raise DataError(f"{path} would be a workbook. Write .csv, which Excel opens, or .parquet.")
    if str(path) == "-":
        _write_csv(blocks, sys.stdout.buffer, ",")
        return
    with write_file(path, inputs) as draft, _as_os_error():
        if is_parquet(path):
            _write_parquet(blocks, draft)
            return
        with (gzip.open if suffixes[-1:] == [".gz"] else open)(draft, "wb") as handle:
            _write_csv(blocks, handle, "\t" if ".tsv" in suffixes else ",")


def is_parquet(path: PathLike) -> bool:
    """Say whether a file's name asks for Parquet."""
    return Path(path).suffix.lower() in (".parquet", ".pq")


def as_inert(text: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would take for a formula."""
    risky = text.str.contains(_FORMULA).fill_null(False)
    if not risky.any():
        return text
    harmless = numbers.is_number(text) | text.str.contains(r"^\s*-+\s*$")
    return text.zip_with(~risky | harmless, ("'" + text).alias(text.name))


def _write_csv(
    blocks: Iterable[pl.DataFrame], handle: BinaryIO | BufferedIOBase, delimiter: str
) -> None:
    for number, block in enumerate(blocks):
        names = as_inert(pl.Series(block.columns, dtype=pl.String))
        columns = [_as_cells(column).alias(name) for column, name in zip(block, names, strict=True)]
        text = pl.DataFrame(columns).write_csv(separator=delimiter, include_header=number == 0)
        handle.write(text.encode())


def _as_cells(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return as_inert(column.cast(pl.String))
    if isinstance(column.dtype, pl.Datetime):
        offset = "%:z" if column.dtype.time_zone else ""
        return column.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{offset}")
    if column.dtype in (pl.Time, pl.Duration):
        return column.dt.to_string("iso")
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise DataError(f"CSV cannot hold {column.name!r}. Write .parquet, or pass --drop for it.")
    return column


def _write_parquet(blocks: Iterable[pl.DataFrame], draft: Path) -> None:
    """Polars cannot append to Parquet, so blocks wait on disk and are then streamed into one."""
    parts = []
    for number, block in enumerate(blocks):
        parts.append(draft.with_name(f"{number}.part"))
        block.write_parquet(parts[-1])
    if len(parts) == 1:
        parts[0].replace(draft)
    else:
        pl.scan_parquet(parts, glob=False).sink_parquet(draft)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Polars reports a full disk in Parquet as an error of its own."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        if "os error" in str(error):
            raise OSError(str(error)) from error
        raise
