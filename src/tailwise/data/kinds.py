"""Giving each column of cells its type, judged on all its rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NoReturn

import polars as pl

from tailwise import limits
from tailwise.data import dates, numbers
from tailwise.data.cells import DATE, NEVER_CATEGORIES, NUMBER, ROW, classify, is_missing_word
from tailwise.data.columns import category_key, find_column, listed, match_columns, quoted
from tailwise.data.days import ORDERS
from tailwise.data.reading import ColumnType, Dialect, Kind, Reading, ReadOptions
from tailwise.errors import DataError

_TRUTH = {"true": True, "false": False, "wahr": True, "falsch": False, "vrai": True, "faux": False}
# These are categories on their own, but do for a column known to be true or false.
_LOOSE_TRUTH = {"1": True, "0": False, "1.0": True, "0.0": False, "yes": True, "no": False}
_N_SAMPLED = 500
# A column with this share of numbers or dates is one, whatever else it holds.
_MOSTLY = 0.8
# So is one with at most this many words, however common, among more distinct values.
_FEW_WORDS = 3
_FEW_VALUES = 12
_BAND = r"^(?:[<>]=?\s*[0-9]+|[0-9]+\s*(?:\+|or more|-\s*[0-9]+))$"
# Leading zeros, a telephone number, or more digits than a number holds.
_CODE = r"^\s*(?:0[0-9]+|\+[0-9]{10,}|[0-9]{19,})\s*$"


class Typist:
    """Types the columns of one block of cells, and records what it decided and what is wrong."""

    def __init__(
        self, cells: pl.DataFrame, options: ReadOptions, dialect: Dialect, earlier: Reading | None
    ) -> None:
        self.options, self.dialect, self.earlier = options, dialect, earlier
        self.rows = cells[ROW]
        self.columns = {column.name: column for column in cells.drop(ROW)}
        self.types: dict[str, ColumnType] = {}
        self.notes: list[str] = []
        self.problems: list[str] = []

    def convert(self, categorical: Sequence[str], codes: dict[str, list[str]]) -> pl.DataFrame:
        """Return the typed columns, without ``codes`` for missing. A faulty one stays text."""
        for name, column in self.columns.items():
            if column.dtype == pl.String and name in codes:
                keys = category_key(pl.Series(codes[name]))
                column = _blank(column, category_key(column).is_in(keys.implode()))
            self.columns[name] = column
            kind = "text" if name in categorical else self._kind(column)
            self.types[name] = ColumnType(kind, self._shown_decimal(column, kind))
        self.decimals = {type.format for type in self.types.values()} - {None}
        for name, column in self.columns.items():
            try:
                self.columns[name] = self._convert(
                    column, self.types[name].kind, codes.get(name, [])
                )
            except DataError as problem:
                self.problems.append(str(problem))
        return pl.DataFrame(list(self.columns.values()))

    def _earlier_type(self, name: str) -> ColumnType | None:
        known = self.earlier.columns if self.earlier else {}
        return known[match] if (match := find_column(name, list(known))) else None

    def _kind(self, column: pl.Series) -> Kind:
        before = self._earlier_type(column.name)
        if (
            before
            and before.kind != "empty"
            and (column.dtype == pl.String or before.kind == "text")
        ):
            return before.kind
        return _kind_of_text(column) if column.dtype == pl.String else _kind_of_dtype(column)

    def _shown_decimal(self, column: pl.Series, kind: Kind) -> str | None:
        if kind != "number":
            return None
        if column.dtype == pl.String:
            return numbers.shown_decimal(column)
        return "." if column.dtype.is_float() else None

    def _convert(self, column: pl.Series, kind: Kind, codes: list[str]) -> pl.Series:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise DataError(f"Column {column.name!r} holds {column.dtype}. Pass --drop for it.")
        if kind == "text":
            return self._categories(column.cast(pl.String))
        if kind == "empty":
            return pl.Series(column.name, dtype=pl.Float64).extend_constant(None, len(column))
        if column.dtype == pl.String:
            parse = {"number": self._numbers, "date": self._dates, "time": _times}
            values = parse.get(kind, _booleans)(column)
            self._refuse_strays(column, values, kind)
            column = values
        if column.dtype.is_decimal() or column.dtype.is_float():
            column = column.cast(pl.Float64).fill_nan(None)
        if codes and column.dtype.is_numeric():
            marks = (numbers.parse(pl.Series(codes), mark).cast(pl.Float64) for mark in ".,")
            values = next(marks).fill_null(next(marks))
            column = _blank(column, column.cast(pl.Float64).is_in(values.implode()))
        return column

    def _numbers(self, text: pl.Series) -> pl.Series:
        decimal = self.types[text.name].format or self._open_decimal(text)
        self.types[text.name] = ColumnType("number", decimal)
        values = numbers.parse(text, decimal or ".")
        # Zero is the same in any unit.
        sized = text.filter(values != 0)
        if len(units := numbers.currencies(sized)) > 1:
            self._refuse_mix(text, units[0], units[1], text.str.contains(units[1], literal=True))
        in_percent = sized.str.contains("%", literal=True)
        if in_percent.any() and not in_percent.all():
            odd = text.str.contains("%", literal=True) == (2 * in_percent.sum() <= len(sized))
            self._refuse_mix(text, "percentages", "plain numbers", odd & (values != 0))
        return values

    def _open_decimal(self, text: pl.Series) -> str | None:
        """Choose the decimal mark of a column whose own cells prove none."""
        cells = numbers.open_cells(text)
        if cells.is_empty():
            return None
        cell = cells[0].strip()
        mark = "." if "." in cell else ","
        if not (decimal := self.options.decimal or self._implied_decimal(text, cells, mark)):
            either = [numbers.parse(cells.head(1), option).item() for option in ".,"]
            raise DataError(
                f"The numbers in {text.name!r} can be read in two ways: {cell!r} in row "
                f"{self._row(text == cells[0])} is {either[0]} with --decimal '.' and "
                f"{either[1]} with --decimal ','. Pass one."
            )
        return decimal

    def _implied_decimal(self, text: pl.Series, cells: pl.Series, mark: str) -> str | None:
        # 950 beside 12.500 is what thousands look like: decimals would be 950.000, or 12.5.
        grouped = text.str.contains(r"^\D*[1-9][0-9]*\D*$").any()
        grouped = grouped and cells.str.contains(r"0\D*$").any()
        if len(self.decimals) == 1:
            (decimal,) = self.decimals
            return None if grouped and decimal == mark else decimal
        delimiter = self.dialect.delimiter if len(self.columns) > 1 else None
        usual = delimiter == "," or (mark == "." and delimiter != ";" and not self.decimals)
        usual = (usual and not (grouped and mark == ".")) or cells.str.contains("^[$£]").all()
        if self.earlier and (before := self._earlier_decimal(text.name)):
            # A file from another program may have another mark.
            moved = delimiter == "," and self.earlier.dialect.delimiter != ","
            return None if moved and usual and before == "," else before
        return "." if usual else None

    def _earlier_decimal(self, name: str) -> str | None:
        assert self.earlier
        if (before := self._earlier_type(name)) and before.format:
            return before.format
        shown = {t.format for t in self.earlier.columns.values() if t.kind == "number"} - {None}
        return shown.pop() if len(shown) == 1 else self.earlier.options.decimal

    def _dates(self, text: pl.Series) -> pl.Series:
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
            before = self._earlier_type(text.name)
            earlier = (before and before.format) or (
                self.earlier and self.earlier.options.date_order
            )
            order = dates.find_format(text, earlier or None)
        # With no order that fits every cell, the cells that break the best one are reported.
        return order or min(ORDERS, key=lambda order: dates.parse(text, order).null_count())

    def _categories(self, text: pl.Series) -> pl.Series:
        """Blank the missing cells, and spell alike those that differ in case or padding."""
        distinct = text.unique().drop_nulls()
        if (distinct.str.len_bytes() > limits.MAX_CELL_LENGTH).any():
            lengths = text.str.len_chars()
            what = f"characters in row {self.rows[lengths.arg_max() or 0]} of {text.name!r}"
            limits.require_within(
                lengths.max(), limits.MAX_CELL_LENGTH, what, "Pass --drop for it."
            )
        stripped = distinct.str.strip_chars()
        if (absent := stripped.is_in(NEVER_CATEGORIES)).any() or (stripped != distinct).any():
            text = text.str.strip_chars().replace(NEVER_CATEGORIES, None)
            distinct = stripped.filter(~absent).unique()
        if category_key(distinct).n_unique() == len(distinct):
            return text
        counts = (
            text.alias("cell")
            .drop_nulls()
            .value_counts()
            .sort("count", "cell", descending=[True, False])
        )
        counts = counts.with_columns(key=category_key(counts["cell"]))
        merged = counts.with_columns(usual=pl.col("cell").first().over("key"))
        merged = merged.filter(pl.col("cell") != pl.col("usual"))
        self.notes.append(
            f"In {text.name!r}, spellings that differ only in case are one category: "
            f"{merged['cell'][0]!r} is read as {merged['usual'][0]!r}."
        )
        return text.replace(merged["cell"], merged["usual"])

    def _refuse_strays(self, text: pl.Series, values: pl.Series, kind: Kind) -> None:
        if values.null_count() == text.null_count():
            return
        unread = text.filter(values.is_null()).drop_nulls()
        if n_dashes := (unread.str.strip_chars() == "-").sum():
            self.notes.append(f"In {text.name!r}, '-' is read as missing ({n_dashes:,} cells).")
        strays = unread.filter(~is_missing_word(unread))
        if not strays.is_empty():
            row = self._row(text == strays[0])
            raise stray_error(strays, row, ColumnType(kind, self.types[text.name].format))

    def _refuse_mix(self, text: pl.Series, one: str, other: str, odd: pl.Series) -> NoReturn:
        raise DataError(
            f"Column {text.name!r} mixes {one} and {other}: row {self._row(odd)} holds "
            f"{text.filter(odd)[0]!r}. Put it in one unit, or pass --drop {quoted(text.name)}."
        )

    def _row(self, where: pl.Series) -> int:
        return self.rows.filter(where)[0]


def stray_error(strays: pl.Series, row: int, type: ColumnType) -> DataError:
    """Describe the cells of a column that are not of its type. The first is in ``row``."""
    name, words = strays.name, strays.str.strip_chars().unique(maintain_order=True)
    held = {"number": "numbers", "date": "dates", "time": "times of day"}.get(type.kind)
    if classify(words.head(1))[0] == (NUMBER if type.kind == "number" else DATE):
        style = (
            f"with the decimal mark {type.format!r}" if type.kind == "number" else "written alike"
        )
        held, remedy = f"{held} {style}", "Write them all one way."
    else:
        flags = " ".join(f"--missing {quoted(word[:60])}" for word in words[:_FEW_WORDS])
        remedy = f"Correct it, or pass {flags} if it means missing."
    more = f" ({len(strays):,} such cells: {listed(words.str.head(30))})" if len(strays) > 1 else ""
    return DataError(
        f"Column {name!r} must hold {held or 'true or false'}, but row {row} holds "
        f"{words[0][:60]!r}{more}. {remedy} For a column of labels, pass --categorical "
        f"{quoted(name)} or --drop {quoted(name)}."
    )


def missing_codes(missing: Sequence[str], columns: Sequence[str]) -> dict[str, list[str]]:
    """Return the values that the user declared missing, for each column."""
    codes: dict[str, list[str]] = defaultdict(list)
    for entry in missing:
        name, equals, value = entry.partition("=")
        # "-200,-999" is a list, and "-200,0" a number.
        values = re.split(r",(?![0-9])", value if equals else entry)
        for column in match_columns([name], columns) if equals else columns:
            codes[column] += [*values, value if equals else entry]
    return codes


def _blank(column: pl.Series, where: pl.Series) -> pl.Series:
    return column.zip_with(~where.fill_null(False), column.clear(1))


def _times(text: pl.Series) -> pl.Series:
    nanoseconds = dates.parse_clock(text).dt.total_nanoseconds()
    return nanoseconds.cast(pl.Time, strict=False)


def _booleans(text: pl.Series) -> pl.Series:
    truth = _TRUTH | _LOOSE_TRUTH
    return category_key(text).replace_strict(truth, default=None, return_dtype=pl.Boolean)


def _kind_of_dtype(column: pl.Series) -> Kind:
    if column.dtype == pl.Null:
        return "empty"
    if column.dtype.is_numeric() or column.dtype == pl.Duration:
        return "number"
    if column.dtype.is_temporal():
        return "time" if column.dtype == pl.Time else "date"
    return "boolean" if column.dtype == pl.Boolean else "text"


def _kind_of_text(text: pl.Series) -> Kind:
    sample = _sample(text.drop_nulls())
    if is_missing_word(sample).all():
        sample = _sample(text.filter(~is_missing_word(text)).drop_nulls())
        if sample.is_empty():
            words = text.str.strip_chars().replace(NEVER_CATEGORIES, None).drop_nulls()
            return "text" if words.n_unique() > 1 else "empty"
    sample = sample.filter(~is_missing_word(sample))
    if category_key(sample).is_in(list(_TRUTH)).all():
        others = text.filter(_booleans(text).is_null()).drop_nulls()
        return "boolean" if is_missing_word(others).all() else "text"
    looks = classify(sample)
    if _prevails(sample, pl.Series(looks == NUMBER)):
        has_codes = text.str.contains(_CODE).any() and not text.str.contains("[.,][0-9]").any()
        return "text" if has_codes else "number"
    if not _prevails(sample, pl.Series(looks == DATE)):
        return "text"
    timed = sample.filter(looks == DATE)
    if dates.is_date(timed).all():
        return "date"
    # A day that ends at 24:00 has no polars type.
    return "time" if not _times(timed).has_nulls() else "text"


def _sample(cells: pl.Series) -> pl.Series:
    return cells.sample(_N_SAMPLED, seed=0) if len(cells) > _N_SAMPLED else cells


def _prevails(sample: pl.Series, fits: pl.Series) -> bool:
    """Say whether the cells that do not fit are strays, and not a sign of categories."""
    words, n_values = sample.filter(~fits).unique(), sample.filter(fits).n_unique()
    if len(words) and n_values <= _FEW_VALUES and words.str.contains(_BAND).all():
        return False  # Such as 0, 1, 2, 3+.
    share = fits.sum() / len(fits)
    few_words = len(words) <= _FEW_WORDS and n_values > len(words)
    return share >= _MOSTLY or (few_words and (share >= 0.5 or n_values > _FEW_VALUES))
