"""Converting each column of cells to its type, and naming the cells that do not fit."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from tailwise.data.columns.decimals import DecimalEvidence
from tailwise.data.columns.labels import as_labels
from tailwise.data.columns.missing import missing_codes, without_codes
from tailwise.data.columns.units import PLAIN, refuse_new_unit, unit_of
from tailwise.data.formats.blocks import ROW
from tailwise.data.reading import ColumnType, Dialect, Reading, ReadOptions
from tailwise.errors import DataError
from tailwise.notes import Note
from tailwise.values import dates, numbers
from tailwise.values.cells import DATE, NUMBER, classify, is_missing_word
from tailwise.values.days import FORMATS, ORDERS
from tailwise.values.kinds import Kind, kind_of, parse_booleans, parse_times
from tailwise.values.names import listed, match_columns, quoted
from tailwise.values.timestamps import from_numbers

_MOST_FLAGS = 3
_HELD = {
    "number": "numbers",
    "date": "dates",
    "time": "times of day",
    "duration": "durations",
    "boolean": "true or false",
}


class ColumnConverter:
    """Types the columns of one block of cells, and records what it decided and what is wrong."""

    def __init__(
        self, cells: pl.DataFrame, options: ReadOptions, dialect: Dialect, earlier: Reading | None
    ) -> None:
        self.options, self.dialect, self.earlier = options, dialect, earlier
        self.cells, self.rows, names = cells, cells[ROW], cells.columns[1:]
        self.codes = missing_codes(options.missing, names)
        self.categorical = match_columns(options.categorical, names)
        self.types: dict[str, ColumnType] = {}
        self.notes: list[str] = []
        self.problems: list[str] = []

    def convert(self, names: Sequence[str], ids: Collection[str] = ()) -> pl.DataFrame:
        """Return the columns ``names``, typed. ``ids`` stay text, and so does a faulty column."""
        columns = [without_codes(self.cells[name], self.codes.get(name, [])) for name in names]
        for name, column in zip(names, columns, strict=True):
            kind = "text" if name in ids or name in self.categorical else self._kind(column)
            self.types[name] = ColumnType(kind, _shown_mark(column) if kind == "number" else None)
        self.evidence = DecimalEvidence(
            {type.format for type in self.types.values() if type.format},
            self.dialect.delimiter if len(columns) > 1 else None,
            self.dialect.format == "workbook",
            self.earlier,
        )
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            jobs = [pool.submit(self._convert, column) for column in columns]
        for place, job in enumerate(jobs):
            try:
                columns[place] = job.result()
            except DataError as problem:
                self.problems.append(str(problem))
        self.notes.sort()
        return pl.DataFrame(columns)

    def _earlier_type(self, name: str) -> ColumnType:
        return (self.earlier and self.earlier.type_of(name)) or ColumnType("empty")

    def _kind(self, column: pl.Series) -> Kind:
        before = self._earlier_type(column.name).kind
        # Newer history may give its time in another form, such as a year and a month.
        is_open = before == "empty" or (before == "date" and self.earlier and self.earlier.panel)
        if before == "time" and kind_of(column) == "duration":
            return "duration"  # Those that the model saw were all below a day.
        if before == "number" and column.dtype.is_numeric():
            return before
        decides = before == "text" or (not is_open and column.dtype == pl.String)
        return before if decides else kind_of(column)

    def _convert(self, column: pl.Series) -> pl.Series:
        name, kind = column.name, self.types[column.name].kind
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise DataError(f"Column {name!r} holds {column.dtype}. Pass --drop {quoted(name)}")
        if kind == "text":
            return self._labels(column.cast(pl.String))
        if kind == "empty":
            return pl.Series(name, dtype=pl.Float64).extend_constant(None, len(column))
        if kind == "date" and column.dtype.is_integer():
            column = column.cast(pl.String)
        if column.dtype == pl.String:
            parse = {
                "number": self._numbers,
                "date": self._dates,
                "time": parse_times,
                "duration": dates.parse_duration,
                "boolean": parse_booleans,
            }
            values = parse[kind](column)
            self._judge_strays(column, values)
            column = values
        return self._measured(column) if column.dtype.is_numeric() else column

    def _labels(self, text: pl.Series) -> pl.Series:
        # A regressor knows its own spellings, and the rows that it predicts may be few.
        is_known = self.earlier is not None and self.earlier.panel is None
        labels, note = as_labels(
            text, self.rows, not is_known and text.name not in self.categorical
        )
        if note:
            self.notes.append(note)
        return labels

    def _numbers(self, text: pl.Series) -> pl.Series:
        decimal = self.types[text.name].format or self._open_mark(text)
        values = numbers.parse(text, decimal or ".")
        unit = unit_of(text, values, self.rows)
        if numbers.measures(pl.Series([f"1 {unit}"])):
            self.notes.append(f"{text.name!r} is read as numbers, in {unit}.")
        self.types[text.name] = ColumnType("number", decimal, unit)
        return values

    def _measured(self, values: pl.Series) -> pl.Series:
        """Return numbers without NaN and codes for missing, once their unit has been checked."""
        name = values.name
        if not values.dtype.is_integer():
            values = values.cast(pl.Float64)
            values = values.fill_nan(None) if values.is_nan().any() else values
        values = without_codes(values, self.codes.get(name, []))
        ends = (abs(end) for end in (values.min(), values.max()) if isinstance(end, int | float))
        largest = float(max(ends, default=0))
        unit = (self.types[name].unit or PLAIN) if largest else None  # Zeros show no unit.
        self.types[name] = replace(self.types[name], unit=unit, largest=largest)
        if self.earlier:
            are_both_text = self.dialect.format == self.earlier.dialect.format == "text"
            refuse_new_unit(name, self.types[name], self._earlier_type(name), are_both_text)
        return values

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
        self.types[text.name] = ColumnType("date", order if order in FORMATS else None)
        return dates.parse(text, order)

    def _date_order(self, text: pl.Series) -> str:
        given, before = self.options.date_order, self._earlier_type(text.name)
        if before.kind == "date" and before.format not in ORDERS:
            # Whether 2011-12 is a month or a fiscal year stays as it was.
            given = before.format or given or dates.ANY_ORDER
        try:
            order = dates.find_format(text, given)
            if order is None:
                distinct = text.drop_nulls().unique(maintain_order=True)
                text = distinct.filter(dates.is_date(distinct))
                order = dates.find_format(text, given)
        except DataError:
            told = self.earlier.options.date_order if self.earlier else None
            order = dates.find_format(text, before.format or told)
        # With no order that fits every cell, the cells that break the best one are reported.
        return order or min(ORDERS, key=lambda order: dates.parse(text, order).null_count())

    def _judge_strays(self, text: pl.Series, values: pl.Series) -> None:
        """Refuse the cells that were not read, or count them if the user says they are missing."""
        if values.null_count() == text.null_count():
            return
        name, type = text.name, self.types[text.name]
        unread = text.filter(values.is_null()).drop_nulls()
        if n_dashes := (unread.str.strip_chars() == "-").sum():
            self.notes.append(f"In {name!r}, '-' is read as missing ({n_dashes:,} cells).")
        if (strays := unread.filter(~is_missing_word(unread))).is_empty():
            return
        # A number with another decimal mark, or a date in another order, is a value all the same.
        distinct = strays.unique(maintain_order=True)
        is_value = classify(distinct) == (NUMBER if type.kind == "number" else DATE)
        if type.kind != "boolean" and is_value.any():
            strays = strays.filter(strays.is_in(distinct.filter(is_value).implode()))
            raise _unlike_error(strays, self._row(text == strays[0]), type)
        if self.options.strays != "missing":
            raise _stray_error(strays, self._row(text == strays[0]), type)
        note = f"In {name!r}, {len(strays):,} stray cells are read as missing: {_listed(strays)}."
        self.notes.append(Note(note, "missing"))

    def _row(self, where: pl.Series) -> int:
        return self.rows.filter(where)[0]


def _stray_error(strays: pl.Series, row: int, type: ColumnType) -> DataError:
    """Describe the cells of a column that are not of its type. The first is in ``row``."""
    words = strays.str.strip_chars().unique(maintain_order=True)
    flags = "--strays missing"
    if len(words) <= _MOST_FLAGS:
        flags = " ".join(f"--missing {quoted(word)}" for word in words) + f" or {flags}"
    skip = f", or --skip {row} if the row is no data" if len(strays) == 1 else ""
    remedy = f"Correct it, or pass {flags} if it means missing{skip}."
    return _column_error(strays, row, _HELD[type.kind], remedy)


def _unlike_error(strays: pl.Series, row: int, type: ColumnType) -> DataError:
    is_marked = type.kind == "number" and type.format
    manner = f"with the decimal mark {type.format!r}" if is_marked else "written alike"
    return _column_error(strays, row, f"{_HELD[type.kind]} {manner}", "Write them all one way.")


def _column_error(strays: pl.Series, row: int, held: str, remedy: str) -> DataError:
    name = strays.name
    more = f" ({len(strays):,} such cells: {_listed(strays)})" if len(strays) > 1 else ""
    return DataError(
        f"Column {name!r} must hold {held}, but row {row} holds {strays[0].strip()[:60]!r}{more}. "
        f"{remedy} For a column of labels, pass --categorical {quoted(name)} or "
        f"--drop {quoted(name)}"
    )


def _listed(strays: pl.Series) -> str:
    return listed(strays.str.strip_chars().unique(maintain_order=True).str.head(30))


def _shown_mark(column: pl.Series) -> str | None:
    if column.dtype == pl.String:
        return numbers.shown_decimal(column)
    return "." if column.dtype.is_float() else None
