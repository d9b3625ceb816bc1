"""Compare every loss, the usual remedies and the default model, on the extreme and normal rows."""

import argparse
from pathlib import Path

from benchmarks.machine import describe_machine, n_threads
from benchmarks.which_loss.arms import ARMS
from benchmarks.which_loss.charts import save_errors, save_huber
from benchmarks.which_loss.runs import read_results, run_missing
from benchmarks.which_loss.sets import REAL, list_sets
from benchmarks.which_loss.summary import by_kind, describe, describe_huber
from tailwise.parallel import torch_threads


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.which_loss", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="folder with manifest.json; without it, only simulated sets run")
    add("--seeds", type=int, default=3)
    add("--out", type=Path, default=Path("runs/which-loss"), help="fits already there are kept")
    arguments = parser.parse_args()
    if arguments.data and not (arguments.data / "manifest.json").is_file():
        parser.error(f"{arguments.data} holds no manifest.json; see docs/benchmarks.md")

    arguments.out.mkdir(parents=True, exist_ok=True)
    fits = arguments.out / "fits.jsonl"
    with torch_threads(n_threads()):
        run_missing(list_sets(arguments.data), list(ARMS), arguments.seeds, arguments.data, fits)
    kinds = by_kind(read_results(fits))
    save_errors(kinds, arguments.out / "errors.png")
    save_huber(kinds, arguments.out / "huber.png")
    sections = [describe_machine()]
    sections += [f"## {kind}\n\n{describe(rows, kind)}" for kind, rows in kinds.items()]
    if REAL in kinds:
        sections.append(f"## From MSE to Huber\n\n{describe_huber(kinds[REAL])}")
    text = "\n\n".join(sections)
    (arguments.out / "summary.md").write_text(text + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
