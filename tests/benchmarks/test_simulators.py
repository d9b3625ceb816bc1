import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks.simulators import SIMULATORS
from benchmarks.simulators.truth import Draw

LEVELS = np.array([0.1, 0.5, 0.9, 0.99])


@pytest.mark.parametrize("name", SIMULATORS)
def test_outcomes_follow_the_stated_distribution(name):
    rng = np.random.default_rng(0)
    draw = SIMULATORS[name][0](20_000, rng)
    # Ranks are drawn within each jump of the distribution function, so they are uniform.
    ranks = rng.uniform(draw.cdf(draw.y - 1e-6), draw.cdf(draw.y))
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3
    assert (ranks > 0.99).mean() == pytest.approx(0.01, abs=0.0025)  # 3.5 standard errors


@pytest.mark.parametrize("law", [stats.lomax(3.0, scale=100), stats.nbinom(3, 0.2)])
def test_excess_pinball_matches_a_long_simulation(law):
    draw = Draw(pd.DataFrame(), np.zeros(1), law.cdf)
    truth = law.ppf(LEVELS)
    guess = truth * [0.2, 1.5, 0.7, 1.6]
    y = law.ppf((np.arange(20_000) + 0.5) / 20_000)[:, None]

    def loss(q):
        return np.maximum(LEVELS * (y - q), (LEVELS - 1) * (y - q)).mean(axis=0)

    assert_allclose(draw.quantile(LEVELS)[0], truth, rtol=1e-9)
    assert_allclose(
        draw.excess_pinball(guess[None], LEVELS)[0], loss(guess) - loss(truth), rtol=0.01
    )
