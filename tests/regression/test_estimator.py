import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tailwise import DataError, Distribution, TailRegressor, load
from tailwise.preprocessing import splits
from tailwise.regression import preparing
from tailwise.regression.extremes import Extremes

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "Repeated rows fall into different folds.",
}


def sales(n, seed=0):
    rng = np.random.default_rng(seed)
    day = rng.integers(0, 1000, n)
    columns = {
        "area": np.where(rng.random(n) < 0.1, np.nan, rng.uniform(50, 200, n)),
        "town": rng.choice(["Ely", "Rye", "Wye"], n),
        "garden": rng.random(n) < 0.5,
        "sold": (np.datetime64("2020-01-01") + day.astype("m8[D]")).astype(str),
    }
    median = np.nan_to_num(columns["area"], nan=100) * (1 + columns["garden"])
    return columns, median * rng.lognormal(0, 0.3, n)


@parametrize_with_checks([TailRegressor()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_and_a_search():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    pipeline = make_pipeline(StandardScaler(), TailRegressor(random_state=0))
    search = GridSearchCV(pipeline, {"tailregressor__model": ["constant", None]}, cv=2)
    search.fit(x, 3 * x[:, 0] + rng.normal(size=200))
    assert search.best_params_ == {"tailregressor__model": None}
    assert search.best_score_ > 0.8  # The truth's is 0.9.


def test_frames_threads_and_files_give_the_same_answers(tmp_path):
    columns, y = sales(600)
    state = torch.get_rng_state(), np.random.get_state()[1], torch.get_num_threads()  # noqa: NPY002
    model = TailRegressor(random_state=0, n_jobs=1).fit(pd.DataFrame(columns), y)
    expected = model.predict(pd.DataFrame(columns))
    with torch.inference_mode():
        other = TailRegressor(random_state=0, n_jobs=2).fit(pl.DataFrame(columns), pl.Series(y))
    assert_allclose(other.predict(pl.DataFrame(columns)), expected, rtol=1e-3)
    model.save(tmp_path / "m.tailwise")
    for copy in (load(tmp_path / "m.tailwise"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(pl.DataFrame(columns)), expected)
    assert torch.equal(torch.get_rng_state(), state[0])
    assert_array_equal(np.random.get_state()[1], state[1])  # noqa: NPY002
    assert torch.get_num_threads() == state[2]


def test_the_best_preset_finds_the_spread_that_a_feature_moves():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1200, 3))
    y = 10 * x[:, 0] + np.exp(x[:, 1]) * rng.normal(size=1200)
    predicted = TailRegressor(preset="best", random_state=0).fit(x, y).predict_distribution(x)
    assert np.abs(np.log(predicted.std()) - x[:, 1]).mean() < 0.1


def test_weights_count_as_repeated_rows():
    rng = np.random.default_rng(0)
    x, high = rng.normal(size=(3000, 1)), rng.random(3000) < 0.5
    y, weights = rng.normal(10 * high, 1), np.where(high, 3, 1)
    y[:100], weights[:100] = 1e6, 0
    predicted = TailRegressor(random_state=0).fit(x, y, weights).predict_distribution(x)
    assert_allclose(predicted.prob_above(5).mean(), 0.75, atol=0.03)


def test_a_sample_of_a_large_table_keeps_the_tail_and_the_mean(monkeypatch):
    monkeypatch.setattr(preparing, "_MAX_ROWS", 4000)
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(60_000, 1))
    model = TailRegressor(random_state=0).fit(x, rng.lognormal(x[:, 0], 1))
    predicted, truth = model.predict_distribution(x[:999]), stats.lognorm(1, 0, np.exp(x[:999, 0]))
    assert_allclose(truth.sf(predicted.quantile(0.999)).mean(), 0.001, rtol=0.3)
    assert_allclose(predicted.mean().sum(), truth.mean().sum(), rtol=0.04)  # Two standard errors.


