"""Small tables on which other tools fail. The expected values come from each simulation's law."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from tables import fit, real_table

from tailwise import DataError

LEVELS = [1e-6, 0.001, 0.05, 0.5, 0.95, 0.999, 1 - 1e-9]


def houses(n, seed=0):
    rng = np.random.default_rng(seed)
    x = pl.DataFrame(
        {
            "area": rng.uniform(50, 200, n),
            "zone": rng.integers(5, 9, n),
            "noise": rng.normal(size=n),
        }
    )
    median = (1000 * x["area"] * np.array([1, 3, 2, 5])[x["zone"] - 5]).to_numpy()
    return x, median * rng.lognormal(0, 0.3, n), median


@pytest.fixture(scope="module")
def model():
    x, y, _ = houses(3000)
    return fit(x, y, categorical=["zone"])


def test_quantiles_match_the_true_law(model):
    x, _, median = houses(500, seed=1)
    levels = [0.05, 0.5, 0.95, 0.99]
    truth = median[:, None] * stats.lognorm.ppf(levels, 0.3)
    errors = np.abs(model.predict_distribution(x).quantile(levels) / truth - 1)
    assert errors.mean(axis=0).max() < 0.06  # A fifth of the noise.


def test_rows_far_outside_the_training_range_get_sane_answers(model):
    far = [-np.inf, -1e300, -1e9, 0.0, 1e9, 1e300, np.inf]
    predicted = model.predict_distribution(pl.DataFrame({"area": far, "zone": 5, "noise": far}))
    quantiles = predicted.quantile(LEVELS)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles, axis=1) >= 0).all()
    assert predicted.mean().max() < 10 * houses(3000)[1].max()


def test_the_tail_reaches_past_the_largest_training_value(model):
    dearest = pl.DataFrame({"area": [199.0], "zone": [8], "noise": [0.0]})
    assert model.predict_distribution(dearest).prob_above(2 * houses(3000)[1].max()) > 0


def test_a_target_that_is_never_negative_gets_no_negative_answer():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2))
    predicted = fit(x, np.abs(x[:, 0] + rng.normal(size=500))).predict_distribution(5 * x)
    assert predicted.quantile(1e-12).min() >= 0
    assert predicted.sample(200, random_state=0).min() >= 0
    assert not predicted.prob_below(0).any()


def test_a_lognormal_without_signal_gets_its_mean_and_median():
    rng = np.random.default_rng(0)
    model = fit(rng.normal(size=(8000, 3)), rng.lognormal(size=8000))
    predicted = model.predict_distribution(rng.normal(size=(500, 3)))
    # The standard errors are 1.5% and 1.4%.
    assert_allclose([predicted.mean().mean(), predicted.median().mean()], [1.649, 1], rtol=0.045)
    assert predicted.mean().std() < 0.08


@pytest.mark.parametrize(("low", "high"), [(10, 1000), (-500, 500)])
def test_two_far_apart_modes_keep_their_chances(low, high):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(4000, 2))
    y = np.where(rng.random(4000) < 0.1 + 0.5 * x[:, 0], high, low) + rng.normal(size=4000)
    predicted = fit(x, y).predict_distribution(x[:500])
    chances = 0.1 + 0.5 * x[:500, 0]
    assert np.abs(predicted.prob_above((low + high) / 2) - chances).mean() < 0.035
    assert np.abs((predicted.mean() - low) / (high - low) - chances).mean() < 0.035
    # Knots lie up to 2.4 points apart, and the gap between the modes takes one or two steps.
    assert (predicted.prob_above(low + 50) - predicted.prob_above(high - 50)).mean() < 0.048


@pytest.mark.parametrize("factor", [1000, 1e-9])
def test_answers_scale_with_the_target(model, factor):
    x, y, _ = houses(3000)
    scaled = fit(x, factor * y, categorical=["zone"])
    expected = factor * model.predict_distribution(x[:200]).quantile(LEVELS[1:-1])
    assert_allclose(scaled.predict_distribution(x[:200]).quantile(LEVELS[1:-1]), expected, 1e-3)
    expected = factor * model.predict(x[:200], "extremes")
    assert_allclose(scaled.predict(x[:200], "extremes"), expected, 1e-3)


def test_a_narrow_band_at_a_huge_offset_is_learned():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    model = fit(5e8 + x, 5e8 + 3 * x[:, 0] + rng.normal(0, 0.5, 2000))
    new = rng.normal(size=(500, 2))
    predicted = model.predict_distribution(5e8 + new)
    assert np.abs(predicted.mean() - 5e8 - 3 * new[:, 0]).mean() < 0.15
    assert_allclose(np.median(predicted.std()), 0.5, rtol=0.1)


def test_exposure_doubles_a_rare_risk_through_its_chance():
    rng = np.random.default_rng(0)
    x = pl.DataFrame({"age": rng.normal(size=8000), "years": rng.uniform(0.1, 1, 8000)})
    y = (rng.random(8000) < 0.08 * x["years"].to_numpy()) * rng.lognormal(7, 1, 8000)
    model = fit(x, y, exposure_col="years")
    predicted = model.predict_distribution(pl.DataFrame({"age": 0.0, "years": [0.5, 1.0]}))
    (half, whole), chances = predicted.mean(), predicted.prob_above(0)
    assert_allclose(whole / half, 2, rtol=0.01)
    assert_allclose(chances[1] / chances[0], 2, rtol=0.05)
    assert_allclose(chances[1], 0.08, atol=0.015)
    assert_array_equal(predicted.median(), 0)


def test_counts_of_frequent_claims_follow_their_exposure():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.05, 1, 8000)
    model = fit(pl.DataFrame({"years": years}), rng.poisson(1.5 * years), exposure_col="years")
    predicted = model.predict_distribution({"years": [0.15, 0.5, 0.95]})
    rates = 1.5 * np.array([0.15, 0.5, 0.95])
    assert_allclose(predicted.mean(), rates, rtol=0.1)
    assert_allclose(predicted.prob_above(0), -np.expm1(-rates), atol=0.03)


def test_a_cap_keeps_its_mass_and_gets_no_tail():
    x, y, median = houses(3000)
    predicted = fit(x, np.minimum(y, 500_001)).predict_distribution(x)
    assert predicted.quantile(1 - 1e-9).max() == 500_001
    truth = stats.lognorm.sf(500_001 / median, 0.3)
    assert np.abs(1 - predicted.prob_below(500_001) - truth).mean() < 0.03


def test_counts_get_whole_quantiles():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(3000, 1))
    predicted = fit(x, rng.poisson(1 + 4 * x[:, 0])).predict_distribution([[0.25], [0.75]])
    assert_allclose(predicted.mean(), [2, 4], rtol=0.08)
    assert_allclose(predicted.prob_above(0), stats.poisson.sf(0, [2, 4]), atol=0.04)
    assert_allclose(predicted.median(), [2, 4])


@pytest.mark.parametrize("value", [5.0, 0.0, -3.0])
def test_a_constant_target_is_predicted_exactly(value):
    x = houses(60)[0].with_columns(same=1, nothing=None, no_number=np.nan)
    model = fit(x, np.full(60, value))
    assert_allclose(model.predict_distribution(x).quantile(LEVELS), value)
    assert_allclose(model.predict(x), value)
    assert len(model.notes_) == 3


def test_a_missing_target_is_an_error_that_names_its_row():
    x, y, _ = houses(20)
    y[6] = np.nan
    with pytest.raises(DataError, match=r"'price'.* row 7 is missing"):
        fit(x, pd.Series(y, name="price"))


def test_unseen_categories_and_gaps_get_finite_answers_and_a_count(model):
    new = pl.DataFrame({"area": [90.0, None, 90.0], "zone": [99, 5, 5], "noise": 0.0})
    assert np.isfinite(model.predict_distribution(new).quantile(LEVELS)).all()
    assert model.count_unseen(new) == (2, {"area": 1, "zone": 1})


def test_category_codes_may_change_type(model):
    rows = [pd.DataFrame({"area": [90.0], "zone": [z], "noise": [0]}) for z in (7, 7.0, "7", "7.0")]
    assert len({model.predict(row)[0] for row in rows}) == 1


def test_columns_are_found_by_name(model):
    x = houses(20)[0]
    shuffled = x.select("noise", pl.lit("extra").alias("extra"), "zone", "area")
    assert_array_equal(model.predict(shuffled), model.predict(x))
    with pytest.raises(DataError, match="needs 'area'"):
        model.predict(x.drop("area"))


def test_a_row_gets_the_same_answer_alone_and_in_company(model):
    x = houses(5000)[0]
    alone = np.vstack([model.predict_distribution(x[row]).quantile(LEVELS) for row in range(9)])
    assert_allclose(alone, model.predict_distribution(x).quantile(LEVELS)[:9], rtol=1e-9)


def test_ten_rows_give_wide_honest_bands():
    rng, inside = np.random.default_rng(0), []
    for _ in range(20):
        model = fit(rng.normal(size=(10, 3)), rng.normal(50, 10, 10))
        low, high = model.predict_distribution(rng.normal(size=(50, 3))).interval(0.9)
        inside.append(stats.norm.cdf(high, 50, 10) - stats.norm.cdf(low, 50, 10))
    assert 0.85 < np.mean(inside) < 0.98


def test_a_feature_that_nearly_equals_the_target_is_named(model):
    x, y, _ = houses(500)
    leaky = fit(x.with_columns(tax=0.2 * y * np.random.default_rng(0).normal(1, 0.01, 500)), y)
    assert [note for note in leaky.notes_ if "leak" in note and "'tax'" in note]
    assert next(iter(leaky.importances_)) == "tax"
    assert not model.notes_


def test_two_heavy_tails_do_not_blow_up_the_mean():
    rng = np.random.default_rng(0)
    x = rng.standard_t(2, size=(3000, 4))
    y = 5 * np.tanh(x[:, 0]) + rng.standard_t(1.7, 3000)
    errors = fit(x[:600], y[:600]).predict(x[600:]) - 5 * np.tanh(x[600:, 0])
    assert np.sqrt(np.mean(errors**2)) < 1.5  # A constant's is 3.5.


def test_car_claims_keep_their_zeros_and_their_total(shared_data):
    x, y = real_table(shared_data, "aus_car_claims")
    predicted = fit(x, y).predict_distribution(x)
    assert_array_equal(predicted.median(), 0)
    assert_allclose(predicted.prob_above(0).mean(), (y > 0).mean(), rtol=0.05)
    assert_allclose(predicted.mean().sum(), y.sum(), rtol=0.03)


def test_house_prices_add_up_to_their_total(shared_data):
    x, y = real_table(shared_data, "melbourne")
    assert_allclose(fit(x, y).predict(x).sum(), y.sum(), rtol=0.02)
