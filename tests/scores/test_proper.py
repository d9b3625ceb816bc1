import numpy as np
import pytest
import scoringrules
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from tailwise import DataError, datasets, scores

Y = np.random.default_rng(0).normal(0, 2, 50)


def normal_quantiles(levels):
    return np.tile(stats.norm.ppf(levels), (len(Y), 1))


def test_pinball_matches_scikit_learn():
    levels = [0.1, 0.5, 0.99]
    quantiles = normal_quantiles(levels)
    expected = [mean_pinball_loss(Y, quantiles[:, i], alpha=a) for i, a in enumerate(levels)]
    assert_allclose(scores.pinball(Y, quantiles, levels).mean(axis=0), expected)


def test_crps_on_a_fine_grid_matches_the_closed_form():
    levels = (np.arange(2000) + 0.5) / 2000
    found = scores.crps(Y, normal_quantiles(levels), levels)
    # The grid ends 3.5 deviations out, and the midpoint rule errs by about its step.
    assert_allclose(found, scoringrules.crps_normal(Y, 0.0, 1.0), atol=1e-3)


def test_tail_score_is_the_same_from_a_distribution_and_from_its_quantiles():
    sales = datasets.make_prices(200, random_state=0)
    expected = np.mean(
        [mean_pinball_loss(sales.y, sales.quantile(a)[:, 0], alpha=a) for a in (0.9, 0.95, 0.99)]
    )
    assert_allclose(scores.tail_score(sales.y, sales).mean(), expected)
    assert_allclose(scores.tail_score(sales.y, sales.quantile(scores.LEVELS)).mean(), expected)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(scale=st.floats(1e-3, 1e6), offset=st.floats(-1e3, 1e3))
def test_scores_follow_the_units_of_the_target(scale, offset):
    quantiles = normal_quantiles(scores.LEVELS)
    for score in (scores.crps, scores.tail_score):
        moved = score(scale * Y + offset, scale * quantiles + offset)
        assert_allclose(moved, scale * score(Y, quantiles), rtol=1e-6)


def test_a_column_of_outcomes_is_not_broadcast():
    assert scores.pinball(Y[:, None], Y, 0.5).shape == Y.shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scores.crps([1, 2], [[1, 2], [3, 4]]), "own levels"),
        (lambda: scores.pinball([1, np.nan], [1, 1], 0.5), "row 2 is missing"),
        (lambda: scores.pinball([1, 1], [1, np.inf], 0.5), "index 1 holds"),
        (lambda: scores.pinball(["a"], [1], 0.5), "must hold numbers"),
        (lambda: scores.pinball([1], [1], 90), "between 0 and 1"),
        (lambda: scores.tail_score([1], [1], [0.5]), "0.9 or more"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(DataError, match=message):
        call()
