"""Exposure from a few days of cover to a payroll of millions."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tables import fit, holds, seeds

from tailwise import read_table


@seeds
def test_poisson_counts_over_three_orders_of_exposure(seed):
    rng = np.random.default_rng(seed)
    x = pl.DataFrame(
        {"units": np.exp(rng.uniform(0, np.log(3000), 4000)), "noise": rng.random(4000)}
    )
    y = rng.poisson(0.1 * x["units"])
    model = fit(x, y, exposure_col="units")
    assert_allclose(model.predict(x).sum(), y.sum(), rtol=0.01)
    predicted = model.predict_distribution({"units": [2000], "noise": [0.5]})
    assert_allclose(predicted.mean(), 200, rtol=0.015)
    assert_allclose(np.ravel(predicted.interval(0.9)), stats.poisson.interval(0.9, 200), atol=5)


@seeds
@pytest.mark.parametrize("exposure_col", ["years", None])
def test_small_counts_get_whole_quantiles_and_the_true_chances(exposure_col, seed):
    rng = np.random.default_rng(seed)
    years = rng.uniform(0.1, 1, 20_000) if exposure_col else np.ones(20_000)
    x = pl.DataFrame({"years": years, "noise": rng.random(20_000)})
    model = fit(x, rng.poisson(0.3 * years), exposure_col=exposure_col)
    predicted = model.predict_distribution(x[:300].with_columns(years=1.0))
    assert (predicted.quantile(np.linspace(0.5, 0.9999, 200)) % 1 == 0).all()
    chances = [predicted.prob_above(k).mean() for k in (0, 1)]
    assert_allclose(chances, stats.poisson.sf([0, 1], 0.3), rtol=0.12)  # Two standard errors.


@seeds
def test_sums_of_claims_hold_at_every_exposure(seed):
    rng = np.random.default_rng(seed)
    x = pl.DataFrame(
        {"payroll": np.exp(rng.uniform(8, 17, 12_000)), "risk": rng.normal(size=12_000)}
    )
    rates = 1e-5 * x["payroll"].to_numpy() * np.exp(0.3 * x["risk"].to_numpy())
    y = rng.gamma(rng.poisson(rates), 1000)
    model = fit(x[:6000], y[:6000], exposure_col="payroll")
    new, y, rates = x[6000:], y[6000:], rates[6000:]
    predicted = model.predict_distribution(new)
    assert_allclose(predicted.mean().sum(), 1000 * rates.sum(), rtol=0.03)
    assert_allclose(
        predicted.prob_above(0)[rates < 1].mean(), -np.expm1(-rates[rates < 1]).mean(), rtol=0.08
    )
    for rows in ((rates > 3) & (rates < 30), rates > 30):
        assert holds(predicted[rows], y[rows])
    assert_allclose(
        model.predict(new.with_columns(pl.col("payroll") * 7)), 7 * predicted.mean(), rtol=0.01
    )


def test_a_real_fund_s_counts_add_up_over_its_covers(shared_data):
    rows = read_table(shared_data / "raw" / "wisconsin_property_fund.csv").filter(
        pl.col("BCcov") > 0
    )
    x = rows.select(
        "BCcov", "Deduct", "Fire5", "NoClaimCredit", "TypeCity", "TypeCounty", "TypeSchool"
    )
    assert_allclose(
        fit(x, rows["Freq"], exposure_col="BCcov").predict(x).sum(), rows["Freq"].sum(), rtol=0.1
    )
