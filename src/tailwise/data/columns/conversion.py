"""Converting each column of cells to its type, and naming the cells that do not fit."""

import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

import polars as pl

from tailwise import limits
from tailwise.data.cells import ROW
from tailwise.data.columns.decimals import DecimalEvidence
from tailwise.data.reading import ColumnType, Dialect, Reading, ReadOptions
from tailwise.errors import DataError
from tailwise.values import dates, numbers
from tailwise.values.cells import DATE, NEVER_CATEGORIES, NUMBER, classify, is_missing_word
from tailwise.values.days import ORDERS
from tailwise.values.kinds import Kind, kind_of, parse_booleans, parse_times
from tailwise.values.names import category_key, find_column, listed, match_columns, quoted
from tailwise.values.timestamps import from_numbers

_MOST_FLAGS = 8
_FEWEST_IDS = 20


class ColumnConverter:
    """Types the columns of one block of cells, and records what it decided and what is wrong."""

    def __init__(
        self, cells: pl.DataFrame, options: ReadOptions, dialect: Dialect, earlier: Reading | None
    ) -> None:
        self.options, self.dialect, self.earlier = options, dialect, earlier
        self.rows = cells[ROW]
        self.columns = {column.name: column for column in cells if column.name != ROW}
        self.types: dict[str, ColumnType] = {}
        self.notes: list[str] = []
        self.problems: list[str] = []

    def convert(self, categorical: Sequence[str], codes: dict[str, list[str]]) -> pl.DataFrame:
        """Return the typed columns, without ``codes`` for missing. A faulty one stays text."""
        for name, column in self.columns.items():
            if name in codes and not column.dtype.is_nested():
                column = self.columns[name] = _without_words(column, codes[name])
            kind = "text" if name in categorical else self._kind(column)
            self.types[name] = ColumnType(kind, _shown_mark(column) if kind == "number" else None)
        self.evidence = DecimalEvidence(
            {type.format for type in self.types.values() if type.format},
            self.dialect.delimiter if len(self.columns) > 1 else None,
            self.dialect.format == "workbook",
            self.earlier,
        )
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            jobs = [
                pool.submit(self._convert, c, codes.get(n, [])) for n, c in self.columns.items()
            ]
        for name, job in zip(list(self.columns), jobs, strict=True):
            try:
                self.columns[name] = job.result()
            except DataError as problem:
                self.problems.append(str(problem))
        self.notes.sort()
        return pl.DataFrame(list(self.columns.values()))

    def _earlier_type(self, name: str) -> ColumnType:
        return (self.earlier and self.earlier.type_of(name)) or ColumnType("empty")

    def _kind(self, column: pl.Series) -> Kind:
        before = self._earlier_type(column.name).kind
        # Newer history may give its time in another form, such as a year and a month.
        is_open = before == "empty" or (before == "date" and self.earlier and self.earlier.panel)
        decides = before == "text" or (not is_open and column.dtype == pl.String)
        return before if decides else kind_of(column)

    def _convert(self, column: pl.Series, codes: list[str]) -> pl.Series:
        name, kind = column.name, self.types[column.name].kind
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise DataError(f"Column {name!r} holds {column.dtype}. Pass --drop {quoted(name)}")
        if kind == "text":
            return self._categories(column.cast(pl.String))
        if kind == "empty":
            return pl.Series(name, dtype=pl.Float64).extend_constant(None, len(column))
        if kind == "date" and column.dtype.is_integer():
            column = column.cast(pl.String)
        if column.dtype == pl.String:
            parse = {"number": self._numbers, "date": self._dates, "time": parse_times}
            values = parse.get(kind, parse_booleans)(column)
            self._refuse_strays(column, values)
            column = values
        if column.dtype.is_decimal() or column.dtype.is_float():
            column = column.cast(pl.Float64)
            column = column.fill_nan(None) if column.is_nan().any() else column
        if codes and column.dtype.is_numeric():
            marks = numbers.parse_either(pl.Series(codes))
            column = _blank(column, column.cast(pl.Float64).is_in(marks.implode()))
        return column

    def _numbers(self, text: pl.Series) -> pl.Series:
        decimal = self.types[text.name].format or self._open_mark(text)
        values = numbers.parse(text, decimal or ".")
        self.types[text.name] = ColumnType("number", decimal, self._unit(text, values))
        return values

    def _unit(self, text: pl.Series, values: pl.Series) -> str | None:
        """Return the one currency or measure that the cells carry, and refuse a mix."""
        sized = text.filter(values != 0)  # Zero is the same in any unit.
        marked = sized.filter(sized.str.contains(r"[^-+.,0-9eE ]"))
        units = [*numbers.currencies(marked), *(measures := numbers.measures(marked))]
        if len(units) > 1:
            self._refuse_mix(text, units[0], units[1], text.str.contains(units[1], literal=True))
        # 12% and 12k are not on the scale of a plain 12.
        for scale in ("%", *(measure for measure in measures if measure in numbers.MULTIPLES)):
            n_scaled = marked.str.contains(scale, literal=True).sum()
            if 0 < n_scaled < len(sized):
                odd = text.str.contains(scale, literal=True) == (2 * n_scaled <= len(sized))
                self._refuse_mix(text, repr(scale), "plain numbers", odd & (values != 0))
        before = self._earlier_type(text.name).unit
        if measures and before and measures[0] != before:
            raise DataError(
                f"Column {text.name!r} is in {measures[0]}, but was in {before} when the model "
                "was fitted. Convert it."
            )
        if measures:
            self.notes.append(f"{text.name!r} is read as numbers, in {measures[0]}.")
        return measures[0] if measures else None

    def _open_mark(self, text: pl.Series) -> str | None:
        cells = numbers.open_cells(text)
        if cells.is_empty():
            return None
        if decimal := self.options.decimal or self.evidence.implied_mark(text, cells):
            return decimal
        either = [numbers.parse(cells.head(1), option).item() for option in ".,"]
        raise DataError(
            f"The numbers in {text.name!r} can be read in two ways: {cells[0].strip()!r} in row "
            f"{self._row(text == cells[0])} is {either[0]} with --decimal '.' and "
            f"{either[1]} with --decimal ','. Pass one."
        )

    def _dates(self, text: pl.Series) -> pl.Series:
        if (values := dates.parse_iso(text)) is not None:
            return values
        # A model's dates may come back from a spreadsheet that has lost their format.
        serials = from_numbers(text.cast(pl.Float64, strict=False))
        if serials.count() == text.count() and serials.dtype.is_temporal():
            return serials
        order = self._date_order(text)
        self.types[text.name] = ColumnType("date", order if order in ORDERS else None)
        return dates.parse(text, order)

    def _date_order(self, text: pl.Series) -> str:
        given = self.options.date_order
        try:
            order = dates.find_format(text, given)
            if order is None:
                distinct = text.drop_nulls().unique(maintain_order=True)
                text = distinct.filter(dates.is_date(distinct))
                order = dates.find_format(text, given)
        except DataError:
            told = self.earlier.options.date_order if self.earlier else None
            order = dates.find_format(text, self._earlier_type(text.name).format or told)
        # With no order that fits every cell, the cells that break the best one are reported.
        return order or min(ORDERS, key=lambda order: dates.parse(text, order).null_count())

    def _categories(self, text: pl.Series) -> pl.Series:
        """Blank the missing cells, and spell alike those that differ in case or padding."""
        distinct = text.unique().drop_nulls()
        if (distinct.str.len_bytes() > limits.MAX_CELL_LENGTH).any():
            lengths = text.str.len_chars()
            row = lengths.arg_max() or 0
            what = f"characters in row {self.rows[row]} of {text.name!r}"
            remedy = f"Pass --drop {quoted(text.name)}"
            limits.require_within(lengths[row], limits.MAX_CELL_LENGTH, what, remedy)
        tidy = distinct.str.strip_chars().str.normalize("NFC").replace(NEVER_CATEGORIES, None)
        if (changed := tidy.ne_missing(distinct)).any():
            text = text.replace(distinct.filter(changed), tidy.filter(changed))
            distinct = tidy.drop_nulls().unique()
        are_ids = len(distinct) == len(text) >= _FEWEST_IDS
        if are_ids or distinct.str.to_lowercase().n_unique() == len(distinct):
            return text
        counts = text.alias("cell").drop_nulls().value_counts()
        counts = counts.sort("count", "cell", descending=[True, False])
        usual = pl.col("cell").first().over(pl.col("cell").str.to_lowercase())
        merged = counts.with_columns(usual=usual).filter(pl.col("cell") != pl.col("usual"))
        self.notes.append(
            f"In {text.name!r}, spellings that differ only in case are one category: "
            f"{merged['cell'][0]!r} is read as {merged['usual'][0]!r}."
        )
        return text.replace(merged["cell"], merged["usual"])

    def _refuse_strays(self, text: pl.Series, values: pl.Series) -> None:
        if values.null_count() == text.null_count():
            return
        unread = text.filter(values.is_null()).drop_nulls()
        if n_dashes := (unread.str.strip_chars() == "-").sum():
            self.notes.append(f"In {text.name!r}, '-' is read as missing ({n_dashes:,} cells).")
        strays = unread.filter(~is_missing_word(unread))
        if not strays.is_empty():
            raise _stray_error(strays, self._row(text == strays[0]), self.types[text.name])

    def _refuse_mix(self, text: pl.Series, one: str, other: str, odd: pl.Series) -> NoReturn:
        raise DataError(
            f"Column {text.name!r} mixes {one} and {other}: row {self._row(odd)} holds "
            f"{text.filter(odd)[0]!r}. Put it in one unit, or pass --drop {quoted(text.name)} or "
            f"--categorical {quoted(text.name)}"
        )

    def _row(self, where: pl.Series) -> int:
        return self.rows.filter(where)[0]


