"""Our excess tail score over the best peer's on each simulator, without running the peers.

For tuning: ``python -m benchmarks.excess [--preset best] [SET ...]``.
"""

import argparse
import time
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from benchmarks.cases import LEVELS, Table, load_case
from benchmarks.contenders import is_ours
from benchmarks.figures import excess_tail_score
from benchmarks.ratios import geometric_mean
from benchmarks.runs import RECORDED, list_runs, read_results
from benchmarks.simulators import SIMULATORS


def peer_excess() -> pd.Series:
    """Return the recorded excess tail scores, by simulator and peer."""
    results = read_results(list_runs(RECORDED))
    peers = results[~results["contender"].map(is_ours)]
    return peers.set_index(["set", "contender"])["excess"].dropna()


def excess_ratios(
    fit_predict: Callable[[Table], np.ndarray], names: Iterable[str] = SIMULATORS
) -> pd.Series:
    """Print and return the ratios of a function that gives the test rows' quantiles at LEVELS."""
    peers, ratios = peer_excess(), {}
    for name in names:
        table, start = load_case(name, None), time.process_time()
        quantiles = fit_predict(table)
        seconds = time.process_time() - start
        ratios[name] = excess_tail_score(table, quantiles) / peers[name].min()
        print(f"{name:16} {ratios[name]:.3f} of {peers[name].idxmin():16} {seconds:5.1f} CPU s")
    print(f"{'geometric mean':16} {geometric_mean(pd.Series(ratios)):.3f}")
    return pd.Series(ratios)


def main() -> None:
    from tailwise import TailRegressor

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", default=SIMULATORS)
    parser.add_argument("--preset", default="default")
    arguments = parser.parse_args()

    def fit_predict(table: Table) -> np.ndarray:
        model = TailRegressor(preset=arguments.preset, random_state=0).fit(table.x, table.y)
        return model.predict_distribution(table.x_test).quantile(LEVELS)

    excess_ratios(fit_predict, arguments.sets)


if __name__ == "__main__":
    main()
