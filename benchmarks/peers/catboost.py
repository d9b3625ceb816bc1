"""CatBoost's MultiQuantile, and a default model for the mean."""

from catboost import CatBoostRegressor

from benchmarks.cases import LEVELS
from benchmarks.machine import n_threads
from benchmarks.peers.tables import PATIENCE, Columns, stopping_split


class CatBoost:
    def __init__(self, x, y, seed):
        self.columns = Columns(x)
        train, held_out = stopping_split(self.columns.coded(x), y)

        def boost(**settings):
            model = CatBoostRegressor(
                iterations=1000,
                early_stopping_rounds=PATIENCE,
                cat_features=list(self.columns.categories),
                thread_count=n_threads(),
                random_seed=seed,
                allow_writing_files=False,
                verbose=False,
                **settings,
            )
            return model.fit(*train, eval_set=held_out)

        loss = "MultiQuantile:alpha=" + ",".join(map(str, LEVELS))
        self.quantile_model = boost(loss_function=loss, learning_rate=0.08)
        self.mean_model = boost()

    def predict(self, x):
        x = self.columns.coded(x)
        return {"quantiles": self.quantile_model.predict(x), "mean": self.mean_model.predict(x)}
