"""Rolling origins, their scores, and the verdict."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import scoringrules
from numpy.testing import assert_allclose
from panels import fit, noise, panel

from tailwise import DataError, TailForecaster


@pytest.fixture(scope="module")
def history():
    season = 20 * np.sin(2 * np.pi * np.arange(60) / 12)
    return panel(100 + season + 3 * noise(15, 60))


@pytest.fixture(scope="module")
def backtest(history):
    return TailForecaster(3, random_state=0).backtest(history, n_origins=4)


def test_each_origin_is_forecast_as_predict_would_from_the_history_up_to_it(history, backtest):
    origins = backtest.rows["origin"].unique().sort()
    assert origins.to_list() == [date(2026, 12, 1), *(date(2027, month, 1) for month in (3, 6, 9))]
    model = fit(history.filter(pl.col("ds") <= origins[0]), 3)
    expected = model.predict(history.filter(pl.col("ds") <= origins[2])).distribution
    found = backtest.distribution[np.flatnonzero(backtest.origins == 2)]
    assert_allclose(found.quantile([0.1, 0.9]), expected.quantile([0.1, 0.9]), rtol=1e-5)
    actual = backtest.rows.join(history, left_on=["series", "time"], right_on=["unique_id", "ds"])
    assert actual.height == 15 * 12
    assert (actual["actual"] == actual["y"]).all()


@pytest.mark.parametrize("by", ["step", "series"])
def test_scores_are_in_units_of_each_series_size_in_training(history, backtest, by):
    sizes = np.repeat(history["y"].to_numpy().reshape(15, 60)[:, :48].mean(axis=1), 12)
    y, naive = backtest.rows["actual"].to_numpy(), backtest.baselines["seasonal_naive"]
    losses = [scoringrules.quantile_score(y, naive.quantile(p), p) for p in (0.9, 0.95, 0.99)]
    rows = backtest.rows.with_columns(loss=np.mean(losses, axis=0) / sizes)
    found = backtest.scores(by).filter(model="seasonal_naive")
    assert_allclose(found["tail_score"], rows.group_by(by).agg(pl.mean("loss")).sort(by)["loss"])


def test_a_real_gain_is_stated_with_its_interval(backtest):
    gain = backtest.gain()
    assert backtest.best_baseline == "seasonal_naive"
    assert 0 < gain.low < gain.estimate < gain.high
    assert backtest.summary().startswith("The model beats the best simple forecast")


def test_where_nothing_can_be_gained_the_summary_says_so():
    walks = 100 + noise(8, 60).cumsum(axis=1)
    backtest = TailForecaster(2, random_state=0).backtest(panel(walks))
    assert not backtest.gain().is_better
    assert any(words in backtest.summary().lower() for words in ("no clear gain", "is worse"))


def test_a_ratio_and_the_column_itself_are_scored_on_one_scale():
    allowance = 100 * np.where(np.arange(30) < 27, 1, 3) * np.ones((6, 1))
    history = panel(allowance * (0.5 + 0.01 * noise(6, 30)), allowance=allowance)
    plain = TailForecaster(3, model="past_mean", known_cols=["allowance"])
    itself = plain.backtest(history, 1)
    ratio = plain.set_params(per_col="allowance").backtest(history, 1)
    assert ratio.rows.equals(itself.rows)
    assert ratio.scores()["crps"][0] < 0.1 * itself.scores()["crps"][0]


def test_skipped_steps_are_neither_scored_nor_learned_from(history):
    model = TailForecaster(3, model="past_mean", random_state=0)
    skipped = model.backtest(history, 2, skip=6)
    cut = model.backtest(history.filter(pl.col("ds") < date(2027, 7, 1)), 2)
    assert skipped.scores().equals(cut.scores())


def test_last_periods_that_are_empty_for_every_series_use_up_no_origin():
    history = panel([[1, 2, 3, 4, np.nan, np.nan]] * 2)
    rows = TailForecaster(2, model="last_value").backtest(history).rows
    assert rows["actual"].to_list() == [3, 4, 3, 4]


def test_too_short_a_history_is_explained():
    with pytest.raises(DataError, match="Use a shorter horizon or fewer origins"):
        TailForecaster(6).backtest(panel([1, 2, 3, 4, 5, 6]))
