"""Run independent jobs in this process, on local cores or on Ray, behind one interface."""

from contextlib import AbstractContextManager, closing, nullcontext

from joblib import cpu_count, effective_n_jobs

from tailwise.errors import DataError
from tailwise.runners.base import Failure, Runner
from tailwise.runners.cluster import connect
from tailwise.runners.local import InProcess, ProcessPool

__all__ = ["Failure", "Runner", "open_runner"]


def open_runner(
    *, n_tasks: int, n_jobs: int | None = None, ray: str | None = None, gpu: bool = False
) -> AbstractContextManager[Runner]:
    """Return a context manager that gives a `Runner`, and stops its workers on leaving.

    Parameters
    ----------
    n_tasks : int
        The most jobs worth running at once. Spare local cores become threads of each job.
    n_jobs : int, optional
        The local cores to use; all by default. Negative values count back from all.
    ray : str, optional
        ``"local"`` for a private Ray on this machine, or the address of a cluster.
    gpu : bool
        Whether each job needs a GPU. Local jobs then take turns.

    Examples
    --------
    >>> with open_runner(n_tasks=2, n_jobs=1) as runner:
    ...     dict(runner.map(pow, 10, [2, 3]))
    {2: 100, 3: 1000}
    """
    if n_jobs == 0:
        raise DataError("n_jobs must be a number of cores, or -1 for all, but got 0.")
    n_cores = cpu_count() if n_jobs is None else effective_n_jobs(n_jobs)
    if ray is not None:
        return connect(ray, n_cores, gpu)
    n_workers = 1 if gpu else min(n_cores, n_tasks)
    if n_workers <= 1:
        return nullcontext(InProcess(n_cores))
    return closing(ProcessPool(n_workers, n_cores // n_workers))
