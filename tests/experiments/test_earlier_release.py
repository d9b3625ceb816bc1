"""What version 0.1.0 wrote still serves the commands."""

import json
import shutil

import polars as pl
import pytest
from recorded import SAVED

from tailwise import cli
from tailwise.experiments.store import Store

RELEASE = SAVED / "format1"


@pytest.fixture
def copy(tmp_path):
    """The release's plan and folders, beside the files that they were made from."""
    shutil.copytree(SAVED / "inputs", tmp_path / "inputs")
    shutil.copytree(RELEASE, tmp_path / "old", ignore=shutil.ignore_patterns("table-*", "panel-*"))
    return tmp_path / "old"


def test_stored_trials_open_with_the_scores_that_were_published():
    folder = RELEASE / "experiment"
    trials = [Store(folder / "trials").get(file.stem) for file in folder.glob("trials/*.json")]
    published = dict(pl.read_csv(folder / "results.csv").select("model", "crps").rows())
    assert {t.settings["model"]: t.metrics["crps"] for t in trials} == pytest.approx(published)
    assert all(trial.units.n_rows == trial.metrics["n_rows"] for trial in trials)


def test_a_rerun_keeps_the_old_trials_and_ranks_only_new_ones(copy, capsys):
    old = {file: file.read_bytes() for file in copy.glob("experiment/trials/*.json")}
    assert cli.run(["experiment", str(copy / "plan.toml"), "--n-jobs", "1"]) == 0
    assert "Starting 3 trials\n" in capsys.readouterr().err
    assert all(file.read_bytes() == content for file, content in old.items())
    new = set(copy.glob("experiment/trials/*.json")) - set(old)
    ranked = pl.read_csv(copy / "experiment/results.csv")["seconds"]
    assert sorted(ranked) == pytest.approx(
        sorted(json.loads(f.read_text())["seconds"] for f in new)
    )


@pytest.mark.parametrize("run", ["fit-run", "forecast-run", "experiment"])
def test_an_old_run_is_checked(copy, run):
    crps = json.loads((copy / run / "metrics.json").read_text())["crps"]
    for most, status in ((1.01 * crps, 0), (0.99 * crps, 1)):
        (copy / "accept.toml").write_text(f"[accept]\ncrps = {{ max = {most} }}\n")
        assert cli.run(["check", str(copy / run), "--accept", str(copy / "accept.toml")]) == status


def test_an_old_fit_predicts_is_audited_and_is_replaced(copy):
    sales, run, out = (str(copy / name) for name in ("../inputs/sales.csv", "fit-run", "out.csv"))
    assert cli.run(["predict", run, sales, "--out", out, "--explain"]) == 0
    assert cli.run(["audit", out, "--actual", "price", "--predicted", "mean"]) == 0
    before = (copy / "fit-run/metrics.json").read_text()
    assert cli.run(["fit", sales, "--target", "price", "--model", "constant", "--out", run]) == 0
    assert (copy / "fit-run/metrics.json").read_text() != before


def test_an_old_forecaster_predicts_what_its_run_wrote(copy):
    usage, out = copy / "../inputs/usage.csv", copy / "out.csv"
    assert cli.run(["predict", str(copy / "forecast-run"), str(usage), "--out", str(out)]) == 0
    written = pl.read_csv(copy / "forecast-run/forecast.csv")["q0.95"]
    assert pl.read_csv(out)["q0.95"].to_list() == pytest.approx(written.to_list(), rel=1e-4)
