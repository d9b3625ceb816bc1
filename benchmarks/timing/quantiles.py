"""Thirteen quantiles from a fitted model, ours or LightGBM's, for one row and for many."""

import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cases import LEVELS
from benchmarks.simulators import SIMULATORS, simulate

_SIMULATOR = "delivery_times"


def ours(n_rows: int) -> dict[str, float]:
    from tailwise import TailRegressor, load

    train, _ = simulate(_SIMULATOR)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.tailwise"
        TailRegressor(random_state=0).fit(train.x, train.y).save(path)
        model = load(path)
    return _time(lambda x: model.predict_distribution(x).quantile(LEVELS), _new_rows(n_rows))


def lightgbm(n_rows: int) -> dict[str, float]:
    """Give LightGBM a frame whose columns are already typed, and one row also as bare numbers."""
    from benchmarks.peers.lightgbm import LightGBM

    train, _ = simulate(_SIMULATOR)
    model, rows = LightGBM(train.x, train.y, seed=0), _new_rows(n_rows)
    row = model.columns.coded(rows[:1]).to_numpy(float)
    from_array = {"one_array": _median_seconds(lambda: model.quantiles(row))}
    return _time(model.quantiles, model.columns.typed(rows)) | from_array


def _new_rows(n_rows: int) -> pd.DataFrame:
    return SIMULATORS[_SIMULATOR][0](n_rows, np.random.default_rng(0)).x


def _time(quantiles: Callable, rows: pd.DataFrame) -> dict[str, float]:
    row = rows[:1].copy()
    one = _median_seconds(lambda: quantiles(row))
    return {"one": one, "many": timeit.timeit(lambda: quantiles(rows), number=1)}


def _median_seconds(work: Callable) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=100))
