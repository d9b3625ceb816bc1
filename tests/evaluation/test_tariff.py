"""A model beside the tariff that it would replace, and the valuers' ratio study."""

import json

import numpy as np
import polars as pl
import pytest
from browser import HOSTILE, assert_safe_page
from scipy import stats
from sklearn.metrics import mean_tweedie_deviance

from tailwise import DataError, audit, cli, load, scores
from tailwise.datasets import make_claims, make_prices

RNG = np.random.default_rng(0)
YEARS, RATE = RNG.uniform(0.1, 2, 3000), RNG.lognormal(-1, 0.7, 3000)
COUNTS = RNG.poisson(YEARS * RATE)
TARGETS = {
    "Poisson": (1, COUNTS),
    "Tweedie": (1.5, RNG.gamma(COUNTS, 500).round()),
    "gamma": (2, RNG.gamma(3, YEARS * RATE / 3)),
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_deviance_suits_the_target_and_is_that_of_a_glm(name):
    power, y = TARGETS[name]
    flat, true = (size * y.sum() / size.sum() for size in (YEARS, YEARS * RATE))
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    found = audit(y, true, baseline=flat, exposure=YEARS, sample_weight=weights)
    ours, theirs = (
        mean_tweedie_deviance(y / YEARS, mean / YEARS, power=power, sample_weight=weights * YEARS)
        for mean in (true, flat)
    )
    assert found.metrics["gain_deviance"] == pytest.approx(1 - ours / theirs)
    assert found.metrics["gain"] == found.metrics["gain_rmse"]
    assert found.verdict.headline.endswith(f"in {name} deviance.")


@pytest.mark.parametrize(("shift", "lowest"), [(-1, 1), (0, 0)], ids=["negative", "free"])
def test_without_positive_prices_the_rmse_alone_judges(shift, lowest):
    found = audit(COUNTS + shift, YEARS * RATE, baseline=np.r_[lowest, YEARS[1:]])
    assert "gain_deviance" not in found.metrics
    assert "(RMSE)" in found.summary()


def test_the_report_says_who_would_pay_more_and_keeps_users_text_as_text(tmp_path):
    is_young = np.arange(4000) % 4 == 0
    true = np.where(is_young, 150.0, 90.0)
    features = pl.DataFrame({"driver": np.where(is_young, HOSTILE, "old")})
    found = audit(
        true * np.resize([0.5] * 4 + [1.5] * 4, 4000),
        true,
        baseline=np.full(4000, 100),
        features=features,
    )
    section = next(section for section in found.report.sections if section.short == "Changes")
    assert section.blocks[2].rows == [
        ["5% to 20% less", "75.0%", "-10.0%", "0.90", "1.00"],
        ["Over 20% more", "25.0%", "+50.0%", "1.50", "1.00"],
    ]
    assert [row[3] for row in section.blocks[3].rows] == ["+50.0%", "-10.0%"]
    found.save(tmp_path / "page.html")
    assert_safe_page(tmp_path / "page.html", shows=["Double lift"])


def test_fit_judges_against_a_baseline_column_that_it_does_not_learn_from(tmp_path):
    claims, file = make_claims(4000, random_state=0), tmp_path / "book.csv"
    claims.X.with_columns(cost=claims.y, tariff=3 * claims.mean).write_csv(file)
    words = ["fit", str(file), "--target", "cost", "--exposure", "exposure", "--model", "glm"]
    assert cli.run([*words, "--baseline", "tariff", "--out", str(tmp_path / "run")]) == 0
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["gain_deviance_low"] > 0
    assert "tariff" not in load(tmp_path / "run").feature_names_in_
    assert cli.run([*words, "--baseline", "cost", "--out", str(tmp_path / "run")]) == 2


@pytest.mark.parametrize("n_rows", [200, 201])
def test_the_ratio_study_follows_its_definitions(n_rows):
    sales = make_prices(n_rows, random_state=0)
    valuation = 20 * sales.mean**0.75
    ratios = valuation / sales.y
    median = np.median(ratios)
    value = np.log(0.5 * sales.y + 0.5 * valuation / median) / np.log(2)
    expected = {
        "median_ratio": median,
        "cod": 100 * np.abs(ratios - median).mean() / median,
        "prd": ratios.mean() / np.average(ratios, weights=sales.y),
        "prb": stats.linregress(value, (ratios - median) / median).slope,
    }
    found = audit(sales.y, valuation).metrics
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_weight_counts_as_so_many_sales_and_a_zero_has_no_ratio():
    y, point, weights = [100, 200, 400, 50], [110, 200, 320, 70], [1, 3, 2, 2]
    repeated = scores.ratio_study(np.repeat(y, weights), np.repeat(point, weights))
    assert vars(scores.ratio_study(y, point, weights)) == pytest.approx(vars(repeated))
    assert "cod" not in audit([0, *y], [1, *point]).metrics
    with pytest.raises(DataError, match="row 1 holds 0"):
        scores.ratio_study([0, 1], [1, 1])
