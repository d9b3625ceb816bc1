"""What the forecasting peers share: filled gaps, and quantiles read off central intervals."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from benchmarks.cases import LEVELS

INTERVALS = [round(200 * level - 100) for level in LEVELS if level > 0.5]


def filled(history: pd.DataFrame) -> pd.DataFrame:
    """Fill each gap from the value before it, or after it at a series' start."""
    ids = history["unique_id"]
    return history.assign(y=history["y"].groupby(ids).ffill().groupby(ids).bfill())


def latest(history: pd.DataFrame, n_steps: int) -> list[np.ndarray]:
    return [values.to_numpy()[-n_steps:] for _, values in history.groupby("unique_id")["y"]]


def from_intervals(bands: Mapping | pd.DataFrame, middle: str, prefix: str = "") -> np.ndarray:
    """Stack columns such as ``lo-90`` and ``hi-90`` into quantiles of shape (rows, levels)."""
    low = [f"{prefix}lo-{width}" for width in reversed(INTERVALS)]
    high = [f"{prefix}hi-{width}" for width in INTERVALS]
    return np.column_stack([bands[name] for name in (*low, middle, *high)])
