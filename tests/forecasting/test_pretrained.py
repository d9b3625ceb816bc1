"""Chronos-2 joins the blend. A tiny model with random weights stands in for the real one."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from panels import fit, noise, panel

from tailwise import DataError, load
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
    theirs = torch.cat(Chronos2Pipeline.from_pretrained(folder).predict(series, 3)).mT.numpy()
    ours, weight = fit(HISTORY, 3).predict().distribution.median(), model.weights_[str(folder)]
    expected = (1 - weight) * ours + weight * np.median(theirs, axis=2).ravel()
    assert_allclose(model.predict().distribution.median(), expected, rtol=1e-4)


def test_a_useless_pretrained_model_gets_little_weight(folder, model):
    assert model.weights_[str(folder)] < 0.1


def test_it_is_saved_by_name(model, tmp_path):
    model.save(tmp_path / "model.tailwise")
    assert_array_equal(load(tmp_path).predict().sample_paths(3), model.predict().sample_paths(3))


def test_a_folder_without_a_model_is_named(folder, tmp_path):
    with pytest.raises(DataError, match="could not be loaded"):
        fit(HISTORY, pretrained=tmp_path)
