"""MLForecast: LightGBM on lags of each standardised series, with conformal bands."""

import numpy as np
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.target_transforms import LocalStandardScaler
from mlforecast.utils import PredictionIntervals

from benchmarks.machine import n_threads
from benchmarks.peers.panels import INTERVALS, filled, from_intervals

_MAX_WINDOWS = 30


class ConformalTrees:
    def __init__(self, history, calendar, seed):
        self.horizon, season = calendar.horizon, calendar.season
        trees = LGBMRegressor(
            n_estimators=300, learning_rate=0.05, n_jobs=n_threads(), random_state=seed, verbose=-1
        )
        self.model = MLForecast(
            {"trees": trees},
            freq=calendar.freq,
            lags=sorted({1, 2, 3, season, 2 * season}),
            lag_transforms={1: [RollingMean(season, min_samples=1)]},
            date_features=["hour", "dayofweek", "month"],
            target_transforms=[LocalStandardScaler()],
        )
        # The bands take as many windows as fit in half of the shortest series.
        shortest = history.groupby("unique_id").size().min()
        n_windows = int(np.clip(shortest // (2 * self.horizon), 2, _MAX_WINDOWS))
        intervals = PredictionIntervals(n_windows, self.horizon)
        self.model.fit(filled(history), dropna=False, prediction_intervals=intervals)

    def predict(self, history):
        bands = self.model.predict(self.horizon, new_df=filled(history), level=INTERVALS)
        return {"quantiles": from_intervals(bands, "trees", prefix="trees-")}
