"""Reading and writing files.

``pipeline`` takes a file through these steps, and returns a ``table.Table``:

    source      a path or a pipe, unpacked and decoded
    formats/    delimited text, a workbook or Parquet, as blocks of cells
    rows/       the header, and the rows that are not data
    columns/    each column as numbers, dates or labels
    panels/     for a forecast, one row for each series and time

``reading`` holds the user's options and the record that a model keeps. ``diagnostics`` finds what
``tailwise inspect`` points out, and ``writer`` writes tables. What a cell means is in ``values``.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tailwise.data.reading import ColumnType, Dialect, Reading, ReadOptions

if TYPE_CHECKING:
    from tailwise.data.formats.blocks import ROW
    from tailwise.data.panels import PanelTable, read_panel
    from tailwise.data.pipeline import read, read_blocks, read_table
    from tailwise.data.table import ReadWarning, Table
    from tailwise.data.writer import write_table

__all__ = [
    "ROW",
    "ColumnType",
    "Dialect",
    "PanelTable",
    "ReadOptions",
    "ReadWarning",
    "Reading",
    "Table",
    "read",
    "read_blocks",
    "read_panel",
    "read_table",
    "write_table",
]

# A model holds a ``Reading``, and must load without the cost of importing the readers.
_LAZY = {
    "ROW": "formats.blocks",
    "ReadWarning": "table",
    "PanelTable": "panels",
    "read_panel": "panels",
    "read": "pipeline",
    "read_blocks": "pipeline",
    "read_table": "pipeline",
    "Table": "table",
    "write_table": "writer",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
