"""The command line. Each command gets a process of its own, and its imports are timed."""

import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.machine import child_environment

# In order, since some read what others write. The folder holds houses.csv and usage.csv.
COMMANDS = {
    "inspect": "inspect {0}/houses.csv",
    "fit": "fit {0}/houses.csv --target price --out {0}/fit",
    "predict": "predict {0}/fit/model.tailwise {0}/houses.csv --out {0}/predicted.csv",
    "audit": "audit {0}/predicted.csv --actual price --predicted mean --out {0}/audit",
    "forecast": "forecast {0}/usage.csv --id unique_id --time ds --target y --horizon 6"
    " --group region --cap allowance --out {0}/forecast",
}
TAILWISE = str(Path(sys.executable).with_name("tailwise"))


def measure(command: str, folder: str) -> dict[str, float]:
    start = time.perf_counter()
    from tailwise import cli

    if status := cli.run(shlex.split(COMMANDS[command].format(shlex.quote(folder)))):
        sys.exit(status)
    return {"seconds": time.perf_counter() - start}


def wall_seconds(*command: str, repeats: int = 1) -> float:
    """Return the median time from starting a program to its end."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, env=child_environment(), capture_output=True, check=True)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
