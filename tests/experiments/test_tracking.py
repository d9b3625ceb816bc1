import json
import os
import socket
import sys
from types import SimpleNamespace
from unittest.mock import DEFAULT, MagicMock

import pytest
from isolation import isolated
from plans import make_houses
from tracked import read_tensorboard, read_wandb

from tailwise import DataError, cli
from tailwise.datasets import make_usage
from tailwise.experiments import tracking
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


@pytest.mark.parametrize("mode", [None, "online"])
def test_wandb_stays_offline_unless_told_and_reports_no_errors(tmp_path, monkeypatch, mode):
    """Against a stand-in: the real one never starts here without these variables set."""
    seen = {}
    stand_in = MagicMock(Settings=dict)
    stand_in.init.side_effect = lambda settings, **_: seen.update(os.environ, **settings) or DEFAULT
    monkeypatch.setitem(sys.modules, "wandb", stand_in)
    monkeypatch.setattr(tracking, "require", lambda *_, **__: stand_in)
    monkeypatch.setattr(os, "environ", {"WANDB_MODE": mode} if mode else {})
    Tracker(["wandb"], tmp_path).log("fit", **RUN)
    assert (seen["mode"], seen["WANDB_ERROR_REPORTING"]) == (mode or "offline", "false")
    assert seen["x_disable_stats"]
    assert "WANDB_ERROR_REPORTING" not in os.environ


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


@isolated
def test_wandb_stays_offline_and_names_no_host_after_a_login(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    with socket.socket() as deaf:  # Stands in for the service, and answers nothing.
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("WANDB_INIT_TIMEOUT", "5")
        monkeypatch.delenv("WANDB_MODE")
        assert wandb.login(key="0" * 40, verify=False)
        Tracker(["wandb"], tmp_path).log("fit", **RUN)
    run = read_wandb(tmp_path)["fit"]  # It reads offline runs alone.
    assert (run["host"], run["project"]) == ("", "tailwise")
    assert wandb.setup().settings.mode == "online"  # The user's own runs go on as before.


@isolated
def test_fit_forecast_and_compare_log_to_both_trackers(tmp_path):
    pytest.importorskip("tensorboard")
    pytest.importorskip("wandb")
    houses, usage = str(tmp_path / "houses.csv"), str(tmp_path / "usage.csv")
    make_houses().write_csv(houses)
    make_usage(12, random_state=0).select("unique_id", "ds", "y").write_csv(usage)
    commands = {
        "fit": [houses, "--target", "price"],
        "forecast": [usage, "--horizon", "3"],
        "compare": [houses, "--target", "price", "--models", "default", "--n-jobs", "1"],
    }
    for name, words in commands.items():
        out, both = tmp_path / name, ["--track", "tensorboard", "--track", "wandb"]
        assert cli.run([name, *words, "--out", str(out), *both]) == 0
        crps, runs = json.loads((out / "metrics.json").read_text())["crps"], read_wandb(out)
        assert crps in [run["summary"]["scores/crps"] for run in runs.values()]
        tags = set()
        for run_name, run in runs.items():
            scalars, settings = read_tensorboard(out / "tensorboard" / run_name)
            assert scalars["scores/crps"][0][1] == pytest.approx(run["summary"]["scores/crps"])
            assert run["config"].items() >= settings.items() > {}.items()
            tags |= scalars.keys() & {key for row in run["history"] for key in row}
        assert {tag.split("/")[-1] for tag in tags} == {"train_loss", "held_out_loss", "grad_norm"}
