import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics as sk

from tailwise import DataError, Distribution, audit
from tailwise.datasets import make_claims, make_prices
from tailwise.verdicts.metrics import to_json

SALES = make_prices(4000, random_state=0)
LEVELS = [0.05, 0.5, 0.95, 0.99]
TRUE_QUANTILES = dict(zip(LEVELS, SALES.quantile(LEVELS).T, strict=True))


def about_the_mean(table, factor):
    return table.mean.mean() + factor * (table.mean - table.mean.mean())


def test_weighted_figures_match_other_libraries():
    y, point = SALES.y, 0.9 * SALES.mean
    weights = np.random.default_rng(0).exponential(size=len(y))
    found = audit(y, point, quantiles=TRUE_QUANTILES, sample_weight=weights).metrics
    low, high, far = (TRUE_QUANTILES[level] for level in (0.05, 0.95, 0.99))
    tail = [
        sk.mean_pinball_loss(y, TRUE_QUANTILES[level], alpha=level, sample_weight=weights)
        for level in (0.95, 0.99)
    ]
    expected = {
        "rmse": sk.root_mean_squared_error(y, point, sample_weight=weights),
        "mae": sk.mean_absolute_error(y, point, sample_weight=weights),
        "mape": sk.mean_absolute_percentage_error(y, point, sample_weight=weights),
        "gain_rmse": 1 - np.sqrt(1 - sk.r2_score(y, point, sample_weight=weights)),
        "tail_score": np.mean(tail),
        "slope": np.polyfit(point, y, 1, w=np.sqrt(weights))[0],
        "bias": (weights @ point) / (weights @ y) - 1,
        "coverage_90": np.average((low <= y) & (y <= high), weights=weights),
        "above_99": np.average(y > far, weights=weights),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_coverage_has_wilsons_interval():
    found = audit(SALES.y, quantiles=TRUE_QUANTILES).metrics
    n_above = int((SALES.y > TRUE_QUANTILES[0.99]).sum())
    expected = stats.binomtest(n_above, len(SALES.y)).proportion_ci(method="wilson")
    # Ours allows for Student's t, which on 4,000 rows widens it by under a thousandth.
    assert_allclose([found["above_99_low"], found["above_99_high"]], expected, rtol=1e-3)


def test_gini_with_hindsight_is_half_the_relative_mean_difference():
    y = SALES.y[:300]
    expected = np.abs(y[:, None] - y).mean() / (2 * y.mean())
    assert audit(y, y).metrics["gini"] == pytest.approx(expected)
    assert audit(y, np.ones(300)).metrics["gini"] == pytest.approx(0)


def test_the_true_mean_is_low_on_the_largest_outcomes_but_not_on_its_largest_predictions():
    segments = audit(SALES.y, SALES.mean).metrics["segments"]
    assert segments["extreme"]["n_rows"] == segments["predicted_extreme"]["n_rows"] == 600
    assert segments["extreme"]["bias_high"] < -0.05
    assert (
        segments["predicted_extreme"]["bias_low"] < 0 < segments["predicted_extreme"]["bias_high"]
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("make", [make_prices, make_claims])
def test_shrunk_predictions_are_flagged_and_the_true_mean_is_not(make, seed):
    table = make(random_state=seed)
    true, shrunk = (audit(table.y, about_the_mean(table, factor)) for factor in (1, 0.5))
    assert not true.metrics["too_close_to_mean"]
    assert shrunk.metrics["too_close_to_mean"]
    assert "too close to the mean" in shrunk.summary()


def test_stretched_predictions_are_called_too_spread_out():
    assert "too spread out" in audit(SALES.y, about_the_mean(SALES, 1.5)).summary()


def test_true_quantiles_of_a_target_that_is_mostly_zero_hold():
    claims = make_claims(random_state=0)
    found = audit(claims.y, quantiles=dict(zip(LEVELS, claims.quantile(LEVELS).T, strict=True)))
    assert found.metrics["coverage_90"] == pytest.approx(0.9, abs=0.015)
    assert "bad" not in [finding.tone for finding in found.verdict.findings]


def test_a_band_that_holds_overall_but_not_on_high_predictions_is_caught():
    low, high = np.quantile(SALES.y - SALES.mean, [0.05, 0.95])
    found = audit(SALES.y, SALES.mean, quantiles={0.05: SALES.mean + low, 0.95: SALES.mean + high})
    assert found.metrics["coverage_90"] == pytest.approx(0.9, abs=0.001)
    assert "where the predictions are highest" in " ".join(found.summary().split())


@pytest.mark.parametrize(
    ("point", "headline"),
    [
        (SALES.mean, "The model beats the constant baseline"),
        (SALES.mean[::-1], "No gain: the model is worse"),
        (np.full(4000, np.median(SALES.y) * 1.17), "No clear gain"),
    ],
)
def test_the_verdict_says_whether_there_is_a_gain(point, headline):
    assert audit(SALES.y, point).summary().startswith(headline)


def test_a_few_rows_prove_no_gain():
    found = audit(SALES.y[:5], SALES.y[:5] + 1)
    assert not found.metrics["beats_baseline"]
    assert "too little independent data" in found.summary()


def test_a_few_rows_without_a_miss_do_not_prove_a_band_right():
    y = np.arange(28)
    found = audit(y, quantiles={0.05: y - 1, 0.95: y + 1, 0.99: y + 2})
    assert [finding.tone for finding in found.verdict.findings[1:]] == ["neutral", "neutral"]


def test_exposure_alone_earns_no_gain():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 3, 2000)
    counts = rng.poisson(4 * years)
    assert audit(counts, 4 * years).metrics["beats_baseline"]
    assert not audit(counts, 4 * years, exposure=years).metrics["beats_baseline"]


def test_copies_of_a_customer_do_not_narrow_the_interval():
    y, point = SALES.y[:100], SALES.mean[:100]
    once = audit(y, point).metrics
    copied = audit(y.repeat(9), point.repeat(9), split=np.arange(100).repeat(9)).metrics
    assert copied["gain_low"] == pytest.approx(once["gain_low"])
    assert audit(y.repeat(9), point.repeat(9)).metrics["gain_low"] > once["gain_low"] + 0.02


def test_dates_as_text_order_the_rows_as_dates_do():
    days = SALES.X["sold"]
    as_dates, as_text = (
        audit(SALES.y, SALES.mean, time=time).metrics["gain_low"]
        for time in (days, days.dt.to_string("%d/%m/%Y"))
    )
    assert as_text == as_dates != audit(SALES.y, SALES.mean).metrics["gain_low"]


def test_each_group_has_the_figures_of_its_own_rows():
    age = SALES.X["age"] > 30
    groups = audit(SALES.y, SALES.mean, group=age).metrics["groups"]
    assert list(groups) == ["false", "true", "(missing)"]
    unknown = age.is_null().to_numpy()
    assert groups["(missing)"]["mae"] == pytest.approx(np.abs(SALES.y - SALES.mean)[unknown].mean())


def test_quantiles_may_be_a_frame_a_dict_or_a_distribution():
    frame = pd.DataFrame({f"q{level}": column for level, column in TRUE_QUANTILES.items()})
    whole = Distribution.from_quantiles(LEVELS, frame.to_numpy())
    expected = audit(SALES.y, quantiles=TRUE_QUANTILES).metrics["coverage_90"]
    assert audit(SALES.y, quantiles=frame.iloc[:, ::-1]).metrics["coverage_90"] == expected
    assert audit(SALES.y, whole).metrics["coverage_90"] == pytest.approx(expected, abs=0.002)


def test_crossed_quantiles_are_sorted_and_counted():
    found = audit([1, 2, 3], quantiles={0.1: [0, 5, 0], 0.9: [4, 1, 4]})
    assert found.metrics["coverage_80"] == 1
    assert "The quantiles of 1 row crossed, and were sorted." in found.context.notes


def test_a_figure_that_is_not_defined_is_null_in_strict_json():
    text = to_json(audit(np.zeros(20), np.ones(20)).metrics)
    assert json.loads(text, parse_constant=pytest.fail)["mape"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give predicted, quantiles or both"),
        ({"predicted": [1, 2]}, "each of the 3 rows"),
        ({"predicted": [1, np.nan, 3]}, "row 2 is missing"),
        ({"predicted": [1, 2, 1e200]}, r"row 3 holds 1e\+200"),
        ({"predicted": ["a", "b", "c"]}, "must hold numbers"),
        ({"quantiles": {90: [1, 2, 3]}}, "between 0 and 1"),
        ({"quantiles": pd.DataFrame({"upper": [1, 2, 3]})}, "columns like q0.05"),
        ({"predicted": [1, 2, 3], "sample_weight": [1, -1, 1]}, "no negative number"),
        ({"predicted": [1, 2, 3], "sample_weight": [0, 0, 0]}, "nothing to audit"),
        ({"predicted": [1, 2, 3], "group": "region"}, "group must hold one value for each"),
        ({"predicted": [1, 2, 3], "features": np.ones((2, 2))}, "must have 3 rows"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(DataError, match=message):
        audit([1, 2, 3], **arguments)
