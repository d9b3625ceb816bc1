"""A verdict must not reassure wrongly, and must not cast doubt on a right model."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks import faults as study
from tailwise import Distribution, TailForecaster, TailRegressor, audit, compare, evaluate
from tailwise.datasets import make_claims, make_prices
from tailwise.evaluation import Evaluation, Outcomes, evaluate_forecast
from tailwise.verdicts import estimates
from tailwise.verdicts.outcomes import Scored

SEEDS = range(3)


def words(found):
    return " ".join(found.summary().split())


def normal(n_rows, mean=0.0):
    quantiles = np.reshape(mean, (-1, 1)) + stats.norm.ppf(study.LEVELS) * np.ones((n_rows, 1))
    return Distribution.from_quantiles(study.LEVELS, quantiles)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_true_premium_is_not_faulted_beside_one_that_is_too_cheap(seed):
    claims = make_claims(20_000, random_state=seed)
    found = audit(claims.y, claims.mean, baseline=0.7 * claims.mean)
    assert found.metrics["gain_mae_high"] < 0  # On mostly zeros, cheaper always wins the MAE.
    assert "MAE" not in words(found)
    assert "bad" not in [found.verdict.tone, *(f.tone for f in found.verdict.findings)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("factor", "fault"), [(0.7, "too low"), (1.2, "too high")])
def test_a_wrong_total_takes_the_headline_from_a_real_gain(seed, factor, fault):
    sales = make_prices(4000, random_state=seed)
    found = audit(sales.y, factor * sales.mean)
    assert found.metrics["beats_baseline"]
    assert found.verdict.tone == "bad"
    assert found.verdict.headline.startswith("Fault")
    assert f"% {fault}" in found.verdict.headline


@pytest.mark.parametrize(("n_above", "is_fault"), [(35, True), (20, False)])
def test_a_fault_far_in_the_tail_reaches_the_summary(n_above, is_fault):
    y = stats.norm.ppf((np.arange(16_000) + 0.5) / 16_000)
    y[-n_above:] = 4  # The 0.999 quantile is 3.09, which 16 outcomes should pass.
    found = audit(y, quantiles={q: np.full(len(y), stats.norm.ppf(q)) for q in (0.9, 0.99, 0.999)})
    assert ("35 outcomes passed the 0.999 quantile, and 16 should" in words(found)) is is_fault
    assert ("the 0.999 quantile is set too low" in found.verdict.headline) is is_fault
    assert (found.metrics["n_faults"] > 0) is is_fault


def test_a_sample_that_lacks_the_rare_huge_losses_does_not_fault_the_total():
    n_rows, law = 3000, stats.genpareto(0.75)
    predicted = Distribution.from_quantiles(
        study.LEVELS, np.tile(law.ppf(study.LEVELS), (n_rows, 1))
    )
    # No loss above the 0.999 quantile, as happens to one such sample in twenty.
    y = law.ppf(0.999 * (np.arange(n_rows) + 0.5) / n_rows)
    found = audit(y, predicted).metrics
    assert found["bias_low"] > 0.05
    assert found["n_faults"] == 0
    assert audit(y / 2, predicted).metrics["faults"]["bias"] == "high"


def test_a_fault_in_one_group_reaches_the_headline():
    sales, group = make_prices(8000, random_state=0), np.arange(8000) % 20
    found = audit(sales.y, sales.mean * np.where(group == 7, 0.8, 1), group=group)
    assert "the total is off in 1 of 20 groups" in found.verdict.headline
    assert [name for name, g in found.metrics["groups"].items() if "faults" in g] == ["7"]


@pytest.mark.parametrize("n_origins", [1, 2, 3, 10])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_band_that_held_under_half_on_one_series_is_a_fault(n_origins, seed):
    rng, n_rows = np.random.default_rng(seed), 20 * n_origins
    y = 100 + rng.permutation(stats.norm.ppf((np.arange(n_rows) + 0.5) / n_rows)) / 0.363
    units = {"clusters": np.zeros(n_rows), "time": np.arange(n_rows) // 20}
    found = Evaluation(Outcomes(y, None, normal(n_rows, 100), **units))
    assert found.metrics["coverage_90"] == pytest.approx(0.45, abs=0.051)
    assert "the 90% band is too narrow" in found.verdict.headline


def test_a_backtest_and_its_report_both_name_bands_that_failed():
    y = 100 + np.random.default_rng(0).normal(size=200) * np.where(np.arange(200) < 160, 1, 4)
    history = pl.DataFrame({"ds": np.arange(200), "y": y})
    backtest = TailForecaster(20, model="past_mean", random_state=0).backtest(history, 2)
    for summary in (backtest.summary(), evaluate_forecast(backtest).summary()):
        assert "the 90% band is too narrow" in summary.splitlines()[0]


@pytest.mark.parametrize("n_origins", [1, 2, 3])
def test_a_band_near_its_promise_does_not_sound_doubtful(n_origins):
    y = np.where(np.random.default_rng(0).permutation(1800) < 149, 2.0, 0.0)
    units = {"clusters": np.arange(1800) // 6, "time": np.arange(1800) % n_origins}
    band = Evaluation(Outcomes(y, None, normal(1800), **units)).verdict.findings[0]
    assert band.text == "The 90% band held 91.7% of the outcomes, which is close."


@pytest.mark.parametrize("shared", [0.1, 0.5])
def test_rows_that_share_an_error_count_as_the_design_effect_says(shared):
    rng, units = np.random.default_rng(0), np.arange(40_000) // 10
    y = shared**0.5 * rng.normal(size=4000)[units] + (1 - shared) ** 0.5 * rng.normal(size=40_000)
    rows = Scored.of(Outcomes(y, None, normal(40_000), clusters=units))
    count = estimates.count_if_calibrated(rows, rows.normal_scores)
    assert count == pytest.approx(40_000 / (1 + 9 * shared), rel=0.1)  # Three standard errors.


def test_the_strict_interval_of_a_share_is_the_exact_binomial_one():
    exact = stats.binomtest(3, 200).proportion_ci(0.999)
    found = estimates.clopper_pearson(3 / 200, 200, 0.999)
    assert (found.low, found.high) == pytest.approx(exact)


@pytest.mark.slow
@pytest.mark.parametrize("memory", study.MEMORIES.values(), ids=study.MEMORIES)
@pytest.mark.parametrize(("n_series", "n_origins"), [(1, 1), (1, 3), (1, 10), (20, 1), (20, 3)])
def test_a_right_forecast_is_called_faulty_in_at_most_one_run_in_twenty(
    memory, n_series, n_origins
):
    runs = [study.backtest_faults(memory, n_series, n_origins, seed) for seed in range(200)]
    assert np.mean([run["n_faults"] > 0 for run in runs]) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "n_rows"),
    [("prices", 50), ("prices", 1000), ("claims", 1000), ("Pareto losses", 1000)],
)
def test_a_right_table_model_is_called_faulty_in_at_most_one_run_in_twenty(table, n_rows):
    runs = [study.audit_faults(table, n_rows, seed) for seed in range(200)]
    assert np.mean([run["n_faults"] > 0 for run in runs]) <= 0.05


def dated(seed, late_spread):
    """Values whose spread changes over the last fifth of 1,000 days, and an earlier date."""
    rng = np.random.default_rng([seed, 1])  # Not the stream that draws the held-out rows.
    day = rng.permutation(2000) // 2
    sold = pl.Series([date(2020, 1, 1) + timedelta(int(d)) for d in day])
    X = pl.DataFrame({"built": sold.shuffle(seed) - timedelta(9000), "sold": sold})
    return X, 100 + rng.normal(size=2000) * np.where(day < 800, 1, late_spread)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("as_text", [False, True])
def test_dated_rows_are_also_scored_forward_in_time(seed, as_text):
    X, y = dated(seed, late_spread=4)
    X = X.with_columns(pl.all().dt.to_string("%d/%m/%Y")) if as_text else X
    found = evaluate(TailRegressor(model="constant", random_state=seed), X, y)
    assert found.metrics["coverage_90"] == pytest.approx(0.9, abs=0.05)
    # A band of 1.645 deviations either side holds this much of outcomes four times as spread.
    expected = 2 * stats.norm.cdf(1.645 / 4) - 1
    assert found.metrics["latest"]["coverage_90"] == pytest.approx(expected, abs=0.07)
    assert "the 90% band is too narrow on the latest rows" in found.verdict.headline
    assert "the latest 400 rows by 'sold'" in words(found)


def test_steady_dated_rows_pass_and_a_time_column_needs_no_second_fit():
    X, y = dated(0, late_spread=1)
    model = TailRegressor(model="constant", random_state=0)
    found = evaluate(model, X, y)
    assert found.verdict.findings[-1].topic.endswith("on the latest rows")
    assert found.metrics["n_faults"] == 0
    assert "latest" not in evaluate(model.set_params(time_col="sold"), X, y).metrics


def test_a_likely_leak_stands_above_the_scores_and_a_columns_name_is_no_leak():
    sales, model = make_prices(500, random_state=0), TailRegressor(model="glm", random_state=0)
    X = sales.X[["area"]].with_columns(leak_found=1)
    assert not evaluate(model, X, sales.y).verdict.warnings
    X = X.with_columns(tax=0.03 * sales.y)
    for found in (evaluate(model, X, sales.y), compare(X, sales.y, models=[], n_jobs=1)):
        headline, warning, *_ = found.summary().splitlines()
        assert "likely leak" in headline
        assert "'tax'" in warning


def test_the_best_of_a_comparison_is_not_spared_its_faults():
    X, y = dated(0, late_spread=4)
    found = compare(X, y, models=[], time_col="sold", n_jobs=1)
    assert "the 90% band is too narrow" in found.summary().splitlines()[0]
