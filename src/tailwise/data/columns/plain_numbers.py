"""Converting the numbers that a program wrote as each block comes, to save time and memory."""

from collections.abc import Iterable

import polars as pl

from tailwise.values.kinds import is_told_by_spelling

_PLAIN_MISSING = ["", "NA", "N/A", "NULL", "null", "#N/A"]
_PROVES_NOTHING = r"^[^.]*$|^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"  # Of the decimal mark.


class PlainNumbers:
    """Converts each of some columns, up to the first block in which it is not plain.

    Joining the blocks turns such a column back into text. Whole numbers come back as they were
    written, and ``decimals`` may lose their last zeros.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self.decimals: set[str] = set()  # The columns that have proved to have a decimal point.
        self.floats: set[str] = set()  # Those of them that had no word in the latest block.

    def convert(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Return the next block, with the columns that are still plain as numbers."""
        columns = self._plain(cells[self.names]) if self.names else []
        self.names = [column.name for column in columns]
        decimals = [column for column in columns if column.dtype == pl.Float64]
        self.decimals.update(column.name for column in decimals)
        self.floats.clear()
        self.floats.update(c.name for c in decimals if c.null_count() == cells[c.name].null_count())
        converted = dict(zip(self.names, columns, strict=True))
        return pl.DataFrame([converted.get(column.name, column) for column in cells])

    def _plain(self, cells: pl.DataFrame) -> list[pl.Series]:
        """Return the columns that are numbers in one reading only, and are no ids such as 007."""
        text = pl.DataFrame([column for column in cells if column.dtype == pl.String])
        whole = text.select(pl.all().cast(pl.Int64, strict=False))
        # Of whole numbers, only zero and the negative ones should sort before "1".
        n_low, n_small = _each(text, (pl.all() < "1").sum()), _each(whole, (pl.all() <= 0).sum())
        read = {c.name: c for c in whole if c.null_count() == text[c.name].null_count()}
        found = [column for name, column in read.items() if n_low[name] == n_small[name]]
        found += [column for column in cells if column.dtype == pl.Float64]

        if len(read) == text.width:
            return found
        text = text.drop(read)
        values = text.select(pl.all().cast(pl.Float64, strict=False))
        is_infinite = _each(values, pl.all().is_infinite().any())
        unproved = text.drop(self.decimals.intersection(text.columns))
        shows_point = _each(unproved, (~pl.all().str.contains(_PROVES_NOTHING)).any())
        for column, parsed in zip(text, values, strict=True):
            name = column.name
            if parsed.null_count() > column.null_count():
                if column.filter(parsed.is_null()).drop_nulls().is_in(_PLAIN_MISSING).all():
                    found += self._plain(column.set(parsed.is_null(), None).to_frame())
            elif is_infinite[name]:
                continue
            elif name in self.decimals or (shows_point[name] and not is_told_by_spelling(column)):
                found.append(parsed)
        return found


def _each(frame: pl.DataFrame, summary: pl.Expr) -> dict[str, int]:
    return frame.select(summary).row(0, named=True) if frame.width else {}
