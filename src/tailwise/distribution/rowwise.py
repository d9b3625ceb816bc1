"""Select and join the rows of nested dataclasses whose arrays all have one row per case."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

_Record = TypeVar("_Record")

# Cells in a block of work: few enough that its temporaries stay in the processor's cache.
_BLOCK_CELLS = 1 << 17


def take(record: _Record, rows: Any) -> _Record:
    """Return the given rows of ``record``."""
    return _combine([record], lambda arrays: arrays[0][rows])


def concatenate(records: Sequence[_Record]) -> _Record:
    """Return the rows of all ``records``, in order."""
    return records[0] if len(records) == 1 else _combine(records, np.concatenate)


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut ``n_rows`` rows of ``width`` cells into blocks. No rows make one empty block."""
    step = max(1, _BLOCK_CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))


def _combine(records: Sequence[Any], join: Callable[[Sequence[Any]], Any]) -> Any:
    first: Any = records[0]
    if not is_dataclass(first):
        return None if first is None else join(records)
    parts = ([getattr(record, field.name) for record in records] for field in fields(first))
    return type(records[0])(*(_combine(part, join) for part in parts))
