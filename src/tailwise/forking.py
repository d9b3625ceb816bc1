"""A prompt error in a forked process, where polars would wait for ever.

Threads do not survive a fork. Our own work needs none that were started earlier, but polars keeps
one pool for good. Once a parent has used it, whatever needs it in the child never returns.
"""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import polars as pl

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_PATIENCE = 1.0  # Seconds.
_FIRST_PROCESS = os.getpid()


def fork_safe(work: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make ``work`` raise, and not hang, if it needs a pool that a fork left behind."""

    @wraps(work)
    def guarded(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if os.getpid() == _FIRST_PROCESS or _has_pool(os.getpid()):
            return work(*args, **kwargs)
        thread, result = _start(lambda: work(*args, **kwargs))
        earlier = None
        while not wait([result], _PATIENCE).done:
            frame = sys._current_frames().get(thread.ident or 0)
            if frame and frame is earlier and frame.f_globals["__name__"].startswith("polars."):
                raise RuntimeError(
                    "This process was forked after polars had started its threads, so polars "
                    "cannot work here. Start workers with multiprocessing's 'spawn' or "
                    "'forkserver', or load the model after the fork (gunicorn without --preload)."
                )
            earlier = frame
        return result.result()

    return guarded


@cache
def _has_pool(process: int) -> bool:
    _, result = _start(lambda: pl.DataFrame({"a": [1], "b": [2]}).select(pl.all() + 1))
    return bool(wait([result], _PATIENCE).done)


def _start(work: Callable[[], Any]) -> tuple[threading.Thread, Future]:
    """Run ``work`` on a thread that does not keep the process alive."""
    result: Future = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread, result
