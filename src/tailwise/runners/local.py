"""Runners for the cores of this machine."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from tailwise.runners.base import Failure, Job, Result, Shared, attempt

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
)
_DIED = Failure("Its process died, perhaps for lack of memory. Try a smaller n_jobs.")


@dataclass
class InProcess:
    """Runs one job at a time in this process."""

    n_threads: int

    def map(
        self, function: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        for job in jobs:
            yield job, attempt(function, shared, job)


class ProcessPool:
    """Runs jobs in worker processes.

    Each worker is an executor of its own: a crash breaks a whole executor, and so takes only
    the job that caused it. Loky's workers start without running the caller's script again.
    """

    def __init__(self, n_workers: int, n_threads: int) -> None:
        self.n_threads = n_threads
        self._workers = [self._new_worker() for _ in range(n_workers)]

    def map(
        self, function: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        waiting = deque(jobs)
        running: dict[Future[Result | Failure], tuple[int, Job]] = {}

        def feed(slot: int) -> None:
            if waiting:
                job = waiting.popleft()
                running[self._workers[slot].submit(attempt, function, shared, job)] = slot, job

        for slot in range(len(self._workers)):
            feed(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, job = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                if died:
                    self._workers[slot] = self._new_worker()
                feed(slot)
                yield job, _DIED if died else future.result()

    def close(self) -> None:
        for worker in self._workers:
            worker.shutdown(kill_workers=True)

    def _new_worker(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            max_workers=1,
            initializer=_follow_parent,
            initargs=(os.getpid(),),
            env=dict.fromkeys(_THREAD_VARIABLES, str(self.n_threads)),
        )


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed, since nobody else would end us."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # On Windows a launcher may stand between us, and an orphan keeps its parent's number.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
