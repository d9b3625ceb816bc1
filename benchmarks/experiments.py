"""How experiments use cores, what Ray adds, and what a kill loses, on simulated prices.

Run ``python -m benchmarks.experiments [cores] [ray] [kills]`` on an idle Linux machine with two
cores or more. The Ray part runs in a network namespace that has nothing but loopback.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.markdown import number, table
from tailwise.datasets import make_prices
from tailwise.experiments.fitting import run_trial
from tailwise.experiments.trials import Study, Trial
from tailwise.runners import open_runner
from tests.isolation import is_inside, run_isolated, why_not_isolated

TAILWISE = [sys.executable, "-c", "from tailwise.cli import main; main()"]
SMALL_ROWS, LARGE_ROWS = 4000, 140_000


def cores(folder: Path, n_seeds: int = 12) -> None:
    """Time the whole command on a grid of small trials, held to one core and then to two."""
    plan, rows = _write_plan(folder, SMALL_ROWS, n_seeds), []
    for n_cores, out in ((1, "one"), (2, "two"), (2, "two")):
        pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:n_cores]))]
        command = [*pinned, *TAILWISE, "experiment", plan, "--out", folder / out]
        start, spent = time.perf_counter(), sum(os.times()[2:4])
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
            ends = [time.perf_counter() for line in run.stderr if b": CRPS" in line]
        assert run.returncode == 0
        # From the end of the second trial on, every worker has started.
        each = (ends[-1] - ends[1]) / (len(ends) - 2) if ends else np.nan
        rows.append(
            (n_cores, len(ends), time.perf_counter() - start, each, sum(os.times()[2:4]) - spent)
        )
    names = ("Cores", "Trials run", "Whole command, s", "Each trial after start-up, s", "CPU, s")
    print(table([dict(zip(names, (*row[:2], *map(number, row[2:])), strict=True)) for row in rows]))
    whole, each = (rows[0][column] / rows[1][column] for column in (2, 3))
    print(f"Two cores: {whole:.2f} times as fast in all, and {each:.2f} after start-up.\n")


def ray(folder: Path, n_trials: int = 3) -> None:
    """Time the same long trials on one core, in this process and on Ray, once each has started."""
    if not is_inside():
        if reason := why_not_isolated():
            print(f"Ray was not started: {reason}")
        else:
            run_isolated([sys.executable, "-m", "benchmarks.experiments", "ray"], check=True)
        return
    study = Study(_houses(LARGE_ROWS), ("price",), held_out=0.2, n_origins=None, seed=0)
    settings = {"target": "price", "model": "mlp", "loss": "huber"}
    trials = [Trial("", settings | {"random_state": seed}) for seed in range(n_trials)]
    rows = []
    for name, address in (("This process", None), ("Ray", "local")):
        start = time.perf_counter()
        with open_runner(n_tasks=1, n_jobs=1, ray=address) as runner:
            warm_up = Trial("", {"target": "price", "model": "constant"})
            list(runner.map(run_trial, (study, 1), [warm_up]))
            started = time.perf_counter()
            fits = [result.seconds for _, result in runner.map(run_trial, (study, 1), trials)]
            each = (time.perf_counter() - started) / n_trials
        rows.append((name, started - start, each, each - np.mean(fits)))
    names = ("Runner", "Start-up, s", "Each trial, s", "Of that, outside the fit, s")
    print(table([dict(zip(names, (row[0], *map(number, row[1:])), strict=True)) for row in rows]))
    print(f"Ray adds {rows[1][2] / rows[0][2] - 1:.1%} to each trial.\n")


def kills(folder: Path, n_seeds: int = 10) -> None:
    """Kill the command at random moments until it finishes, and count the trials that were lost."""
    plan, rng = _write_plan(folder, 500, n_seeds), np.random.default_rng(0)
    reported, kept, n_kills, n_lost = [], {}, 0, 0
    while True:
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        command = [*TAILWISE, "experiment", plan, "--n-jobs", "2"]
        with subprocess.Popen(command, start_new_session=True, **options) as run:
            said = [run.stderr.readline(), run.stderr.readline()]
            time.sleep(rng.uniform(0, 1.5))
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)
            said += run.stderr.readlines()
        reported += [line.split(":")[0].split(maxsplit=1)[1] for line in said if ": CRPS" in line]
        now = {
            file.name: json.loads(file.read_text()) for file in folder.glob("runs/*/trials/*.json")
        }
        n_lost += sum(now.get(name) != result for name, result in kept.items())
        kept = now
        if run.returncode == 0:
            break
        n_kills += 1
    n_repeated = len(reported) - len(set(reported))
    print(
        f"{n_kills} kills, {len(kept)} of {3 * n_seeds} trials stored. Stored trials lost or "
        f"changed: {n_lost}. Finished trials run again: {n_repeated}.\n"
    )


def _houses(n_rows: int):
    sales = make_prices(n_rows, random_state=0)
    return sales.X.with_columns(price=sales.y)


def _write_plan(folder: Path, n_rows: int, n_seeds: int) -> Path:
    _houses(n_rows).write_csv(folder / "houses.csv")
    (folder / "plan.toml").write_text(
        'data = "houses.csv"\ntarget = "price"\n[grid]\nmodel = ["mlp"]\n'
        f'loss = ["mse", "huber", "log_cosh"]\nrandom_state = {[*range(n_seeds)]}'
    )
    return folder / "plan.toml"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cores, ray, kills)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
