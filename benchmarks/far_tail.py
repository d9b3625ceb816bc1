"""The error of far quantiles, on simulated tables whose law is known.

    python -m benchmarks.far_tail

Each row is a draw from one law, times a scale that two of four columns set. The error is the mean
of |log(predicted / true)| over new rows, and the bias is its signed mean at the further level.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from tailwise import TailRegressor

LEVELS = [0.999, 0.9999]
LAWS = {
    "Frechet, index 2": stats.invweibull(2),
    "Log-logistic, index 3": stats.fisk(3),
    "Inverse gamma, index 5": stats.invgamma(5),
    "Lognormal": stats.lognorm(0.8),
    "Weibull": stats.weibull_min(1.5),
}
N_NEW = 400


def log_errors(law, n_rows, rng):
    x = rng.uniform(-1, 1, (n_rows + N_NEW, 4))
    scales = np.exp(0.8 * x[:, 0] + 0.5 * x[:, 1] ** 2)
    y = scales[N_NEW:] * law.rvs(n_rows, random_state=rng)
    predicted = TailRegressor(random_state=0).fit(x[N_NEW:], y).predict_distribution(x[:N_NEW])
    return np.log(predicted.quantile(LEVELS) / np.outer(scales[:N_NEW], law.ppf(LEVELS)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    found, seeds = [], range(parser.parse_args().seeds)
    for n_rows in (5000, 50_000):
        for place, (name, law) in enumerate(LAWS.items()):
            errors = np.vstack(
                [log_errors(law, n_rows, np.random.default_rng([s, place])) for s in seeds]
            )
            found.append((n_rows, name, *np.abs(errors).mean(axis=0), errors[:, 1].mean()))
    table = pd.DataFrame(found, columns=["rows", "law", "q0.999", "q0.9999", "bias"])
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
