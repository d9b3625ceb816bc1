import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tailwise import scores


def test_without_ties_coverage_counts_the_outcomes_inside_the_band():
    y = np.random.default_rng(0).normal(0, 1.5, 500)
    ranks = scores.Ranks(stats.norm.cdf(y), stats.norm.sf(y))
    assert_array_equal(ranks.covered(0.9), np.abs(y) < stats.norm.ppf(0.95))
    assert_array_equal(ranks.exceeded(0.99), y > stats.norm.ppf(0.99))


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_a_true_model_of_counts_covers_exactly_its_level(level):
    counts, truth = np.arange(30), stats.poisson(0.07)
    ranks = scores.Ranks(truth.cdf(counts - 1), truth.sf(counts))
    assert_allclose(truth.pmf(counts) @ ranks.covered(level), level)
    assert_allclose(truth.pmf(counts) @ ranks.exceeded(level), 1 - level)
