"""Quantiles that few rows reach, against each simulation's law."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from tables import fit, real_table, seeds

from tailwise.engine.pareto import SHAPES, ParetoPosterior


def spliced(u):
    """A lognormal body, and a Pareto tail of index 1.5 from its 95% quantile."""
    return np.exp(8 + special.ndtri(np.minimum(u, 0.95))) * np.maximum(0.05 / (1 - u), 1) ** (2 / 3)


@pytest.mark.parametrize("shape", [-0.3, 0.05, 0.6])
def test_the_posterior_is_near_the_maximum_likelihood(shape):
    excesses = stats.genpareto.rvs(shape, scale=7, size=4000, random_state=0)
    found, _, scale = stats.genpareto.fit(excesses, floc=0)
    posterior = ParetoPosterior.fit(excesses, np.ones(4000))
    assert posterior.chances.sum(axis=1) @ SHAPES == pytest.approx(found, abs=0.015)
    depths = np.array([1.0, 4.0])
    assert_allclose(
        posterior.excess_at(depths),
        stats.genpareto.isf(np.exp(-depths), found, 0, scale),
        rtol=0.03,
    )


def test_few_excesses_give_a_further_quantile_than_their_best_shape_would():
    excesses = stats.expon.ppf((np.arange(20) + 0.5) / 20)
    assert ParetoPosterior.fit(excesses, np.ones(20)).excess_at(np.array([7.0])) > 1.5 * 7


@seeds
@pytest.mark.parametrize(
    ("law", "shape", "tolerance"),
    # A tolerance is about two standard errors of the fit, or the error of the rarest rows' scales.
    [(stats.pareto(2.5), 0.4, 0.4), (stats.norm(10), -0.1, 0.1), (stats.uniform(), -0.9, 0.1)],
)
def test_the_far_tail_is_that_of_the_law(law, shape, tolerance, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(20_200, 2))
    scale = np.exp(0.5 * x[:, 0])
    model = fit(x[200:], scale[200:] * law.rvs(20_000, random_state=rng))
    errors = np.log(
        model.predict_distribution(x[:200]).quantile(0.9999) / scale[:200] / law.ppf(0.9999)
    )
    assert abs(np.median(errors)) < tolerance
    # Errors in the learned scales make a light tail's excesses look a little heavier.
    assert (
        model.tail_.shape_low < 0.4 < model.tail_.shape_high
        if shape > 0
        else model.tail_.shape < 0.3
    )


@seeds
def test_a_signed_target_gets_a_tail_on_each_side(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(20_000, 1))
    predicted = fit(x, rng.normal(size=20_000) - rng.pareto(2, 20_000)).predict_distribution(x[:99])
    low, high = np.median(predicted.quantile([0.0001, 0.9999]), axis=0)
    assert 60 < -low < 165  # The truth is 99, and is known to about a quarter.
    assert 2.9 < high < 4.2  # The truth is 3.4.


@pytest.mark.slow
def test_a_high_layer_is_priced_without_bias_and_better_than_by_its_own_claims():
    edge, ours, burning = spliced(0.95), [], []
    truth = 0.05 * edge**1.5 * 2 * (2e5**-0.5 - 1e6**-0.5)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(30_000, 1)), spliced(rng.random(30_000))
        predicted = fit(x, y).predict_distribution(x[:500])
        ours.append(
            (predicted.expected_excess(2e5) - predicted.expected_excess(1e6)).mean() / truth
        )
        burning.append(np.clip(y - 2e5, 0, 8e5).mean() / truth)
    assert np.mean(ours) == pytest.approx(1, abs=0.15)  # Over two standard errors.
    assert np.abs(np.log(ours)).mean() < np.abs(np.log(burning)).mean()


def test_a_real_heavy_tail_adds_up_to_its_total(shared_data):
    x, y = real_table(shared_data, "fremtpl2_severity")
    model = fit(x, y)
    # The largest claim alone is 7% of the total.
    assert_allclose(model.predict(x).sum(), y.sum(), rtol=0.07)
    assert not [note for note in model.notes_ if "far past" in note]
