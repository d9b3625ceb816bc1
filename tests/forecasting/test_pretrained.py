"""Chronos-2 joins the blend. A tiny model with random weights stands in for the real one."""

import shutil
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from panels import fit, noise, panel
from safetensors.numpy import load_file, save_file
from scipy import stats

from tailwise import DataError, load
from tailwise.forecasting.pretrained import Chronos, load_pipeline
from tailwise.scores import LEVELS

pytestmark = pytest.mark.slow  # Importing transformers takes longer than all the rest.

HISTORY = panel(100 + 20 * np.sin(np.pi * np.arange(48) / 6) + noise(20, 48))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    chronos = pytest.importorskip("chronos.chronos2")
    patches = {"input_patch_size": 16, "input_patch_stride": 16, "output_patch_size": 16}
    config = chronos.Chronos2CoreConfig(
        d_model=8,
        d_kv=4,
        d_ff=8,
        num_layers=1,
        num_heads=2,
        chronos_config={
            "context_length": 64,
            "use_reg_token": True,
            "quantiles": list(LEVELS),
            **patches,
        },
    )
    folder = tmp_path_factory.mktemp("chronos")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        chronos.Chronos2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return fit(HISTORY, 3, pretrained=folder)


def test_the_forecast_is_the_weighted_mean_of_ours_and_the_pretrained_one(folder, model):
    from chronos import Chronos2Pipeline

    series = list(torch.tensor(HISTORY["y"].to_numpy().reshape(20, 48), dtype=torch.float32))
    pipeline = Chronos2Pipeline.from_pretrained(folder)
    theirs = torch.cat(pipeline.predict(series, 3, cross_learning=True)).mT.numpy()
    ours, weight = fit(HISTORY, 3).predict().distribution.median(), model.weights_[str(folder)]
    expected = (1 - weight) * ours + weight * np.median(theirs, axis=2).ravel()
    assert_allclose(model.predict().distribution.median(), expected, rtol=1e-4)


def test_a_useless_pretrained_model_gets_little_weight(folder, model):
    assert model.weights_[str(folder)] < 0.1


def test_it_is_saved_by_name(model, tmp_path):
    model.save(tmp_path / "model.tailwise")
    assert_array_equal(load(tmp_path).predict().sample_paths(3), model.predict().sample_paths(3))


def test_changed_weights_are_refused(folder, tmp_path):
    own = shutil.copytree(folder, tmp_path / "weights")
    fit(HISTORY[:48], 3, pretrained=own).save(tmp_path / "model.tailwise")
    weights = load_file(own / "model.safetensors")
    save_file({name: 2 * value for name, value in weights.items()}, own / "model.safetensors")
    load_pipeline.cache_clear()
    with pytest.raises(DataError, match="not those that this model was fitted with"):
        load(tmp_path).predict()


def test_it_is_given_the_known_covariates_and_no_later_origin_beside_an_earlier(folder):
    price = noise(20, 51, seed=1)
    whole = panel(100 + 5 * price + noise(20, 51), price=price)
    is_past = whole["ds"] < whole["ds"][48]
    pipeline = load_pipeline(str(folder), Chronos.named(str(folder)).revision)
    with mock.patch.object(pipeline, "predict", wraps=pipeline.predict) as predict:
        model = fit(whole.filter(is_past), 3, pretrained=folder, known_cols=["price"])
        chronos, fitted = model.model_.model.members[-1], model.model_
        fitted.model.pipeline.weights[:] = [member is chronos for member in fitted.model.members]
        model.predict(future=whole.filter(~is_past).drop("y"))
    calls = [call.args[0] for call in predict.call_args_list]
    assert all(len({len(given["target"]) for given in inputs}) == 1 for inputs in calls)
    coming = np.array([given["future_covariates"]["0"] for given in calls[-1]])
    assert stats.spearmanr(coming.ravel(), price[:, 48:].ravel()).statistic == pytest.approx(1)


def test_a_folder_without_a_model_is_named(folder, tmp_path):
    with pytest.raises(DataError, match="could not be loaded"):
        fit(HISTORY, pretrained=tmp_path)
