"""Stored runs. Each is one file: a line that describes it, then a line for each result."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from benchmarks.contenders import is_ours
from benchmarks.machine import describe_machine

RECORDED = Path(__file__).parent / "results"
OUT = Path("runs") / "bench"
KEY = ["set", "contender", "seed"]
COSTS = ["fit_seconds", "predict_seconds", "megabytes"]


@dataclass(frozen=True)
class Run:
    """Measurements made one after another on the same cores."""

    path: Path

    @classmethod
    def open(cls, folder: Path, name: str | None, timed: bool) -> "Run":
        """Start a run, or continue the one of that name."""
        now = datetime.now(UTC)
        run = cls(folder / f"{name or now.strftime('%Y-%m-%d-%H%M%S')}.jsonl")
        conditions = {"conditions": describe_machine(), "timed": timed}
        if not run.path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            run.add({"started": now.isoformat(timespec="seconds")} | conditions)
        elif not conditions.items() <= run.header.items():
            raise SystemExit(f"{run.path} was made under other conditions. Choose a new --run.")
        return run

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def header(self) -> dict:
        return self._lines()[0]

    @property
    def results(self) -> list[dict]:
        return self._lines()[1:]

    def add(self, line: dict) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")

    def _lines(self) -> list[dict]:
        return list(map(json.loads, self.path.read_text(encoding="utf-8").splitlines()))


def list_runs(folder: Path) -> list[Run]:
    """Return the runs in ``folder``, oldest first."""
    return sorted(map(Run, folder.glob("*.jsonl")), key=lambda run: run.header["started"])


def read_latest(runs: list[Run], key: list[str]) -> pd.DataFrame:
    """Return the newest result for each ``key``, with the name of its run."""
    return _read_all(runs).drop_duplicates(key, keep="last")


def read_results(runs: list[Run]) -> pd.DataFrame:
    """Return one row for each set, contender and seed.

    ``run`` names where the scores come from: our newest run, and a peer's best. Costs are
    comparable only within a run, so each kind of set takes them from its newest timed one,
    ``timed_in``.
    """
    lines = _read_all(runs)
    lines = lines.reindex(columns=lines.columns.union(COSTS, sort=False))
    timed = lines.dropna(subset=COSTS)
    timed = timed[timed["run"] == timed.groupby("kind")["run"].transform("last")]
    costs = timed.drop_duplicates(KEY, keep="last")[[*KEY, *COSTS, "run"]]
    best = lines.groupby(KEY)["tail"].transform("min")
    eligible = lines[lines["contender"].map(is_ours) | (lines["tail"] == best)]
    scores = eligible.drop_duplicates(KEY, keep="last").drop(columns=COSTS)
    return scores.merge(costs.rename(columns={"run": "timed_in"}), "left", KEY)


def _read_all(runs: list[Run]) -> pd.DataFrame:
    return pd.DataFrame(line | {"run": run.name} for run in runs for line in run.results)
