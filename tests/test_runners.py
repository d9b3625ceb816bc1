"""What every runner promises, on local cores. test_ray.py holds Ray to the same."""

import os
import signal
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from tailwise import DataError
from tailwise.runners import Failure, cluster, open_runner


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_each_job_comes_back_once_and_errors_stop_no_other(n_jobs):
    def divide(numerator, job):
        if job < 0:
            raise DataError("No negatives.")
        return numerator / job

    with open_runner(n_tasks=5, n_jobs=n_jobs) as runner:
        found = sorted(runner.map(divide, 12, [4, 0, -1, 3, 6]))
    assert found == [
        (-1, Failure("No negatives.")),
        (0, Failure("ZeroDivisionError: division by zero")),
        (3, 4.0),
        (4, 3.0),
        (6, 2.0),
    ]


def test_a_crash_fails_only_the_job_that_caused_it():
    def crash_on(fatal, job):
        if job == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid(), os.environ["OMP_NUM_THREADS"]

    with open_runner(n_tasks=2, n_jobs=4) as runner:
        found = dict(runner.map(crash_on, 1, range(6)))
    assert "process died" in found.pop(1).message
    assert sorted(found) == [0, 2, 3, 4, 5]
    assert os.getpid() not in {pid for pid, _ in found.values()}
    assert {threads for _, threads in found.values()} == {"2"}


def test_a_single_job_or_a_gpu_job_gets_all_the_cores():
    for options in ({"n_tasks": 1}, {"n_tasks": 9, "gpu": True}):
        with open_runner(n_jobs=3, **options) as runner:
            assert runner.n_threads == 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_end_when_their_parent_is_killed(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import os, time\n"
        "from tailwise.runners import open_runner\n"
        "def nap(_, job):\n"
        "    os.write(1, b'%d\\n' % os.getpid())\n"
        "    time.sleep(600)\n"
        "with open_runner(n_tasks=2, n_jobs=2) as runner:\n"
        "    list(runner.map(nap, None, [0, 1]))\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, script], **pipes) as parent:
        workers = [Path(f"/proc/{int(parent.stdout.readline())}/exe") for _ in range(2)]
        assert all(worker.exists() for worker in workers)
        parent.kill()
    deadline = time.monotonic() + 60
    while any(worker.exists() for worker in workers):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_private_ray_starts_with_every_safeguard_and_leaves_no_trace(monkeypatch):
    """Against a stand-in for Ray: the real one never starts here without the safeguards set."""
    seen = {}

    def init(address, **options):
        seen.update(options, bootstrap=Path(seen["HOME"], "ray_bootstrap_config.yaml").read_text())

    def start_driver(target, args, env):
        """The driver is a thread here, since another process would import the real Ray."""
        seen.update(env)
        pipe = Connection(os.dup(args[0].fileno()))
        return threading.Thread(target=target, args=(pipe, *args[1:]))

    stand_in = SimpleNamespace(
        init=init,
        is_initialized=lambda: False,
        shutdown=lambda: seen.update(stopped=True),
        remote=lambda **_: lambda function: function,
    )
    context = SimpleNamespace(Pipe=Pipe, Process=start_driver)
    monkeypatch.setattr(cluster, "get_context", lambda _: context)
    monkeypatch.setattr(cluster, "signal", MagicMock())
    monkeypatch.setattr(cluster, "require", lambda *_, **__: stand_in)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    before = dict(os.environ)
    with open_runner(n_tasks=2, ray="local"):
        assert dict(os.environ) == before
    assert seen["RAY_USAGE_STATS_ENABLED"] == seen["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert seen["bootstrap"] == "{}"
    assert (seen["include_dashboard"], seen["stopped"]) == (False, True)
    assert not Path(seen["HOME"]).exists()
