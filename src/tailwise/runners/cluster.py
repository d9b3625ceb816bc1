"""The runner for Ray, and a private Ray on this machine that contacts nothing but loopback."""

import os
import secrets
import site
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from urllib.parse import urlsplit

from tailwise.errors import DataError
from tailwise.extras import require
from tailwise.runners.base import Failure, Job, Result, Shared, attempt
from tailwise.runners.environment import environment

# A job whose worker or node is lost runs again this often before it counts as failed.
_MAX_RETRIES = 3
_PATIENCE = 10  # Seconds for a head to answer.
_QUIET = {"logging_level": "error", "log_to_driver": False}


class RayRunner:
    """Runs each job as a Ray task on one core. Only the caller sees and stores results."""

    n_threads = 1

    def __init__(self, ray: ModuleType, gpu: bool) -> None:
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


@contextmanager
def connect(address: str, n_cores: int, gpu: bool) -> Iterator[RayRunner]:
    """Start Ray or join it. A connection that the caller has already made is used and kept."""
    ray = require("ray", extra="ray")
    with ExitStack() as stack:
        if not ray.is_initialized():
            if address == "local":
                home = stack.enter_context(_scratch_home(ray))
                _start_private(ray, n_cores, home)
            else:
                _join(ray, address)
            stack.callback(ray.shutdown)
        if gpu and address == "local" and "GPU" not in ray.cluster_resources():
            raise DataError("These jobs ask for a GPU, but Ray found none. Use device='cpu'.")
        yield RayRunner(ray, gpu)


def _join(ray: ModuleType, address: str) -> None:
    try:
        if "://" not in address:
            # Ray itself would go on trying a wrong address for many minutes.
            head = urlsplit(f"//{ray._private.services.canonicalize_bootstrap_address(address)}")
            socket.create_connection((head.hostname, head.port or 0), _PATIENCE).close()
        with environment({"RAY_USAGE_STATS_ENABLED": "0"}):
            ray.init(address, **_QUIET)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise DataError(
            f"Could not join Ray at {address!r}: {str(error).rstrip('.')}. "
            "Give the head's HOST:PORT, or 'local' to start Ray on this machine."
        ) from error


@contextmanager
def _scratch_home(ray: ModuleType) -> Iterator[Path]:
    """Make the home folder of a private Ray, with an access token of its own."""
    tokens = ray._raylet.AuthenticationTokenLoader.instance()
    with TemporaryDirectory() as folder:
        home = Path(folder)
        # Even with usage reports off, a head asks the clouds' metadata addresses where it runs,
        # unless it finds this file.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        token = home / ".ray" / "auth_token"
        token.parent.mkdir(mode=0o700)
        token.touch(mode=0o600)
        token.write_text(secrets.token_hex())
        # Ray keeps the first token that it reads, which would lock us out of the next cluster.
        tokens.reset_cache()
        try:
            yield home
        finally:
            tokens.reset_cache()


def _start_private(ray: ModuleType, n_cores: int, home: Path) -> None:
    variables = {
        "HOME": str(home),
        "USERPROFILE": str(home),
        # Workers must still find the packages and pretrained models of the real home folder.
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name, this keeps Ray on 127.0.0.1 on every system.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    # This process read that last variable when it imported Ray.
    constants = ray._private.ray_constants
    earlier, constants.ENABLE_RAY_CLUSTER = constants.ENABLE_RAY_CLUSTER, False
    try:
        with environment(variables):
            ray.init("local", num_cpus=n_cores, include_dashboard=False, **_QUIET)
    except Exception as error:  # Ray raises that very class when a node is slow to start.
        raise DataError(
            f"Ray did not start: {error} Without ray, local cores do the same work."
        ) from error
    finally:
        constants.ENABLE_RAY_CLUSTER = earlier
