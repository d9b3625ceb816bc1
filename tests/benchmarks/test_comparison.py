import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import __main__ as command
from benchmarks.cases import LEVELS, Calendar, fingerprint, split_panel, split_table
from benchmarks.figures import score
from benchmarks.publish import PAGE, publish
from benchmarks.runs import RECORDED, Run, list_runs, read_results
from benchmarks.summary import describe


def write_run(folder, name, results):
    """Store ``(set, contender, seed, tail, seconds)`` tuples. Names sort in the order of time."""
    run = Run(folder / f"{name}.jsonl")
    run.add({"started": name, "conditions": "", "timed": True})
    for table, contender, seed, tail, seconds in results:
        line = {"kind": "tables", "set": table, "contender": contender, "seed": seed}
        line |= {"tail": tail, "crps": 1, "rmse": 1, "inside_90": 0.9, "above_99": 0.01}
        costs = {"fit_seconds": seconds, "predict_seconds": 0, "megabytes": 1} if seconds else {}
        run.add(line | costs)


def overall(folder):
    text = describe(read_results(list_runs(folder)), "tables").split("\n\n")[1]
    header, _, *rows = ([c.strip(" *") for c in line.split("|")] for line in text.splitlines())
    return pd.DataFrame(rows, columns=header).set_index("Model")


def test_scores_are_held_against_the_best_peer_on_each_set(tmp_path):
    peers = [("a", "lightgbm", 0, 1, 8), ("a", "catboost", 0, 2, 1)]
    peers += [("b", "lightgbm", 0, 20, 2), ("b", "catboost", 0, 10, 1)]
    write_run(tmp_path, "1", [*peers, ("a", "tailwise", 0, 0.5, 1), ("b", "tailwise", 0, 12.8, 1)])
    ours = overall(tmp_path).loc["tailwise"]
    assert ours[["Tail to best", "Worst set", "Time to LightGBM"]].tolist() == [
        "0.800",
        "1.28",
        "0.25",
    ]


def test_an_interval_takes_only_the_seeds_that_ran_on_every_set(tmp_path):
    ours = [(s, "tailwise", seed, 0.8 + seed / 10, 1) for s in "ab" for seed in range(3)]
    peers = [(s, "lightgbm", 0, 1, 1) for s in "ab"]
    write_run(tmp_path, "1", [*peers, *ours, ("a", "tailwise", 3, 5, 1)])
    # Student's t with 2 degrees of freedom gives 4.303 standard errors of 0.1 / sqrt(3).
    assert overall(tmp_path).loc["tailwise", "Tail to best"] == "0.900 ± 0.248"


def test_times_of_different_runs_are_never_compared(tmp_path):
    write_run(tmp_path, "1", [("a", "lightgbm", 0, 1, 100), ("a", "tailwise", 0, 3, 1)])
    write_run(tmp_path, "2", [("a", "tailwise", 0, 2, 1)])
    assert "Time to LightGBM" not in overall(tmp_path)
    assert overall(tmp_path).loc["tailwise", "Tail to best"] == "2.000"


def test_an_untimed_run_renews_scores_and_leaves_times(tmp_path):
    write_run(tmp_path, "1", [("a", "lightgbm", 0, 1, 4), ("a", "tailwise", 0, 3, 1)])
    write_run(tmp_path, "2", [("a", "tailwise", 0, 2, None)])
    ours = overall(tmp_path).loc["tailwise"]
    assert ours[["Tail to best", "Time to LightGBM"]].tolist() == ["2.000", "0.25"]


def test_a_second_run_never_weakens_a_peer(tmp_path):
    write_run(tmp_path, "1", [("a", "lightgbm", 0, 1, 1), ("a", "tailwise", 0, 1, 1)])
    write_run(tmp_path, "2", [("a", "lightgbm", 0, 4, 1), ("a", "tailwise", 0, 2, 1)])
    assert overall(tmp_path).loc["tailwise", "Tail to best"] == "2.000"


def test_a_run_is_not_continued_under_other_conditions(tmp_path):
    Run.open(tmp_path, "night", timed=False)
    with pytest.raises(SystemExit, match="other conditions"):
        Run.open(tmp_path, "night", timed=True)


def test_a_panel_is_scored_on_the_steps_after_each_history():
    days = pd.date_range("2020-01-01", periods=30)
    series = {"a": np.arange(30.0), "b": 100 + np.arange(30.0), "flat": np.ones(30)}
    frames = (pd.DataFrame({"unique_id": name, "ds": days, "y": y}) for name, y in series.items())
    panel = split_panel(pd.concat(frames), Calendar("D", 2, 7), n_origins=3)
    ends = np.concatenate([past.groupby("unique_id")["y"].last() for past in panel.queries()])
    assert_array_equal(ends, [23, 123, 25, 125, 27, 127])
    assert_array_equal(panel.y_test, (ends[:, None] + [1, 2]).ravel())

    one_too_low = np.tile(panel.y_test[:, None] - 1, len(LEVELS))
    figures = score(panel, {"quantiles": one_too_low, "fingerprint": fingerprint(panel)})
    assert_allclose(figures["tail"], np.mean([0.9, 0.95, 0.99]) * np.mean([1 / 11.5, 1 / 111.5]))


def test_predictions_for_other_data_are_refused():
    x = pd.DataFrame({"x": range(8)})
    one, other = (split_table(x, np.arange(8.0) + shift) for shift in (0, 1))
    with pytest.raises(ValueError, match="other data"):
        score(one, {"fingerprint": fingerprint(other)})


def test_the_command_stores_a_result_and_does_not_repeat_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ["--sets", "hospital_bills", "--only", "tailwise", "--seeds", "1", "--run", "x"]
    assert command.main(arguments) == command.main(arguments) == 0
    _, result = map(json.loads, (tmp_path / "runs/bench/x.jsonl").read_text().splitlines())
    assert 0.8 < result["inside_90"] < 0.97
    assert 0 < result["excess"] < result["tail"]


def test_the_docs_show_the_recorded_runs(tmp_path):
    page = tmp_path / PAGE.name
    page.write_bytes(PAGE.read_bytes())
    publish(RECORDED, page)
    assert page.read_text("utf-8") == PAGE.read_text("utf-8"), "Run python -m benchmarks.publish"
