"""Small panels on which other tools fail."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from panels import fit, medians, noise, panel, steps
from scipy import stats

from tailwise import DataError, TailForecaster

LEVELS = [0.001, 0.05, 0.5, 0.95, 0.999]


def test_a_clean_daily_cycle_keeps_its_amplitude():
    cycle = 50 + 20 * np.sin(2 * np.pi * np.arange(31 * 24) / 24)
    history = panel(cycle[:-24], steps(30 * 24, "1h", datetime(2026, 1, 1)))
    assert_allclose(medians(fit(history, 24).predict())[0], cycle[-24:], atol=0.5)


@pytest.mark.parametrize(("n_series", "spread"), [(1, 0), (1, 0.03), (20, 0.03)])
def test_two_decembers_are_enough_to_foresee_the_third(n_series, spread):
    year = np.r_[np.full(11, 10.0), 100]
    history = panel(np.tile(year, 2) * (1 + spread * noise(n_series, 24)))
    found = medians(fit(history, 12).predict())
    assert_allclose(found, np.tile(year, (n_series, 1)), rtol=0.1, atol=1)


@pytest.mark.parametrize("flag", [lambda f: f, lambda f: np.where(f, "sale", "none")])
def test_spikes_land_on_the_dates_that_a_known_covariate_flags(flag):
    is_flagged = np.random.default_rng(1).random(214) < 0.07
    is_flagged[200:] = np.isin(np.arange(14), [2, 11])
    whole = panel(10 + 40 * is_flagged + noise(1, 214), steps(214, "1d"), event=flag(is_flagged))
    forecast = fit(whole[:200], 14, known_cols=["event"]).predict(future=whole[200:].drop("y"))
    assert_allclose(medians(forecast)[0], 10 + 40 * is_flagged[200:], rtol=0.15)


def test_the_day_of_a_monthly_stamp_changes_no_value_and_is_kept():
    values, firsts = 100 + 10 * noise(2, 25), steps(25)
    anchors = {
        (1, 1): firsts,
        (15, 15): firsts.dt.offset_by("14d"),
        (28, 31): firsts.dt.month_end(),
    }
    forecasts = {days: fit(panel(values, times), 2).predict() for days, times in anchors.items()}
    for (february, march), forecast in forecasts.items():
        assert forecast.times[:2].to_list() == [date(2025, 2, february), date(2025, 3, march)]
        assert_array_equal(medians(forecast), medians(forecasts[1, 1]))


@pytest.mark.parametrize("end", [(3, 28, 23), (4, 2, 23), (10, 24, 23), (10, 25, 23)])
def test_an_evening_peak_stays_at_its_hour_across_a_clock_change(end):
    last = datetime(2026, *end, tzinfo=ZoneInfo("Europe/Berlin"))
    times = pl.datetime_range(pl.lit(last).dt.offset_by("-14d"), last, "1h", eager=True)
    model = fit(panel(10 + 90 * (times.dt.hour() == 20).to_numpy(), times), 30)
    frame = model.predict().to_frame()
    assert frame["ds"].dtype == times.dtype
    assert (pl.concat([times[-1:], frame["ds"]]).diff().dt.total_minutes()[1:] == 60).all()
    assert frame.filter(pl.col("q0.5") > 50)["ds"].dt.hour().to_list() == [20]
    assert not model.notes_


def test_an_absent_month_is_missing_and_neither_zero_nor_skipped():
    values = np.array([10.0, 12, np.nan, 11])
    gappy = panel(values).drop_nans("y")
    forecast = fit(gappy, 1).predict()
    assert forecast.times.to_list() == [date(2023, 5, 1)]
    assert_array_equal(medians(forecast), medians(fit(panel(values), 1).predict()))
    assert_allclose(fit(gappy, 1, model="past_mean").predict().point, 11, rtol=1e-6)
    # A year later, the same month's value must come from twelve months back, not twelve rows.
    longer = panel(np.where(np.arange(14) == 8, np.nan, np.arange(14))).drop_nans("y")
    assert_allclose(fit(longer, 1, model="seasonal_naive").predict().point, 2, rtol=1e-5)


def test_two_rows_for_one_series_and_time_are_named_or_combined():
    history = panel([[1, 2, 3], [4, 5, 6]])
    doubled = pl.concat([history, history[5].with_columns(y=10.0)])
    with pytest.raises(DataError, match=r"Rows 6 and 7 are both in 's001' at 2023-03-01"):
        fit(doubled)
    for how, expected in (("sum", 16), ("mean", 8)):
        forecast = fit(doubled, 1, duplicates=how, model="last_value").predict()
        assert_allclose(forecast.point, [3, expected], rtol=1e-6)


def test_series_of_1_3_and_24_points_are_all_forecast_and_the_short_ones_flagged():
    values = 50 + 5 * noise(3, 24)
    values[0, :-1] = values[1, :-3] = np.nan
    model = fit(panel(values).drop_nans("y"))
    forecast = model.predict()
    assert_allclose(medians(forecast), 50, rtol=0.3)
    low, high = forecast.distribution.interval(0.9)
    assert (high - low > 5).all()
    assert model.short_series_ == ["s000", "s001"]
    assert "'s000', 's001'" in forecast.notes[0]


def test_a_constant_series_among_others_keeps_its_value_as_the_median():
    values = np.random.default_rng(0).poisson(3, (12, 24)).astype(float)
    values[0], values[1] = 7.3, 0
    model = fit(panel(values))
    assert_array_equal(medians(model.predict())[:2], [[7.3] * 6, [0] * 6])
    assert np.isfinite(model.backtest(panel(values)).scores().drop("model").to_numpy()).all()


def test_a_falling_series_gets_no_negative_quantile_or_path():
    forecast = fit(panel([50, 40, 30, 20, 10])).predict()
    for made in (forecast, forecast.trough(), forecast.total()):
        assert made.distribution.quantile([1e-9, *LEVELS]).min() >= 0
    assert forecast.sample_paths(2000).min() >= 0


def test_values_after_a_cutoff_do_not_change_its_forecast():
    # The last series ends early, and a past-only covariate changes along with the target.
    values, weather = 100 + 10 * noise(6, 30), noise(6, 30, seed=1)
    values[-1, 20:] = np.nan

    def backtest(first_changed):
        shift = -500 * (np.arange(30) >= first_changed)
        history = panel(values + shift, weather=weather + shift).drop_nans("y")
        return TailForecaster(3, random_state=0).backtest(history, n_origins=2)

    plain = backtest(30)
    for cutoff, origin in ((24, 0), (27, 1)):
        changed, rows = backtest(cutoff), plain.origins <= origin
        assert (changed.rows["actual"] != plain.rows["actual"]).any()
        assert_array_equal(
            changed.distribution.quantile(LEVELS)[rows], plain.distribution.quantile(LEVELS)[rows]
        )


@pytest.fixture(scope="module")
def independent():
    return fit(panel(10 + noise(100, 120), steps(120, "1d")), 3)


def test_an_id_first_seen_at_prediction_is_forecast_from_its_own_history(independent):
    newcomer = panel(5000 + 100 * noise(1, 40), steps(40, "1d")).with_columns(unique_id=pl.lit("n"))
    forecast = independent.predict(newcomer)
    assert_allclose(medians(forecast), 5000, rtol=0.02)
    assert_allclose(forecast.total().distribution.median(), 15_000, rtol=0.02)


def test_independent_series_sum_to_a_narrow_band(independent):
    expected = stats.norm.ppf(0.9, 1000, 10)
    assert_allclose(independent.predict().group().distribution.quantile(0.9), expected, atol=5)


def test_identical_series_sum_to_a_wide_band():
    same = np.tile(10 + noise(1, 400), (100, 1))
    summed = fit(panel(same, steps(400, "1d")), 3).predict().group()
    # 400 values fix one series' 90th percentile to about 0.1, and so the sum's to about 10.
    assert_allclose(summed.distribution.quantile(0.9), stats.norm.ppf(0.9, 1000, 100), atol=25)


@pytest.mark.parametrize("cap", [5, 10, 12, 14, 30])
def test_passing_a_cap_at_any_step_is_at_least_as_likely_as_at_each(independent, cap):
    forecast = independent.predict()
    each = forecast.distribution.prob_above(cap).reshape(100, 3)
    assert (forecast.prob_any_above(cap) >= each.max(axis=1)).all()
    # The steps are independent here, which gives the chance itself.
    assert_allclose(forecast.prob_any_above(cap), 1 - (1 - each).prod(axis=1), atol=0.04)