def test_rows_of_one_customer_are_not_scored_by_each_other():
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(150), 10)
    x = pl.DataFrame({"customer": customer, "height": rng.normal(size=150)[customer]})
    y = rng.normal(size=150)[customer] + rng.normal(0, 0.1, 1500)
    model = TailRegressor(split_col="customer", random_state=0).fit(x, y)
    strangers = pl.DataFrame({"height": rng.normal(size=300)})
    low, high = model.predict_distribution(strangers).interval(0.9)
    assert np.mean(stats.norm.cdf(high) - stats.norm.cdf(low)) > 0.8


def test_extremes_is_the_minimum_of_its_weighted_percentage_error():
    law = stats.lognorm(0.5, scale=100)
    levels = np.linspace(0.0005, 0.9995, 1000)
    y = law.ppf(levels)
    best = optimize.minimize_scalar(
        lambda point: np.mean(np.where(y > 150, 6, 1) * np.abs(point / y - 1)), bounds=(50, 300)
    )
    predicted = Distribution.from_quantiles(levels, [y], lower=0)
    assert_allclose(Extremes(1.0, 150.0, 6.0).point(predicted), best.x, rtol=0.02)


def test_extremes_trades_normal_rows_for_large_ones():
    (columns, y), (new, actual) = sales(2000), sales(4000, seed=1)
    model = TailRegressor(random_state=0).fit(pl.DataFrame(columns), y)
    large = actual > np.quantile(y, 0.85)
    by_mean, by_extremes = (
        np.abs(model.predict(pl.DataFrame(new), point) / actual - 1) for point in (None, "extremes")
    )
    assert by_extremes[large].mean() < 0.95 * by_mean[large].mean()
    assert by_extremes[~large].mean() < 1.25 * by_mean[~large].mean()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "fast"}, "preset must be one of default, best"),
        ({"model": "forest"}, "model must be one of"),
        ({"loss": "huber"}, "takes no loss"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"device": "tpu"}, "device must be"),
        ({"exposure_col": "aera"}, "Did you mean 'area'"),
        ({"exposure_col": "area"}, "exposure above zero in every row, but row"),
        ({"time_col": "town"}, "'town' must hold dates, but row 1"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    columns, y = sales(50)
    with pytest.raises(DataError, match=message):
        TailRegressor(**arguments).fit(pl.DataFrame(columns), y)


def test_bad_rows_at_prediction_are_named():
    columns, y = sales(50)
    model = TailRegressor().fit(frame := pl.DataFrame(columns), y - 200)
    with pytest.raises(DataError, match="'area' must hold numbers, but row 2 holds 'big'"):
        model.predict(frame[:2].with_columns(area=pl.Series(["90", "big"])))
    with pytest.raises(DataError, match="every training target must be above zero"):
        model.predict(frame, point="extremes")
    assert model.predict(frame[:0]).shape == (0,)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=2), st.booleans())
def test_held_out_rows_share_no_group_and_come_last(pairs, grouped):
    time, groups = (
        pl.Series(name, values) for name, values in zip("tg", zip(*pairs, strict=True), strict=True)
    )
    if (groups if grouped else time).n_unique() < 2:
        return
    train, test = splits.hold_out(len(pairs), 0.3, *((None, groups) if grouped else (time, None)))
    assert sorted([*train, *test]) == list(range(len(pairs)))
    if grouped:
        assert not set(groups[train]) & set(groups[test])
    else:
        assert time[train].max() < time[test].min()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_model_fitted_on_cuda_predicts_after_loading(tmp_path):
    columns, y = sales(3000)
    frame = pl.DataFrame(columns)
    model = TailRegressor(device="cuda", random_state=0).fit(frame, y)
    before = model.predict(frame)
    model.save(tmp_path / "m.tailwise")
    assert_array_equal(model.predict(frame), before)
    assert_array_equal(load(tmp_path / "m.tailwise").predict(frame), before)
    on_cpu = TailRegressor(device="cpu", random_state=0).fit(frame, y).predict(frame)
    assert np.abs(before / on_cpu - 1).mean() < 0.05
