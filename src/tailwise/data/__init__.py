"""Reading and writing files, column types, features and panels."""

from tailwise.data.panels import PanelTable, read_panel
from tailwise.data.reader import read, read_table
from tailwise.data.reading import Reading, ReadOptions
from tailwise.data.table import Table
from tailwise.data.writer import write_table

__all__ = [
    "PanelTable",
    "ReadOptions",
    "Reading",
    "Table",
    "read",
    "read_panel",
    "read_table",
    "write_table",
]
