from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

from benchmarks import verdicts
from tailwise import DataError, TailRegressor, evaluate
from tailwise.datasets import make_claims, make_prices
from tailwise.evaluation.labelled import Labelled

SALES = make_prices(500, random_state=0)


def constant(**arguments):
    return TailRegressor(model="constant", random_state=0, **arguments)


def test_changing_the_held_out_targets_changes_no_prediction():
    model = TailRegressor(random_state=0)
    first = evaluate(model, SALES.X, SALES.y)
    y = SALES.y.copy()
    y[first.context.positions] *= 10
    second = evaluate(model, SALES.X, y)
    assert first.metrics["beats_baseline"]
    assert np.array_equal(first.outcomes.point, second.outcomes.point)
    assert np.array_equal(first.outcomes.baseline.mean(), second.outcomes.baseline.mean())
    assert not hasattr(model, "model_")


def test_the_baseline_gains_nothing_over_itself_with_weights_and_exposure():
    claims = make_claims(2000, random_state=0)
    weights = np.random.default_rng(0).uniform(0.2, 5, 2000)
    model = constant(exposure_col="exposure")
    found = evaluate(model, claims.X.to_pandas(), claims.y, sample_weight=weights).metrics
    assert found["gain"] == pytest.approx(0, abs=1e-9)
    assert found["n_rows"] == 400


def test_with_a_time_column_the_latest_rows_are_scored():
    found = evaluate(constant(time_col="sold"), SALES.X, SALES.y)
    scored = np.isin(np.arange(500), found.context.positions)
    assert SALES.X["sold"].filter(scored).min() > SALES.X["sold"].filter(~scored).max()
    assert found.outcomes.time is not None


def test_with_a_split_column_no_customer_is_on_both_sides():
    customer = np.arange(500) % 50
    X = SALES.X.with_columns(customer=customer)
    found = evaluate(constant(split_col="customer"), X, SALES.y)
    scored = np.isin(np.arange(500), found.context.positions)
    assert not set(customer[scored]) & set(customer[~scored])
    assert len(set(found.outcomes.clusters)) == 10


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_a_join_doubled_are_scored_as_if_each_came_once(seed):
    rng = np.random.default_rng([seed, 1])
    X, y = pl.DataFrame(rng.normal(size=(500, 4))), rng.normal(size=500)
    source = rng.permutation(1000) // 2
    found = evaluate(TailRegressor(model="xgboost", random_state=seed), X[source], y[source])
    scored = np.isin(np.arange(1000), found.context.positions)
    assert not set(source[scored]) & set(source[~scored])
    assert len(set(found.outcomes.clusters)) == 100
    assert not found.metrics["beats_baseline"]
    assert any("rows repeat another" in note for note in found.context.notes)


def test_a_house_sold_again_is_not_scored_on_the_latest_rows():
    again = SALES.X[:200].with_columns(pl.col("sold") + timedelta(days=9000))
    new = make_prices(40, random_state=1)
    X = pl.concat([SALES.X, again, new.X.with_columns(pl.col("sold") + timedelta(days=9000))])
    found = evaluate(constant(), X, np.r_[SALES.y, 1.07 * SALES.y[:200], new.y], held_out=240 / 740)
    assert sorted(found.outcomes.latest.y) == sorted(new.y)


def test_no_more_than_100_000_rows_are_held_out():
    ones = np.ones(600_000)
    _, scored = Labelled(pl.DataFrame({"x": ones}), ones, ones).split(0.2, 0)
    assert len(scored) == 100_000


@pytest.mark.parametrize("shape", [0.0, 0.5])
def test_the_report_gives_the_tail_index_with_an_interval_that_holds_the_truth(shape):
    y = stats.genpareto.rvs(shape, size=20_000, random_state=0)
    found = evaluate(constant(), np.zeros((len(y), 1)), y)
    assert found.metrics["tail_shape_low"] < shape < found.metrics["tail_shape_high"] < shape + 0.3
    assert found.metrics["tail_index_low"] < (1 / shape if shape else np.inf)
    assert (1 / shape if shape else np.inf) <= found.metrics["tail_index_high"]
    assert "How heavy is the tail?" in [section.title for section in found.report.sections]


def test_a_likely_leak_is_named_in_the_verdict():
    found = evaluate(constant(), SALES.X.with_columns(tax=0.03 * SALES.y), SALES.y)
    assert ["'tax'" in warning for warning in found.verdict.warnings] == [True]


@pytest.mark.parametrize(
    ("model", "n_rows", "arguments", "message"),
    [
        (LinearRegression(), 500, {}, "to audit"),
        (constant(), 500, {"held_out": 20}, "between 0 and 1"),
        (constant(), 4, {}, "4 rows cannot be split"),
        (constant(time_col="sale"), 500, {}, "no column 'sale'"),
    ],
)
def test_bad_input_is_refused(model, n_rows, arguments, message):
    with pytest.raises(DataError, match=message):
        evaluate(model, SALES.X[:n_rows], SALES.y[:n_rows], **arguments)


@pytest.mark.slow
@pytest.mark.parametrize("kind", verdicts.NOISES)
def test_on_pure_noise_a_gain_is_claimed_in_at_most_one_run_in_twenty(kind):
    assert sum(verdicts.claims_gain_on_noise(kind, seed) for seed in range(60)) <= 3


@pytest.mark.slow
def test_a_clear_signal_is_always_found():
    assert all(verdicts.claims_gain_on_prices(seed) for seed in range(20))
