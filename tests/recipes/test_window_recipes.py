"""The recipes as users meet them, through ``TailForecaster``."""

import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose

from tailwise import DataError, TailForecaster, load
from tailwise.registry.models import model_names

HORIZON, N_STEPS, N_SERIES = 4, 64, 20
SIZES = 10.0 ** np.linspace(1, 4, N_SERIES)[:, None]
CYCLE = 1 + 0.5 * np.cos(np.arange(N_STEPS) * np.pi / 2)
VALUES = SIZES * CYCLE * np.random.default_rng(0).normal(1, 0.05, (N_SERIES, N_STEPS))
HISTORY = pl.DataFrame(
    {
        "unique_id": np.arange(N_SERIES).repeat(N_STEPS),
        "ds": np.tile(np.arange(N_STEPS), N_SERIES),
        "y": VALUES.ravel(),
    }
)
TRUE_MEAN = (SIZES * CYCLE[:HORIZON]).ravel()
LOSS_OF = {"lstm": "huber", "transformer": torch.nn.L1Loss(), "hybrid": "stretched_mse"}


def fit(history=HISTORY, **settings):
    return TailForecaster(HORIZON, season=4, random_state=0, **settings).fit(history)


@pytest.fixture(scope="module", params=model_names("panel", "recipe"))
def fitted(request):
    return fit(model=request.param, loss=LOSS_OF.get(request.param))


def test_the_point_beats_the_last_season(fitted):
    error = np.abs(fitted.predict().point / TRUE_MEAN - 1).mean()
    assert error < 0.75 * np.abs(VALUES[:, -HORIZON:].ravel() / TRUE_MEAN - 1).mean()


def test_the_bands_hold_the_true_distribution(fitted):
    bounds = (np.array(fitted.predict().distribution.interval(0.9)) / TRUE_MEAN - 1) / 0.05
    low, high = torch.special.ndtr(torch.tensor(bounds))
    assert (high - low).mean().item() == pytest.approx(0.9, abs=0.05)


def test_a_saved_model_forecasts_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "model.tailwise")
    loaded = load(tmp_path / "model.tailwise")
    assert_allclose(loaded.predict().point, fitted.predict().point, rtol=1e-12)


def test_a_series_that_turns_negative_is_not_held_at_zero(fitted):
    forecast = fitted.predict(HISTORY.with_columns(y=-pl.col("y")))
    assert_allclose(forecast.point, -TRUE_MEAN, rtol=0.3)
    assert_allclose(forecast.distribution.median(), -TRUE_MEAN, rtol=0.3)


def test_temporal_weights_say_which_steps_count():
    # Weighing only the outcomes above their mean leads to the mean of those: 0.8 deviations up.
    history = HISTORY.with_columns(counts=1.0 * (VALUES > SIZES * CYCLE).ravel())
    loss = {"name": "stretched_mse", "base_weight": 0.01}
    point = fit(history, model="xgboost", loss=loss, weight_col="counts").predict().point
    assert (point / TRUE_MEAN).mean() == pytest.approx(1.04, abs=0.01)


def test_trees_refuse_a_loss_that_they_cannot_show_the_targets_units():
    with pytest.raises(DataError, match="your own are lstm, transformer, hybrid"):
        fit(model="xgboost", loss=torch.nn.L1Loss())
