"""The threads that a measured process may use, and the memory that it did use."""

import os
import platform
import re
import resource
import sys
from pathlib import Path

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


def n_threads() -> int:
    """Return OMP_NUM_THREADS where it is set, and otherwise the number of cores."""
    return int(os.environ.get(_THREAD_VARIABLES[0]) or os.cpu_count() or 1)


def child_environment() -> dict[str, str]:
    """Return variables that give every library in a child process the same threads."""
    return os.environ | dict.fromkeys(_THREAD_VARIABLES, str(n_threads()))


def peak_megabytes() -> float:
    """Return the most memory that this process has held, imports included."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, ru_maxrss starts from the peak of the parent process.
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def forget_peak() -> None:
    """Count the peak afresh from the memory now held. Only Linux can."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")


def describe_machine() -> str:
    system = f"{platform.system()} on {platform.machine()} with {os.cpu_count()} cores"
    return f"{system}, Python {platform.python_version()}, threads for each model: {n_threads()}."
