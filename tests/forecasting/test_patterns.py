"""What a planner sees at a glance, on simulated panels whose truth is known."""

import pickle
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from panels import fit, medians, noise, panel, steps
from scipy import stats

from tailwise import TailForecaster
from tailwise.forecasting.members import MEDIAN
from tailwise.forecasting.windows import WindowRows

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]
STUDY = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(3)]


def means(forecast):
    return forecast.distribution.mean().reshape(-1, forecast.n_steps)


def assert_come_true(chances, outcomes, slack):
    """In each range of stated chance, outcomes come that often, to 3 standard errors and slack."""
    ranges = np.digitize(chances, [0.02, 0.1, 0.3, 0.5, 0.7, 0.9])
    for own in (ranges == r for r in np.unique(ranges)):
        stated = chances[own].mean()
        error = 3 * np.sqrt(stated * (1 - stated) / own.sum())
        assert outcomes[own].mean() == pytest.approx(stated, abs=error + slack)


@pytest.mark.parametrize(
    "phase", [0, *(pytest.param(phase, marks=pytest.mark.slow) for phase in range(1, 12))]
)
def test_growing_accounts_get_their_total_and_their_breaches(phase):
    rng, t = np.random.default_rng(phase), np.arange(30)
    levels = rng.lognormal(4, 0.8, (1000, 1)) * 1.015**t
    centres = levels * (1 + 0.05 * np.sin(2 * np.pi * (t + phase) / 12))
    values = centres * rng.lognormal(0, 0.07, centres.shape)
    # A cap that was set from the true level would tell of it, and no forecast could be calibrated.
    caps = 1.35 * values[:, 21:24].mean(axis=1)
    forecast = fit(panel(values[:, :24])).predict()
    expected = centres[:, -1].sum() * np.exp(0.07**2 / 2)
    assert means(forecast)[:, -1].sum() == pytest.approx(expected, rel=0.02)
    # Caps at 1.35 times the level are passed rarely in some phases, and those at 1.2 often.
    for limits in (caps, caps * 1.2 / 1.35):
        below = stats.norm.cdf(np.log(limits[:, None] / centres[:, 24:]) / 0.07)
        chances = forecast.prob_any_above(limits)
        breaches = (1 - below.prod(axis=1)).sum()
        assert chances.sum() == pytest.approx(breaches, rel=0.2, abs=np.sqrt(breaches))
        assert_come_true(chances, (values[:, 24:] > limits[:, None]).any(axis=1), 0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_slow_movers_share_their_rate_and_a_dead_item_goes_to_zero(seed):
    rng = np.random.default_rng(seed)
    sales = rng.poisson(0.05, (600, 150)).astype(float)
    sales[0] = np.r_[1 + rng.poisson(2, 120), np.zeros(30)]
    forecast = fit(panel(sales, steps(150, "1d")), 14).predict()
    demand = means(forecast).sum(axis=1)
    assert demand[0] < 0.15
    for rows in (sales[1:, -3:].any(axis=1), ~sales[1:, -28:].any(axis=1)):
        assert demand[1:][rows].mean() == pytest.approx(0.7, rel=0.15)
    quantiles = forecast.distribution.quantile([0.5, 0.95, 0.96, 0.999])
    assert_array_equal(quantiles, quantiles.round())


@pytest.mark.parametrize("seed", SEEDS)
def test_fast_growth_is_followed_for_a_year_and_its_band_widens(seed):
    t = np.arange(1095)
    centre = 100 * 1.4 ** (t / 365) * (1 + 0.1 * np.sin(2 * np.pi * t / 7))
    values = centre[:730] * np.exp(0.05 * noise(1, 730, seed))
    forecast = fit(panel(values, steps(730, "1d")), 365).predict()
    assert_allclose(medians(forecast)[0], centre[730:], rtol=0.07)
    low, high = forecast.distribution.interval(0.9)
    assert np.log(high / low)[-28:].mean() > 1.05 * np.log(high / low)[:28].mean()


@pytest.mark.parametrize("spread", [0, 0.3])
def test_one_high_month_is_not_yet_a_new_level(spread):
    values = np.r_[10 + spread * noise(1, 23)[0], 50]
    assert medians(fit(panel(values)).predict()).max() < 20


@pytest.mark.parametrize("seed", SEEDS)
def test_a_step_in_hourly_load_is_followed_within_two_days(seed):
    t = np.arange(33 * 24)
    centre = (100 + 30 * np.sin(2 * np.pi * t / 24)) * np.where(t < 30 * 24, 1, 1.5)
    values = centre * np.exp(0.05 * noise(1, len(t), seed))
    history = panel(values, steps(len(t), "1h", datetime(2026, 1, 1)))[:-24]
    # The step may be in the training history, or only in a newer one.
    for model in (fit(history, 24), fit(history[:-72], 24)):
        assert_allclose(medians(model.predict(history))[0], centre[-24:], rtol=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_tripled_days_in_each_december_are_forecast_on_their_dates(seed):
    days = pl.date_range(date(2021, 1, 1), date(2025, 12, 29), eager=True)
    centre = np.where((days.dt.month() == 12) & days.dt.day().is_in([22, 23]), 300.0, 100)
    history = panel(centre * np.exp(0.05 * noise(1, len(days), seed)), days)[:-28]
    assert_allclose(medians(fit(history, 28).predict())[0], centre[-28:], rtol=0.1)


def test_each_series_may_peak_on_its_own_day_of_the_month():
    days = steps(270, "1d")
    centre = np.where(days.dt.day().to_numpy() == 3 + 4 * np.arange(7)[:, None], 400.0, 100)
    values = centre * np.exp(0.05 * noise(7, 270))
    found = medians(fit(panel(values[:, :240], days[:240]), 30).predict())
    assert_allclose(found, centre[:, 240:], rtol=0.25)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_monthly_sum_follows_the_length_of_a_leap_february(seed):
    months = steps(38, start=date(2021, 1, 1))
    lengths = months.dt.days_in_month().to_numpy().astype(float)
    values = 100 * lengths[:35] * (1 + 0.005 * noise(1, 35, seed))
    forecast = fit(panel(values, months[:35]), 3).predict()
    assert_allclose(medians(forecast)[0], [3100, 3100, 2900], rtol=0.012)
    low, high = forecast.distribution.interval(0.9)
    assert low[2] < 2900 < high[2]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lockdown_is_not_repeated_a_year_later(seed):
    t = np.arange(72)
    centre = 100 * (1 + 0.2 * np.sin(2 * np.pi * t / 12))
    values = centre * np.where((t >= 51) & (t < 55), 0.4, 1) * np.exp(0.04 * noise(20, 72, seed))
    found = medians(fit(panel(values[:, :60]), 12).predict())
    assert_allclose(found.mean(axis=0), centre[60:], rtol=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_answer_passes_a_ceiling_that_values_pile_up_against(seed):
    caps = np.array([50.0, 100, 500] * 10)[:, None]
    values = np.minimum(caps * np.exp(0.2 * noise(30, 36, seed)), caps)
    forecast = fit(panel(values)).predict()
    assert_array_equal(forecast.prob_any_above(caps[:, 0]), 0)
    assert (forecast.peak().distribution.quantile(0.999) <= caps[:, 0]).all()
    assert (forecast.total().distribution.quantile(0.999) <= 6 * caps[:, 0]).all()
    at_cap = forecast.distribution.prob_above(np.repeat(caps, 6) * (1 - 1e-9))
    assert at_cap.mean() == pytest.approx(0.5, abs=0.07)


def test_counts_whose_highest_values_tie_by_chance_have_no_ceiling():
    counts = np.random.default_rng(0).poisson(4, (60, 36)).astype(float)
    chances = fit(panel(counts), 1).predict().prob_any_above(counts.max(axis=1))
    assert (chances > 0).all()


@pytest.mark.slow
def test_a_known_temperature_lifts_the_band_on_hot_days(shared_data):
    file = shared_data / "panels" / "victoria_demand_30min.parquet"
    whole = pl.read_parquet(file).select("ds", "y", "temperature")
    with_it, without = (
        TailForecaster(48, random_state=0, known_cols=known).backtest(frame, 60)
        for frame, known in ((whole, ["temperature"]), (whole.drop("temperature"), None))
    )
    rows = with_it.rows.join(whole, left_on="time", right_on="ds", maintain_order="left")
    is_above = rows["actual"].to_numpy() > with_it.distribution.quantile(0.95)
    assert is_above[rows["temperature"] > 28].mean() < 0.12
    assert with_it.scores()["crps"][0] < without.scores()["crps"][0]


@pytest.mark.parametrize("seed", STUDY)
@pytest.mark.parametrize("height", [30, 300])
def test_the_chance_of_a_spike_past_a_high_cap_comes_true(height, seed):
    rng = np.random.default_rng(seed)
    spikes = np.where(rng.random((600, 24)) < 0.02, height * rng.lognormal(0, 0.2, (600, 24)), 1)
    forecast = fit(panel(100 * spikes * np.exp(0.05 * noise(600, 24, seed)))).predict()
    # Nearly every spike passes half its usual height. About 290 spikes fix their rate to 6%.
    assert forecast.prob_any_above(50 * height).mean() == pytest.approx(1 - 0.98**6, rel=0.25)


@pytest.fixture(scope="module")
def heavy():
    values = 10 + 10 * np.random.default_rng(0).pareto(2, (40, 24))
    return fit(panel(values, region=np.arange(40)[:, None] % 2))


def test_the_mean_of_heavy_tailed_sums_is_the_sum_of_the_means(heavy):
    forecast = heavy.predict()
    assert_allclose(forecast.total().distribution.mean(), means(forecast).sum(axis=1), rtol=1e-6)
    assert_allclose(forecast.group().distribution.mean(), means(forecast).sum(axis=0), rtol=1e-6)


def test_sums_and_peaks_of_counts_are_whole_numbers():
    forecast = fit(panel(np.random.default_rng(0).poisson(0.4, (30, 36)))).predict()
    for made in (forecast, forecast.total(), forecast.peak(), forecast.group()):
        quantiles = made.distribution.quantile(np.linspace(0.01, 0.99, 50))
        assert_array_equal(quantiles, quantiles.round())
    assert_allclose(forecast.total().distribution.mean(), means(forecast).sum(axis=1), rtol=0.02)


def test_the_weights_are_those_that_the_forecast_used(heavy):
    fitted = heavy.model_
    grid, ahead = fitted.covariates.on(fitted.panel, None, None), fitted.panel.future(6)[1]
    rows = WindowRows.of(fitted.reader.read(grid, fitted.panel.last_cells, ahead), fitted.support)
    each = {member.name: member.quantiles(rows)[..., MEDIAN] for member in fitted.model.members}
    expected = sum(weight * each[name] for name, weight in heavy.weights_.items())
    assert_allclose(medians(heavy.predict()), expected, rtol=1e-6)


def test_a_forecast_and_those_made_from_it_can_be_pickled(heavy):
    forecast = heavy.predict()
    for made in (forecast, forecast.total(), forecast.group("region").peak()):
        again = pickle.loads(pickle.dumps(made))
        assert again.to_frame().equals(made.to_frame())
        assert_array_equal(again.sample_paths(3), made.sample_paths(3))


def test_components_recover_each_part_and_add_up():
    days, t = steps(214, "1d"), np.arange(214)
    heat = 20 + 5 * noise(3, 214, seed=1)
    trend, week = 100 * 1.002**t, np.exp(0.1 * np.sin(2 * np.pi * t / 7))
    first, hot = np.where(days.dt.day() == 1, 2.0, 1), np.exp(0.02 * (heat - 20))
    whole = panel(trend * week * first * hot * np.exp(0.02 * noise(3, 214)), days, heat=heat)
    history, future = (whole.filter(past == (pl.col("ds") < days[200])) for past in (True, False))
    model = fit(history, 14, known_cols=["heat"])
    found = model.components(future=future.drop("y"))
    assert found.select("unique_id", "ds").equals(whole.select("unique_id", "ds"))
    parts = {name: found[name].to_numpy().reshape(3, 214) for name in found.columns[2:-1]}
    total = sum(parts.values())
    assert_allclose(total[:, :200].ravel(), history["y"])
    assert_allclose(total[:, 200:], means(model.predict(future=future.drop("y"))))
    truth = np.cumprod(np.broadcast_arrays(trend, week, first, hot), axis=0)
    for found_part, part in zip(parts.values(), np.diff(truth, axis=0, prepend=0), strict=False):
        assert np.abs((found_part - part) / truth[-1])[:, 60:].max() < 0.08
    assert not model.components()["ahead"].any()


def test_closed_sundays_are_a_cycle_and_no_dip_in_the_trend():
    days = steps(84, "1d")
    values = (70 + noise(1, 84)) * (days.dt.weekday() != 7).to_numpy()
    found = fit(panel(values, days), 7).components().tail(28)
    assert_allclose(found["trend"], 60, rtol=0.05)
    assert_allclose(found["cycles"], np.where(found["ds"].dt.weekday() == 7, -60, 10), atol=3)
