"""Rows that come after the training data."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from tables import fit, holds, seeds

from tailwise import load

either_way = pytest.mark.parametrize("time_col", [None, "sold"])


def on_day(days):
    return np.datetime64("2018-01-01") + np.asarray(days).astype(int).astype("m8[D]")


def sales(rng, n, first, last, level):
    """Return rows from year ``first`` to ``last``, their prices, and their true means."""
    years, size = rng.uniform(first, last, n), rng.normal(size=n)
    built = on_day(-rng.integers(400, 20_000, n))
    x = pl.DataFrame({"sold": on_day(365.25 * years), "size": size, "built": built})
    median = 100 * np.exp(0.4 * size) * level(years)
    return x, median * rng.lognormal(0, 0.15, n), median * np.exp(0.15**2 / 2)


@seeds
@either_way
@pytest.mark.parametrize("growth", [1.1, 1.0])
def test_a_steady_trend_is_continued_and_none_is_invented(growth, time_col, seed):
    rng = np.random.default_rng(seed)
    model = fit(*sales(rng, 4000, 0, 4, lambda t: growth**t)[:2], time_col=time_col)
    assert model.trend_cols_ == (["sold"] if growth > 1 else [])
    for year in (4, 5):
        x, y, means = sales(rng, 3000, year, year + 1, lambda t: growth**t)
        predicted = model.predict_distribution(x)
        assert_allclose(predicted.mean().sum(), means.sum(), rtol=0.03)
        assert holds(predicted, y)


@seeds
@pytest.mark.parametrize("drift", [0, 0.002])
def test_a_signed_target_follows_its_trend_along_a_number(drift, seed):
    rng = np.random.default_rng(seed)
    x = pl.DataFrame({"day": np.arange(3000), "size": rng.normal(size=3000)})
    truth = x["size"].to_numpy() + drift * np.arange(3000)
    model = fit(x[:2000], truth[:2000] + rng.normal(size=2000), time_col="day")
    predicted = model.predict_distribution(x[2000:])
    assert abs(np.mean(predicted.mean() - truth[2000:])) < 0.25  # Unfollowed, the trend adds 1.
    assert 0.93 < np.median(predicted.std()) < 1.1


@seeds
def test_a_late_jump_widens_bands_with_the_distance_and_keeps_the_support(seed, tmp_path):
    rng = np.random.default_rng(seed)
    x, y, _ = sales(rng, 3000, 0, 4, lambda t: np.where(t > 3.5, 2.5, 1))
    fit(x, y, time_col="sold").save(tmp_path / "model.tailwise")
    later = x[[0, 0, 0]].with_columns(sold=on_day([1400, 1600, 2200]))
    predicted = load(tmp_path).predict_distribution(later)
    low, high = predicted.interval(0.9)
    assert (np.diff(high / low) > 0.1).all()
    assert_allclose(predicted.median()[0], 250 * np.exp(0.4 * x["size"][0]), rtol=0.15)
    assert (predicted.prob_above(0) > 0.9999).all()
    counts = fit(x, rng.poisson(y / 20), time_col="sold").predict_distribution(later)
    assert (counts.quantile(np.linspace(0.01, 0.99, 50)) % 1 == 0).all()


def test_a_total_carries_the_drift_that_its_rows_share():
    rng = np.random.default_rng(0)
    steps = np.exp(np.cumsum(rng.normal(0, 0.03, 49)))
    model = fit(*sales(rng, 4000, 0, 4, lambda t: steps[(12 * t).astype(int)])[:2])
    x = sales(rng, 2000, 0, 1, np.ones_like)[0]
    for months in (6, 24):
        total = model.predict_total(x.with_columns(sold=on_day(np.full(2000, 1461 + 30 * months))))
        # The walk's size is estimated from 24 periods, and its slope is not known to be nil.
        assert 0.6 < np.log(np.divide(*total.interval(0.68)[::-1])) / (0.06 * months**0.5) < 2.2


def test_explanations_of_later_rows_add_up():
    rng = np.random.default_rng(0)
    model = fit(*sales(rng, 1000, 0, 4, lambda t: 1.2**t)[:2])
    x = sales(rng, 5, 5, 6, np.ones_like)[0]
    explained = model.explain(x)
    assert_allclose(
        explained.typical_centre + explained.centre.sum(axis=1),
        model.predict(x, "median"),
        rtol=1e-5,
    )
    assert (explained.centre[:, explained.features.index("sold")] > 0).all()


@seeds
def test_a_trend_in_rare_claims_is_continued(seed):
    rng = np.random.default_rng(seed)
    day = np.sort(rng.integers(0, 2190, 30_000))
    x, rate = (
        pl.DataFrame({"start": on_day(day), "years": rng.uniform(0.5, 1, 30_000)}),
        0.4 * 1.3 ** (day / 365),
    )
    means, known = rate * x["years"].to_numpy(), day < 1460
    model = fit(x.filter(known), rng.poisson(means[known]), exposure_col="years")
    # The level two years on has a standard error of 4%. Unfollowed, it would be 23% low.
    assert_allclose(model.predict(x.filter(~known)).sum(), means[~known].sum(), rtol=0.1)
