"""Which cores and which device do the work."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import torch
from threadpoolctl import ThreadpoolController

from tailwise.errors import DataError

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``. None takes as many as torch would, which heeds ``OMP_NUM_THREADS``."""
    if n_jobs is None:
        return min(torch.get_num_threads(), joblib.cpu_count())
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise DataError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    return min(joblib.effective_n_jobs(int(n_jobs)), joblib.cpu_count())


def choose_device(device: str) -> str:
    """Refuse a device that is not there. ``"auto"`` is the CPU, since CUDA has not been timed."""
    if device == "auto":
        return "cpu"
    kind, _, index = str(device).partition(":")
    if str(device) != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise DataError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise DataError(f"PyTorch finds no CUDA device {device!r} here. Use device 'cpu'.")
    return str(device)


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    """Run torch and BLAS on ``n_threads``, under torch's defaults. Then restore the caller's.

    Their threads spin and meet after every operation, which costs more than our small ones take,
    and far more on a busy machine. So callers ask for one, and share work out by ``map_blocks``.
    """
    with ExitStack() as stack:
        settings: list[tuple[Any, Any, Any]] = [
            (n_threads, torch.get_num_threads, torch.set_num_threads),
            (torch.float32, torch.get_default_dtype, torch.set_default_dtype),
        ]
        for wanted, read, change in settings:
            if (before := read()) != wanted:
                stack.callback(change, before)
                change(wanted)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for kind in ("cpu", "cuda"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(_blas().limit(limits=n_threads))
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def map_blocks(
    work: Callable[[_Block], _Result], blocks: Sequence[_Block], n_threads: int
) -> list[_Result]:
    """Return ``work(block)`` for each block, in order."""
    with torch_threads(1):
        if min(n_threads, len(blocks)) <= 1:
            return [work(block) for block in blocks]
        with ThreadPoolExecutor(n_threads) as pool:
            return list(pool.map(work, blocks))
