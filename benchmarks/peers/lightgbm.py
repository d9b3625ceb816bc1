"""LightGBM: one model for each level, and one for the mean."""

import lightgbm as lgb
import numpy as np

from benchmarks.cases import LEVELS
from benchmarks.machine import n_threads
from benchmarks.peers.tables import PATIENCE, Columns, stopping_split


class LightGBM:
    def __init__(self, x, y, seed):
        self.columns = Columns(x)
        train, held_out = stopping_split(self.columns.typed(x), y)
        train = lgb.Dataset(*train)
        held_out = train.create_valid(*held_out)
        shared = {"learning_rate": 0.05, "num_threads": n_threads(), "seed": seed, "verbose": -1}

        def boost(**objective):
            stop = lgb.early_stopping(PATIENCE, verbose=False)
            return lgb.train(shared | objective, train, 1000, [held_out], callbacks=[stop])

        self.quantile_models = [boost(objective="quantile", alpha=level) for level in LEVELS]
        self.mean_model = boost(objective="regression")

    def quantiles(self, x):
        return np.column_stack([model.predict(x) for model in self.quantile_models])

    def predict(self, x):
        x = self.columns.typed(x)
        return {"quantiles": self.quantiles(x), "mean": self.mean_model.predict(x)}
