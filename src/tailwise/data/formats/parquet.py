"""A Parquet file as blocks of rows."""

from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from tailwise import limits
from tailwise.data.cells import ROW
from tailwise.data.reading import Dialect
from tailwise.errors import DataError

_CELLS_PER_BLOCK = 4_000_000


class ParquetFile:
    """A Parquet file, which needs no layout."""

    layout = None
    dialect = Dialect("parquet")

    def __init__(self, path: Path, whole: bool) -> None:
        self.path, self.whole = path, whole

    def blocks(self, floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield the rows, with their numbers in ``ROW``."""
        try:
            scan = pl.scan_parquet(self.path, glob=False)
            names = scan.collect_schema().names()
            n_rows = scan.select(pl.len()).collect().item()
            limits.require_within(len(names), limits.MAX_COLUMNS, "columns", "Save fewer.")
            if self.whole:
                n_cells = n_rows * len(names)
                limits.require_within(
                    n_cells, limits.MAX_PARQUET_CELLS, "cells", "Save fewer rows."
                )
            stripped = [name.strip() for name in names]
            if len(set(stripped)) == len(names):
                scan = scan.rename(dict(zip(names, stripped, strict=True)))
            step = max(n_rows if self.whole else _CELLS_PER_BLOCK // max(len(names), 1), 1)
            for start in range(0, max(n_rows, 1), step):
                yield scan.slice(start, step).collect().with_row_index(ROW, start + 1)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"{self.path} is damaged ({reason}). Copy it again.") from error
