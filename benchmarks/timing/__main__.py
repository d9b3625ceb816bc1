"""Time each feature through Python and the command line, and the speeds that have targets."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import runner
from benchmarks.runs import OUT, RECORDED, Run
from benchmarks.timing import commands, inputs
from benchmarks.timing.tables import FOLDER, describe_features, describe_targets

# Each Python workload's smaller size, and what that counts.
_WORKLOADS = {
    "table": (10_000, "rows of 20 columns"),
    "columns": (100, "columns of 5,000 rows"),
    "categories": (5000, "categories of 4 rows each"),
    "panel": (1000, "series of 24 months"),
    "series": (20_000, "hours of one series"),
}


def _call(function: str, as_peer: bool = False, **arguments: object) -> dict:
    result = runner.call(f"benchmarks.timing.{function}", as_peer, **arguments)
    if result is None:
        raise SystemExit(f"{function} failed with {arguments}.")
    return {name: value.tolist() for name, value in result.items()}


def python_steps(workload: str, scale: float) -> Iterator[dict]:
    size, unit = _WORKLOADS[workload]
    size = round(size * scale)
    small, large = (_call("features:measure", workload=workload, size=n) for n in (size, 10 * size))
    for place, step in enumerate(small["step"]):
        costs = {
            name: [small[name][place], large[name][place]] for name in ("seconds", "megabytes")
        }
        yield {"step": step, "input": f"{size:,} and {10 * size:,} {unit}"} | costs


def command_steps(scale: float) -> Iterator[dict]:
    n_rows, n_series = (round(_WORKLOADS[name][0] * scale) for name in ("table", "panel"))
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for folder, times in ((small, 1), (large, 10)):
            inputs.houses(times * n_rows).write_csv(Path(folder) / "houses.csv")
            inputs.accounts(times * n_series).write_csv(Path(folder) / "usage.csv")
        for command in commands.COMMANDS:
            both = [_call("commands:measure", command=command, folder=f) for f in (small, large)]
            size, unit = (n_series, "series") if command == "forecast" else (n_rows, "rows")
            costs = {name: [one[name] for one in both] for name in ("seconds", "megabytes")}
            yield {
                "step": f"`tailwise {command}`",
                "input": f"{size:,} and {10 * size:,} {unit}",
            } | costs


def quantile_targets(scale: float) -> Iterator[dict]:
    n_rows = round(1_000_000 * scale)
    ours = _call("quantiles:ours", n_rows=n_rows)
    theirs = _call("quantiles:lightgbm", as_peer=True, n_rows=n_rows)
    one, many = "13 quantiles for one row", f"13 quantiles for {n_rows:,} rows"
    yield _target(one, ours["one"], "LightGBM, from a frame", theirs["one"])
    yield _target(one, ours["one"], "LightGBM, from bare numbers", theirs["one_array"])
    yield _target(many, ours["many"], "LightGBM, from a frame", theirs["many"])


def start_targets(scale: float) -> Iterator[dict]:
    torch = commands.wall_seconds(sys.executable, "-c", "import torch", repeats=3)
    ours = commands.wall_seconds(commands.TAILWISE, "--help", repeats=5)
    yield _target("`tailwise --help`", ours, "`import torch`", torch)
    with tempfile.TemporaryDirectory() as folder:
        demo = commands.wall_seconds(commands.TAILWISE, "demo", "--out", folder)
    yield _target("`tailwise demo`", demo, "One minute", 60)


def _target(step: str, seconds: float, beside: str, their_seconds: float) -> dict:
    return {"step": step, "beside": beside, "seconds": [seconds, their_seconds]}


GROUPS = {"quantiles": quantile_targets, "start": start_targets}
GROUPS |= {name: partial(python_steps, name) for name in _WORKLOADS} | {"commands": command_steps}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.timing", description=__doc__)
    add = parser.add_argument
    add(
        "--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="GROUP", help=", ".join(GROUPS)
    )
    add("--scale", type=float, default=1, help="multiply each input's size by this")
    add("--record", action="store_true", help=f"store the run in benchmarks/results, not {OUT}")
    arguments = parser.parse_args()
    run = Run.open((RECORDED if arguments.record else OUT) / FOLDER, None, timed=True)
    for group in arguments.only:
        print(f"Timing {group}", file=sys.stderr)
        for line in list(GROUPS[group](arguments.scale)):
            run.add({"group": group} | line)
    print(describe_targets([run]), describe_features([run]), run.header["conditions"], sep="\n\n")


if __name__ == "__main__":
    main()