def missing_codes(missing: Sequence[str], columns: Sequence[str]) -> dict[str, list[str]]:
    """Return the values that the user declared missing, for each column."""
    codes: dict[str, list[str]] = defaultdict(list)
    for entry in missing:
        name, equals, value = entry.rpartition("=")
        if not (name and equals) or (name[-1] in "<>" and not find_column(name, columns)):
            name, value = "", entry
        # "-200,-999" is a list, and "-200,0" a number.
        for column in match_columns([name], columns) if name else columns:
            codes[column] += [*re.split(r",(?![0-9])", value), value]
    return codes


def _stray_error(strays: pl.Series, row: int, type: ColumnType) -> DataError:
    """Describe the cells of a column that are not of its type. The first is in ``row``."""
    name, words = strays.name, strays.str.strip_chars().unique(maintain_order=True)
    held = {"number": "numbers", "date": "dates", "time": "times of day"}.get(type.kind)
    if held and classify(words.head(1))[0] == (NUMBER if type.kind == "number" else DATE):
        marked = type.kind == "number" and type.format
        held += f" with the decimal mark {type.format!r}" if marked else " written alike"
        remedy = "Write them all one way."
    else:
        flags = " ".join(f"--missing {quoted(word[:60])}" for word in words[:_MOST_FLAGS])
        remedy = f"Correct it, or pass {flags} if it means missing."
    more = f" ({len(strays):,} such cells: {listed(words.str.head(30))})" if len(strays) > 1 else ""
    return DataError(
        f"Column {name!r} must hold {held or 'true or false'}, but row {row} holds "
        f"{words[0][:60]!r}{more}. {remedy} For a column of labels, pass --categorical "
        f"{quoted(name)} or --drop {quoted(name)}"
    )


def _shown_mark(column: pl.Series) -> str | None:
    if column.dtype == pl.String:
        return numbers.shown_decimal(column)
    return "." if column.dtype.is_float() else None


def _without_words(column: pl.Series, codes: list[str]) -> pl.Series:
    """Blank the cells that are spelled as one of ``codes``."""
    if column.dtype.is_float() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        return column
    keys = category_key(pl.Series(codes)).implode()
    return _blank(column, category_key(column.cast(pl.String)).is_in(keys))


def _blank(column: pl.Series, where: pl.Series) -> pl.Series:
    return column.zip_with(~where.fill_null(False), column.clear(1)) if where.any() else column
