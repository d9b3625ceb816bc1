"""What is declared once reaches the estimators, the commands and the experiments."""

import numpy as np
import pytest
import torch

from tailwise import TailRegressor, cli, compare, losses
from tailwise.registry.forecaster_options import FORECASTER_OPTIONS
from tailwise.registry.losses import LOSSES, LossEntry
from tailwise.registry.regressor_options import REGRESSOR_OPTIONS


class PseudoHuberLoss(losses.Loss):
    scale_argument = "delta"

    def __init__(self, delta=1.0, *, reduction="mean"):
        super().__init__(reduction=reduction)
        self.delta = delta

    def _terms(self, prediction, target, share):
        return (
            share * self.delta**2 * (torch.sqrt(1 + ((prediction - target) / self.delta) ** 2) - 1)
        )


def test_a_new_loss_is_its_class_and_one_line(monkeypatch):
    monkeypatch.setattr(losses.classic, "PseudoHuberLoss", PseudoHuberLoss, raising=False)
    monkeypatch.setitem(LOSSES, "pseudo_huber", LossEntry("classic:PseudoHuberLoss", ("delta",)))
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(600, 1))
    # One value in twenty is 100 too high. That moves the mean by 5, and a robust point far less.
    y = 10 * x[:, 0] + rng.normal(size=600) + 100 * (np.arange(600) % 20 == 0)
    model = TailRegressor(model="xgboost", loss="pseudo_huber", delta=1, random_state=0)
    assert model.fit(x, y).predict([[0], [1]]) == pytest.approx([0, 10], abs=1)
    table = compare(x, y, models=["mlp:pseudo_huber"], n_jobs=1).table
    assert "failed" not in table["standing"]


@pytest.mark.parametrize(
    ("command", "options", "left_out"),
    [
        ("fit", REGRESSOR_OPTIONS, ()),
        ("forecast", FORECASTER_OPTIONS, ()),
        ("compare", REGRESSOR_OPTIONS | FORECASTER_OPTIONS, ("model", "loss")),
    ],
    ids=["fit", "forecast", "compare"],
)
def test_each_option_is_a_flag(command, options, left_out, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")
    assert cli.run([command, "--help"]) == 0
    shown = set(capsys.readouterr().out.split())
    for name, option in options.items():
        if option.type is not None and name not in left_out:
            assert {f"--{name.replace('_', '-')}", *option.flags} <= shown
