"""Each loss leads a recipe to the point that theory gives it, on two groups with known laws."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import optimize, stats

from tailwise import DataError, losses
from tailwise.engine.dataset import Dataset, Rows, Settings
from tailwise.recipes.recipe import with_delta
from tailwise.recipes.task import Task
from tailwise.registry.models import MODELS

N_ROWS = 4000
GROUPS = Rows(np.array([[0], [1]], np.float32))
GROUP = np.arange(N_ROWS) % 2
# Each group's outcomes are evenly spaced quantiles of its law, so that no draw is lucky.
OUTCOMES = stats.lognorm.ppf((np.arange(N_ROWS // 2) + 0.5) / (N_ROWS // 2), 0.6)
SIZES = np.array([1e6, 2e6])
SAMPLE = Dataset(
    GROUPS[GROUP],
    SIZES[GROUP] * OUTCOMES.repeat(2),
    np.ones(N_ROWS),
    np.arange(N_ROWS) // 2 % 4,
    (0,),
)
# Learners stop when the loss is within about 0.3% of its least. The mean is 20% above the median.
RTOL = 0.04


def learn(model, sample=SAMPLE, rows=GROUPS, **settings):
    """Return the recipe's points and its task, without fitting bands."""
    task = with_delta(
        MODELS[model].function("table"), Task.of(sample, Settings(model=model, **settings))
    )
    return task.scaling.restore(
        rows, MODELS[model].function("table")(task).predictor.predict(rows)
    ), task


def best_points(loss):
    """Minimise ``loss(point, outcomes)`` for each group."""
    return [
        optimize.minimize_scalar(lambda p, y=size * OUTCOMES: loss(p, y).mean(), bounds=(1, 1e7)).x
        for size in SIZES
    ]


def huber(p, y, delta=4e5):
    return np.where(abs(p - y) < delta, (p - y) ** 2 / 2, delta * (abs(p - y) - delta / 2))


def stretched(p, y):
    return (1 + abs(y - SAMPLE.y.mean()) / SAMPLE.y.mean()) * (p - y) ** 2


def percentage(p, y):
    return abs(p - y) / y


CASES = {
    "mse": ({}, lambda p, y: (p - y) ** 2),
    "mae": ({"loss": "mae"}, lambda p, y: abs(p - y)),
    "huber": ({"loss": "huber", "delta": 4e5}, huber),
    "log_cosh": ({"loss": losses.LogCoshLoss(4e5)}, lambda p, y: np.log(np.cosh((p - y) / 4e5))),
    "quantile": (
        {"loss": "quantile", "quantile": 0.9},
        lambda p, y: np.maximum(0.9 * (y - p), 0.1 * (p - y)),
    ),
    "stretched": ({"loss": {"name": "stretched_mse", "stretch_factor": 2}}, stretched),
    "huber_object_at_its_defaults": ({"loss": losses.HuberLoss()}, lambda p, y: abs(p - y)),
    "torch_huber": ({"loss": torch.nn.HuberLoss(delta=4e5)}, huber),
    "own_row_losses": ({"loss": percentage}, percentage),
    "own_logarithm": (
        {"loss": lambda p, y: (p.log() + y / p).sum()},
        lambda p, y: np.log(p) + y / p,
    ),
}


SLOW_MLP = pytest.param("mlp", marks=pytest.mark.slow)


@pytest.mark.parametrize("model", [SLOW_MLP, "xgboost"])
@pytest.mark.parametrize("case", CASES)
def test_a_recipe_finds_the_best_point_of_its_loss(model, case):
    settings, formula = CASES[case]
    assert_allclose(learn(model, **settings)[0], best_points(formula), rtol=RTOL)


@pytest.mark.parametrize(
    ("model", "case"),
    [
        ("mlp", "quantile"),
        ("mlp", "huber_object_at_its_defaults"),
        ("hybrid", "own_logarithm"),
        ("regimes", "stretched"),
    ],
)
def test_so_do_the_other_recipes(model, case):
    settings, formula = CASES[case]
    assert_allclose(learn(model, **settings)[0], best_points(formula), rtol=RTOL)


def test_delta_defaults_to_one_and_a_half_median_errors():
    errors = SAMPLE.y - (SIZES * OUTCOMES.mean())[GROUP]
    task = with_delta(MODELS["mlp"].function("table"), Task.of(SAMPLE, Settings(loss="huber")))
    assert task.delta * task.usual_size == pytest.approx(1.5 * np.median(abs(errors)), rel=RTOL)


@pytest.mark.parametrize("loss", ["density_weighted", "balanced_mse"])
def test_losses_for_rare_targets_pull_towards_them(loss):
    assert learn("mlp", loss=loss)[0][1] > 1.1 * SIZES[1] * OUTCOMES.mean()


@pytest.mark.parametrize("model", [SLOW_MLP, "xgboost"])
@pytest.mark.parametrize("loss", ["mse", torch.nn.MSELoss()], ids=["ours", "own"])
def test_row_weights_count(model, loss):
    found, _ = learn(model, replace(SAMPLE, weights=1 / OUTCOMES.repeat(2)), loss=loss)
    assert_allclose(found, SIZES * stats.hmean(OUTCOMES), rtol=RTOL)


def test_trees_start_from_the_weighted_best_constant_of_an_own_loss():
    blind = replace(SAMPLE, rows=GROUPS[0 * GROUP], weights=1 / SAMPLE.y)
    found, _ = learn("xgboost", blind, loss=torch.nn.MSELoss())
    assert_allclose(found, stats.hmean(SAMPLE.y), rtol=RTOL)


def test_a_loss_that_leaves_no_row_any_weight_weighs_them_alike():
    loss = {"name": "stretched_mse", "base_weight": 0}
    found, _ = learn("xgboost", replace(SAMPLE, recency=np.zeros(N_ROWS)), loss=loss)
    assert_allclose(found, SIZES * OUTCOMES.mean(), rtol=RTOL)


def test_the_point_is_proportional_to_exposure():
    exposure = np.random.default_rng(0).uniform(0.5, 1, N_ROWS)
    sample = replace(SAMPLE, rows=replace(SAMPLE.rows, exposure=exposure), y=SAMPLE.y * exposure)
    found, _ = learn("xgboost", sample, replace(GROUPS, exposure=np.array([2, 0.5])))
    assert_allclose(found, SIZES * OUTCOMES.mean() * [2, 0.5], rtol=RTOL)


@pytest.mark.parametrize("model", [SLOW_MLP, "xgboost"])
def test_a_narrow_band_far_from_zero_is_learned_as_well_as_near_it(model):
    near, far = (
        learn(model, replace(SAMPLE, y=offset + SAMPLE.y / 1e6), loss="huber")[0] - offset
        for offset in (0, 5e8)
    )
    assert_allclose(far, near, rtol=0.01)


@pytest.mark.parametrize("model", ["mlp", "xgboost"])
def test_a_loss_that_is_not_finite_is_named_as_the_cause(model):
    with pytest.raises(DataError, match="not finite"):
        learn(model, loss=lambda p, y: (p - y).square() * (1e6 - y).sqrt())
