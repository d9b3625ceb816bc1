"""RealMLP with its tuned defaults and one output for each level."""

import numpy as np
from pytabkit import RealMLP_TD_Regressor

from benchmarks.cases import LEVELS
from benchmarks.machine import n_threads
from benchmarks.peers.tables import Columns


class RealMLP:
    def __init__(self, x, y, seed):
        self.columns = Columns(x)
        loss = f"multi_pinball({','.join(map(str, LEVELS))})"
        self.model = RealMLP_TD_Regressor(
            train_metric_name=loss,
            val_metric_name=loss,
            device="cpu",
            n_threads=n_threads(),
            random_state=seed,
        )
        self.model.fit(self.columns.filled(x), y, cat_col_names=list(self.columns.categories))

    def predict(self, x):
        quantiles = self.model.predict(self.columns.filled(x))
        edges = np.r_[0, (LEVELS[1:] + LEVELS[:-1]) / 2, 1]
        return {"quantiles": quantiles, "mean": quantiles @ np.diff(edges)}
