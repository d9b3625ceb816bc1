"""Run a test where nothing but loopback exists, for programs that would contact outside hosts."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Its own process numbers too, so that whatever a test starts ends with it.
UNSHARE = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]
SAFEGUARDS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
}
INSIDE = "TAILWISE_ISOLATED"


def why_not_isolated():
    """Return the reason why no private network can be made here, or None."""
    if missing := [program for program in ("unshare", "ip") if not shutil.which(program)]:
        return f"a private network namespace needs {' and '.join(missing)}"
    probe = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
    return f"no private network namespace: {probe.stderr.strip()}" if probe.returncode else None


def is_inside():
    if INSIDE not in os.environ:
        return False
    links = json.loads(subprocess.check_output(["ip", "-json", "address", "show", "up"]))
    assert [link["ifname"] for link in links if link] == ["lo"]
    return True


def run_isolated(command, **options):
    """Run ``command`` with only loopback, a scratch home folder and every report turned off."""
    # Not under pytest's folder: Ray's socket paths must stay below 108 bytes.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("RAY_", "WANDB_")) and not name.lower().endswith("_proxy")
        }
        scratch = {"HOME": home, "RAY_TMPDIR": home, INSIDE: "1"}
        return subprocess.run([*UNSHARE, *command], env=kept | SAFEGUARDS | scratch, **options)


def isolated(test):
    """Mark a test as ``cluster``, and run it in a pytest of its own under `run_isolated`."""

    @functools.wraps(test)
    def wrapper(**fixtures):
        if is_inside():
            test(**fixtures)
            return
        if reason := why_not_isolated():
            pytest.skip(reason)
        name = f"{test.__code__.co_filename}::{test.__name__}"
        command = [sys.executable, "-m", "pytest", "-q", "-rs", "-m", "cluster", name]
        result = run_isolated(command, capture_output=True, text=True, timeout=900)
        assert result.returncode == 0, result.stdout + result.stderr
        if "1 passed" not in result.stdout:
            pytest.skip(result.stdout)

    return pytest.mark.cluster(wrapper)
