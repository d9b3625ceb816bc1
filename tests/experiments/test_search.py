"""Searches: what Optuna proposes, and which rows it may see."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plans import make_houses, read_results, stored, write_plan

from tailwise.datasets import make_usage
from tailwise.experiments import experiment
from tailwise.experiments.search import Span, search

pytest.importorskip("optuna")

DELTA = """
    time = "day"
    n_trials = 2
    [settings]
    model = "mlp"
    loss = "huber"
    [search]
    delta = { min = 1e4, max = 1e7, log = true }
"""


def proposals(score, n_trials, **space):
    tried = []

    def score_round(choices):
        tried.extend(choices)
        return [score(**choice) for choice in choices]

    search(space, score_round, n_trials, round_size=4, seed=0)
    return tried


def test_a_search_closes_in_on_the_optimum_and_away_from_failures():
    def score(x, windows):
        return None if windows == [3] else abs(math.log10(x) - 1)

    tried = proposals(score, 42, x=Span(min=1e-3, max=1e3, log=True), windows=[[3], [3, 6]])
    late = tried[-12:]
    assert len(tried) == 42
    # Blind draws would lie 1.5 decades away at the median, and half would fail.
    assert np.median([abs(math.log10(choice["x"]) - 1) for choice in late]) < 0.75
    assert sum(choice["windows"] == [3] for choice in late) <= 3


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.floats(0, 1))
def test_a_rounded_proposal_stays_in_its_range_and_near_the_draw(low, width, share):
    span, value = Span(min=low, max=low + width), low + share * width
    assert span.min <= span.rounded(value) <= span.max
    assert abs(span.rounded(value) - value) < 0.02 * width


def test_the_winner_is_chosen_without_the_test_rows_and_then_scored_on_them(tmp_path):
    houses = make_houses().with_columns(day=pl.int_range(300))
    first = experiment(write_plan(tmp_path, DELTA, houses), n_jobs=1)
    searched, before = read_results(tmp_path), stored(tmp_path)
    assert first.best["delta"] == searched.sort("crps")["delta"][0]
    assert (len(searched), first.metrics["n_rows"]) == (2, 60)
    final = pl.read_csv(tmp_path / "out/final.csv")
    assert set(final["trial"]) == {searched["trial"][0], "untuned"}
    assert "CRPS against delta" in first.report.html

    experiment(tmp_path / "plan.toml")
    assert stored(tmp_path) == before

    tripled = pl.when(pl.col("day") >= 240).then(3).otherwise(1) * pl.col("price")
    second = experiment(write_plan(tmp_path, DELTA, houses.with_columns(price=tripled)), n_jobs=1)
    assert second.table.select("delta", "crps").equals(first.table.select("delta", "crps"))
    assert second.metrics["crps"] > 3 * first.metrics["crps"]


def test_a_search_on_a_panel_never_sees_the_steps_that_test_its_winner(tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text(
        'data = "usage.csv"\nhorizon = 3\nn_trials = 4\n'
        '[search]\nmodel = ["last_value", "past_mean"]\nseason = [1]'
    )
    usage, found = make_usage(12, random_state=0).select("unique_id", "ds", "y"), []
    # Two origins hold out a quarter of the 24 months.
    tested = pl.col("ds") >= usage["ds"].unique().sort()[-6]
    for factor in (1, 3):
        changed = pl.when(tested).then(factor).otherwise(1) * pl.col("y")
        usage.with_columns(y=changed).write_csv(tmp_path / "usage.csv")
        found.append(experiment(plan, n_jobs=1))
    assert found[0].metrics["n_rows"] == 12 * 6
    assert found[0].table["crps"].equals(found[1].table["crps"])
    assert found[1].metrics["crps"] > 3 * found[0].metrics["crps"]
    assert (tmp_path / "runs/plan/results.csv").exists()
