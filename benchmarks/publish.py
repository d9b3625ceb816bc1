"""Rewrite the tables and the chart of docs/benchmarks.md from the runs in benchmarks/results."""

import re
from pathlib import Path

import pandas as pd

from benchmarks import markdown, totals
from benchmarks.chart import save_chart
from benchmarks.runner import ROOT
from benchmarks.runs import RECORDED, Run, list_runs, read_latest, read_results
from benchmarks.summary import describe
from benchmarks.timing import tables as timing

PAGE = ROOT / "docs" / "benchmarks.md"
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def publish(folder: Path, page: Path) -> None:
    runs = list_runs(folder)
    results = read_results(runs)
    blocks = {kind: _comparison(own, kind) for kind, own in results.groupby("kind")}
    if save_chart(results, page.with_suffix(".png")):
        blocks["chart"] = f"![Tail score against time]({page.stem}.png)"
    used = [run for run in runs if run.name in {*results["run"], *results["timed_in"]}]
    blocks["runs"] = markdown.table(list(map(_describe_run, used)))
    if timings := list_runs(folder / timing.FOLDER):
        blocks["targets"] = timing.describe_targets(timings)
        blocks["features"] = f"{timing.describe_features(timings)}\n\n{_timed_when(timings)}"
    if studies := list_runs(folder / totals.FOLDER):
        blocks["totals"] = totals.describe(read_latest(studies, ["study"]))

    def fill(block: re.Match) -> str:
        return f"{block[1]}\n{blocks.get(block[2]) or 'No run is recorded.'}\n\n{block[3]}"

    page.write_text(_BLOCK.sub(fill, page.read_text(encoding="utf-8")), encoding="utf-8")


def _comparison(results: pd.DataFrame, kind: str) -> str:
    sources = (
        f"`{run}` ({', '.join(names)})"
        for run, names in results.groupby("run")["contender"].unique().items()
    )
    timed = results["timed_in"].dropna().unique()
    costs = f"All times and memory come from one run, `{timed[0]}`." if len(timed) else ""
    return f"Scores come from {'; '.join(sources)}. {costs}\n\n{describe(results, kind)}"


def _describe_run(run: Run) -> dict[str, str]:
    timed = "Yes" if run.header["timed"] else "No"
    return {"Run": f"`{run.name}`", "Timed": timed, "Conditions": run.header["conditions"]}


def _timed_when(runs: list[Run]) -> str:
    groups = {}
    for group, run in timing.newest_runs(runs).items():
        groups.setdefault(run, []).append(f"`{group}`")
    return "\n".join(
        f"- One run timed {', '.join(names)}. {run.header['conditions']}"
        for run, names in groups.items()
    )


if __name__ == "__main__":
    publish(RECORDED, PAGE)
