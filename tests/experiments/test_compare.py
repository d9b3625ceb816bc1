"""``compare``, in Python and as a command."""

import numpy as np
import polars as pl
import pytest
from browser import assert_safe_page
from plans import make_houses

from tailwise import DataError, TailForecaster, TailRegressor, cli, compare, evaluate
from tailwise.datasets import make_claims, make_usage


def test_the_command_ranks_a_table_and_overlays_the_curves(tmp_path, capsys):
    houses = make_houses(400)
    houses.with_columns(houses["price"].scatter(3, None)).write_csv(tmp_path / "houses.csv")
    words = ["compare", str(tmp_path / "houses.csv"), "--target", "PRICE", "--n-jobs", "1"]
    assert cli.run([*words, "--models", "mlp:huber", "--out", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr()
    assert "Left out 1 row of 400" in printed.err
    for heading in ("Behind the best", "MAPE normal", "MAPE extreme", "Epochs", "Seconds"):
        assert heading in printed.out
    table = pl.read_csv(tmp_path / "out/results.csv")
    assert set(table["trial"]) == {"default", "constant", "glm", "mlp:huber"}
    assert table.select("trial", "standing", "gain").row(-1) == ("constant", "worse", 0)
    assert_safe_page(tmp_path / "out/report.html", shows=["Held-out loss", "Gradient norm"])


def test_a_trial_scores_what_evaluate_does_on_the_same_split():
    claims = make_claims(1500, random_state=0)
    X = claims.X.with_columns(weight=1.0 + pl.int_range(1500) % 3, family=pl.int_range(1500) // 4)
    roles = {"exposure_col": "exposure", "split_col": "family", "random_state": 3}
    found = compare(
        X, claims.y, models=[], score="tail_score", weight_col="weight", n_jobs=1, **roles
    )
    model = TailRegressor(model="glm", n_jobs=1, **roles)
    expected = evaluate(model, X.drop("weight"), claims.y, sample_weight=X["weight"]).metrics
    row = found.table.filter(model="glm").row(0, named=True)
    assert row["tail_score"] == pytest.approx(expected["tail_score"])
    assert row["gain_low"] == pytest.approx(expected["gain_tail_score_low"])
    assert found.table["tail_score"].is_sorted()
    assert "MAE normal" in repr(found)  # The normal claims are all zero.


def test_a_panel_is_ranked_on_the_backtest_of_the_forecaster():
    usage = make_usage(12, random_state=0)
    table = compare(usage.to_pandas(), horizon=3, models=[], n_jobs=1).table
    backtest = TailForecaster(3, random_state=0, n_jobs=1).backtest(usage)
    expected = dict(backtest.scores().select("model", "crps").rows())
    expected["default"] = expected.pop("model")
    assert dict(table.select("trial", "crps").rows()) == pytest.approx(expected)
    assert table["standing"].to_list().count("best") == 1


def test_no_model_wins_by_remembering_copies():
    rng = np.random.default_rng(1)
    X, y = pl.DataFrame(rng.normal(size=(500, 4))), rng.normal(size=500)
    source = rng.permutation(1000) // 2
    table = compare(X[source], y[source], models=["xgboost"], n_jobs=1).table
    assert table["gain_low"].max() <= 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": None}, "Name the column to predict"),
        ({"target": "prize"}, "Did you mean 'price'"),
        ({"target": [1, 2]}, "2 values, for 300 rows"),
        ({"target": make_houses()["price"]}, "has a column 'price' too"),
        ({"target": "district"}, "row 1"),
        ({"models": ["mpl"]}, "Did you mean 'mlp'"),
        ({"models": ["mlp:hubert"]}, "Did you mean 'huber'"),
        ({"models": ["glm:huber"]}, "No trial would use 'loss'"),
        ({"model": "mlp"}, "Name models and losses with models"),
        ({"exposure": "area"}, "Did you mean 'exposure_col'"),
        ({"random_state": None}, "fixes the split"),
        ({"exposure_col": "price"}, "needs a column of its own"),
        ({"score": "mape"}, "It takes crps, tail_score"),
        ({"track": ["tensorboard"]}, "Name one with out"),
        ({"out": __file__}, "is a file"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(DataError, match=message):
        compare(make_houses(), **{"target": "price", "n_jobs": 1} | arguments)


def test_a_target_alone_and_a_models_folder_are_refused(tmp_path):
    with pytest.raises(DataError, match="no column to predict 'price' from"):
        compare(make_houses().select("price"), "price", n_jobs=1)
    (tmp_path / "model.tailwise").touch()
    with pytest.raises(DataError, match="holds a model"):
        compare(make_houses(), "price", out=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("is_panel", [False, True])
def test_every_recipe_runs_in_worker_processes(is_panel):
    data = make_usage(30, random_state=0) if is_panel else make_houses(600)
    table = compare(data, **{"horizon": 3} if is_panel else {"target": "price"}, n_jobs=2).table
    assert table["error"].null_count() == len(table) > 10
    assert table["standing"].to_list().count("best") == 1
