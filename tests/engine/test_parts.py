"""The default model's stages, each against an independent oracle."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.linear_model import Ridge

from tailwise import DataError
from tailwise.distribution import SCORES
from tailwise.engine.calibration import Calibration
from tailwise.engine.mixture import Mixture
from tailwise.engine.optimiser import Optimiser
from tailwise.engine.ridge import fit_ridge
from tailwise.engine.support import Support
from tailwise.engine.trainer import Schedule, train
from tailwise.engine.transform import Transform

SEEDS = st.integers(0, 2**31)


@given(SEEDS)
def test_a_mixtures_knots_are_its_quantiles(seed):
    rng = np.random.default_rng(seed)
    weights, means, stds = rng.dirichlet([2] * 4), rng.normal(0, 2, 4), rng.lognormal(0, 0.7, 4)
    parts = (torch.tensor(part)[None, :, None] for part in (np.log(weights), means, np.log(stds)))
    knots = Mixture(*parts).quantiles(torch.tensor(SCORES)[None])[0, 0].numpy()
    scores = special.ndtri(stats.norm.cdf(knots[:, None], means, stds) @ weights)
    assert_allclose(scores, SCORES, atol=0.1)  # The error of interpolating between probes.


@given(SEEDS, st.sampled_from([-1e6, 0, 1, 1e9]))
def test_a_transform_is_undone_by_its_inverse(seed, offset):
    y = offset + np.random.default_rng(seed).lognormal(0, 2, 300)
    transform = Transform.likeliest(y, np.full(300, np.median(y)))
    assert_allclose(transform.inverse(transform.forward(y)), y, rtol=1e-9, atol=1e-6)


def test_ridge_predicts_each_fold_from_the_others():
    rng = np.random.default_rng(0)
    x, weights, folds = rng.normal(size=(600, 4)), rng.uniform(size=600), np.arange(600) % 3
    y = x @ [1, -1, 0.5, 0] + rng.normal(0, 0.01, 600)
    oracle = Ridge(alpha=3).fit(x[folds > 0], y[folds > 0], weights[folds > 0])
    held_out = fit_ridge(x, y, weights, folds)[1]
    assert_allclose(held_out[folds == 0], oracle.predict(x[folds == 0]), atol=1e-4)


def test_calibration_repairs_bands_that_are_too_narrow():
    outcomes = np.random.default_rng(0).normal(0, 1.2, 20_000)
    zeros = np.zeros(20_000)
    repaired = Calibration.fit(outcomes, zeros, zeros + 1, zeros[:1], zeros[:0]).scores[0]
    within = np.abs(SCORES) < 2.4
    assert_allclose(repaired[within], 1.2 * SCORES[within], atol=0.08)


def test_support_finds_zeros_caps_and_grids():
    rng = np.random.default_rng(0)
    capped = Support.of(np.clip(rng.normal(1, 1, 1000), 0, 2.5))
    assert (list(capped.atoms), capped.lower, capped.upper, capped.step) == ([0, 2.5], 0, 2.5, 0)
    counts = Support.of(0.5 * rng.poisson(6, 1000))
    assert (len(counts.atoms), counts.step) == (0, 0.5)
    ratings = Support.of(rng.integers(1, 6, 1000).astype(float))
    assert (ratings.lower, ratings.upper, counts.upper) == (1, 5, np.inf)
    assert Support.of(rng.normal(size=1000)).lower == -np.inf


def test_the_optimiser_steps_as_adamw_does():
    generator = torch.Generator().manual_seed(0)
    ours = torch.randn(3, 4, generator=generator)
    theirs = ours.clone().requires_grad_()
    optimiser = Optimiser([ours], weight_decay=0.1)
    oracle = torch.optim.AdamW([theirs], lr=0.01, betas=(0.9, 0.97), weight_decay=0.1)
    for _ in range(20):
        theirs.grad = torch.randn(3, 4, generator=generator)
        oracle.step()
        optimiser.step([theirs.grad], 0.01, max_norm=100)
    assert_allclose(ours, theirs.detach(), atol=1e-5)


def train_towards(goal, held_out_goal):
    module = torch.nn.ParameterDict({"value": torch.zeros(1)})
    curve = train(
        module,
        lambda rows: (module["value"] - goal).square().sum(),
        lambda: (module["value"] - held_out_goal).square().sum(),
        n_rows=10,
        schedule=Schedule(5, 0.05, max_epochs=99, patience=3, anneal=False),
        generator=torch.Generator().manual_seed(0),
    )
    return module["value"].item(), curve


def test_the_trainer_stops_early_and_restores_the_best_weights():
    value, curve = train_towards(10.0, held_out_goal=1.0)
    assert abs(value - 1) < 0.05  # An epoch moves it by 0.1.
    assert len(curve.train_loss) == len(curve.grad_norm) == curve.best_epoch + 3
    assert np.argmin(curve.held_out_loss) + 1 == curve.best_epoch


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(DataError, match="not finite in epoch 1"):
        train_towards(np.inf, held_out_goal=1.0)
