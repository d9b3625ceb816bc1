"""``tailwise forecast`` writes what Python gives, or says what is wrong and writes nothing."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panels import noise, panel, steps

from tailwise import load
from tailwise.cli import run
from tailwise.datasets import make_usage

QUICK = ["--model", "past_mean", "--origins", "0"]


@pytest.fixture(scope="module")
def usage():
    return make_usage(16, random_state=0).with_columns(
        capacity=pl.col("region").rank("dense") * 300
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, usage):
    folder = tmp_path_factory.mktemp("forecast")
    usage.write_csv(folder / "usage.csv")
    flags = ["--horizon", "6", "--group", "region", "--cap", "100", "--group-cap", "capacity"]
    flags += ["--target", "y", "--components"]
    assert run(["forecast", str(folder / "usage.csv"), *flags, "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return load(folder).predict()


@pytest.fixture
def forecast(tmp_path):
    """Return a function that runs the command on a frame, and gives its status."""

    def status(history, *flags):
        history.write_csv(tmp_path / "in.csv")
        return run(["forecast", str(tmp_path / "in.csv"), *flags, "--out", str(tmp_path / "run")])

    return status


def read(file):
    return pl.read_csv(file, try_parse_dates=True)


def test_the_tables_hold_the_saved_models_forecast(folder, expected):
    for name, made in (("forecast.csv", expected), ("groups.csv", expected.group("region"))):
        assert read(folder / name).drop("prob_above_cap").equals(made.to_frame())
    assert "gain" in json.loads((folder / "metrics.json").read_text())
    assert "account_" in (folder / "report.html").read_text("utf-8")


def test_the_components_are_written_and_drawn(folder):
    assert_allclose(read(folder / "components.csv")["trend"], load(folder).components()["trend"])
    assert "Why does it move?" in (folder / "report.html").read_text("utf-8")


def test_the_summary_gives_totals_peaks_and_when_a_cap_is_likely_passed(folder, expected):
    summary, groups = read(folder / "summary.csv"), expected.group("region")
    caps = 300 * np.arange(1, groups.n_series + 1)
    for kind, made, cap in (("series", expected, 100), ("group", groups, caps)):
        rows, chances = summary.filter(row_kind=kind), made.prob_above_by_step(cap)
        assert_allclose(rows["total_q0.5"], made.total().distribution.median())
        assert_allclose(rows["peak_q0.95"], made.peak().distribution.quantile(0.95))
        assert_allclose(rows["prob_any_above_cap"], chances[:, -1])
        firsts = [next((i + 1 for i, p in enumerate(row) if p > 0.5), None) for row in chances]
        assert rows["first_likely_step"].to_list() == firsts
    assert 0 < summary["first_likely_step"].count() < len(summary)


def test_predict_gives_groups_totals_and_caps_from_a_saved_model(folder, usage, expected, tmp_path):
    def predict(*flags):
        assert run(["predict", str(folder), *flags, "--out", str(tmp_path / "out.csv")]) == 0
        return read(tmp_path / "out.csv")

    totals = predict("--by", "region", "--total")
    assert_allclose(totals["q0.95"], expected.group("region").total().distribution.quantile(0.95))
    chances = predict(str(folder / "usage.csv"), "--above", "allowance")["prob_any_above_allowance"]
    assert_allclose(chances[5::6], expected.prob_any_above(usage["allowance"][::24]))


def test_periods_that_are_empty_for_every_series_are_asked_about(forecast, tmp_path, capsys):
    history = panel([[1, 2, 3, np.nan], [4, 5, np.nan, np.nan]]).fill_nan(None)
    assert forecast(history, "--horizon", "1") == 2
    assert "from 2023-04-01 to 2023-04-01" in capsys.readouterr().err
    for choice, month in (("forecast", 4), ("keep", 5)):
        assert forecast(history, "--horizon", "1", "--empty-end", choice, *QUICK) == 0
        assert read(tmp_path / "run" / "forecast.csv")["ds"].dt.month().to_list() == [month] * 2


def test_a_future_file_names_the_columns_that_are_known(forecast, tmp_path):
    sale = (np.random.default_rng(0).random(93) < 0.2).astype(int)
    sale[-3:] = 0, 1, 0
    whole = panel(10 + 30 * sale + noise(2, 93), steps(93, "1d"), sale=sale)
    whole[-3:].select("ds", "sale").write_csv(tmp_path / "future.csv")
    history = whole.filter(pl.col("ds") < whole["ds"][-3])
    flags = ["--horizon", "3", "--target", "y", "--future", str(tmp_path / "future.csv")]
    assert forecast(history, *flags, "--origins", "0") == 0
    assert_allclose(read(tmp_path / "run" / "forecast.csv")["q0.5"], [10, 40, 10] * 2, rtol=0.15)


def test_a_history_too_short_for_a_backtest_is_still_forecast(forecast, tmp_path, capsys):
    history = panel([5, 6, 7]).with_columns(unique_id=pl.lit("=1+1"))
    assert forecast(history, "--horizon", "4", "--id", "unique_id", "--group", "all") == 0
    assert "too short for a backtest" in capsys.readouterr().out
    assert read(tmp_path / "run" / "summary.csv")["unique_id"].to_list() == ["'=1+1", "all"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--group regoin", "Did you mean 'region'"),
        ("--group y", "must have one value for each series"),
        ("--cap 1,500", "one number without commas"),
        ("--cap region", "must hold finite numbers"),
        ("--group region --group-cap allowance", "one value for each group"),
        ("--known allowance", "Pass future= (--future)"),
        ("--levels 95", "Write 95% as 0.95"),
        ("--origins 9", "fewer origins"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(
    forecast, usage, flags, message, tmp_path, capsys
):
    assert forecast(usage, "--horizon", "6", "--target", "y", *QUICK[:2], *flags.split()) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
