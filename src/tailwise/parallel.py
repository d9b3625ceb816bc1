"""Which cores and which device do the work."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import joblib
import torch

from tailwise.errors import DataError

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``. None takes as many as torch would, which heeds ``OMP_NUM_THREADS``."""
    if n_jobs is None:
        return min(torch.get_num_threads(), joblib.cpu_count())
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise DataError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    return min(joblib.effective_n_jobs(n_jobs), joblib.cpu_count())


def choose_device(device: str) -> str:
    """Resolve ``"auto"``, and refuse a device that is not there."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(device).partition(":")
    if str(device) != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise DataError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise DataError(f"PyTorch finds no CUDA device {device!r} here. Use device 'cpu'.")
    return str(device)


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    """Run torch on ``n_threads`` and outside inference mode, then restore the caller's settings."""
    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        with torch.inference_mode(False):
            yield
    finally:
        torch.set_num_threads(before)


def map_blocks(
    work: Callable[[_Block], _Result], blocks: Sequence[_Block], n_threads: int
) -> list[_Result]:
    """Return ``work(block)`` for each block, in order."""
    if min(n_threads, len(blocks)) <= 1:
        return [work(block) for block in blocks]
    with torch_threads(1), ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, blocks))
