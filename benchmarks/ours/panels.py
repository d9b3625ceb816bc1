"""TailForecaster on a panel. It is told the horizon, and infers the frequency and the season."""

from benchmarks.cases import LEVELS
from benchmarks.machine import n_threads
from tailwise import TailForecaster


class Default:
    settings = ()

    def __init__(self, history, calendar, seed):
        self.model = TailForecaster(
            horizon=calendar.horizon, random_state=seed, n_jobs=n_threads(), **dict(self.settings)
        ).fit(history)

    def predict(self, history):
        frame = self.model.predict(history).to_frame(levels=LEVELS.tolist())
        columns = [f"q{level:g}" for level in LEVELS]
        return {"quantiles": frame.sort_values(["unique_id", "ds"])[columns].to_numpy()}


class Pretrained(Default):
    settings = (("pretrained", "amazon/chronos-2"),)


class LSTM(Default):
    settings = (("model", "lstm"),)
