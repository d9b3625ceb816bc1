"""The study's tables, from figures whose answer can be worked out by hand."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from benchmarks.which_loss.arms import ARMS
from benchmarks.which_loss.sets import REAL, Split
from benchmarks.which_loss.summary import ERRORS, by_kind, seed_means
from tailwise import TailRegressor
from tailwise.datasets import make_prices


def test_arms_are_compared_with_mse_on_the_same_set_and_seed():
    fits = [
        ("a", 0, "MSE", 1), ("a", 0, "Huber", 2), ("b", 0, "MSE", 10), ("b", 0, "Huber", 80),
        ("a", 1, "MSE", 3), ("a", 1, "Huber", 3), ("b", 1, "MSE", 5), ("b", 1, "Huber", 20),
    ]  # fmt: skip
    results = pd.DataFrame(
        {"set": name, "seed": seed, "arm": arm, **dict.fromkeys(ERRORS, error)}
        for name, seed, arm, error in fits
    )
    huber = by_kind(results)[REAL].query("arm == 'Huber'")
    # The geometric means are 4 and 2, and Student's t for one degree of freedom is 12.706.
    assert_allclose(seed_means(huber, "rmse_ratio"), (3, 12.706), rtol=1e-4)


def test_the_studys_network_is_the_estimators():
    sales = make_prices(24, random_state=0)
    split = Split(sales.X, sales.y, sales.X, sales.y, np.inf)
    model = TailRegressor(model="mlp", loss="huber", random_state=1, device="cpu")
    expected = model.fit(sales.X, sales.y).predict(sales.X)
    assert_allclose(ARMS["Huber"](split, 1).points[""], expected, rtol=1e-4)
