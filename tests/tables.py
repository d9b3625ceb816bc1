"""What the tests of tables share."""

import json

import numpy as np
import polars as pl
import pytest

from tailwise import TailRegressor

#: Runs a test on one seed, and on two more among the slow tests.
seeds = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2))]
)


def fit(x, y, weights=None, **arguments):
    return TailRegressor(**{"random_state": 0, **arguments}).fit(x, y, weights)


def coverage(predicted, y):
    low, high = predicted.interval(0.9)
    return float(np.mean((low <= y) & (y <= high)))


def holds(predicted, y):
    """Say whether the 90% band covers 86% to 94% of ``y``."""
    return 0.86 <= coverage(predicted, y) <= 0.94


def real_table(folder, name):
    entry = json.loads((folder / "manifest.json").read_text("utf-8"))[name]
    frame = pl.read_parquet(folder / entry["file"]).drop_nulls(entry["target"])
    return frame.drop(entry["target"]), frame[entry["target"]].to_numpy()
