"""Delimited text to blocks of cells."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby, islice
from pathlib import Path

import polars as pl

from tailwise import limits
from tailwise.data.cells import ROW
from tailwise.data.reading import Dialect, Reading, ReadOptions
from tailwise.data.rows.layout import N_TOP_ROWS, find_layout
from tailwise.data.source import TextBlocks
from tailwise.errors import DataError
from tailwise.values import numbers

# The comma comes last, and so loses ties: it is also common inside cells.
_DELIMITERS = "\t;|,"
_CELLS_PER_BLOCK = 1_000_000
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_BINARY_SHARE = 0.02  # Of control characters. Random bytes have 8%.
_NOT_A_TABLE = re.compile(r'\s*(?:<\?xml|<!doctype|<html|<table|%pdf|\[?\s*\{\s*")', re.IGNORECASE)


class DelimitedFile:
    """A text file's layout, found from its first rows, and its cells.

    Polars splits the rows for as long as they are regular. From the first block that it refuses
    (a bare quote, an extra cell), the slower and more forgiving ``csv`` module takes over.
    """

    def __init__(self, path: Path, options: ReadOptions, earlier: Reading | None) -> None:
        told = earlier.options if earlier else ReadOptions()
        self.text = TextBlocks(path, options.encoding, told.encoding)
        head = next(iter(self.text), b"").decode()
        if len(_CONTROL.findall(head, 0, 10_000)) > _BINARY_SHARE * len(
            head[:10_000]
        ) or _NOT_A_TABLE.match(head):
            raise DataError(
                f"{path} is not delimited text, Parquet or a workbook. Save it as one of these. "
                "If it is UTF-16 without a byte-order mark, pass --encoding utf-16-le."
            )
        n_rows = N_TOP_ROWS + (options.header or 0)
        self.delimiter = options.delimiter or _find_delimiter(head, n_rows, told.delimiter or "")
        rows = _top_rows(head, self.delimiter, n_rows)
        # Quotes after padding, as in `1, "a, b"`, count only if the padding is skipped.
        self.padded = self.delimiter == " " or any(
            re.match(' +"', cell) for row in rows for cell in row
        )
        rows = _top_rows(head, self.delimiter, n_rows, self.padded)
        self.layout = find_layout(rows, options.header, earlier)
        lines = io.StringIO(head, newline="")
        list(islice(self._reader(lines), self.layout.n_above))
        self.body_start = len(head[: lines.tell()].encode())
        self.regular = not self.padded and not re.search("\r(?!\n)", head)

    @property
    def dialect(self) -> Dialect:
        """Return the dialect, as far as the file has been read."""
        return Dialect("text", self.layout.header, self.text.encoding, self.delimiter)

    def blocks(self, floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield the rows below the header as text, with their numbers in ``ROW``.

        Columns in ``floats`` come as Float64 wherever they can. The caller may add to it.
        """
        blocks = _read_ahead(iter(self.text))
        blocks = chain([next(blocks)[self.body_start :]], blocks)
        n_read, rest = self.layout.n_above, b""
        for block in blocks if self.regular else ():
            block, rest = _cut_outside_quotes(rest + block)
            cells = self._split_regular(block, n_read, floats) if floats else None
            if cells is None and (cells := self._split_regular(block, n_read, ())) is None:
                rest = block + rest
                break
            n_read += cells.height
            yield cells
        yield from self._split_irregular(chain([rest], blocks), n_read)

    def _split_regular(
        self, block: bytes, n_read: int, floats: Collection[str]
    ) -> pl.DataFrame | None:
        types = {name: pl.Float64 if name in floats else pl.String for name in self.layout.names}
        try:
            return pl.read_csv(
                block,
                has_header=False,
                separator=self.delimiter,
                schema=types,
                null_values=dict.fromkeys(floats, "NA") or None,
                missing_columns="insert",
                raise_if_empty=True,
                row_index_name=ROW,
                row_index_offset=n_read + 1,
            )
        except pl.exceptions.PolarsError:
            return None

    def _split_irregular(self, blocks: Iterable[bytes], n_read: int) -> Iterator[pl.DataFrame]:
        names = self.layout.names
        last = len(names) - 1
        lines = (line for block in blocks for line in io.StringIO(block.decode(), newline=""))
        rows = (
            [*row[:last], *[""] * (last - len(row)), "".join(row[last:])]
            for row in self._records(lines, n_read)
        )
        schema = dict.fromkeys(names, pl.String)
        while batch := list(islice(rows, _CELLS_PER_BLOCK // len(names))):
            cells = pl.DataFrame(batch, schema, orient="row").select(pl.all().replace("", None))
            yield cells.with_row_index(ROW, n_read + 1)
            n_read += len(batch)
        if n_read == self.layout.n_above:
            yield pl.DataFrame(schema=schema).with_row_index(ROW)

    def _records(self, lines: Iterator[str], n_read: int) -> Iterator[list[str]]:
        record: list[str] = []

        def remembered() -> Iterator[str]:
            for line in lines:
                record.append(line)
                yield line

        try:
            for row in self._reader(remembered()):
                # A quote left open swallows the rows after it, which only strict reading shows.
                if len(record) > 1:
                    next(self._reader(record, strict=True))
                record.clear()
                n_read += 1
                yield row
        except csv.Error as error:
            raise _bad_quote(n_read + 1) from error

    def _reader(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.padded, strict=strict
        )


def _read_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Read and unpack each block while the one before it is split."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = reader.submit(next, blocks, None)
            yield block


def _bad_quote(row: int) -> DataError:
    return DataError(
        f"Row {row} opens a quote that it does not close, or has a cell past the limit of "
        f"{limits.MAX_CELL_LENGTH:,} characters. Mend that row."
    )


def _cut_outside_quotes(block: bytes) -> tuple[bytes, bytes]:
    """Split off the last lines, if they are the start of a quoted cell."""
    end = len(block)
    n_quotes = block.count(b'"') if b'"' in block else 0
    while n_quotes % 2:
        start = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
        n_quotes -= block.count(b'"', start, end)
        end = start
    return block[:end], block[end:]


def _top_rows(head: str, delimiter: str, n_rows: int, padded: bool = False) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=padded)
    rows: list[list[str]] = []
    try:
        for row in islice(reader, n_rows):
            rows.append(row)
    except csv.Error as error:
        raise _bad_quote(len(rows) + 1) from error
    return rows


def _find_delimiter(head: str, n_rows: int, also: str) -> str:
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', head):
        return declared[1]
    first, *rest = [line for line in head[:10_000].splitlines() if line.strip()] or [""]
    if "," not in first and numbers.is_number(pl.Series(rest, dtype=pl.String)).all():
        return ";"  # One column, whose commas belong to its numbers.
    scores = {mark: _fit(head, mark, n_rows) for mark in _DELIMITERS + also if mark in head}
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores.get(best) else ","


def _fit(head: str, delimiter: str, n_rows: int) -> float:
    """Score a delimiter by the longest run of rows that it splits, and by its cells' tidiness."""
    try:
        rows = [row for row in _top_rows(head, delimiter, n_rows) if "".join(row).strip()]
    except DataError:
        return 0.0
    runs = [list(run) for splits, run in groupby(rows, lambda row: len(row) > 1) if splits]
    if not runs or (len(run := max(runs, key=len)) < 2 and len(rows) > 1):
        return 0.0
    cells = pl.Series([cell for row in run[:20] for cell in row])
    untidy = cells.str.contains(f'[{_DELIMITERS}"]') & ~numbers.is_number(cells)
    return len(run) / len(rows) - int(untidy.sum()) / len(cells) / 4 + 1
