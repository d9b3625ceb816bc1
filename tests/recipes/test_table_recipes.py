"""The recipes as users meet them, through ``TailRegressor``."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from tailwise import DataError, TailRegressor, load, losses
from tailwise.datasets import make_claims, make_prices
from tailwise.recipes.glm import choose_family
from tailwise.registry.losses import LOSSES
from tailwise.registry.models import MODELS, model_names

TRAIN, TEST = make_prices(4000, random_state=0), make_prices(3000, random_state=1)
LOSS_OF = {
    "mlp": losses.HuberLoss(delta=1e5),
    "xgboost": losses.DensityWeightedLoss(TRAIN.y, power=0.1),
    "hybrid": lambda prediction, target: (prediction - target).abs(),
}


@pytest.fixture(scope="module", params=[*model_names("table", "recipe"), "glm"])
def fitted(request):
    model = TailRegressor(model=request.param, loss=LOSS_OF.get(request.param), random_state=0)
    return clone(model).fit(TRAIN.X, TRAIN.y)


def test_the_point_is_near_the_true_mean(fitted):
    # A constant misses the true mean by 38%, and the true median by 5%.
    assert np.abs(fitted.predict(TEST.X) / TEST.mean - 1).mean() < 0.08


def test_the_bands_are_calibrated(fitted):
    low, high = fitted.predict_distribution(TEST.X).interval(0.9)
    # Three standard errors, for 1,000 held-out rows and 3,000 test rows.
    assert ((low < TEST.y) & (high > TEST.y)).mean() == pytest.approx(0.9, abs=0.033)


def test_no_row_depends_on_its_batch(fitted):
    singly = [fitted.predict(TEST.X[row : row + 1])[0] for row in range(3)]
    assert_allclose(singly, fitted.predict(TEST.X)[:3], rtol=1e-9)


def test_a_saved_model_predicts_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "model.tailwise")
    loaded, rows = load(tmp_path / "model.tailwise"), TEST.X[:50]
    assert_array_equal(loaded.predict(rows), fitted.predict(rows))
    assert_array_equal(*(model.predict(rows, point="median") for model in (loaded, fitted)))
    assert str(loaded.loss) == str(fitted.loss)


@pytest.mark.slow
def test_a_loss_object_loads_in_a_new_process(tmp_path):
    model = TailRegressor(model="mlp", loss=losses.QuantileLoss(0.8))
    model.fit(TRAIN.X, TRAIN.y).save(tmp_path / "m")
    code = "import sys, tailwise; print(tailwise.load(sys.argv[1]).loss.quantile)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "m"]) == b"0.8\n"


def test_a_seed_fixes_the_network_and_leaves_the_global_generator_alone():
    before, rows = torch.get_rng_state(), TRAIN.X[:12]
    model = TailRegressor(model="mlp", random_state=3)
    assert_array_equal(*(model.fit(rows, TRAIN.y[:12]).predict(rows) for _ in range(2)))
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("model", [*model_names("table", "recipe"), "glm"])
def test_a_constant_target_is_predicted_exactly(model):
    loss = None if model == "glm" else "huber"
    found = TailRegressor(model=model, loss=loss).fit(TRAIN.X[:10], np.full(10, 5.0))
    assert_array_equal(found.predict(TEST.X[:3]), 5)


def test_the_glm_finds_the_coefficients_of_a_log_linear_mean():
    rng = np.random.default_rng(0)
    x = rng.choice([-1.0, 1.0], (4000, 2))
    y = rng.gamma(20, np.exp(7 + x @ [0.5, -0.2]) / 20)
    model = TailRegressor(model="glm", random_state=0).fit(x, y)
    assert_allclose(model.predict(x[:9]), np.exp(7 + x[:9] @ [0.5, -0.2]), rtol=0.02)
    assert "The GLM is gamma, with a log link." in model.notes_


@pytest.mark.parametrize(
    ("y", "family"),
    [
        (TRAIN.y, "gamma"),
        (TRAIN.y - 4e5, "normal"),
        (TRAIN.y + 5e9, "normal"),
        (np.maximum(TRAIN.y - 6e5, 0), "Tweedie (power 1.5)"),
        (TRAIN.y // 3e5, "Poisson"),
    ],
)
def test_the_family_suits_the_target(y, family):
    assert choose_family(y) == family


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "hubert"}, "loss must be one of mse, mae, huber"),
        ({"loss": losses.HuberLoss}, "or a loss object such as"),
        ({"loss": {"delta": 1}}, "loss must be one of"),
        ({"loss": {"name": "huber", "width": 1}}, "no argument 'width'. It takes delta"),
        ({"loss": {"name": "density_weighted", "power": -1}}, "power must be"),
        ({"loss": "huber", "delta": 0}, "delta must be a finite number above 0"),
        ({"loss": "quantile", "quantile": 90}, "below 1"),
        ({"delta": 1}, "delta belongs to the loss huber or log_cosh, but the loss is mse"),
        ({"loss": losses.HuberLoss(), "delta": 2}, "only once"),
        ({"loss": losses.MultiQuantileLoss([0.1, 0.9])}, "predicts one point"),
        ({"loss": lambda p, t: np.abs(p - t)}, "give a tensor that has a gradient"),
        ({"model": "xgboost", "loss": "balanced_mse"}, "take balanced_mse are mlp, hybrid"),
        ({"model": "regimes", "loss": "quantile"}, "It takes mse, mae, huber"),
        ({"model": "glm", "loss": "mse"}, "glm model takes no loss"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(DataError, match=message):
        TailRegressor(**{"model": "mlp", **settings}).fit(TRAIN.X, TRAIN.y)


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [10, 5000])
@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (model, loss)
        for model in [*model_names("table", "recipe"), "glm"]
        for loss in ([None] if model == "glm" else LOSSES)
        if loss not in MODELS[model].refuses
    ],
)
def test_every_pair_fits_claims_that_are_mostly_zero(model, loss, n_rows):
    claims = make_claims(n_rows, random_state=0)
    fitted = TailRegressor(model=model, loss=loss, exposure_col="exposure", random_state=0)
    point = fitted.fit(claims.X, claims.y).predict(claims.X)
    assert ((point >= 0) & (point < np.inf)).all()
    if n_rows > 10:
        chance = fitted.predict_distribution(claims.X).prob_above(0).mean()
        assert chance == pytest.approx((claims.y > 0).mean(), abs=0.02)
