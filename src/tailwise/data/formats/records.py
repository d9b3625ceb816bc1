"""Where the rows of delimited text end, and how many cells each has.

Polars splits cells quickly, but reads only RFC 4180, and does not say how long a row was. So each
block is indexed here, and one that strays from the RFC is first rewritten by ``csv``.
"""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tailwise import limits
from tailwise.arrays import Ints
from tailwise.errors import DataError

_LF, _CR, _QUOTE = b'\n\r"'


@dataclass(frozen=True)
class Records:
    """The whole rows at the start of some text. A row with a quoted line break has several lines.

    Row ``i`` is ``text[bounds[i] : bounds[i + 1]]``, and has ``widths[i]`` cells. If it has several
    lines and quotes meant nothing, the shortest would have ``line_widths[i]`` cells, else 0.
    """

    text: bytes
    bounds: Ints
    widths: Ints
    line_widths: Ints

    def __len__(self) -> int:
        return len(self.widths)

    @classmethod
    def of(cls, text: bytes, delimiter: str) -> "Records":
        """Index text in which every quote opens or closes a cell, or is doubled."""
        data = np.frombuffer(text, np.uint8, text.rfind(b"\n") + 1)
        stops = np.flatnonzero((data == _LF) | (data == _QUOTE) if b'"' in text else data == _LF)
        is_quote = data[stops] == _QUOTE
        is_quoted = np.logical_xor.accumulate(is_quote) ^ is_quote  # The stretch up to each stop.
        is_end = ~is_quote & ~is_quoted
        if not is_end.any():
            return cls(text, np.zeros(1, np.int64), *np.zeros((2, 0), np.int64))
        starts = np.r_[0, stops[:-1] + 1]
        # Summing in 16 bits is four times as fast.
        dtype = np.uint16 if (stops - starts).max() < 2**16 else np.uint32
        n_marks = np.add.reduceat((data == ord(delimiter)).view(np.uint8), starts, dtype=dtype)
        widths = 1 + np.diff(np.cumsum(n_marks * ~is_quoted, dtype=np.int32)[is_end], prepend=0)
        line_widths = np.zeros_like(widths)
        if (is_quoted & ~is_quote).any():
            by_line = 1 + np.diff(np.cumsum(n_marks, dtype=np.int32)[~is_quote], prepend=0)
            firsts = np.r_[0, np.flatnonzero(is_end[~is_quote]) + 1]
            shortest = np.minimum.reduceat(by_line[: firsts[-1]], firsts[:-1])
            line_widths = np.where(np.diff(firsts) > 1, shortest, 0)
        return cls(text, np.r_[0, stops[is_end] + 1], widths, line_widths)


def is_rfc_4180(text: bytes, delimiter: str) -> bool:
    """Say whether each carriage return ends a line, and each quote is at the edge of a cell."""
    data = np.frombuffer(text, np.uint8)

    def beside(places: Ints, step: int, allowed: list[int]) -> bool:
        return bool(np.isin(data.take(places + step, mode="clip"), allowed, kind="table").all())

    if b"\r" in text and not beside(np.flatnonzero(data == _CR), 1, [_LF]):
        return False
    if b'"' not in text:
        return True
    quotes, edges = np.flatnonzero(data == _QUOTE), [ord(delimiter), _LF, _CR, _QUOTE]
    return beside(quotes[::2], -1, edges) and beside(quotes[1::2], 1, edges)


def as_rfc_4180(
    text: bytes, delimiter: str, padded: bool, width: int, first_row: int
) -> tuple[bytes, bytes]:
    """Return the whole rows of ``text`` rewritten, and the start of a row that it leaves open.

    Cells past ``width`` are joined to the last. With ``padded``, spaces may come before a quote.
    """
    lines: list[str] = []
    is_open = False

    def remembered() -> Iterator[str]:
        nonlocal is_open
        for line in io.StringIO(text.decode(), newline=""):
            lines.append(line)
            yield line
        is_open = True

    out, row = io.StringIO(newline=""), first_row
    writer = csv.writer(out, delimiter=delimiter)
    try:
        for cells in csv.reader(remembered(), delimiter=delimiter, skipinitialspace=padded):
            if is_open:
                break
            # A quote left open swallows the rows after it, which only strict reading shows.
            if len(lines) > 1:
                next(csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True))
            if len(cells) > width:
                cells[width - 1 :] = ["".join(cells[width - 1 :])]
            writer.writerow(cells)
            lines.clear()
            row += 1
    except csv.Error as error:
        raise bad_quote(row) from error
    return out.getvalue().encode(), "".join(lines).encode()


def bad_quote(row: int) -> DataError:
    """Return the refusal of a row that never ends."""
    return DataError(
        f"Row {row} opens a quote that it does not close, or has a cell past the limit of "
        f"{limits.MAX_CELL_LENGTH:,} characters. Mend that row."
    )
