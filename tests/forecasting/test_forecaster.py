"""The estimator: frames, covariates, ratios, files and bad input."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from panels import fit, medians, noise, panel, steps
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tailwise import DataError, TailForecaster, load
from tailwise.datasets import make_usage

LEVELS = [0.01, 0.5, 0.99]


@pytest.fixture(scope="module")
def usage():
    return make_usage(12, random_state=0)


@pytest.fixture(scope="module")
def model(usage):
    return fit(usage, 3)


def quantiles(forecast):
    return forecast.distribution.quantile(LEVELS)


def test_pandas_and_polars_get_the_same_answer_each_in_its_own_type(usage, model):
    ours, theirs = model.predict().to_frame(), fit(usage.to_pandas(), 3).predict().to_frame()
    assert ours.columns == ["unique_id", "ds", "mean", "q0.05", "q0.5", "q0.95"]
    assert isinstance(theirs, pd.DataFrame)
    assert_array_equal(theirs["q0.95"], ours["q0.95"])


def test_a_series_forecast_depends_on_neither_row_order_nor_other_series(usage, model):
    whole = model.predict().to_frame()
    shuffled = usage.sample(fraction=1, shuffle=True, seed=0).select(usage.columns[::-1])
    again = model.predict(shuffled.with_columns(extra=1)).to_frame().sort("unique_id", "ds")
    assert_allclose(again["q0.95"], whole["q0.95"], rtol=1e-5)
    assert_allclose(model.predict(usage[-24:]).to_frame()["q0.95"], whole["q0.95"][-3:], rtol=1e-5)


def test_rescaling_the_target_rescales_the_answer(usage, model):
    scaled = fit(usage.with_columns(pl.col("y") * 1024), 3).predict()
    assert_allclose(quantiles(scaled), 1024 * quantiles(model.predict()), rtol=1e-3)


@pytest.mark.parametrize("offset", [0, -50, 5e8])
def test_plain_noise_gets_its_true_band_wherever_it_lies(offset):
    history = panel(offset + noise(20, 100), pl.Series(range(100)))
    found = fit(history, 2).predict().distribution.quantile([0.05, 0.5, 0.95]) - offset
    assert_allclose(np.median(found, axis=0), stats.norm.ppf([0.05, 0.5, 0.95]), atol=0.25)


def test_rare_spikes_lift_the_far_tail_and_leave_the_ordinary_range_alone():
    is_spike = np.random.default_rng(0).random((200, 24)) < 0.04
    is_spike[0] = np.arange(24) % 12 == 1
    values = np.where(is_spike, 1000, 100) * (1 + 0.05 * noise(200, 24, seed=1))
    found = fit(panel(values)).predict().distribution.quantile([0.1, 0.5, 0.9, 0.99])
    typical = np.median(found, axis=0)
    assert_allclose(typical[:3], stats.norm.ppf(np.array([0.1, 0.5, 0.9]) / 0.96, 100, 5), atol=3)
    assert 500 < typical[3] < 2000
    # The first series spiked in both Februaries, which among so many is chance.
    assert found[1, 1] < 200


def test_a_spike_in_every_cycle_is_expected_among_series_that_spike_at_random():
    is_spike = np.random.default_rng(0).random((200, 60)) < 0.04
    is_spike[0] = np.arange(60) % 12 == 1
    values = np.where(is_spike, 1000, 100) * (1 + 0.05 * noise(200, 60, seed=1))
    assert_allclose(medians(fit(panel(values), 3).predict())[0], [100, 1000, 100], rtol=0.2)


def test_a_new_level_is_not_taken_for_a_spike():
    values = np.where(np.arange(100) < 97, 100, 200) + noise(1, 100)
    assert medians(fit(panel(values, pl.Series(range(100))), 1).predict()) > 170


def test_a_history_that_never_changes_cannot_pass_its_own_value():
    forecast = fit(panel(np.full((2, 24), 5.5))).predict()
    assert_array_equal(forecast.prob_any_above(5.5), 0)


def test_a_pandas_series_with_times_as_its_index_is_a_history():
    history = pd.Series([3.0, 4, 5], pd.date_range("2026-01-01", periods=3))
    assert fit(history, 1).predict().to_frame()["ds"].tolist() == [pd.Timestamp("2026-01-04")]


def test_a_steady_trend_is_followed():
    line = 100 + 5 * np.arange(46)
    forecast = fit(panel(line[:40] + noise(1, 40), steps(40, "1y"))).predict()
    assert_allclose(medians(forecast)[0], line[40:], atol=8)


def test_a_saved_model_answers_as_before(model, usage, tmp_path):
    model.save(tmp_path / "model.tailwise")
    loaded = load(tmp_path / "model.tailwise")
    assert loaded.get_params() == model.get_params()
    for history in (None, usage[:50]):
        assert_array_equal(quantiles(loaded.predict(history)), quantiles(model.predict(history)))
    assert_array_equal(loaded.predict().sample_paths(5), model.predict().sample_paths(5))


def test_the_blend_holds_the_baselines_and_its_weights_add_up(model):
    assert {"network", "last_value", "past_mean", "seasonal_naive"} <= set(model.weights_)
    assert sum(model.weights_.values()) == pytest.approx(1)
    assert min(model.weights_.values()) >= -1e-6


@pytest.mark.parametrize("name", ["last_value", "past_mean", "seasonal_naive", "seasonal_growth"])
def test_a_baseline_is_what_its_name_says(usage, name):
    y = usage["y"].to_numpy().reshape(12, 24)
    expected = {
        "last_value": np.repeat(y[:, -1:], 3, axis=1),
        "past_mean": np.repeat(y.mean(axis=1, keepdims=True), 3, axis=1),
        "seasonal_naive": y[:, 12:15],
        "seasonal_growth": y[:, 12:15] * (y[:, 12:].sum(axis=1) / y[:, :12].sum(axis=1))[:, None],
    }
    assert_allclose(medians(fit(usage, 3, model=name).predict()), expected[name], rtol=1e-5)


def test_without_a_season_the_growing_baseline_drifts():
    history = panel([3, 9, 4, 8, 11], steps(5, "1y"))
    assert_allclose(fit(history, 2, model="seasonal_growth").predict().point, [13, 15], rtol=1e-5)


def test_a_past_only_covariate_that_leads_the_target_is_used():
    weather = noise(4, 303, seed=1)
    values = 50 + 5 * weather[:, :-3] + 0.5 * noise(4, 300)
    forecast = fit(panel(values, steps(300, "1d"), weather=weather[:, 3:]), 3).predict()
    assert np.abs(medians(forecast) - (50 + 5 * weather[:, -3:])).mean() < 1.5


def test_a_static_covariate_tells_which_quiet_series_may_spike():
    is_wild = (np.arange(400) % 2 == 1)[:, None]
    is_spike = is_wild & (np.random.default_rng(0).random((400, 12)) < 0.1)
    values = np.where(is_spike, 300, 100) + 5 * noise(400, 12, seed=1)
    model = fit(panel(values, kind=np.where(is_wild, "wild", "calm")), 1)
    twins = panel(np.tile(values[0], (2, 1)), kind=[["calm"], ["wild"]])
    calm, wild = model.predict(twins).distribution.quantile(0.975)
    assert calm < 130 < 170 < wild  # The true ones are 110 and 303. The twins share a calm past.


def test_per_learns_the_ratio_and_answers_in_the_targets_units():
    allowance = np.where(np.arange(26) < 23, 100.0, 400) * np.ones((5, 1))
    allowance[:, -1] = 1000
    whole = panel(allowance * (0.5 + 0.01 * noise(5, 26)), allowance=allowance)
    history, future = (
        whole.filter(is_past == (pl.col("ds") < date(2025, 1, 1))) for is_past in (True, False)
    )
    assert_allclose(medians(fit(history, 2, per_col="allowance").predict()), 200, rtol=0.05)
    known = fit(history, 2, per_col="allowance", known_cols=["allowance"])
    assert_allclose(medians(known.predict(future=future)), [[200, 500]] * 5, rtol=0.05)


def test_windows_replace_the_rolling_windows(usage):
    assert fit(usage, 1, windows=[2, 9], model="last_value").model_.reader.windows == (2, 9)


def test_a_single_series_needs_no_id_and_one_value_is_enough():
    frame = fit(pl.DataFrame({"ds": [date(2026, 1, 1)], "y": [8]}), 2, freq="mo").predict()
    assert frame.to_frame().columns[0] == "ds"
    assert_array_equal(medians(frame), [[8, 8]])
    assert frame.group().total().distribution.quantile(0.95) > 17


def test_an_unfitted_clone_says_so(model):
    with pytest.raises(NotFittedError):
        clone(model).predict()


SMALL = panel([[1, 2, 3], [4, 5, 6]], price=[1.0, 2, 3])


@pytest.mark.parametrize(
    ("history", "arguments", "message"),
    [
        (
            SMALL.with_columns(y=pl.Series([1, 2, 3, 4, np.inf, 6], strict=False)),
            {},
            "inf in 's001' at 2023-02-01",
        ),
        (SMALL.with_columns(y=pl.Series([*"1234x6"])), {}, "'x' in 's001' at 2023-02-01"),
        (SMALL.with_columns(pl.col("ds").shift()), {}, "'ds' is empty in row 1"),
        (SMALL.with_columns(ds=pl.lit("soon")), {}, "row 1 holds 'soon'"),
        (panel([[1, 2], [np.nan, np.nan]]), {}, "'s001' must have at least one value"),
        (SMALL.clear(), {}, "no rows"),
        (SMALL[:1], {}, "Pass freq="),
        (SMALL.drop("unique_id"), {}, "name the column that tells them apart"),
        (SMALL, {"target_col": "prise"}, "Did you mean 'price'"),
        (SMALL, {"known_cols": ["y"]}, "two roles"),
        (SMALL.with_columns(price=0), {"per_col": "price"}, "above 0.*in 's000' at 2023-01-01"),
        (SMALL, {"horizon": 0}, "horizon must be a whole number"),
        (SMALL, {"horizon": 10**9}, "horizon must be a whole number"),
        (SMALL, {"windows": [0]}, "windows must be a whole number"),
        (SMALL, {"freq": "fortnight"}, "freq must be a step"),
        (SMALL, {"model": "arima"}, "model must be one of default"),
        (SMALL, {"loss": "huber"}, "takes no loss"),
        (SMALL, {"duplicates": "first"}, "duplicates must be one of"),
        (SMALL, {"model": "last_value", "pretrained": "x"}, "joins the default blend"),
    ],
)
def test_bad_input_is_named(history, arguments, message):
    with pytest.raises(DataError, match=message):
        TailForecaster(**{"horizon": 2} | arguments).fit(history)


def test_known_covariates_must_cover_every_step_once():
    model = fit(SMALL, 2, known_cols=["price"])
    future = panel(np.zeros((2, 5)), price=1.0).drop("y")
    shared = future[:5].drop("unique_id")
    assert_array_equal(*(quantiles(model.predict(future=given)) for given in (future, shared)))
    for given, message in (
        (None, "'price' is known ahead"),
        (future[:-1], "no row in 's001' at 2023-05-01"),
        (pl.concat([future, future[-1]]), "two rows in 's001' at 2023-05-01"),
        (future.drop("price"), "no column 'price'"),
    ):
        with pytest.raises(DataError, match=message):
            model.predict(future=given)


@pytest.mark.parametrize("turn", range(7))
def test_a_name_that_looks_like_a_pattern_changes_no_answer(turn):
    rng, n = np.random.default_rng(0), 24
    ids, times = np.repeat(["a", "b"], n), np.tile(np.arange(n), 2)
    plain = ["id", "time", "y", "per", "known", "label", "past"]
    odd = np.roll(["*", "^a$", "^.*$", "^b$", "^c$", "^d$", "^e$"], turn).tolist()
    y, per, known, past = rng.uniform(1, 2, (4, 2 * n))
    values = [ids, times, y, per, known, np.repeat(["u", "v"], n), past]

    def answers(names):
        id_, time, target, per, known, label, _ = names
        rows = pl.DataFrame(dict(zip(names, values, strict=True)))
        history, future = rows[np.r_[0, np.flatnonzero(times < n - 2)]], rows.filter(times >= n - 2)
        roles = {"id_col": id_, "time_col": time, "target_col": target, "per_col": per}
        model = TailForecaster(
            2, model="last_value", known_cols=[known], duplicates="sum", random_state=0, **roles
        ).fit(history)
        forecast = model.predict(history, future=future)
        assert forecast.to_frame().columns[:2] == [id_, time]
        groups = forecast.group([label, id_])
        tables = [forecast.to_frame(), forecast.components(), groups.to_frame(), groups.history]
        tables += [forecast.group(label).total().to_frame(), model.backtest(history).scores()]
        return [table.rows() for table in tables]

    assert answers(odd) == answers(plain)
