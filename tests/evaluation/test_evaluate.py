import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

from benchmarks import verdicts
from tailwise import DataError, TailRegressor, evaluate
from tailwise.datasets import make_claims, make_prices
from tailwise.evaluation.holdout import Labelled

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
