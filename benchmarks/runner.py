"""Start one process for each measurement, in the environment that it needs."""

import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np

from benchmarks.machine import child_environment

ROOT = Path(__file__).resolve().parent.parent
_PEERS_HOME = ROOT / ".venv-peers"
_REQUIREMENTS = ROOT / "benchmarks" / "peers" / "requirements.txt"


def peers_python() -> Path:
    """Return the interpreter of the peers' environment, which is built on first use."""
    python, installed = _PEERS_HOME / "bin" / "python", _PEERS_HOME / "installed.txt"
    wanted = _REQUIREMENTS.read_text()
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing the peers in {_PEERS_HOME}", file=sys.stderr)
        venv.create(_PEERS_HOME, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", _REQUIREMENTS], check=True)
        installed.write_text(wanted)
    return python


def call(function: str, as_peer: bool, **arguments: object) -> dict[str, np.ndarray] | None:
    """Call ``module:function`` in a new process. If it fails, show its output and return None."""
    python = peers_python() if as_peer else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "result.npz"
        done = subprocess.run(
            [python, "-m", "benchmarks.worker", function, json.dumps(arguments), out],
            cwd=ROOT,
            env=child_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            print(done.stdout, file=sys.stderr)
            return None
        with np.load(out) as stored:
            return dict(stored)
