import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from inspect import signature
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from browser import HOSTILE, assert_safe_page

from tailwise import TailRegressor, cli, load, read_table
from tailwise.datasets import make_prices
from tailwise.evaluation import Evaluation

PROJECT = Path(__file__).parents[2]
SALES = make_prices(600, random_state=0)
HOUSES = SALES.X.with_columns(price=SALES.y.round())


def run(*words):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = cli.run([str(word) for word in words])
    return status, out.getvalue(), err.getvalue()


def saved(frame, folder):
    frame.write_csv(folder / "table.csv")
    return folder / "table.csv"


def metrics_in(folder):
    return json.loads((folder / "metrics.json").read_text(encoding="utf-8"))


def with_cell(frame, column, index, value):
    return frame.with_columns(frame[column].cast(pl.String).scatter(index, value))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """One run on a file with hostile text, and with no price in its fourth and fifth rows."""
    folder = tmp_path_factory.mktemp("fit")
    frame = with_cell(HOUSES, "price", [2, 3], None).rename({"area": HOSTILE})
    file = saved(frame.with_columns(pl.col("district").replace("Harbour", HOSTILE)), folder)
    status, out, err = run("fit", file, "--target", "PRICE", "--group", "district", "--out", folder)
    assert status == 0, err
    return folder, out, err


def test_fit_prints_results_apart_from_progress_and_counts_missing_targets(fitted):
    folder, out, err = fitted
    if metrics_in(folder)["n_faults"]:  # Only a fault may stand above the gain.
        fault, out = out.split("\n", 1)
        assert fault.startswith("Fault")
    assert out.startswith("The model beats the constant baseline")
    assert "Left out" not in out
    assert "Left out 2 rows of 600 where 'price' is missing, starting with row 4." in err
    assert "Left out 2 rows" in (folder / "report.html").read_text(encoding="utf-8")
    assert metrics_in(folder)["n_rows"] == round(598 / 5)


def test_the_saved_model_has_learned_from_all_rows(fitted):
    table = read_table(fitted[0] / "table.csv").drop_nulls("price")
    expected = TailRegressor(random_state=0).fit(table.drop("price"), table["price"])
    model = load(fitted[0] / "model.tailwise")
    assert np.array_equal(model.predict(table), expected.predict(table))
    assert model.reading_.dialect.delimiter == ","


def test_the_worst_row_is_named_by_its_row_in_the_file(fitted):
    page = (fitted[0] / "report.html").read_text(encoding="utf-8")
    row = page.partition("The worst rows")[2].partition("<tbody>")[2].partition("</tr>")[0]
    cells = re.findall(">([^<]*)</td>", row)
    assert f"{HOUSES['price'][int(cells[0]) - 2]:,.0f}" in cells


def test_the_report_of_a_fit_is_whole_and_keeps_users_text_as_text(fitted):
    parts = [
        *("Predicted against actual", "Grouped by prediction", "Actual on predicted", "Totals"),
        *("Coverage by level", "Far in the tail", "Lift (Gini", "Gradient norm", "Kept: epoch"),
        *("The worst rows", "The features that matter", HOSTILE),
    ]
    in_charts = assert_safe_page(fitted[0] / "report.html", shows=parts)
    assert any(text.startswith("<script>") for text in in_charts)


def test_the_example_ranges_name_real_figures_and_the_manual_names_them_all(fitted):
    assert run("check", fitted[0], "--accept", PROJECT / "examples/accept.toml")[0] in (0, 1)
    manual = (PROJECT / "docs/report.md").read_text(encoding="utf-8")
    names = {re.sub("_(low|high)$", "", name) for name in metrics_in(fitted[0])}
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_every_argument_of_the_regressor_is_a_flag():
    _, text, _ = run("fit", "--help")
    flags = {f"--{name}".replace("_", "-") for name in signature(TailRegressor).parameters}
    assert flags - set(text.split()) == {"--progress"}


