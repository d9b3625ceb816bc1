"""Fit each arm, and keep its figures as soon as it ends."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.which_loss.arms import ARMS
from benchmarks.which_loss.sets import Split, load_split
from tailwise.scores import point_errors, segment_errors


def run_missing(
    sets: list[str], arms: list[str], n_seeds: int, data: Path | None, path: Path
) -> None:
    """Add one line to ``path`` for each fit that it lacks."""
    done = {(fit["set"], fit["seed"], fit["arm"]) for fit in _read_fits(path)}
    for seed in range(n_seeds):
        for name in sets:
            split = load_split(name, seed, data)
            for arm in (arm for arm in arms if (name, seed, arm) not in done):
                fit = {"set": name, "seed": seed, "arm": arm, **_measure(arm, split, seed)}
                with path.open("a", encoding="utf-8") as file:
                    print(json.dumps(fit), file=file)
            print(f"Seed {seed}: {name}", file=sys.stderr, flush=True)


def read_results(path: Path) -> pd.DataFrame:
    """Return one row for each set, seed and kind of point, in the order of the arms."""
    fits = sorted(_read_fits(path), key=lambda fit: list(ARMS).index(fit["arm"]))
    rows = [
        {**fit, "arm": fit["arm"] + suffix, **figures}
        for fit in fits
        for suffix, figures in fit["points"].items()
    ]
    return pd.DataFrame(rows).drop(columns="points")


def _read_fits(path: Path) -> list[dict]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in lines]


def _measure(arm: str, split: Split, seed: int) -> dict[str, object]:
    start = time.process_time()
    outcome = ARMS[arm](split, seed)
    seconds, epochs = time.process_time() - start, [len(c.train_loss) for c in outcome.curves]
    return {
        "cpu_seconds": seconds,
        "epochs": np.mean(epochs) if epochs else None,
        "points": {name: _figures(split, point) for name, point in outcome.points.items()},
    }


def _figures(split: Split, point: np.ndarray) -> dict[str, float]:
    by_actual = segment_errors(split.y_test, point, threshold=split.threshold)
    overall = point_errors(split.y_test, point)
    return {
        "mape_extreme": by_actual.extreme.mape,
        "mape_normal": by_actual.normal.mape,
        "rmse": overall.rmse,
        "total": 1 + overall.bias,
    }
