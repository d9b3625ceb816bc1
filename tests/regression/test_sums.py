import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from tailwise.distribution import SCORES, Curve, Distribution
from tailwise.regression.shared_error import spreads_of
from tailwise.regression.sums import draw_sums

N_DRAWS = 2**14
LEVELS = np.array([0.01, 0.05, 0.5, 0.95, 0.99])


def gamma_rows(shapes):
    knots = stats.gamma.ppf(special.ndtr(SCORES), np.asarray(shapes)[:, None])
    return Distribution.from_curve(Curve.through(knots, lower=0))


def sums_of(rows, groups):
    return draw_sums(rows, spreads_of(rows), groups, N_DRAWS, np.random.default_rng(0))


def assert_at_levels(chances):
    # Four standard errors of a share among the draws, and a little for the rows' interpolation.
    tolerance = 4 * np.sqrt(LEVELS * (1 - LEVELS) / N_DRAWS) + 0.02 * np.minimum(LEVELS, 1 - LEVELS)
    assert (np.abs(chances - LEVELS) < tolerance).all(), chances


@pytest.mark.parametrize("n_rows", [1, 5, 100, 1000])
def test_sums_of_gammas_follow_the_gamma_of_the_summed_shapes(n_rows):
    shapes = np.random.default_rng(1).uniform(1, 4, n_rows)
    rows = gamma_rows(shapes)
    # Interpolation moves each row's mean by about 0.1%, which a long sum would magnify.
    draws = sums_of(rows, np.zeros(n_rows, int))[0] + shapes.sum() - rows.mean().sum()
    assert_at_levels(stats.gamma.cdf(np.quantile(draws, LEVELS), shapes.sum()))


def test_rare_claims_add_up_to_a_binomial_mixture():
    n_rows, chance = 500, 0.01
    sizes = gamma_rows(np.full(n_rows, 2.0))
    rows = Distribution(sizes.curve, np.zeros((n_rows, 1)), np.full((n_rows, 1), 1 - chance))
    draws = sums_of(rows, np.zeros(n_rows, int))[0]
    counts = np.arange(1, 40)[:, None]
    given_count = stats.gamma.cdf(np.quantile(draws, LEVELS), 2 * counts)
    none = (1 - chance) ** n_rows
    assert_at_levels(none + (stats.binom.pmf(counts, n_rows, chance) * given_count).sum(axis=0))
    assert np.mean(np.abs(draws) < 1e-9) == pytest.approx(none, abs=0.003)


def test_one_huge_row_keeps_its_own_shape_among_many_small_ones():
    scales = np.r_[1e6, np.ones(300)]
    draws = sums_of(gamma_rows(np.ones(301)).scaled(scales), np.zeros(301, int))[0]
    assert_at_levels(stats.expon.cdf(np.quantile(draws, LEVELS), loc=300, scale=1e6))


def test_groups_are_summed_apart():
    groups = np.arange(90) % 3
    draws = sums_of(gamma_rows(1.0 + groups), groups)
    assert_allclose(draws.mean(axis=1), [30, 60, 90], rtol=0.005)
    assert_allclose(np.corrcoef(draws), np.eye(3), atol=4 / np.sqrt(N_DRAWS))
