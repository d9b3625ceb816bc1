import os
from types import SimpleNamespace

import pytest
from isolation import isolated
from tracked import read_tensorboard, read_wandb

from tailwise import DataError
from tailwise.experiments.tracking import Tracker

RUN = {
    "settings": {"loss": "huber", "delta": 2.5, "windows": [3, 6], "quantile": None},
    "curves": [
        SimpleNamespace(name="net", train_loss=[4, 2], held_out_loss=[5, 3], grad_norm=[1, 0.5]),
        SimpleNamespace(name="trees", train_loss=[], held_out_loss=[9, 8, 7], grad_norm=[]),
    ],
    "scores": {"crps": 0.25, "verdict": "Better.", "groups": {"a customer's name": {"crps": 1}}},
}


def test_nothing_is_written_unless_asked_for(tmp_path):
    Tracker([], tmp_path).log("fit", **RUN)
    assert not list(tmp_path.iterdir())


def test_an_unknown_tracker_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"tensorboard.*but got 'mlflow'"):
        Tracker("mlflow", tmp_path)


def test_tensorboard_reads_back_the_last_run_of_a_name(tmp_path):
    pytest.importorskip("tensorboard")
    tracker = Tracker(["tensorboard"], tmp_path)
    tracker.log("fit", **RUN | {"scores": {"crps": 99.0}})
    tracker.log("fit", **RUN)
    scalars, settings = read_tensorboard(tmp_path / "tensorboard" / "fit")
    assert scalars == {
        "net/train_loss": [(1, 4), (2, 2)],
        "net/held_out_loss": [(1, 5), (2, 3)],
        "net/grad_norm": [(1, 1), (2, 0.5)],
        "trees/held_out_loss": [(1, 9), (2, 8), (3, 7)],
        "scores/crps": [(0, 0.25)],
    }
    assert settings == {"loss": "huber", "delta": 2.5, "windows": "[3, 6]"}


@isolated
def test_wandb_reads_back_an_offline_run_with_nothing_about_the_machine(tmp_path):
    pytest.importorskip("wandb")
    before = dict(os.environ)
    Tracker(["wandb"], tmp_path).log("fit", **RUN)
    run = read_wandb(tmp_path)["fit"]
    assert run["config"].items() >= {"loss": "huber", "delta": 2.5, "windows": "[3, 6]"}.items()
    assert [row.get("net/grad_norm") for row in run["history"]] == [1, 0.5, None]
    assert [row["trees/held_out_loss"] for row in run["history"]] == [9, 8, 7]
    assert run["summary"]["scores/crps"] == 0.25
    assert not run["kinds"] & {"stats", "environment", "output", "output_raw"}
    assert os.environ.get("WANDB_PROJECT") == before.get("WANDB_PROJECT")
