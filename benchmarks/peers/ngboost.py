"""NGBoost: a normal on the arcsinh of the target."""

import numpy as np
from ngboost import NGBRegressor
from scipy import special

from benchmarks.cases import LEVELS
from benchmarks.peers.tables import PATIENCE, Columns, stopping_split


class NGBoost:
    def __init__(self, x, y, seed):
        self.columns = Columns(x)
        self.unit = np.median(np.abs(y[y != 0]))
        x = self.columns.filled(x).to_numpy(float)
        train, held_out = stopping_split(x, np.arcsinh(y / self.unit))
        self.model = NGBRegressor(
            n_estimators=500, learning_rate=0.05, random_state=seed, verbose=False
        ).fit(*train, *held_out, early_stopping_rounds=PATIENCE)

    def predict(self, x):
        x = self.columns.filled(x).to_numpy(float)
        normal = self.model.pred_dist(x, max_iter=self.model.best_val_loss_itr + 1)
        quantiles = normal.loc[:, None] + normal.scale[:, None] * special.ndtri(LEVELS)
        return {
            "quantiles": self.unit * np.sinh(quantiles),
            "mean": self.unit * np.sinh(normal.loc) * np.exp(normal.scale**2 / 2),
        }