def test_flags_reach_the_model(tmp_path):
    file = saved(HOUSES.with_columns(trust=1 + pl.col("rooms") % 2), tmp_path)
    flags = "--model constant --exposure Area --time sold --split door_number --weight trust"
    more = "--categorical rooms --drop age --seed 7 --n-jobs 1"
    assert run("fit", file, "--target=price", "--out", tmp_path, *f"{flags} {more}".split())[0] == 0
    model = load(tmp_path / "model.tailwise")
    assert (model.exposure_col, model.time_col, model.split_col) == ("area", "sold", "door_number")
    assert (model.model, model.categorical, model.random_state) == ("constant", ["rooms"], 7)
    assert sorted(model.features_.used) == ["district", "rooms", "sold", "waterfront"]


@pytest.mark.parametrize(
    ("frame", "flags", "message"),
    [
        (HOUSES.rename({"price": "prices"}), "", "Did you mean 'prices'?"),
        (with_cell(HOUSES, "price", 5, "on request"), "", "row 7"),
        (with_cell(HOUSES, "price", range(600), None), "", "empty in every row"),
        (with_cell(HOUSES, "rooms", 5, "-1"), "--weight rooms", "row 7 holds -1"),
        (with_cell(HOUSES, "rooms", 5, "0"), "--exposure rooms", "--skip rooms=0"),
        (with_cell(HOUSES, "sold", 5, None), "--time sold", "row 7 is empty"),
        (HOUSES, "--time price", "--time needs a column of its own"),
        (HOUSES, "--loss huber", "takes no loss"),
        (HOUSES, "--preset bset", "preset must be one of"),
        (HOUSES[["price"]], "", "no column to predict 'price' from"),
        (HOUSES[:3], "", "3 rows cannot be split"),
    ],
)
def test_bad_input_to_fit_exits_with_2_and_writes_nothing(tmp_path, frame, flags, message):
    file, out = saved(frame, tmp_path), tmp_path / "run"
    status, _, err = run("fit", file, "--target", "price", "--out", out, *flags.split())
    assert status == 2
    assert message in err
    assert not out.exists()


def test_a_fit_that_fails_late_leaves_the_last_run_as_it_was(fitted, monkeypatch):
    def fill_the_disk(self, folder):
        raise OSError("No space left on device")

    folder = fitted[0]
    before = {file: file.read_bytes() for file in folder.iterdir()}
    monkeypatch.setattr(Evaluation, "write", fill_the_disk)
    flags = "--target", "price", "--model", "constant", "--out", folder
    assert run("fit", folder / "table.csv", *flags)[0] == 2
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.fixture
def predictions(tmp_path):
    low, high = SALES.quantile([0.05, 0.95]).T
    return saved(HOUSES.with_columns(guess=SALES.mean, upper=high, **{"q0.05": low}), tmp_path)


def test_audit_reads_point_and_quantile_columns(predictions, tmp_path):
    flags = "--actual price --predicted guess --quantiles q0.05,0.95=upper --group district"
    assert run("audit", predictions, *flags.split(), "--out", tmp_path / "run")[0] == 0
    found, (low, high) = metrics_in(tmp_path / "run"), SALES.quantile([0.05, 0.95]).T
    assert found["coverage_90"] == pytest.approx(np.mean((low < SALES.y) & (SALES.y < high)))
    assert found["mae"] == pytest.approx(np.abs(HOUSES["price"] - SALES.mean).mean())
    assert len(found["groups"]) == 5
    assert "<svg" in (tmp_path / "run/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--drop q0.05", "Name the predictions"),
        ("--predicted age", "Column 'age' must hold a finite number in every row"),
        ("--quantiles upper", "LEVEL=COLUMN"),
        ("--quantiles 95=upper", "between 0 and 1"),
        ("--quantiles 0.05=upper --quantiles q0.05", "each level once"),
    ],
)
def test_bad_input_to_audit_exits_with_2(predictions, flags, message):
    status, _, err = run("audit", predictions, "--actual", "price", *flags.split())
    assert status == 2
    assert message in err


def test_audit_starts_without_torch(predictions):
    script = "import sys, tailwise.cli as c; assert not c.run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "audit", predictions, "--actual", "price"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "CRPS" in words
    assert not {"torch", "sklearn", "matplotlib"} & set(words)
