"""Finding the header among a file's first rows, and naming the columns."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.arrays import Bools, Ints
from tailwise.data.reading import Reading, ReadOptions
from tailwise.errors import DataError
from tailwise.values import numbers
from tailwise.values.cells import DATE, EMPTY, MISSING, NUMBER, TEXT, classify_rows
from tailwise.values.days import are_serial_days
from tailwise.values.names import name_key

N_TOP_ROWS = 200
RULED = "^[-=:+]{2,}$"  # A cell of a ruled line.
_PERIOD = re.compile(r"(?:19|20)[0-9]{2}(?:[01][0-9](?:[0-3][0-9])?)?")


@dataclass(frozen=True)
class Layout:
    """Where a table starts. Rows count from 1, as a spreadsheet shows them."""

    header: int  # 0 if there is none.
    n_above: int  # Rows before the data: titles, the header, and units.
    cells: list[str]  # The header as written, padded to the widest row.
    names: list[str]  # Distinct. Those past ``n_columns`` belong to cells that should be empty.
    n_columns: int
    unnamed: list[str]
    looks: dict[str, int]  # NUMBER, DATE or TEXT: what most of a column's first cells are.
    usually_filled: list[str]
    skipped: list[tuple[int, str, str]]  # Row, reason and text.
    notes: list[str]

    @cached_property
    def n_named(self) -> int:
        """The number of columns up to the last that has a name, which a full row has too."""
        named = [place for place, cell in enumerate(self.cells, start=1) if cell]
        filled = [self.names.index(name) + 1 for name in self.usually_filled[-1:]]
        return max(named or filled, default=1)


def find_layout(rows: list[list[str]], options: ReadOptions, earlier: Reading | None) -> Layout:
    """Lay out a table from its first rows."""
    header = options.header
    # One more, for whatever a later row has beyond these.
    width = max(map(len, rows), default=0) + 1
    limits.require_within(width - 1, limits.MAX_COLUMNS, "columns", "Use one row per period.")
    if header and header > len(rows):
        raise DataError(f"--header is {header}, but the file has only {len(rows)} rows.")
    if header is None and earlier:
        header = _earlier_header(rows, earlier)
    cell_looks = classify_rows(rows, width)
    if header is None:
        header = _FirstRows(rows, cell_looks, first=0).find_header()
    top = _FirstRows(rows, cell_looks, first=header)
    cells = [cell.strip() for cell in rows[header - 1]] if header else [""] * (width - 1)
    if header and _has_row_names(rows[header:], len(cells)):
        cells = ["", *cells]
    n_columns, cells = len(cells), cells + [""] * (width - len(cells))
    written = [" ".join(cell.strip(",;| ").split()) for cell in cells]
    if header > 1 and top.n_filled[header - 2] > 1 and _repeated(written):
        written = _under_merged_cells(rows[header - 2], written)
    names = distinct_names(written)
    n_above = header
    while header and n_above < len(rows) - 1 and top.holds_units(n_above):
        if n_above + 1 in options.keep:
            break
        n_above += 1
    if above := [row for row in options.keep if row <= header]:
        raise DataError(
            f"Row {above[0]} cannot be kept, since the header is in row {header}. "
            "Pass --header with the right row, or --header 0 if there is none."
        )
    skipped = [
        (number, "title" if number < header else "second header", joined(row))
        for number, row in enumerate(rows[:n_above], start=1)
        if number != header and joined(row)
    ]
    notes = [
        f"Several columns are named {name!r}; they are read as {name + '_1'!r} and so on."
        for name in _repeated(written)
    ]
    if not header:
        notes.append("No row names the columns; they are column_1 and so on. See --header.")
    unnamed = [name for name, cell in zip(names, written, strict=True) if not cell]
    looks = dict(zip(names, top.usual.tolist(), strict=True))
    is_filled = top.looks[n_above:][top.n_filled[n_above:] > 0] > MISSING
    usually_filled = list(compress(names, 2 * is_filled.sum(axis=0) > len(is_filled)))
    return Layout(
        header, n_above, cells, names, n_columns, unnamed, looks, usually_filled, skipped, notes
    )


def joined(row: list[str]) -> str:
    """Return a row's filled cells as one line of text."""
    return ", ".join(cell.strip() for cell in row if cell.strip())


