"""Run Tailwise and its peers one after another on the same cores, and print the comparison."""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks import runner
from benchmarks.cases import list_cases, load_case
from benchmarks.chart import save_chart
from benchmarks.contenders import CONTENDERS, is_ours
from benchmarks.figures import score
from benchmarks.runs import COSTS, KEY, OUT, RECORDED, Run, list_runs, read_results
from benchmarks.summary import describe

QUICK_SETS = ("medical_cost", "cpu_small", "hospital_bills", "pbs_monthly")


class Job(NamedTuple):
    kind: str
    set: str
    contender: str
    seed: int


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add, names = parser.add_argument, sorted(set().union(*CONTENDERS.values()))
    add("--data", type=Path, help="folder with manifest.json; without it, only simulated sets run")
    add("--quick", action="store_true", help=f"only {', '.join(QUICK_SETS)}, with one seed")
    add("--sets", nargs="+", metavar="SET", help="names, or tables, panels or simulated")
    add("--only", nargs="+", choices=names, metavar="MODEL", help=", ".join(names))
    add("--skip", nargs="+", choices=names, metavar="MODEL", default=[])
    add("--seeds", type=int, help="how many seeds our own models get (default: 3)")
    add("--run", metavar="NAME", help="name the run, or continue it with the results it lacks")
    add("--untimed", action="store_true", help="keep scores only, since the machine is busy")
    add("--record", action="store_true", help=f"store the run in benchmarks/results, not {OUT}")
    arguments = parser.parse_args(argv)

    if arguments.data and not (arguments.data / "manifest.json").is_file():
        parser.error(f"{arguments.data} holds no manifest.json; see docs/benchmarks.md")
    known = [*list_cases(arguments.data), *CONTENDERS]
    if unknown := set(arguments.sets or ()) - set(known):
        parser.error(f"unknown set {min(unknown)!r}; choose from {', '.join(known)}")
    if not plan(arguments):
        parser.error("no model runs on these sets; tables and panels need --data")
    return arguments


def plan(arguments: argparse.Namespace) -> list[Job]:
    sets = arguments.sets or (QUICK_SETS if arguments.quick else CONTENDERS)
    n_seeds = arguments.seeds or (1 if arguments.quick else 3)
    return [
        Job(kind, name, contender, seed)
        for name, kind in list_cases(arguments.data).items()
        if name in sets or kind in sets
        for contender in CONTENDERS[kind]
        if contender in (arguments.only or [contender]) and contender not in arguments.skip
        for seed in range(n_seeds if is_ours(contender) else 1)
    ]


def measure(job: Job, data: Path | None, run: Run) -> bool:
    """Add a job's figures to ``run``, and say whether it worked."""
    print(f"{job.set}, {job.contender}, seed {job.seed}: ", end="", file=sys.stderr, flush=True)
    result = runner.call(
        "benchmarks.trial:fit_and_predict",
        as_peer=not is_ours(job.contender),
        contender=CONTENDERS[job.kind][job.contender],
        name=job.set,
        data=data and str(data.resolve()),
        seed=job.seed,
    )
    if result is None:
        return False
    figures = score(load_case(job.set, data), result)
    if run.header["timed"]:
        figures |= {name: result[name] for name in COSTS}
    run.add(job._asdict() | {name: float(f"{value:.6g}") for name, value in figures.items()})
    seconds = result["fit_seconds"] + result["predict_seconds"]
    print(f"tail score {figures['tail']:.5g} in {seconds:.1f} s", file=sys.stderr)
    return True


def report(runs: list[Run]) -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    results = read_results(runs)
    for kind, own in results.groupby("kind"):
        print(f"## {kind.capitalize()}\n\n{describe(own, kind)}\n")
    if save_chart(results, OUT / "chart.png"):
        print(f"Chart: {OUT / 'chart.png'}")


def main(argv: list[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    run = Run.open(RECORDED if arguments.record else OUT, arguments.run, not arguments.untimed)
    done = {tuple(result[name] for name in KEY) for result in run.results}
    jobs = [job for job in plan(arguments) if job[1:] not in done]
    failed = [job for job in jobs if not measure(job, arguments.data, run)]
    if run.results:
        report(list_runs(RECORDED) if arguments.record else [run])
    print(f"Results: {run.path}. {run.header['conditions']}")
    for job in failed:
        print(f"Failed: {job.contender} on {job.set}, seed {job.seed}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
