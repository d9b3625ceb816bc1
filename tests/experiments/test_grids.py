"""Grids: what they write, and what a rerun does."""

import json
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from browser import HOSTILE, assert_safe_page
from plans import make_houses, read_results, stored, write_plan
from tracked import read_tensorboard

from tailwise import DataError, cli
from tailwise.experiments import experiment
from tailwise.experiments.results import Results

LOSSES = """
    [grid]
    model = ["mlp"]
    loss = ["mse", "huber", "log_cosh"]
    random_state = [0, 1]
"""
BASELINES = '[grid]\nmodel = ["constant", "glm"]\n'


@pytest.fixture
def no_files(monkeypatch):
    """Drawing a report takes longer than these trials."""
    monkeypatch.setattr(Results, "write", lambda *_, **__: None)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("losses")
    assert cli.run(["experiment", str(write_plan(folder, LOSSES)), "--n-jobs", "1"]) == 0
    return folder


def test_a_grid_writes_one_row_for_each_trial_best_first(finished):
    table = read_results(finished)
    assert sorted(table.select("loss", "random_state").rows()) == [
        (loss, seed) for loss in ("huber", "log_cosh", "mse") for seed in (0, 1)
    ]
    assert table["crps"].is_sorted()
    assert table["crps"].n_unique() == 6
    # Each has an interval against the best, so the seeds were all scored on the same rows.
    assert table["behind_low"].null_count() == 1
    np.testing.assert_allclose(table["behind"], table["crps"] / table["crps"][0] - 1, atol=1e-12)
    assert json.loads((finished / "out/metrics.json").read_text())["crps"] == table["crps"][0]


def test_a_finished_plan_returns_without_torch_and_writes_nothing(finished):
    before = stored(finished), (finished / "out/report.html").stat().st_ino
    script = (
        "import sys; from tailwise import cli; status = cli.run(sys.argv[1:]);"
        "print(status, {'torch', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "experiment", finished / "plan.toml"]
    printed = subprocess.check_output(command, text=True)
    assert "loss=log_cosh, random_state=1" in printed
    assert printed.endswith("0 set()\n")
    assert (stored(finished), (finished / "out/report.html").stat().st_ino) == before


def test_a_tracker_added_later_gets_each_stored_trial_once(finished):
    pytest.importorskip("tensorboard")
    results = experiment(finished / "plan.toml", track=["tensorboard"])
    events = sorted(finished.glob("out/tensorboard/*/events*"))
    logged = [read_tensorboard(run) for run in (finished / "out/tensorboard").iterdir()]
    assert len(logged) == 6
    for scalars, settings in logged:
        row = results.table.filter(loss=settings["loss"], random_state=settings["random_state"])
        assert scalars["scores/crps"][0][1] == pytest.approx(row["crps"].item(), rel=1e-6)
        norms = [steps for tag, steps in scalars.items() if tag.endswith("/grad_norm")]
        assert sum(map(len, norms)) == row["epochs"].item()
    experiment(finished / "plan.toml", track=["tensorboard"])
    assert sorted(finished.glob("out/tensorboard/*/events*")) == events


@pytest.mark.usefixtures("no_files")
def test_a_rerun_does_only_what_is_missing_or_damaged(tmp_path):
    experiment(write_plan(tmp_path, BASELINES), n_jobs=1)
    first = stored(tmp_path)
    damaged, kept = first
    (tmp_path / "out/trials" / damaged).write_text('{"settings":')
    experiment(write_plan(tmp_path, BASELINES.replace('"glm"', '"glm", "xgboost"')), n_jobs=1)
    second = stored(tmp_path)
    assert len(second) == 3
    assert second[kept] == first[kept]
    assert json.loads(second[damaged][1])["units"] == json.loads(first[damaged][1])["units"]


@pytest.mark.usefixtures("no_files")
@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("", lambda houses: houses.with_columns(houses["area"].scatter(299, 77.0))),
        ("", lambda houses: houses.reverse()),
        ("seed = 1\n", lambda houses: houses),
        ("held_out = 0.3\n", lambda houses: houses),
        ("read.drop = ['rooms']\n", lambda houses: houses),
    ],
)
def test_changed_data_or_a_changed_split_never_reuses_a_result(tmp_path, text, change):
    grid = "[grid]\nmodel = ['constant']"
    experiment(write_plan(tmp_path, grid), n_jobs=1)
    results = experiment(write_plan(tmp_path, text + grid, change(make_houses())), n_jobs=1)
    assert (len(stored(tmp_path)), len(results.table)) == (2, 1)


