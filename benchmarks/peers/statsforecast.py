"""StatsForecast's models, fitted once and then run forward over each newer history."""

import numpy as np
from statsforecast import StatsForecast, models

from benchmarks.machine import n_threads
from benchmarks.peers.panels import INTERVALS, filled, from_intervals, latest

_CONTEXT = 1000


class SeasonalNaive:
    def __init__(self, history, calendar, seed):
        self.horizon = calendar.horizon
        self.model = models.SeasonalNaive(calendar.season)

    def predict(self, history):
        series = latest(filled(history), _CONTEXT)
        bands = (self.model.forecast(y, self.horizon, level=INTERVALS) for y in series)
        return {"quantiles": np.concatenate([from_intervals(band, "mean") for band in bands])}


class AutoETS:
    def __init__(self, history, calendar, seed):
        self.horizon = calendar.horizon
        forecaster = StatsForecast([models.AutoETS(calendar.season)], calendar.freq, n_threads())
        forecaster.fit(filled(history).groupby("unique_id").tail(_CONTEXT))
        self.models = forecaster.fitted_[:, 0]

    def predict(self, history):
        pairs = zip(self.models, latest(filled(history), _CONTEXT), strict=True)
        bands = (model.forward(y, self.horizon, level=INTERVALS) for model, y in pairs)
        return {"quantiles": np.concatenate([from_intervals(band, "mean") for band in bands])}
