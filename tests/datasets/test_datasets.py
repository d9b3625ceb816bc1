import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special

from tailwise import DataError
from tailwise.datasets import make_claims, make_prices, make_usage

TABLES = pytest.mark.parametrize("make", [make_prices, make_claims])


@TABLES
def test_outcomes_pass_the_true_quantiles_as_often_as_they_should(make):
    table = make(100_000, random_state=0)
    levels = np.array([0.9, 0.99, 0.999])
    quantiles = table.quantile(levels)
    for level, quantile in zip(levels, quantiles.T, strict=True):
        rows = quantile > 0  # a level inside the mass at zero is passed less often
        expected = (1 - level) * rows.sum()
        assert abs((table.y > quantile)[rows].sum() - expected) < 4 * np.sqrt(expected)


@TABLES
def test_the_true_mean_is_the_integral_of_the_true_quantiles(make):
    table = make(20, random_state=0)
    logits = np.linspace(-30, 30, 20_001)
    levels = special.expit(logits)
    integral = np.trapezoid(table.quantile(levels) * levels * (1 - levels), logits)
    assert_allclose(table.mean, integral, rtol=1e-4)


@TABLES
def test_a_seed_fixes_the_table(make):
    first, again, other = (make(50, random_state=seed) for seed in (1, 1, 2))
    assert first.X.equals(again.X)
    assert (first.y == again.y).all()
    assert not first.X.equals(other.X)


def test_recording_errors_add_a_zero_to_some_prices_and_change_nothing_else():
    clean = make_prices(10_000, random_state=0)
    dirty = make_prices(10_000, random_state=0, error_rate=0.05)
    wrong = dirty.y != clean.y
    assert wrong.mean() == pytest.approx(0.05, abs=0.007)  # three standard errors
    assert_allclose(dirty.y[wrong], 10 * clean.y[wrong])
    assert (dirty.clean_y == clean.y).all()


def test_exposure_raises_the_chance_of_a_claim_and_not_its_size():
    claims = make_claims(200_000, random_state=0)
    exposure = claims.X["exposure"].to_numpy()
    half, whole = claims.y[abs(exposure - 0.5) < 0.2], claims.y[exposure == 1]
    assert (whole > 0).mean() / (half > 0).mean() == pytest.approx(1.9, abs=0.12)
    assert np.median(whole[whole > 0]) == pytest.approx(np.median(half[half > 0]), rel=0.08)


def test_usage_is_a_full_monthly_panel_in_a_tight_range_with_rare_spikes():
    usage = make_usage(300, random_state=0)
    assert usage.select("unique_id", "ds").n_unique() == len(usage) == 300 * 24
    assert usage.select("unique_id", "region", "allowance").n_unique() == 300
    assert (usage["ds"].dt.day() == 1).all()
    ratio = usage.select(pl.col("y") / pl.col("y").median().over("unique_id"))["y"]
    assert ratio.is_between(0.8, 1.25).mean() > 0.9
    assert 0.01 < (ratio > 1.5).mean() < 0.07


def test_arguments_outside_their_range_are_refused():
    with pytest.raises(DataError, match="error_rate"):
        make_prices(10, error_rate=2)
    with pytest.raises(DataError, match="Levels"):
        make_prices(10).quantile([0.5, 1])
