"""What each class of format 1 becomes: how a file was read, and how its columns are encoded."""

from dataclasses import replace
from typing import Any

from tailwise.data.reading import ColumnType, Dialect, PanelShape, Reading, ReadOptions
from tailwise.format1.converting import Converters
from tailwise.preprocessing.encoders import Categories, Dates, Numbers


def _reading(options: ReadOptions, **fields: Any) -> Reading:
    """Format 1 merged spellings in ``categorical`` columns too. Their types keep them text."""
    return Reading(replace(options, categorical=()), **fields)


CLASSES: Converters = {
    "data.column_kinds:Numbers": Numbers,
    "data.column_kinds:Categories": Categories,
    "data.column_kinds:Dates": Dates,
    "data.reading:ReadOptions": ReadOptions,
    "data.reading:Dialect": Dialect,
    "data.reading:ColumnType": ColumnType,
    "data.reading:PanelShape": PanelShape,
    "data.reading:Reading": _reading,
}
