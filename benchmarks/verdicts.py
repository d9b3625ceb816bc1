"""How often the verdict claims a gain, and the audit a pull to the mean, on simulated tables.

Run ``python -m benchmarks.verdicts [--runs 100]``.
"""

import argparse

import numpy as np
import polars as pl

from benchmarks import markdown
from tailwise import TailRegressor, audit, evaluate
from tailwise.datasets import make_claims, make_prices

NOISES = ("normal", "log-normal", "90% zeros", "shared by customers", "in time order")
N_ROWS, ROWS_PER_CUSTOMER = 1000, 10


def claims_gain_on_noise(kind: str, seed: int) -> bool:
    """Fit a target that no feature says anything about."""
    rng = np.random.default_rng(seed)
    X, y, columns = pl.DataFrame(rng.normal(size=(N_ROWS, 5))), rng.normal(size=N_ROWS), {}
    if kind == "log-normal":
        y = np.exp(y)
    elif kind == "90% zeros":
        y = (rng.random(N_ROWS) < 0.1) * rng.pareto(2.5, N_ROWS)
    elif kind == "shared by customers":
        # The features give away the customer, which says nothing about a new one.
        customer = np.arange(N_ROWS) // ROWS_PER_CUSTOMER
        X, y = X[customer].with_columns(customer=customer), y[customer] + rng.normal(0, 0.3, N_ROWS)
        columns = {"split_col": "customer"}
    elif kind == "in time order":
        X, columns = X.with_columns(day=np.arange(N_ROWS)), {"time_col": "day"}
    return evaluate(TailRegressor(random_state=seed, **columns), X, y).metrics["beats_baseline"]


def claims_gain_on_prices(seed: int) -> bool:
    sales = make_prices(N_ROWS, seed)
    return evaluate(TailRegressor(random_state=seed), sales.X, sales.y).metrics["beats_baseline"]


def is_flagged(table: str, kept: float, seed: int) -> bool:
    """Audit the true mean, with only ``kept`` of its distance from the overall mean."""
    data = make_prices(1000, seed) if table == "prices" else make_claims(20_000, seed)
    shrunk = data.mean.mean() + kept * (data.mean - data.mean.mean())
    return audit(data.y, shrunk).metrics["too_close_to_mean"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    seeds = range(parser.parse_args().runs)
    counts = {f"Gain claimed on noise: {kind}": (claims_gain_on_noise, kind) for kind in NOISES}
    counts["Gain claimed on prices"] = (claims_gain_on_prices,)
    for table in ("prices", "claims"):
        counts[f"Flagged: the true mean of {table}"] = (is_flagged, table, 1.0)
        counts[f"Flagged: that mean of {table}, shrunk halfway"] = (is_flagged, table, 0.5)
    rows = [
        {"Case": case, f"Runs of {len(seeds)}": sum(trial(*given, seed) for seed in seeds)}
        for case, (trial, *given) in counts.items()
    ]
    print(markdown.table(rows))


if __name__ == "__main__":
    main()
