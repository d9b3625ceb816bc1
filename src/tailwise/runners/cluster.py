"""The runner for Ray, and a private Ray on this machine that contacts nothing but loopback.

Ray reads its environment and its access token once for each process. So the driver that starts or
joins a cluster is a process of its own, and the caller's process is left as it was.
"""

import os
import secrets
import signal
import site
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from joblib.externals.loky.backend import get_context

from tailwise.errors import DataError
from tailwise.extras import require
from tailwise.runners.base import Failure, Job, Result, Runner, Shared, attempt

# A job whose worker or node is lost runs again this often before it counts as failed.
_MAX_RETRIES = 3
_PATIENCE = 10  # Seconds for a head to answer.
_QUIET: dict[str, Any] = {"logging_level": "error", "log_to_driver": False}


class RayRunner:
    """Runs each job as a Ray task on one core. Only the caller sees and stores results."""

    n_threads = 1

    def __init__(self, ray: ModuleType, address: str, gpu: bool) -> None:
        if gpu and address == "local" and "GPU" not in ray.cluster_resources():
            raise DataError("These jobs ask for a GPU, but Ray found none. Use device='cpu'.")
        self._ray = ray
        self._task = ray.remote(num_cpus=1, num_gpus=int(gpu), max_retries=_MAX_RETRIES)(attempt)

    def map(
        self, function: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        stored = self._ray.put(shared)
        running = {self._task.remote(function, stored, job): job for job in jobs}
        try:
            while running:
                (finished,), _ = self._ray.wait(list(running))
                try:
                    result = self._ray.get(finished)
                except self._ray.exceptions.RayError as error:
                    result = Failure(f"Ray could not run it: {error}")
                yield running.pop(finished), result
        finally:
            if self._ray.is_initialized():
                for task in running:
                    self._ray.cancel(task)


class RemoteDriver:
    """Hands jobs to the ``RayRunner`` in the driver's process."""

    n_threads = 1

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        if (refusal := self._receive()) is not None:
            raise DataError(refusal)

    def map(
        self, function: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        self._pipe.send((function, shared, jobs))
        for _ in jobs:
            yield self._receive()

    def _receive(self) -> Any:
        try:
            return self._pipe.recv()
        except EOFError:
            raise DataError("The connection to Ray was lost. Run again to go on.") from None


@contextmanager
def connect(address: str, n_cores: int, gpu: bool) -> Iterator[Runner]:
    """Start Ray or join it. A connection that the caller has already made is used and kept."""
    ray = require("ray", extra="ray")
    if ray.is_initialized():
        yield RayRunner(ray, address, gpu)
        return
    with ExitStack() as stack:
        variables = {"RAY_USAGE_STATS_ENABLED": "0"}
        if address == "local":
            variables |= _private(Path(stack.enter_context(TemporaryDirectory())))
        context = get_context("loky")  # It starts without running the caller's script again.
        ours, theirs = context.Pipe()
        driver = context.Process(target=_drive, args=(theirs, address, n_cores, gpu), env=variables)
        with theirs:
            driver.start()
        stack.callback(driver.join)
        stack.enter_context(ours)  # Closing it tells an idle driver to stop.
        try:
            yield RemoteDriver(ours)
        except BaseException:
            driver.terminate()  # It may be waiting for jobs whose results nobody wants.
            raise


def _private(home: Path) -> dict[str, str]:
    """Fill the home folder of a private Ray, and return the environment that it starts in."""
    # Even with usage reports off, a head asks the clouds' metadata addresses where it runs,
    # unless it finds this file.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    token = home / ".ray" / "auth_token"
    token.parent.mkdir(mode=0o700)
    token.touch(mode=0o600)
    token.write_text(secrets.token_hex())
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        # Workers must still find the packages and pretrained models of the real home folder.
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        # Despite its name, this keeps Ray on 127.0.0.1 on every system.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def _drive(pipe: Connection, address: str, n_cores: int, gpu: bool) -> None:
    """Connect, say why if that fails, and run each list of jobs until the caller is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's.
    ray = require("ray", extra="ray")
    with suppress(EOFError, ConnectionError):
        try:
            if address == "local":
                _start(ray, n_cores)
            else:
                _join(ray, address)
            runner = RayRunner(ray, address, gpu)
            pipe.send(None)
            while True:
                for finished in runner.map(*pipe.recv()):
                    pipe.send(finished)
        except DataError as error:
            pipe.send(str(error))
        finally:
            ray.shutdown()


def _start(ray: ModuleType, n_cores: int) -> None:
    try:
        ray.init("local", num_cpus=n_cores, include_dashboard=False, **_QUIET)
    except Exception as error:  # Ray raises that very class when a node is slow to start.
        raise DataError(
            f"Ray did not start: {error} Without ray, local cores do the same work."
        ) from error


def _join(ray: ModuleType, address: str) -> None:
    try:
        if "://" not in address and address != "auto":
            # Ray itself would go on trying a wrong address for many minutes.
            head = urlsplit(f"//{address}")
            if head.port is None:
                raise ValueError("it names no port")
            # Ray reads a name of this machine as the address that others reach it at.
            is_here = head.hostname in ("localhost", "127.0.0.1", "::1")
            host = ray.util.get_node_ip_address() if is_here else head.hostname
            socket.create_connection((host, head.port), _PATIENCE).close()
        ray.init(address, **_QUIET)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise DataError(
            f"Could not join Ray at {address!r}: {str(error).rstrip('.')}. "
            "Give the head's HOST:PORT, or 'local' to start Ray on this machine."
        ) from error
