"""XGBoost's quantile regression, and a model for the mean, with LightGBM's schedule."""

import xgboost as xgb

from benchmarks.cases import LEVELS
from benchmarks.machine import n_threads
from benchmarks.peers.tables import PATIENCE, Columns, stopping_split


class XGBoost:
    def __init__(self, x, y, seed):
        self.columns = Columns(x)
        train, held_out = stopping_split(self.columns.typed(x), y)

        def boost(**objective):
            model = xgb.XGBRegressor(
                n_estimators=1000,
                learning_rate=0.05,
                early_stopping_rounds=PATIENCE,
                enable_categorical=True,
                n_jobs=n_threads(),
                random_state=seed,
                **objective,
            )
            return model.fit(*train, eval_set=[held_out], verbose=False)

        self.quantile_model = boost(objective="reg:quantileerror", quantile_alpha=LEVELS)
        self.mean_model = boost()

    def predict(self, x):
        x = self.columns.typed(x)
        return {"quantiles": self.quantile_model.predict(x), "mean": self.mean_model.predict(x)}
