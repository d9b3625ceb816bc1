"""Timings as Markdown tables."""

from benchmarks.markdown import number, table
from benchmarks.runs import Run

FOLDER = "timing"


def describe_targets(runs: list[Run]) -> str:
    rows = [
        {"Work": line["step"], "Tailwise": _duration(ours), "Beside": line["beside"]}
        | {"Its time": _duration(theirs), "Ratio": f"{ours / theirs:.2f}"}
        for line in _newest(runs)
        if "beside" in line
        for ours, theirs in [line["seconds"]]
    ]
    return table(rows)


def describe_features(runs: list[Run]) -> str:
    rows, previous = [], None
    for line in _newest(runs):
        if "input" in line:
            (small, large), memory = line["seconds"], line["megabytes"]
            rows.append(
                {"Input": "" if line["input"] == previous else line["input"], "Step": line["step"]}
                | {"Small": _duration(small), "Large": _duration(large)}
                | {"Growth": f"{large / small:.1f}", "MB": f"{memory[0]:,.0f} and {memory[1]:,.0f}"}
            )
            previous = line["input"]
    return table(rows)


def newest_runs(runs: list[Run]) -> dict[str, Run]:
    """Return the run that last timed each group."""
    return {line["group"]: run for run in runs for line in run.results}


def _newest(runs: list[Run]) -> list[dict]:
    pairs = newest_runs(runs).items()
    return [line for group, run in pairs for line in run.results if line["group"] == group]


def _duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(1000 * seconds)} ms"