class _FirstRows:
    """A file's first rows, each judged by how well it fits the columns below."""

    def __init__(self, rows: list[list[str]], looks: Ints, first: int) -> None:
        self.rows, self.looks = rows, looks
        filled = looks != EMPTY
        self.n_filled = filled.sum(axis=1)
        if not filled.any():
            raise DataError("The file is empty, or has nothing in its first rows.")
        # The second fullest row, since one may be a title that holds the delimiter.
        full = np.sort(self.n_filled[self.n_filled > 0])[-2:][0]
        self.wide: Bools = 2 * self.n_filled > full
        body = looks[first:][self.wide[first:]] if first else looks[self.wide][1:]
        body = looks[first:] if first and not len(body) else body
        counts = np.stack([(body == look).sum(axis=0) for look in (TEXT, NUMBER, DATE)])
        self.usual: Ints = np.array([TEXT, NUMBER, DATE])[counts.argmax(axis=0)]
        valued = self.usual != TEXT
        self.n_fitting = ((looks == self.usual) & valued).sum(axis=1)
        misfit = (looks > MISSING) & (looks != self.usual) & valued
        self.n_misfits = misfit.sum(axis=1)
        # A header may leave its index columns unnamed.
        left = filled[self.wide].any(axis=0).argmax()
        named = (self.usual == NUMBER) & (np.arange(len(valued)) != left)
        self.wide |= ~filled[:, left] & misfit[:, named].all(axis=1) & misfit.any(axis=1)
        self.wide &= [not row or not row[0].strip().endswith(":") for row in rows] | (
            self.n_filled > 2
        )

    def find_header(self) -> int:
        """Return the header's row number, or 0 if the first full row is data."""
        names = np.flatnonzero(self.wide & (self.n_fitting == 0) & (self.n_misfits > 0))
        first = int(self.wide.argmax())
        if len(above := names[names < self._data_start()]):
            best = max(above, key=self._likeness)
            return self.rows.index(self.rows[best]) + 1
        is_data = self.n_fitting[first] > 0 and self.n_misfits[first] == 0
        return 0 if is_data and not self._names_periods(first) else first + 1

    def holds_units(self, row: int) -> bool:
        """Say whether a row has words for its numbers and dates, and nothing of a row of data.

        With a label, as in `flat a,TBC,POA`, it is data unless those words are known units.
        """
        cells = [cell.strip() for cell in self.rows[row]]
        if self.n_fitting[row] or not self.n_misfits[row]:
            # A dash stands for no unit.
            return len(cells) > 1 and {*cells} - {""} == {"-"} and bool(self.n_fitting.any())
        words = {(place, cell) for place, cell in enumerate(cells) if cell not in ("", "-")}
        if any(self.usual[place] == TEXT and not re.match(RULED, cell) for place, cell in words):
            units = [cell for place, cell in words if self.usual[place] == NUMBER]
            return bool(units) and numbers.is_unit(pl.Series(units)).all()
        if cells[0] and self.n_misfits[row] < 2:
            return False
        # A word that comes again beside numbers, such as "unknown", is data.
        below = (self.rows[other] for other in np.flatnonzero(self.n_fitting) if other > row)
        return not any(words.intersection(enumerate(other)) for other in below)

    def _data_start(self) -> int:
        # A lone "Year,2024" above the header fits too, so one fitting cell takes three rows.
        rows = np.flatnonzero(self.n_filled)
        fits = (self.wide & (self.n_fitting > self.n_misfits))[rows]
        for place, row in enumerate(rows):
            if fits[place] and (self.n_fitting[row] >= 2 or fits[place : place + 3].all()):
                return int(row)
        return len(self.rows)

    def _likeness(self, row: int) -> tuple[int, bool, bool]:
        """Rank a row as the header: it is full, follows an empty row, and is no sentence."""
        first, *rest = self.rows[row]
        apart = row > 0 and not self.n_filled[row - 1] and self.n_filled[row + 1 : row + 2].any()
        is_prose = first.startswith("# ") or any(cell.startswith(" ") for cell in rest)
        return self.n_filled[row], apart, not is_prose

    def _names_periods(self, row: int) -> bool:
        """Say whether a row's numbers are years or 1, 2, 3..., and the next row's are not."""

        def counts(row: int) -> bool:
            cells = [self.rows[row][i].strip() for i in np.flatnonzero(self.looks[row] == NUMBER)]
            if not cells or not all(re.fullmatch("[0-9]{1,8}", cell) for cell in cells):
                return False
            steps = {int(b) - int(a) for a, b in pairwise(cells)}
            counts_up = steps == {1} and int(cells[0]) <= 1
            return all(map(_PERIOD.fullmatch, cells)) or counts_up or are_serial_days(cells)

        return counts(row) and not any(map(counts, np.flatnonzero(self.wide)[1:2]))


def _earlier_header(rows: list[list[str]], earlier: Reading) -> int | None:
    """Return the first row that repeats most of a model's column names."""
    known = set(map(name_key, earlier.columns))
    for number, row in enumerate(rows, start=1):
        filled = [cell for cell in row if cell.strip()]
        n_known = len(known.intersection(map(name_key, filled)))
        if 2 * n_known > max(len(known), len(filled)):
            return number
    return None


def _has_row_names(body: list[list[str]], n_names: int) -> bool:
    """R writes row numbers with no cell for them in the header."""
    numbered = ([str(number)] == row[:1] for number, row in enumerate(body, start=1))
    longer = (len(row) == n_names + 1 and row[-1] != "" for row in body)
    return bool(body) and all(numbered) and all(longer)


def _under_merged_cells(upper: list[str], names: list[str]) -> list[str]:
    """Put before each name the heading that spans it, which is saved in its first cell only."""
    padded = [cell.strip() for cell in upper] + [""] * len(names)
    spans = pl.Series(padded).replace("", None).forward_fill().fill_null("")
    return [
        f"{span} {name}".strip() if name else own
        for span, own, name in zip(spans, padded, names, strict=False)
    ]


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def distinct_names(written: list[str]) -> list[str]:
    """Return a name of its own for each column."""
    repeated, taken, seen = set(_repeated(written)), set(written), Counter[str]()
    names = []
    for place, name in enumerate(written, start=1):
        if not name or name in repeated:
            seen[name] += 1
            name = f"{name}_{seen[name]}" if name else f"column_{place}"
            while name in taken:
                name += "_"
            taken.add(name)
        # Polars takes "*", and any name between ^ and $, for a pattern.
        names.append(f"({name})" if re.fullmatch(r"\*|\^.*\$", name) else name)
    return names
