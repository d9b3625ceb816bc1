"""Chronos-2, pretrained. Its fit time is the time to load it."""

import torch
from chronos import Chronos2Pipeline

from benchmarks.cases import LEVELS
from benchmarks.peers.panels import latest


class Chronos2:
    def __init__(self, history, calendar, seed):
        self.horizon = calendar.horizon
        self.pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def predict(self, history):
        quantiles, _ = self.pipeline.predict_quantiles(
            latest(history, 1024), self.horizon, LEVELS.tolist(), batch_size=64
        )
        return {"quantiles": torch.cat(quantiles).reshape(-1, len(LEVELS)).numpy()}
