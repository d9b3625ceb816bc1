import json

import numpy as np
import polars as pl
import pytest
from browser import HOSTILE, assert_safe_page

from tailwise import TailForecaster, check, cli
from tailwise.datasets import make_usage
from tailwise.evaluation import evaluate_forecast

USAGE = make_usage(20, 36, random_state=0).with_columns(
    pl.col("unique_id").str.replace("account", HOSTILE, literal=True),
    pl.col("region").replace("north", HOSTILE),
)
SERIES = USAGE.unique("unique_id", maintain_order=True)


@pytest.fixture(scope="module")
def run():
    model = TailForecaster(horizon=3, model="last_value", random_state=0)
    backtest, forecast = model.backtest(USAGE), model.fit(USAGE).predict()
    extras = {"cap": 200, "group": SERIES["region"], "group_forecast": forecast.group("region")}
    return backtest, forecast, evaluate_forecast(backtest, forecast, target=HOSTILE, **extras)


def test_the_figures_are_the_backtests_own(run):
    backtest, _, found = run
    gain, by_step = backtest.gain(), backtest.scores("step").filter(model="model")
    assert [found.metrics[name] for name in ("gain", "gain_low")] == pytest.approx(
        [gain.estimate, gain.low]
    )
    steps = found.metrics["steps"]
    assert [steps[step]["crps"] for step in "123"] == pytest.approx(by_step["crps"].to_list())
    assert not found.metrics["beats_baseline"]  # The model is itself one of the baselines.


def test_totals_and_groups_are_in_the_targets_own_units(run):
    backtest, _, found = run
    east = SERIES.filter(region="east")["unique_id"].implode()
    expected = backtest.rows.filter(pl.col("series").is_in(east))["actual"].sum()
    assert found.metrics["groups"]["east"]["total_actual"] == pytest.approx(expected)


def test_the_series_most_likely_to_pass_the_cap_come_first(run):
    _, forecast, found = run
    ahead = next(section for section in found.report.sections if section.short == "Ahead")
    chances = forecast.prob_any_above(200)
    assert (
        ahead.blocks[1].title == ahead.blocks[-1].rows[0][0] == forecast.ids[int(chances.argmax())]
    )
    assert ahead.blocks[-1].bars == sorted(chances, reverse=True)[:10]


def test_the_report_of_a_forecast_is_whole_and_keeps_users_text_as_text(run, tmp_path):
    run[2].save(tmp_path / "page.html")
    parts = ["What lies ahead?", "Most likely to pass the cap", "Error by step", f"{HOSTILE}_"]
    assert HOSTILE in assert_safe_page(tmp_path / "page.html", shows=parts)


def test_without_a_backtest_no_gain_is_claimed_and_none_can_be_accepted(tmp_path):
    history = pl.DataFrame({"ds": np.arange(3), "y": [4.0, 6.0, 5.0]})
    forecast = TailForecaster(horizon=1, model="last_value").fit(history).predict()
    found = evaluate_forecast(None, forecast)
    found.write(tmp_path)
    assert "too short for a backtest" in found.summary()
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not check(tmp_path, {"gain": {"min": 0}})


def test_the_demo_runs_both_jobs_and_meets_the_example_ranges(tmp_path, request):
    assert cli.run(["demo", "--out", str(tmp_path)]) == 0
    for job in ("prices", "usage"):
        files = {file.name for file in (tmp_path / job).iterdir()}
        assert {"model.tailwise", "metrics.json", "report.html"} <= files
    assert len(json.loads((tmp_path / "usage/metrics.json").read_text())["groups"]) == 4
    result = check(tmp_path / "prices", request.config.rootpath / "examples/accept.toml")
    assert result, result
