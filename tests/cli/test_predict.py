"""``tailwise predict`` gives what Python gives, and leaves the input's rows as they were."""

import csv

import numpy as np
import polars as pl
import pytest
from isolation import isolated
from numpy.testing import assert_allclose

from tailwise import TailForecaster, TailRegressor, load
from tailwise.cli import run
from tailwise.data import ReadOptions, read, read_panel, source

N_ROWS = 300
_RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "id": ["=1+1", "12345678901234567890", *(f"{i:05}" for i in range(N_ROWS - 2))],
        "zone": _RNG.choice(["01", "02", "1"], N_ROWS),
        "area": _RNG.uniform(500, 2000, N_ROWS).round(1),
        "years": _RNG.choice([0.5, 1.0], N_ROWS),
    }
).with_columns(cost=pl.col("area") * pl.col("years") * _RNG.lognormal(0, 0.2, N_ROWS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds ``rows.csv``, with semicolons and decimal commas, and a model fitted on it."""
    folder = tmp_path_factory.mktemp("predict")
    ROWS.write_csv(folder / "rows.csv", separator=";", decimal_comma=True)
    table = read(folder / "rows.csv", ReadOptions(missing="area=-999"))
    model = TailRegressor(exposure_col="years", random_state=0, n_jobs=1)
    model.fit(table.frame.drop("cost"), table.frame["cost"])
    model.reading_ = table.reading
    model.save(folder / "model.tailwise")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return load(folder / "model.tailwise")


@pytest.fixture
def predict(folder, tmp_path):
    """Return a function that runs the command on ``text``, or on all rows, and reads its output."""

    def predicted(*flags, text=None, status=0):
        file, out = folder / "rows.csv", tmp_path / "out.csv"
        if text is not None:
            (file := tmp_path / "new.csv").write_text(text)
        assert run(["predict", str(folder), str(file), "--out", str(out), *flags]) == status
        assert out.exists() == (status == 0)
        return pl.read_csv(out, infer_schema_length=None) if status == 0 else None

    return predicted


def test_rows_keep_their_order_and_their_spelling(predict, folder, tmp_path):
    assert predict().columns == [*ROWS.columns, "mean", "q0.05", "q0.5", "q0.95", "unfamiliar"]
    with (folder / "rows.csv").open() as given, (tmp_path / "out.csv").open() as written:
        expected = list(csv.reader(given, delimiter=";"))
        expected[1][0] = "'=1+1"
        assert [row[:-5] for row in csv.reader(written)] == expected


def test_each_answer_is_what_python_gives(predict, model):
    flags = "--levels 0.1,0.999 --above 1e3 cost --below -5 --excess 900 --shortfall 0.9 --std"
    found = predict(*flags.split(), "--point", "extremes", "--explain")
    d = model.predict_distribution(ROWS)
    expected = {
        "mean": d.mean(),
        "q0.999": d.quantile([0.999])[:, 0],
        "prob_above_1000": d.prob_above(1000),
        "prob_above_cost": d.prob_above(ROWS["cost"].to_numpy()),
        "prob_below_-5": d.prob_below(-5),
        "expected_excess_900": d.expected_excess(900),
        "expected_shortfall_0.9": d.expected_shortfall(0.9),
        "std": d.std(),
        "extremes": model.predict(ROWS, point="extremes"),
        "centre_effect_1": model.explain(ROWS).to_frame()["centre_effect_1"],
    }
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-12, err_msg=name)


def test_totals_are_what_python_gives(predict, model):
    found = predict("--by", "ZONE")
    assert_allclose(found["q0.95"], model.predict_total(ROWS, by="zone").quantile([0.95])[:, 0])
    assert_allclose(predict("--total")["mean"], model.predict(ROWS).sum())


def test_small_blocks_give_the_same_answers(predict, monkeypatch):
    whole = predict()
    monkeypatch.setattr(source, "FIRST_BLOCK_BYTES", 6000)
    monkeypatch.setattr(source, "BLOCK_BYTES", 5000)
    assert_allclose(predict()["mean"], whole["mean"], rtol=1e-6)  # Networks add in float32.


def test_the_models_file_settles_one_new_row(predict, model):
    for cell, area in (("1.250", 1250), ("1.25", 1.25), ("-999", None)):
        found = predict(text=f"Export of today\nYEARS;Area;zone\n1;{cell};01\n")
        row = pl.DataFrame({"zone": ["01"], "area": pl.Series([area], dtype=float), "years": 1})
        assert_allclose(found["mean"], model.predict(row))


def test_each_row_names_its_values_that_lie_outside_training(predict):
    found = predict(text="zone;area;years\n01;900;1\n01;90000;1\n77;900;1\n77;90000;1\n")
    assert found["unfamiliar"].to_list() == [None, "area", "zone", "area, zone"]


def test_naming_the_default_model_adds_no_point_column(tmp_path):
    ROWS.select("area", "cost").write_csv(tmp_path / "rows.csv")
    model = TailRegressor(model="default", random_state=0).fit(ROWS.select("area"), ROWS["cost"])
    model.save(tmp_path / "model")
    paths = (str(tmp_path / name) for name in ("model", "rows.csv"))
    assert run(["predict", *paths, "--out", str(tmp_path / "out.csv")]) == 0
    assert "point" not in pl.read_csv(tmp_path / "out.csv").columns


def test_unseen_values_are_counted_and_a_taken_name_is_given_up(predict, capsys):
    found = predict(text="zone,area,years,mean\n77,900,1,a\n01,900,1,b\n")
    assert found["mean_input"].to_list() == ["a", "b"]
    assert "1 of 2 rows hold a category or a missing value" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "text", "message"),
    [
        ([], "zone,years\n01,1\n", "needs 'area'"),
        ([], "zone,area,years\n01,5,1\n01,big,1\n", "row 3 holds 'big'"),
        ([], "zone,area,years\n01,5,1\n\n01,6,0\n", "above zero, but row 4 holds 0"),
        ([], "zone,area,years\n", "no rows"),
        (["--levels", "95"], None, "Write 95% as 0.95"),
        (["--above", "1,000"], None, "one number or several"),
        (["--above", "cots"], None, "Did you mean 'cost'"),
        (["--ray", "local"], None, "folder of Parquet files"),
    ],
    ids=range(8),
)
def test_bad_input_writes_nothing_and_names_the_cause(predict, capsys, flags, text, message):
    predict(*flags, text=text, status=2)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["rows.csv", "model.tailwise"])
def test_an_input_is_not_overwritten(folder, name):
    before = (folder / name).read_bytes()
    assert run(["predict", str(folder), str(folder / "rows.csv"), "--out", str(folder / name)]) == 2
    assert (folder / name).read_bytes() == before


@pytest.mark.parametrize("damage", ["cut", "altered"])
def test_a_damaged_model_is_refused(folder, tmp_path, capsys, damage):
    data = bytearray((folder / "model.tailwise").read_bytes())
    data[-100] ^= 1
    (tmp_path / "model.tailwise").write_bytes(data[:-100] if damage == "cut" else data)
    assert run(["predict", str(tmp_path), str(folder / "rows.csv"), "--out", "-"]) == 2
    assert "is damaged" in capsys.readouterr().err


def test_a_model_fitted_in_python_keeps_its_categories(folder, model, tmp_path, monkeypatch):
    monkeypatch.delattr(model, "reading_")
    model.save(tmp_path / "model.tailwise")
    out = tmp_path / "out.parquet"
    assert run(["predict", str(tmp_path), str(folder / "rows.csv"), "--out", str(out)]) == 0
    found = pl.read_parquet(out)
    assert found.select("id", "zone", "area").equals(ROWS.select("id", "zone", "area"))
    assert_allclose(found["mean"], model.predict(ROWS), rtol=1e-12)


def predict_parts(folder, tmp_path, *flags):
    (parts := tmp_path / "parts").mkdir(exist_ok=True)
    for number, part in enumerate(ROWS.iter_slices(100)):
        part.write_parquet(parts / f"{number}.parquet")
    return run(["predict", str(folder), str(parts), "--out", str(tmp_path / "out"), *flags])


def test_a_folder_is_written_whole_or_not_at_all(folder, model, tmp_path, capsys):
    assert predict_parts(folder, tmp_path, "--n-jobs", "1") == 0
    ROWS.drop("area").write_parquet(tmp_path / "parts" / "9.parquet")
    assert predict_parts(folder, tmp_path, "--n-jobs", "1", "--levels", "0.2") == 2
    assert "9.parquet: The model needs 'area'" in capsys.readouterr().err
    found = pl.read_parquet(tmp_path / "out" / "*.parquet")
    assert found.select(ROWS.columns).equals(ROWS)
    assert_allclose(found["q0.5"], model.predict(ROWS, point="median"), rtol=1e-6)


@isolated
def test_a_folder_is_predicted_on_ray(folder, model, tmp_path):
    pytest.importorskip("ray")
    assert predict_parts(folder, tmp_path, "--ray", "local", "--n-jobs", "1") == 0
    found = pl.read_parquet(tmp_path / "out" / "*.parquet")
    assert_allclose(found["mean"], model.predict(ROWS), rtol=1e-6)


def test_a_saved_forecaster_goes_on_from_newer_history(tmp_path):
    old, new, out = (tmp_path / name for name in ("old.csv", "new.csv", "out.csv"))
    months = [f"{month:02}/2024" for month in range(1, 13)]
    old.write_text(f"site,{','.join(months[:-1])}\n007{',5' * 11}\n008{',6' * 11}\n")
    new.write_text(f"site,{','.join(months)}\n007{',5' * 11},9\n008{',6' * 12}\n")
    panel = read_panel(old)
    names = {"id_col": panel.id_col, "time_col": panel.time_col, "target_col": panel.target_col}
    forecaster = TailForecaster(1, model="last_value", **names).fit(panel.frame)
    forecaster.reading_ = panel.reading
    forecaster.save(tmp_path / "model.tailwise")
    assert run(["predict", str(tmp_path), str(new), "--out", str(out), "--levels", "0.5"]) == 0
    found = pl.read_csv(out, schema_overrides={"site": pl.String})
    assert found.select("site", "time").rows() == [("007", "2025-01-01"), ("008", "2025-01-01")]
    assert_allclose(found["q0.5"], [9, 6], rtol=0.01)  # Its errors shift the last value a little.
