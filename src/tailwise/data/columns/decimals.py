"""The decimal mark of a column whose own cells, such as 1.234 or 1,234, prove none."""

from dataclasses import dataclass

import polars as pl

from tailwise.data.reading import Reading


@dataclass(frozen=True)
class DecimalEvidence:
    """What else bears on the mark: the file's other columns, its dialect, and a model's file."""

    shown: set[str]  # The marks that other columns prove.
    delimiter: str | None
    is_workbook: bool
    earlier: Reading | None

    def implied_mark(self, text: pl.Series, open_cells: pl.Series) -> str | None:
        """Return the mark for ``text``, or None if the user must say."""
        mark = "." if "." in open_cells[0] else ","
        # 950 beside 12.500 is what thousands look like: decimals would be 950.000, or 12.5.
        has_small = text.str.contains(r"^\D*[1-9][0-9]*\D*$").any()
        grouped = has_small and open_cells.str.contains(r"0\D*$").any()
        if self.is_workbook and mark == "." and not grouped:
            return "."  # A workbook's real numbers come to us with a point.
        if len(self.shown) == 1:
            (decimal,) = self.shown
            return None if grouped and decimal == mark else decimal
        usual = self.delimiter == "," or (mark == "." and self.delimiter != ";" and not self.shown)
        usual = usual and not (grouped and mark == ".")
        usual = usual or open_cells.str.contains("^[$£]").all()
        if self.earlier and (before := _earlier_mark(self.earlier, text.name)):
            # A file from another program may have another mark.
            moved = self.delimiter == "," and self.earlier.dialect.delimiter != ","
            return None if moved and usual and before == "," else before
        return "." if usual else None


def _earlier_mark(earlier: Reading, name: str) -> str | None:
    if (before := earlier.type_of(name)) and before.kind == "number" and before.format:
        return before.format
    shown = {type.format for type in earlier.columns.values() if type.kind == "number"} - {None}
    return shown.pop() if len(shown) == 1 else earlier.options.decimal
