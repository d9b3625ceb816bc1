"""What each class of format 1 becomes: how a file was read, and how its columns are encoded."""

from tailwise.data.reading import ColumnType, Dialect, PanelShape, Reading, ReadOptions
from tailwise.format1.converting import Converters
from tailwise.preprocessing.encoders import Categories, Dates, Numbers

CLASSES: Converters = {
    "data.column_kinds:Numbers": Numbers,
    "data.column_kinds:Categories": Categories,
    "data.column_kinds:Dates": Dates,
    "data.reading:ReadOptions": ReadOptions,
    "data.reading:Dialect": Dialect,
    "data.reading:ColumnType": ColumnType,
    "data.reading:PanelShape": PanelShape,
    "data.reading:Reading": Reading,
}
