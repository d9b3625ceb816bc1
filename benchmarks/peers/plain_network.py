"""The network of the tutorials, with bands from its held-out errors."""

import copy

import numpy as np
import torch
import torch._dynamo  # The first optimiser imports it, and imports are not timed.
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn

from benchmarks.cases import LEVELS
from benchmarks.peers.tables import Columns, stopping_split

_MAX_EPOCHS = 200
_PATIENCE = 10


class SquaredErrorNetwork:
    loss = nn.MSELoss()

    def __init__(self, x, y, seed):
        torch.manual_seed(seed)
        self.columns = Columns(x)
        one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=50)
        self.encoder = make_column_transformer(
            (one_hot, list(self.columns.categories)), remainder=StandardScaler(), sparse_threshold=0
        ).fit(self.columns.filled(x))
        self.centre, self.spread = y.mean(), y.std()
        inputs, target = self._inputs(x), torch.tensor((y - self.centre) / self.spread).float()
        self.network = nn.Sequential(
            *(nn.Linear(inputs.shape[1], 128), nn.ReLU()),
            *(nn.Linear(128, 64), nn.ReLU()),
            *(nn.Linear(64, 1), nn.Flatten(0)),
        )
        self._train(*stopping_split(inputs, target))
        _, (held_x, held_y) = stopping_split(inputs, y)
        self.offsets = np.quantile(held_y - self._point(held_x), LEVELS)

    def predict(self, x):
        point = self._point(self._inputs(x))
        return {"quantiles": point[:, None] + self.offsets, "mean": point}

    def _inputs(self, x):
        return torch.tensor(self.encoder.transform(self.columns.filled(x))).float()

    @torch.no_grad()
    def _point(self, inputs):
        return self.centre + self.spread * self.network(inputs).double().numpy()

    def _train(self, train, held_out):
        optimiser = torch.optim.Adam(self.network.parameters(), lr=1e-3)
        best_loss, best_epoch = np.inf, 0
        for epoch in range(_MAX_EPOCHS):
            for batch in torch.randperm(len(train[1])).split(128):
                optimiser.zero_grad()
                self.loss(self.network(train[0][batch]), train[1][batch]).backward()
                optimiser.step()
            loss = self.loss(self.network(held_out[0]), held_out[1]).item()
            if loss < best_loss:
                best_loss, best_epoch = loss, epoch
                best_weights = copy.deepcopy(self.network.state_dict())
            elif epoch - best_epoch >= _PATIENCE:
                break
        self.network.load_state_dict(best_weights)


class HuberNetwork(SquaredErrorNetwork):
    loss = nn.HuberLoss(delta=0.2)
