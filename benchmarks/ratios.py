"""Compare results with the peers', and combine them over sets and seeds."""

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.contenders import is_ours

# Below this many training rows, a time is mostly fixed costs.
_TIMED_FROM_ROWS = 5000


def ratio_to(results: pd.DataFrame, figure: str, peer: str | None = None) -> pd.Series:
    """Divide each row's figure by a peer's on the same set; by default, by the best peer's."""
    contenders = results["contender"]
    chosen = contenders == peer if peer else ~contenders.map(is_ours)
    reference = results[chosen].groupby("set")[figure].min()
    return results[figure] / results["set"].map(reference)


def tail_ratio(results: pd.DataFrame, kind: str) -> pd.Series:
    """Return the ratio by which this kind of set is judged."""
    if kind == "panels":
        return ratio_to(results, "tail", "chronos_2")
    return ratio_to(results, "excess" if kind == "simulated" else "tail")


def time_ratio(results: pd.DataFrame, peer: str) -> pd.Series:
    """Divide the time to fit and predict by a peer's. Small tables count only where all are."""
    # Chronos-2 is not fitted, and the time to load it is left out.
    fitting = results["fit_seconds"].mask(results["contender"] == "chronos_2", 0)
    ratios = ratio_to(results.assign(time=fitting + results["predict_seconds"]), "time", peer)
    # A stored score may lack the set's size, which another model's line then gives.
    sizes = results.reindex(columns=["set", "n_train"]).groupby("set")["n_train"].transform("max")
    large = sizes > _TIMED_FROM_ROWS
    return ratios.where(large) if ratios[large].notna().any() else ratios


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values.astype(float)).mean()))


def over_seeds(values: pd.Series) -> tuple[float, float]:
    """Return the mean of one value for each seed, and half the width of its 95% interval."""
    if len(values) < 2:
        return values.mean(), np.nan
    return values.mean(), stats.t.ppf(0.975, len(values) - 1) * values.sem()
