"""Independent blocks of array work, side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tailwise.models.machine import torch_threads

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")


def map_blocks(
    work: Callable[[_Block], _Result], blocks: Sequence[_Block], n_threads: int
) -> list[_Result]:
    """Return ``work(block)`` for each block, in order."""
    if min(n_threads, len(blocks)) <= 1:
        return [work(block) for block in blocks]
    with torch_threads(1), ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, blocks))
