"""What every format gives: blocks of cells, each row with its number in the file."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from tailwise.arrays import Ints

#: The first column of a frame of cells. No header holds this name.
ROW = "\0row"
CELLS_PER_BLOCK = 4_000_000


class CellBlock(NamedTuple):
    """Some rows below the header, and the numbers of those that end before the header does."""

    cells: pl.DataFrame
    short_rows: Sequence[int] | Ints = ()


def without_columns(cells: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """Drop columns. ``DataFrame.drop`` runs a query, which copies a frame of many small chunks."""
    return (
        pl.DataFrame([column for column in cells if column.name not in names]) if names else cells
    )


def places_of(cells: pl.DataFrame, rows: pl.Series) -> pl.Series:
    """Return where the rows with these numbers in the file stand among ``cells``."""
    return cells[ROW].search_sorted(rows.cast(cells[ROW].dtype))
