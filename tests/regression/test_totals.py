import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import fit, real_table

from tailwise import DataError, TailRegressor, load
from tailwise.datasets import make_claims, make_prices

LEVELS = [0.001, 0.05, 0.5, 0.95, 0.999]


@pytest.fixture(scope="module")
def model():
    sales = make_prices(1000, random_state=0)
    return TailRegressor(random_state=0).fit(sales.X, sales.y)


@pytest.fixture(scope="module")
def houses():
    return make_prices(400, random_state=1).X


def test_each_group_gets_the_sum_of_its_means(model, houses):
    totals = model.predict_total(houses, by="district")
    expected = pd.Series(model.predict(houses)).groupby(houses["district"].to_numpy()).sum()
    assert totals.groups.tolist() == expected.index.tolist()
    assert_allclose(totals.mean(), expected, rtol=1e-4)


def test_a_total_is_wider_than_independent_rows_and_narrower_than_summed_quantiles(model, houses):
    rows = model.predict_distribution(houses)
    independent = np.ptp(np.quantile(rows.sample(2000, random_state=0).sum(axis=0), [0.05, 0.95]))
    width = np.ptp(model.predict_total(houses).interval(0.9))
    assert 1.05 * independent < width < np.ptp(rows.quantile([0.05, 0.95]).sum(axis=0)) / 5


def test_the_total_of_one_row_is_that_row(model, houses):
    total, row = model.predict_total(houses[:1]), model.predict_distribution(houses[:1])
    assert_allclose(total.quantile(LEVELS), row.quantile(LEVELS), rtol=0.02)


def test_groups_can_be_several_columns_or_labels_with_gaps(model, houses):
    pairs = model.predict_total(houses, by=["district", "waterfront"])
    assert list(map(tuple, pairs.groups)) == sorted(set(houses["district", "waterfront"].rows()))
    totals = model.predict_total(houses[:4], by=["b", None, "a", "b"])
    means = model.predict(houses[:4])
    assert totals.groups.tolist() == ["a", "b", None]
    assert_allclose(totals.mean(), [means[2], means[0] + means[3], means[1]], rtol=0.01)


def test_selected_totals_keep_their_labels(model, houses):
    totals = model.predict_total(houses, by="district")
    assert totals[[3, 1]].groups.tolist() == totals.groups[[3, 1]].tolist()


def test_a_loaded_model_gives_the_same_totals(model, houses, tmp_path):
    model.save(tmp_path / "model.tailwise")
    loaded = load(tmp_path / "model.tailwise").predict_total(houses.to_pandas(), by="district")
    expected = model.predict_total(houses, by="district")
    assert_array_equal(loaded.quantile(LEVELS), expected.quantile(LEVELS))


def test_a_few_policies_have_no_claim_with_the_product_of_their_chances():
    claims = make_claims(3000, random_state=0)
    model = TailRegressor(exposure_col="exposure", random_state=0).fit(claims.X, claims.y)
    policies = claims.X[:8]
    none = np.prod(1 - model.predict_distribution(policies).prob_above(0))
    total = model.predict_total(policies)
    assert total.quantile(1e-6) == 0
    assert 1 - total.prob_above(0) == pytest.approx(none, abs=0.001)

    each = model.predict_total(claims.X[:300], by=np.arange(300))
    rows = model.predict_distribution(claims.X[:300])
    assert_allclose(each.mean(), rows.mean())
    likely = rows.prob_above(0) > 0.05
    ratios = each.quantile(0.99)[likely] / rows.quantile(0.99)[likely]
    assert np.median(ratios) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("value", [0.0, -3.0, 7.0])
def test_a_constant_target_has_a_certain_total(value):
    x = np.arange(40.0)[:, None]
    total = TailRegressor(random_state=0).fit(x, np.full(40, value)).predict_total(x)
    assert_allclose(total.quantile(LEVELS), 40 * value)


@pytest.mark.parametrize("by", ["region", ["district", "region"], [1, 2, 3], 5])
def test_unknown_groups_are_refused(model, houses, by):
    with pytest.raises(DataError, match="by must name columns of X"):
        model.predict_total(houses, by=by)


def test_no_rows_are_refused(model, houses):
    with pytest.raises(DataError, match="at least one row"):
        model.predict_total(houses.filter(pl.lit(False)))


@pytest.mark.parametrize("unit", [1e-200, 1e140])
def test_a_total_follows_the_unit_of_the_target(unit):
    x, y = np.zeros((200, 1)), np.random.default_rng(0).gamma(2, size=200)
    models = (TailRegressor(model="constant", random_state=0).fit(x, y * u) for u in (1, unit))
    plain, scaled = (model.predict_total(x).quantile(LEVELS) for model in models)
    assert_allclose(scaled / unit, plain, rtol=0.01)


@pytest.mark.slow
def test_a_book_s_total_and_its_premiums_are_steady_and_near_a_bootstrap(shared_data):
    x, y = real_table(shared_data, "be_mtpl97")
    rng = np.random.default_rng(0)
    own, book = np.split(rng.permutation(len(y)), [80_000])
    # The next book's mean, over that of the training rows: process and estimate.
    drawn = [
        rng.choice(y[own], len(book)).mean() / rng.choice(y[own], len(own)).mean()
        for _ in range(2000)
    ]

    def loading(model):
        total = model.predict_total(x[book])
        return (total.quantile(0.995) / total.mean()).item() - 1

    models = [fit(x[own], y[own], exposure_col="expo", random_state=seed) for seed in range(3)]
    loadings = list(map(loading, models))
    assert_allclose(loadings, np.quantile(drawn, 0.995) - 1, atol=0.03)
    assert np.ptp(loadings) < 0.025  # The seed moves the tail's shape by about 0.05.
    assert loading(fit(x[own[:10_000]], y[own[:10_000]], exposure_col="expo")) > 1.3 * max(loadings)
    first, second = (model.predict(x[book]) for model in models[:2])
    assert (
        np.mean(np.abs(first / second - 1) > 0.1) < 0.11
    )  # As many as move under bagged LightGBM.
