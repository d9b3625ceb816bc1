"""What a plan may hold. Everything else is refused before any work."""

import inspect
import re
from pathlib import Path

import pytest
from plans import write_plan

from tailwise import DataError, TailForecaster, TailRegressor
from tailwise.experiments import arguments, experiment
from tailwise.experiments.plan import ExperimentPlan
from tailwise.registry.losses import LOSS_ARGUMENTS, LOSSES

GRID = '[grid]\nmodel = ["glm"]\n'
HUBER = '[settings]\nmodel = "mlp"\nloss = "huber"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizn = 3\n" + GRID, "no 'horizn'. Did you mean 'horizon'?"),
        ('[gird]\nmodel = ["mlp"]', "no 'gird'. Did you mean 'grid'?"),
        ('[grid]\nlos = ["mse"]', "no 'los'. Did you mean 'loss'?"),
        ("[settings]\npresett = 'best'\n" + GRID, "Did you mean 'preset'?"),
        (HUBER + "[search]\ndetla = { min = 1, max = 2 }", "Did you mean 'delta'?"),
        (GRID + "[read]\ndorp = ['rooms']", "Did you mean 'drop'?"),
        (GRID + "[read]\nheader = 'one'", "header cannot be 'one'"),
        (GRID + "[accept]\ncoverage90 = { min = 0.8 }", "Did you mean 'coverage_90'?"),
        (GRID + "[accept]\ncrps = { maks = 1 }", "takes min and max, not 'maks'"),
        ('model = "mlp"\n' + GRID, "put 'model' under [settings]"),
        ('score = "mape"\n' + GRID, "score is 'mape'. Input should be 'crps' or 'tail_score'"),
        ("held_out = 1.5\n" + GRID, "held_out is 1.5"),
        ("n_trials = 5\n" + GRID, "n_trials is for a [search]"),
        ("", "needs a [grid] or a [search]"),
        (GRID + "[search]\nrandom_state = [1, 2]", "not both"),
        ('[grid]\nmodel = "mlp"', "model under [grid] must be a list"),
        ("[grid]\nmodel = []", "model under [grid] must be a list"),
        ("[grid]\nwindows = [[3]]", "'windows' is for forecasts"),
        ("[grid]\ntarget = [1]", "targets must be a list of columns"),
        ("[grid]\ntarget = ['prize']", "Did you mean 'price'?"),
        ("[grid]\nloss = ['mse']", "No trial would use 'loss'"),
        ("[grid]\nmodel = ['mlp']\ndelta = [1]", "the loss 'huber' or 'log_cosh'"),
        (HUBER + GRID, "'model' is both fixed and varied"),
        (HUBER + "[search]\ndelta = { min = 2, max = 1 }", "min must be below max"),
        (HUBER + "[search]\ndelta = { min = 0, max = 1, log = true }", "min must be above 0"),
        (HUBER + "[search]\ndelta = { low = 1, high = 2 }", "like { min = 0.1, max = 10"),
        ("[search]\nsplit_col = ['rooms', 'district']", "cannot be searched"),
        ("[search]\nhorizon = [1, 2]", "cannot be searched"),
        (f"[grid]\nrandom_state = {[*range(999)]}\nn_jobs = {[*range(99)]}", "Too many trials"),
        ("weight = 'district'\n" + GRID, "row 2"),
        ("[grid", "not valid TOML"),
    ],
    ids=lambda value: value[:40],
)
def test_a_faulty_plan_is_refused_before_any_work(tmp_path, text, message):
    said = []
    with pytest.raises(DataError, match=re.escape(message)):
        experiment(write_plan(tmp_path, text), progress=said.append)
    assert not said
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("model", "loss", "kept"),
    [
        ("default", "huber", {"pretrained"}),
        ("past_mean", "stretched_mse", set()),
        ("lstm", "huber", {"loss", "delta"}),
        ("lstm", "stretched_mse", {"loss", "weight_col", "prob_weight"}),
    ],
)
def test_a_trial_keeps_the_settings_that_its_model_takes(model, loss, kept):
    given = dict.fromkeys(["horizon", "pretrained", "delta", "weight_col", "prob_weight"], 1)
    found = arguments.applicable(given | {"model": model, "loss": loss})
    assert set(found) == {"horizon", "model", *kept}


def test_the_example_plans_are_valid():
    plans = [p for p in Path(__file__).parents[2].glob("examples/*.toml") if p.stem != "accept"]
    assert len([ExperimentPlan.from_file(plan) for plan in plans]) >= 3


def test_the_listed_settings_are_those_of_the_real_estimators_and_losses():
    def names(function):
        return set(inspect.signature(function).parameters)

    ours = LOSS_ARGUMENTS | {"target", "weight_col"}
    assert names(TailRegressor) - {"progress"} | ours == arguments.OF_A_TABLE
    assert names(TailForecaster) - {"progress", "target_col"} | ours == arguments.OF_A_PANEL
    learned = {"reduction", "targets", "prediction_mean", "target_mean", "target_size"}
    for entry in LOSSES.values():
        assert set(entry.arguments) == names(entry.load()) - learned
