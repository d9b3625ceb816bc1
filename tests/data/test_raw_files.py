"""Nine public files as their owners saved them. The figures were worked out apart from us."""

import csv
from datetime import date, datetime, timedelta

import polars as pl
import pytest

from tailwise import DataError, read_table
from tailwise.cli import run
from tailwise.data import ReadOptions, ReadWarning, read, read_panel


@pytest.fixture(scope="module")
def raw(shared_data):
    return shared_data / "raw"


def cents(total):
    return pytest.approx(total, abs=1e-6, rel=1e-13)


def test_currency_signs_and_a_padded_header(raw):
    frame = read_table(raw / "medicare_charges.csv")
    assert frame.height == 2484
    assert frame["Total Discharges"].sum() == 614_412
    assert frame["Average Total Payments"].sum() == cents(71_042_213.66)


def test_decimal_commas_and_a_code_for_missing(raw, capsys):
    file = raw / "air_quality_semicolon.csv"
    frame = read_table(file)
    assert (frame.height, frame["Date"][0]) == (2983, date(2004, 3, 10))
    assert frame["CO(GT)"].sum() == cents(-89_856.4)
    assert read_table(file, missing=[-200])["CO(GT)"].sum() == cents(5_143.6)
    assert run(["inspect", str(file)]) == 0
    shown = capsys.readouterr().out
    assert "'CO(GT)' (475 cells)" in shown
    assert "--missing -200" in shown


def test_a_time_spread_over_four_columns(raw):
    panel = read_panel(raw / "beijing_pm25_na.csv", target="pm2.5")
    values, times = panel.frame["pm2.5"], panel.frame[panel.time_col]
    assert (len(values), values.sum(), values.null_count()) == (4466, 382_910, 291)
    assert panel.shape.time_cols == ("year", "month", "day", "hour")
    assert times.to_list() == [datetime(2010, 1, 1) + timedelta(hours=h) for h in range(4466)]


def test_day_first_beside_month_first(raw):
    panel = read_panel(raw / "lte_hourly_unsorted.csv")
    frame, types = panel.frame, panel.reading.columns
    assert (types["DATE"].format, types["DATETIME"].format) == ("day", "month")
    assert (panel.id_col, panel.time_col, panel.target_col) == ("CELLNAME", "DATETIME", "VALUE")
    assert frame["VALUE"].sum() == cents(580_978.24071)
    n_hours = (frame["DATETIME"].max() - frame["DATETIME"].min()) // timedelta(hours=1) + 1
    assert (frame.height, n_hours - frame["DATETIME"].n_unique()) == (3885, 27)


def test_latin_1_with_one_column_for_each_series(raw):
    file = raw / "montreal_bikes_wide.csv"
    assert read_table(file).height == 310
    panel = read_panel(file)
    assert panel.frame.filter(id="Berri 1")["value"].sum() == 925_365
    assert "Côte-Sainte-Catherine" in panel.frame["id"]
    assert any("2 series with no values: 'Brébeuf" in note for note in panel.notes)


def test_a_national_total_is_kept_and_flagged(raw):
    file = raw / "zillow_new_home_sales_wide.csv"
    panel = read_panel(file)
    assert (panel.frame["RegionID"].n_unique(), panel.frame["time"].n_unique()) == (313, 81)
    assert panel.frame["value"].sum() == 4_633_515
    assert panel.totals == ["102001"]
    assert panel.notes[-1].endswith("--skip RegionID=102001")
    assert read_panel(file, ReadOptions(skip="RegionID=102001")).totals == []


def test_a_report_with_titles_and_unnamed_ids(raw):
    file = raw / "pbs_report_wide.csv"
    assert read(file).reading.dialect.header == 5
    panel = read_panel(file)
    times = panel.frame["time"]
    assert (panel.frame[panel.id_col].n_unique(), times.n_unique()) == (248, 204)
    assert times.min() == date(1991, 7, 1)
    assert panel.frame["value"].sum() == 2_090_344_319


def test_mostly_words_are_a_category_and_one_flag_blanks_the_stray_areas(raw):
    file = raw / "bengaluru_houses.csv"
    with pytest.raises(DataError, match=r"^Column 'total_sqft'.*247 such cells.*--strays missing"):
        read_table(file)
    with pytest.warns(ReadWarning, match="247 stray cells"):
        frame = read_table(file, strays="missing")
    assert (frame.height, frame["total_sqft"].null_count()) == (13_320, 247)
    assert (frame["availability"] == "Ready To Move").sum() == 10_581


def test_a_clean_file_is_read_as_the_csv_module_reads_it(raw):
    file = raw / "wisconsin_property_fund.csv"
    names, *rows = csv.reader(file.read_text().splitlines())
    frame = read_table(file)
    assert (frame.columns, frame.rows()) == (names, [tuple(map(float, row)) for row in rows])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("medicare_charges", ["fit", "--target", "Average Total Payments"]),
        ("bengaluru_houses", ["fit", "--target", "price", "--strays", "missing"]),
        ("air_quality_semicolon", ["fit", "--target", "CO(GT)", "--missing", "-200"]),
        ("air_quality_semicolon", ["forecast", "--horizon", "24", "--missing", "-200"]),
        ("beijing_pm25_na", ["forecast", "--horizon", "24", "--target", "pm2.5"]),
        ("lte_hourly_unsorted", ["forecast", "--horizon", "24"]),
        ("montreal_bikes_wide", ["forecast", "--horizon", "7"]),
        ("zillow_new_home_sales_wide", ["forecast", "--horizon", "6"]),
        ("pbs_report_wide", ["forecast", "--horizon", "6"]),
    ],
)
def test_each_file_goes_through_unedited(raw, tmp_path, name, arguments):
    file, out = str(raw / f"{name}.csv"), tmp_path / "predicted.csv"
    assert run([*arguments, "--out", str(tmp_path / "run"), file]) == 0
    assert run(["predict", str(tmp_path / "run"), file, "--out", str(out)]) == 0
    predicted = pl.read_csv(out, columns=["mean", "q0.05", "q0.95"])
    assert predicted["mean"].is_finite().all()
    assert (predicted["q0.05"] <= predicted["q0.95"]).all()
