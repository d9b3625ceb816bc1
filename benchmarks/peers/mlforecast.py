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
        self.lengths = history.groupby("unique_id").size()
        shortest = self.lengths.min()
        trees = LGBMRegressor(
            n_estimators=300, learning_rate=0.05, n_jobs=n_threads(), random_state=seed, verbose=-1
        )
        self.model = MLForecast(
            {"trees": trees},
            freq=calendar.freq,
            lags=sorted(lag for lag in {1, 2, 3, season, 2 * season} if lag < shortest),
            lag_transforms={1: [RollingMean(season, min_samples=1)]},
            date_features=["hour", "dayofweek", "month"],
            target_transforms=[LocalStandardScaler()],
        )
        # The bands take as many windows as fit in half of the shortest series.
        n_windows = int(np.clip(shortest // (2 * self.horizon), 2, _MAX_WINDOWS))
        intervals = PredictionIntervals(n_windows, self.horizon)
        self.model.fit(filled(history), dropna=False, prediction_intervals=intervals)

    def predict(self, history):
        by_series = history.groupby("unique_id")
        is_new = by_series.cumcount() >= history["unique_id"].map(self.lengths)
        if is_new.any():
            self.model.update(filled(history)[is_new])
            self.lengths = by_series.size()
        bands = self.model.predict(self.horizon, level=INTERVALS)
        return {"quantiles": from_intervals(bands, "trees", prefix="trees-")}
