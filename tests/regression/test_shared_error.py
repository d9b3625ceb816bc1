"""Known errors are put into held-out rows, and the variance of sums must find them."""

import numpy as np
import pytest

from tailwise.distribution import SCORES, Curve, Distribution
from tailwise.engine.dataset import Dataset, Fitted, Rows
from tailwise.regression.shared_error import SharedError, spreads_of

N_ROWS = 8000


def normal_rows(means):
    return Distribution.from_curve(Curve.through(means[:, None] + SCORES))


def learn(shared_part, x=None, n_categories=(0,), **dependence):
    """Every row is predicted as a standard normal, and is off by ``shared_part`` as well."""
    noise = np.random.default_rng(1).standard_normal(N_ROWS)
    y = shared_part + noise - noise.mean()
    x = np.zeros((N_ROWS, 1)) if x is None else x
    rows, index = Rows(x.astype(np.float32)), np.arange(N_ROWS)
    sample = Dataset(rows, y, np.ones(N_ROWS), index % 4, n_categories, **dependence)
    fitted = Fitted(None, index, lambda some: normal_rows(np.zeros(len(some))))
    return SharedError.fit(sample, fitted)


def portfolio(n_rows, value=0):
    """Return the features, spreads and group numbers of one group of like rows."""
    spreads = spreads_of(normal_rows(np.zeros(n_rows)))
    return np.full((n_rows, 1), value, np.float32), spreads, np.zeros(n_rows, int)


def test_the_level_is_as_uncertain_as_the_mean_of_the_training_rows():
    variance = learn(0).variance(*portfolio(1000))
    assert variance == pytest.approx(1000**2 / N_ROWS, rel=0.05)


def test_a_single_row_gains_nothing():
    assert learn(0.3).variance(*portfolio(1)) == 0


def test_a_bias_of_all_rows_counts_in_full():
    assert np.sqrt(learn(0.3).variance(*portfolio(1000))) == pytest.approx(300, rel=0.1)


def test_errors_of_categories_count_only_where_a_portfolio_is_concentrated():
    codes = np.arange(N_ROWS) % 40
    shared = learn(np.where(codes % 2, 0.5, -0.5), codes[:, None], (40,))
    x, spreads, groups = portfolio(400, value=7)
    assert np.sqrt(shared.variance(x, spreads, groups)) == pytest.approx(400 * 0.5, rel=0.1)
    like_training = (np.arange(400) % 40).astype(np.float32)[:, None]
    assert np.sqrt(shared.variance(like_training, spreads, groups)) < 400 * 0.03


def test_rows_of_one_customer_move_together():
    customers = np.arange(N_ROWS) // 10
    shared = learn(np.where(customers % 2, 0.5, -0.5), clusters=customers)
    together = shared.variance(*portfolio(20), clusters=np.zeros(20, int))
    apart = shared.variance(*portfolio(20), clusters=np.arange(20))
    assert together - apart == pytest.approx(20 * 19 * 0.5**2, rel=0.1)
