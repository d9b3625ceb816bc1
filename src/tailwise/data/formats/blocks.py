"""What every format gives: blocks of cells, each row with its number in the file."""

from collections.abc import Sequence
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
