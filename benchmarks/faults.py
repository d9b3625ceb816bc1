"""How often the verdict finds a fault in a right model, and in a wrong one, on simulated data.

Run ``python -m benchmarks.faults [--runs 200]``. Nothing is fitted: each model is the truth, or the
truth with a known error.
"""

import argparse

import numpy as np
from scipy import signal, stats

from benchmarks import markdown
from tailwise import Distribution, audit
from tailwise.datasets import make_claims, make_prices
from tailwise.verdicts.metrics import measure
from tailwise.verdicts.outcomes import Outcomes

LEVELS = stats.norm.cdf(np.linspace(-3.5, 3.5, 29))
HORIZON = 20
#: How much of each step's error carries into the next.
MEMORIES = {"white noise": 0.0, "autoregression": 0.8, "random walk": 1.0}
# A 90% band holds 45% if it has this share of its width, or is off by this many deviations.
NARROW, SHIFTED = {"width": 0.363}, {"shift": 1.77}


def backtest_faults(
    memory: float, n_series: int, n_origins: int, seed: int, width: float = 1, shift: float = 0
) -> dict:
    """Score forecasts of series whose shocks are a quarter shared, and return the figures."""
    rng, shape = np.random.default_rng(seed), (n_series, n_origins, HORIZON)
    shocks = 0.75**0.5 * rng.normal(size=shape) + 0.5 * rng.normal(size=shape[1:])
    y = 100 + signal.lfilter([1], [1, -memory], shocks).ravel()
    spread = np.resize(np.cumsum(memory ** (2.0 * np.arange(HORIZON))) ** 0.5, len(y))
    mean = 100 - shift * spread
    quantiles = mean[:, None] + width * spread[:, None] * stats.norm.ppf(LEVELS)
    series, origins, _ = np.indices(shape).reshape(3, -1)
    predicted = Distribution.from_quantiles(LEVELS, quantiles)
    return measure(Outcomes(y, mean, predicted, clusters=series, time=origins))


def audit_faults(table: str, n_rows: int, seed: int, factor: float = 1) -> dict:
    """Audit the true mean, times ``factor``, and true quantiles, in five groups."""
    if table == "Pareto losses":  # Of index 1.3, with a whole distribution for each row.
        rng = np.random.default_rng(seed)
        laws = np.outer(rng.lognormal(0, 0.3, n_rows), stats.genpareto.ppf(LEVELS, 1 / 1.3))
        true = Distribution.from_quantiles(LEVELS, laws)
        return audit(true.sample(1, random_state=rng), true.scaled(np.full(n_rows, factor))).metrics
    data = (make_prices if table == "prices" else make_claims)(n_rows, seed)
    levels = [0.005, 0.05, 0.25, 0.75, 0.95, 0.99, 0.995, 0.999]
    quantiles = dict(zip(levels, data.quantile(levels).T, strict=True))
    return audit(
        data.y, factor * data.mean, quantiles=quantiles, group=np.arange(n_rows) % 5
    ).metrics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    seeds = range(parser.parse_args().runs)

    def share(trial, *given, **error) -> str:
        return f"{np.mean([trial(*given, seed, **error)['n_faults'] > 0 for seed in seeds]):.1%}"

    backtests = [
        {
            "Errors": name,
            "Series": n_series,
            "Origins": n_origins,
            **{
                column: share(backtest_faults, memory, n_series, n_origins, **error)
                for column, error in (("Right", {}), ("Too narrow", NARROW), ("Shifted", SHIFTED))
            },
        }
        for name, memory in MEMORIES.items()
        for n_series, n_origins in ((1, 1), (1, 3), (1, 10), (20, 1), (20, 3))
    ]
    audits = [
        {
            "Table": table,
            "Rows": f"{n_rows:,}",
            "Right": share(audit_faults, table, n_rows),
            "30% too cheap": share(audit_faults, table, n_rows, factor=0.7),
        }
        for table, n_rows in (
            ("prices", 50),
            ("prices", 1000),
            ("claims", 1000),
            ("claims", 20_000),
            ("Pareto losses", 3000),
        )
    ]
    print(markdown.table(backtests), markdown.table(audits), sep="\n\n")


if __name__ == "__main__":
    main()
