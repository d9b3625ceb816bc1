"""A quantile regression forest."""

from quantile_forest import RandomForestQuantileRegressor

from benchmarks.cases import LEVELS
from benchmarks.machine import n_threads
from benchmarks.peers.tables import Columns


class QuantileForest:
    def __init__(self, x, y, seed):
        self.columns = Columns(x)
        self.forest = RandomForestQuantileRegressor(
            100,
            min_samples_leaf=5,
            max_samples_leaf=None,
            max_features=0.5,
            n_jobs=n_threads(),
            random_state=seed,
        ).fit(self.columns.filled(x), y)

    def predict(self, x):
        x = self.columns.filled(x)
        return {
            "quantiles": self.forest.predict(x, quantiles=LEVELS.tolist()),
            "mean": self.forest.predict(x, quantiles="mean"),
        }
