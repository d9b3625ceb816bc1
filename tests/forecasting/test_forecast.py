"""Sums, peaks and chances agree with the paths, and the paths with the truth."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from panels import fit, noise, panel

from tailwise import DataError
from tailwise.datasets import make_usage

LEVELS = [0.05, 0.5, 0.9]


@pytest.fixture(scope="module")
def usage():
    return make_usage(30, random_state=0)


@pytest.fixture(scope="module")
def model(usage):
    return fit(usage, 4)


@pytest.fixture(scope="module")
def forecast(model):
    return model.predict()


@pytest.fixture(scope="module")
def paths(forecast):
    return forecast.sample_paths(20_000, random_state=1)


def assert_describes(forecast, draws):
    """Each quantile must have its share of the draws below it, up to the noise of the paths."""
    draws = draws.reshape(len(forecast.distribution), 1, -1)
    shares = (draws <= forecast.distribution.quantile(LEVELS)[..., None]).mean(axis=2)
    assert_allclose(shares, np.broadcast_to(LEVELS, shares.shape), atol=0.02)


def test_paths_follow_each_steps_own_distribution(forecast, paths):
    assert paths.shape == (30, 4, 20_000)
    assert_describes(forecast, paths)


def test_totals_peaks_and_troughs_are_those_of_the_paths(forecast, paths):
    for made, reduce in (
        (forecast.total(), np.sum),
        (forecast.peak(), np.max),
        (forecast.trough(), np.min),
    ):
        assert_describes(made, reduce(paths, axis=1))
        assert made.times.to_list() == forecast.times[3::4].to_list()


def test_groups_are_sums_of_the_paths_and_steps_apply_in_order(usage, forecast, paths):
    regions = usage["region"].gather_every(24).to_numpy()
    sums = np.stack([paths[regions == name].sum(axis=0) for name in sorted(set(regions))])
    grouped = forecast.group("region")
    assert grouped.ids.to_list() == sorted(set(regions))
    assert_describes(grouped, sums)
    assert_describes(grouped.peak(), sums.max(axis=1))
    assert_describes(grouped.group(), paths.sum(axis=0))
    assert_describes(forecast.peak().group(), paths.max(axis=1).sum(axis=0))
    assert_allclose(
        grouped.sample_paths(50),
        [forecast.sample_paths(50)[regions == name].sum(axis=0) for name in grouped.ids],
    )
    assert_allclose(grouped.history["actual"].sum(), usage["y"].sum())


def test_the_mean_of_a_sum_is_the_sum_of_the_means(forecast):
    means = forecast.distribution.mean().reshape(30, 4)
    assert_allclose(forecast.group().distribution.mean(), means.sum(axis=0), rtol=0.005)
    assert_allclose(forecast.total().distribution.mean(), means.sum(axis=1), rtol=0.02)


def test_groups_may_be_named_by_several_columns_or_by_labels(usage, forecast):
    pairs = usage.select("region", "allowance").unique().sort("region", "allowance")
    assert forecast.group(["region", "allowance"]).total().to_frame()[:, :2].equals(pairs)
    assert forecast.group(np.arange(30) % 2).ids.to_list() == [0, 1]


def test_chances_of_passing_a_limit_are_those_of_the_paths(forecast, paths):
    limits = np.quantile(paths, 0.8, axis=(1, 2))
    passed = np.maximum.accumulate(paths > limits[:, None, None], axis=1).mean(axis=2)
    assert_allclose(forecast.prob_above_by_step(limits), passed, atol=0.02)
    limits = np.quantile(paths, 0.1, axis=(1, 2))
    fell = (paths < limits[:, None, None]).any(axis=1).mean(axis=1)
    assert_allclose(forecast.prob_any_below(limits), fell, atol=0.02)


def test_a_peak_is_no_lower_than_any_step_even_far_in_the_tail(forecast):
    levels = [0.01, 0.5, 0.999]
    each = forecast.distribution.quantile(levels).reshape(30, 4, -1)
    assert (forecast.peak().distribution.quantile(levels) >= each.max(axis=1) * (1 - 1e-12)).all()


def test_the_same_question_gets_the_same_answer(model, forecast):
    assert_array_equal(model.predict().sample_paths(10), forecast.sample_paths(10))
    assert not np.array_equal(forecast.sample_paths(10, 1), forecast.sample_paths(10, 2))


def test_errors_that_persist_widen_the_total():
    walks = 1000 + noise(60, 80).cumsum(axis=1)
    total = fit(panel(walks, pl.Series(range(80))), 6).predict().total().distribution
    # The sum of six steps of a random walk weighs its shocks by 6, 5, ... 1.
    assert_allclose(np.median(total.std()), np.sqrt((np.arange(7) ** 2).sum()), rtol=0.15)


def test_series_that_move_together_widen_their_own_group_alone():
    region = np.arange(80) // 20
    values = 100 + noise(80, 150) + (region < 2)[:, None] * noise(4, 150, seed=1)[region]
    history = panel(values, pl.Series(range(150)), region=region[:, None])
    spread = fit(history, 1).predict().group("region").distribution.std()
    assert_allclose(spread, np.sqrt([420, 420, 20, 20]), rtol=0.3)


def test_a_group_names_the_series_that_end_at_another_time(model, usage):
    early = (pl.col("unique_id") == "account_07") & (pl.col("ds") == pl.col("ds").max())
    with pytest.raises(DataError, match=r"must end together.*'account_07'"):
        model.predict(usage.filter(~early)).group()


def test_a_series_that_is_the_sum_of_the_others_is_not_counted_twice(model, usage):
    total = usage.group_by("ds").agg(pl.sum("y"), pl.first("region", "allowance"))
    history = pl.concat([usage, total.with_columns(unique_id=pl.lit("land"))], how="diagonal")
    with pytest.warns(UserWarning, match="'land' looks like the sum"):
        summed = model.predict(history).group()
    assert_allclose(summed.distribution.median(), total["y"].mean(), rtol=0.15)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda f: f.group("regoin"), "Did you mean 'region'"),
        (lambda f: f.group("y"), "changes in 'account_00' at 2023-02-01"),
        (lambda f: f.group([1, 2]), "one label for each of the 30 series"),
        (lambda f: f.prob_any_above([1, 2]), "one for each of the 30"),
        (lambda f: f.to_frame(levels=[95]), "Write 95% as 0.95"),
        (lambda f: f.sample_paths(0), "from 1 up"),
        (lambda f: f.sample_paths(10**9), "Too many draws"),
    ],
)
def test_a_bad_question_is_explained(forecast, ask, message):
    with pytest.raises(DataError, match=message):
        ask(forecast)


def test_a_sum_keeps_few_paths_in_memory(model):
    model.predict().sample_paths(1)
    forecast = model.predict(make_usage(4500, 8, random_state=1))
    tracemalloc.start()
    forecast.group().peak().distribution.mean()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert most < 60e6  # All the paths at once would take 130 MB.