def test_a_failed_trial_is_recorded_and_runs_again_only_on_request(tmp_path):
    plan = write_plan(tmp_path, "[grid]\nmodel = ['oak', 'constant']")
    assert "1 trial failed" in experiment(plan, n_jobs=1).summary()
    table = read_results(tmp_path)
    assert table.select("model", "standing").rows() == [("constant", "best"), ("oak", "failed")]
    assert "not 'oak'" in table["error"][1]
    for retry, n_run in ((False, 0), (True, 1)):
        said = []
        experiment(plan, n_jobs=1, retry=retry, progress=said.append)
        assert sum("model=" in line for line in said) == n_run


def test_a_plan_whose_every_trial_fails_is_an_error_and_keeps_nothing(tmp_path):
    with pytest.raises(DataError, match=r"Every trial failed.*not 'oak'"):
        experiment(write_plan(tmp_path, "[grid]\nmodel = ['oak', 'elm']"), n_jobs=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("no_files")
@pytest.mark.parametrize(("least", "status", "accepted"), [(0.2, 0, 1), (0.99, 1, 0)])
def test_accepted_ranges_mark_each_trial_and_set_the_status(tmp_path, least, status, accepted):
    plan = write_plan(tmp_path, f"{BASELINES}[accept]\ngain = {{ min = {least} }}")
    assert cli.run(["experiment", str(plan), "--n-jobs", "1"]) == status
    table = experiment(plan).table
    assert table.select("model", "accepted").rows() == [("glm", accepted), ("constant", False)]


@pytest.mark.usefixtures("no_files")
def test_an_argument_of_a_loss_reaches_that_loss_and_no_other(tmp_path):
    text = "[grid]\nmodel = ['xgboost', 'constant']\nloss = ['mse', 'density_weighted']\n"
    table = experiment(write_plan(tmp_path, text + "power = [0, 1]"), n_jobs=1).table
    errors = dict(table.select("trial", "mae_extreme").rows())
    weighted = "model=xgboost, loss=density_weighted, power="
    assert set(errors) == {
        "model=constant",
        "model=xgboost, loss=mse",
        weighted + "0",
        weighted + "1",
    }
    # A power of 0 weighs all rows alike.
    assert errors[weighted + "0"] == pytest.approx(errors["model=xgboost, loss=mse"], rel=1e-3)
    assert errors[weighted + "1"] != pytest.approx(errors[weighted + "0"], rel=1e-3)


@pytest.mark.usefixtures("no_files")
def test_false_leaves_a_setting_at_its_default(tmp_path):
    plan = write_plan(tmp_path, "[grid]\nmodel = ['constant']\nexposure_col = [false, 'area']")
    table = experiment(plan, n_jobs=1).table
    assert table.select("trial", "exposure_col").rows() == [
        ("exposure_col=area", "area"),
        ("exposure_col=false", None),
    ]


def test_targets_are_ranked_apart_hidden_from_each_other_and_shown_as_text(tmp_path):
    noise = np.random.default_rng(1).lognormal(size=300)
    name = "=" + HOSTILE
    houses = make_houses().with_columns(pl.Series(name, noise), twice=2 * noise)
    plan = write_plan(tmp_path, f"{BASELINES}target = ['price', '{name}', 'twice']", houses)
    results = experiment(plan, n_jobs=1)
    assert results.best["target"] == "price"
    table = read_results(tmp_path)
    assert set(table.filter(standing="best")["target"]) == {"price", "'" + name, "twice"}
    assert table.filter(target="twice")["gain"].max() < 0.1
    assert_safe_page(tmp_path / "out/report.html", shows=[name])


@pytest.mark.usefixtures("no_files")
def test_a_killed_experiment_loses_only_its_running_trial(tmp_path):
    plan = write_plan(tmp_path, f"[grid]\nmodel = ['constant']\nrandom_state = {[*range(12)]}")
    command = [sys.executable, "-c", "from tailwise.cli import main; main()", "experiment", plan]
    with subprocess.Popen([*command, "--n-jobs", "1"], stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "random_state=2" in line)
        run.send_signal(signal.SIGKILL)
    before = stored(tmp_path)
    said = []
    results = experiment(plan, n_jobs=1, progress=said.append)
    assert len(before) >= 3
    assert stored(tmp_path).items() >= before.items()
    assert sum("random_state=" in line for line in said) == 12 - len(before)
    assert sorted(results.table["random_state"]) == [*range(12)]
