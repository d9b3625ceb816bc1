"""NeuralForecast's networks, with one output for each level."""

from neuralforecast import NeuralForecast, models
from neuralforecast.losses.pytorch import MQLoss

from benchmarks.peers.panels import INTERVALS, filled, from_intervals


class NHITS:
    network = models.NHITS

    def __init__(self, history, calendar, seed):
        room = history.groupby("unique_id").size().min() - calendar.horizon
        network = self.network(
            h=calendar.horizon,
            input_size=int(min(max(3 * calendar.horizon, 2 * calendar.season), room)),
            loss=MQLoss(level=INTERVALS),
            scaler_type="robust",
            max_steps=500,
            windows_batch_size=256,
            random_seed=seed,
            alias="network",
            accelerator="cpu",
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
        )
        self.model = NeuralForecast([network], calendar.freq)
        self.model.fit(filled(history))

    def predict(self, history):
        bands = self.model.predict(filled(history))
        return {"quantiles": from_intervals(bands, "network-median", prefix="network-")}


class LSTM(NHITS):
    network = models.LSTM
