"""Delimited text as blocks of cells."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.data.formats.blocks import CELLS_PER_BLOCK, ROW, CellBlock
from tailwise.data.formats.delimiters import find_delimiter, top_rows
from tailwise.data.formats.records import Records, as_rfc_4180, bad_quote, is_rfc_4180
from tailwise.data.formats.stray_quotes import refuse_swallowed_rows
from tailwise.data.reading import Dialect, Reading, ReadOptions
from tailwise.data.rows.layout import N_TOP_ROWS, find_layout
from tailwise.data.source import TextBlocks
from tailwise.errors import DataError

_MOST_LINES = 1_000_000
_STRIDE = 61  # Between the bytes that are sampled. A prime keeps out of step with the lines.
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_BINARY_SHARE = 0.02  # Of control characters. Random bytes have 8%.
_NOT_A_TABLE = re.compile(r'\s*(?:<\?xml|<!doctype|<html|<table|%pdf|\[?\s*\{\s*")', re.IGNORECASE)


class DelimitedFile:
    """A text file's layout, found from its first rows, and its cells."""

    def __init__(self, path: Path, options: ReadOptions, earlier: Reading | None) -> None:
        told = earlier.options if earlier else ReadOptions()
        self.text, self.keep = TextBlocks(path, options.encoding, told.encoding), options.keep
        head = next(iter(self.text), b"").decode()
        start = head[:10_000]
        if len(_CONTROL.findall(start)) > _BINARY_SHARE * len(start) or _NOT_A_TABLE.match(head):
            raise DataError(
                f"{path} is not delimited text, Parquet or a workbook. Save it as one of these. "
                "If it is UTF-16 without a byte-order mark, pass --encoding utf-16-le."
            )
        n_rows = N_TOP_ROWS + (options.header or 0)
        self.delimiter = options.delimiter or find_delimiter(head, n_rows, told.delimiter or "")
        rows = top_rows(head, self.delimiter, n_rows)
        # Quotes after padding, as in `1, "a, b"`, count only if the padding is skipped.
        self.padded = self.delimiter == " " or any(
            re.match(' +"', cell) for row in rows for cell in row
        )
        rows = top_rows(head, self.delimiter, n_rows, self.padded)
        self.layout = find_layout(rows, options, earlier)
        lines = io.StringIO(head, newline="")
        above = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.padded)
        list(islice(above, self.layout.n_above))
        self.body_start = len(head[: lines.tell()].encode())

    @property
    def dialect(self) -> Dialect:
        """Return the dialect, as far as the file has been read."""
        return Dialect("text", self.layout.header, self.text.encoding, self.delimiter)

    @property
    def n_bytes(self) -> int:
        """Return the size of the text: all of it, or what has been unpacked so far."""
        return self.text.n_bytes

    def blocks(self, floats: Collection[str] = ()) -> Iterator[CellBlock]:
        """Yield the rows below the header as text.

        A column in ``floats``, which the caller may change between blocks, comes as Float64 from
        each block in which all such columns hold finite numbers or nothing.
        """
        names = self.layout.names
        step = max(CELLS_PER_BLOCK // len(names), 1)
        for first_row, records in _read_ahead(self._records()):
            refuse_swallowed_rows(records, first_row, self.delimiter, self.layout, self.keep)
            for start in range(0, max(len(records), 1), step):
                is_short = records.widths[start : start + step] < self.layout.n_named
                cells = self._split(records, start, start + step, floats)
                cells = cells.with_row_index(ROW, first_row + start)
                yield CellBlock(cells, first_row + start + np.flatnonzero(is_short))

    def _records(self) -> Iterator[tuple[int, Records]]:
        """Yield whole rows in RFC 4180, none wider than the layout, with the first one's number."""
        blocks, width = iter(self.text), len(self.layout.names)
        row, rest = self.layout.n_above + 1, b""
        for block in _with_few_lines(chain([next(blocks)[self.body_start :]], blocks)):
            text = rest + block
            if text and not text.endswith((b"\n", b"\r")):
                text += b"\n"
            is_strict = not self.padded and is_rfc_4180(text, self.delimiter)
            records = Records.of(text, self.delimiter) if is_strict else None
            if records is not None and records.widths.max(initial=0) <= width:
                rest = text[records.bounds[-1] :]
            else:
                text, rest = as_rfc_4180(text, self.delimiter, self.padded, width, row)
                records = Records.of(text, self.delimiter)
            yield row, records
            row += len(records)
            if len(rest) > limits.MAX_LINE_BYTES:
                break
        if rest:
            raise bad_quote(row)

    def _split(
        self, records: Records, start: int, stop: int, floats: Collection[str]
    ) -> pl.DataFrame:
        bounds, names = records.bounds[start : stop + 1], self.layout.names
        width = int(records.widths[start:stop].max(initial=2))
        # A first row of empty cells tells polars the width, which the real one may not have.
        blank = (self.delimiter * (width - 1) + "\n").encode()
        text = b"".join([blank, memoryview(records.text)[bounds[0] : bounds[-1]]])

        def read(typed: Collection[str]) -> pl.DataFrame:
            return pl.read_csv(
                text,
                has_header=False,
                separator=self.delimiter,
                quote_char='"' if b'"' in text else None,
                schema={name: pl.Float64 if name in typed else pl.String for name in names[:width]},
            ).slice(1)

        # Parsing floats while splitting saves a third of the time in benchmarks/reading.py. Polars
        # tells of a cell that is no float only by raising: ``ignore_errors`` costs another tenth.
        try:
            cells = read(floats)
        except pl.exceptions.ComputeError:
            cells = read(())
        if any(column.dtype == pl.Float64 and not math.isfinite(column.sum()) for column in cells):
            cells = read(())
        absent = (pl.Series(name, dtype=pl.String).clear(cells.height) for name in names[width:])
        return pl.DataFrame([*cells, *absent])


def _with_few_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Cut up the blocks of very short lines, since a line's index takes some 50 bytes."""
    for block in blocks:
        start = 0
        if _STRIDE * block[::_STRIDE].count(b"\n") > _MOST_LINES:
            while 0 < (end := block.find(b"\n", start + _MOST_LINES) + 1) < len(block):
                yield block[start:end]
                start = end
        yield block[start:]


def _read_ahead(blocks: Iterator[tuple[int, Records]]) -> Iterator[tuple[int, Records]]:
    """Read, unpack and index each block while the one before it is split."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = reader.submit(next, blocks, None)
            yield block
