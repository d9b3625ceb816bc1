"""What every runner promises."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from tailwise.errors import DataError

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a job that raised an error, or whose process died."""

    message: str


class Runner(Protocol):
    """Runs jobs. ``n_threads`` is the number of threads that each job may use."""

    n_threads: int

    def map(
        self, function: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        """Yield each job exactly once with ``function(shared, job)``, in order of finishing.

        Arguments and results travel by value, so workers need no shared disk. A job may run
        again if its worker is lost.
        """


def attempt(
    function: Callable[[Shared, Job], Result], shared: Shared, job: Job
) -> Result | Failure:
    """Run one job, so that its error cannot stop the others."""
    try:
        return function(shared, job)
    except DataError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")
