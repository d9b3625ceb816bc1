"""The training target's own quantiles and mean, for every row."""

import numpy as np

from benchmarks.cases import LEVELS


class Constant:
    def __init__(self, x, y, seed):
        self.quantiles, self.mean = np.quantile(y, LEVELS), y.mean()

    def predict(self, x):
        return {
            "quantiles": np.tile(self.quantiles, (len(x), 1)),
            "mean": np.full(len(x), self.mean),
        }
