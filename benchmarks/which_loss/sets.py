"""The study's data: real tables with a positive target, and simulated prices."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cases import TRAIN_SHARE, list_cases, load_case
from tailwise.datasets import make_prices
from tailwise.preprocessing.frames import to_polars
from tailwise.scores import EXTREME_LEVEL

N_PRICES = 80_000
# The share of training prices that are recorded with one zero too many.
SIMULATED = {"Simulated prices": 0.0, "With recording errors": 0.01}
REAL = "Real tables"


@dataclass(frozen=True)
class Split:
    """Test targets never hold a recording error."""

    x: pl.DataFrame
    y: np.ndarray
    x_test: pl.DataFrame
    y_test: np.ndarray
    threshold: float  # Test rows above it are the extreme ones.
    true_mean: np.ndarray | None = None


def list_sets(data: Path | None) -> list[str]:
    tables = (name for name, kind in list_cases(data).items() if kind == "tables")
    return [*SIMULATED, *(name for name in tables if load_case(name, data).y.min() > 0)]


def load_split(name: str, seed: int, data: Path | None) -> Split:
    """Each seed draws new prices. A real table keeps the split of the other benchmarks."""
    if name not in SIMULATED:
        case = load_case(name, data)
        threshold = np.quantile(case.y, EXTREME_LEVEL)
        return Split(to_polars(case.x), case.y, to_polars(case.x_test), case.y_test, threshold)
    sales = make_prices(N_PRICES, seed, error_rate=SIMULATED[name])
    n = int(TRAIN_SHARE * N_PRICES)
    threshold = np.quantile(sales.clean_y[:n], EXTREME_LEVEL)
    return Split(
        sales.X[:n], sales.y[:n], sales.X[n:], sales.clean_y[n:], threshold, sales.mean[n:]
    )
