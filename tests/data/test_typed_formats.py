"""Parquet files and workbooks, whose cells have types of their own."""

import zipfile
from datetime import date, datetime, time, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from tailwise import DataError, read_table
from tailwise.data import read, read_panel


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_parquet_keeps_its_types_and_reads_its_text(tmp_path):
    frame = pl.DataFrame({" n ": [1, 2], "price": ["$1,200.50", "NA"], "id": ["01", "02"]})
    frame.write_parquet(tmp_path / "a.bin")
    assert read_table(tmp_path / "a.bin").to_dicts()[0] == {"n": 1, "price": 1200.5, "id": "01"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_unnamed_index_is_no_column_and_a_named_one_is(tmp_path, suffix):
    frame, path = pd.DataFrame({"area": range(50), "price": range(50, 100)}), tmp_path / "a"
    sampled = frame.sample(20, random_state=0)
    getattr(sampled, f"to_{suffix}")(path)
    assert read_table(path).columns == ["area", "price"]
    getattr(sampled.rename_axis("lot"), f"to_{suffix}")(path)
    assert set(read_table(path).columns) == {"lot", "area", "price"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("index", [[2001, 2002, 2004], pd.date_range("2024-01-01", periods=3)])
def test_an_unnamed_index_of_times_is_a_panels_time(tmp_path, suffix, index):
    getattr(pd.DataFrame({"y": [5.5, 6, 9]}, index), f"to_{suffix}")(tmp_path / "a")
    name = {"csv": "column_1", "parquet": "__index_level_0__"}[suffix]
    assert read_panel(tmp_path / "a", time=name).frame["y"].to_list() == [5.5, 6, 9]


@pytest.mark.parametrize("hours", [2, 5.5, -3.5, 8.75])
def test_times_at_a_fixed_offset_keep_their_clock(tmp_path, hours):
    times = pd.date_range("2024-06-01 09:00", periods=3, tz=timezone(timedelta(hours=hours)))
    other = times.tz_convert(timezone(timedelta(hours=-1)))
    frame = pd.DataFrame({"t": times, "other": other, "wait": timedelta(hours=30)})
    frame.to_parquet(tmp_path / "a")
    table = read_table(tmp_path / "a")
    assert table["t"].dt.replace_time_zone(None).to_list() == list(times.tz_localize(None))
    assert table.row(0)[1:] == (other[0], timedelta(hours=30))
    assert table["other"].dt.hour()[0] == other[0].hour


@pytest.mark.parametrize("freq", ["Y", "Q", "M", "W", "D", "h"])
def test_periods_in_parquet_are_their_first_moments(tmp_path, freq):
    periods = pd.period_range("1969-11-05", periods=4, freq=freq)
    pd.DataFrame({"t": periods}).to_parquet(tmp_path / "a")
    assert read_table(tmp_path / "a")["t"].cast(pl.Datetime).to_list() == list(periods.start_time)


def test_an_extension_type_is_read_as_what_it_stores(tmp_path):
    notes = pa.array(["{}", "[]"], pa.json_())
    months = pa.Table.from_pandas(
        pd.DataFrame({"t": pd.period_range("1970-03", periods=2, freq="M")})
    )
    pq.write_table(months.replace_schema_metadata().append_column("note", notes), tmp_path / "a")
    assert read_table(tmp_path / "a").rows() == [(2, "{}"), (3, "[]")]


def test_a_workbook_gives_exact_numbers_dates_and_times(tmp_path):
    rows = [
        ["007", 1 / 3, 1.234, datetime(2024, 1, 31, 18, 30), time(6, 15), True],
        ["008", 1e-12, 2.345, datetime(2024, 2, 1), time(7), False],
    ]
    path = workbook(tmp_path / "a.xlsx", Data=[["Sales"], [], list("abcdef"), *rows])
    assert read(path).frame.rows() == list(map(tuple, rows))


def test_a_sheet_is_chosen_only_where_one_holds_a_table(tmp_path):
    one, two = [["a", "b"], [1, 2]], [["a", "b"], [3, 4]]
    with_notes = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=one)
    assert read_table(with_notes).rows() == [(1, 2)]
    path = workbook(tmp_path / "b.xlsx", North=one, South=two)
    with pytest.raises(DataError, match=r"'North', 'South'. Choose one with --sheet"):
        read_table(path)
    assert read_table(path, sheet="south").rows() == read_table(path, sheet=2).rows() == [(3, 4)]


@pytest.mark.parametrize("hours", [[36.25, 6, 1683], [30, 48, 9000.5]])
@pytest.mark.parametrize("date_1904", [False, True])
def test_durations_past_a_day_are_no_dates_and_old_dates_are_no_durations(
    tmp_path, hours, date_1904
):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        elapsed, day = (book.add_format({"num_format": f}) for f in ("[h]:mm:ss", "yyyy-mm-dd"))
        sheet.write_row("B2", ["wait", "born"])
        sheet.write_column("B3", [h / 24 for h in hours], elapsed)
        sheet.write_column("C3", [date(1905, 3, 1)] * 3, day)
    expected = [(timedelta(hours=h), date(1905, 3, 1)) for h in hours]
    assert read_table(tmp_path / "a.xlsx").rows() == expected


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#FIELD!", "#GETTING_DATA"])
def test_any_error_in_a_sheet_is_missing(tmp_path, error):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["item", "a", "b", "c"])
        sheet.write_column("B1", ["price", 1, None, 3])
        sheet.write_formula("B3", "=1/0", None, "#DIV/0!")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(tmp_path / "b", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#DIV/0!", error.encode()))
    assert read_table(tmp_path / "b")["price"].to_list() == [1, None, 3]


def test_a_workbook_whose_xml_names_an_unknown_encoding_is_damaged(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["a", "b"], [1, 2]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b", "w") as new:
        for name in old.namelist():
            new.writestr(
                name,
                old.read(name).replace(b"UTF-8", b"UTF8F-8")
                if "workbook" in name
                else old.read(name),
            )
    with pytest.raises(DataError, match="damaged"):
        read_table(tmp_path / "b")


def test_a_merged_id_is_on_each_row_and_a_styled_cell_far_away_is_nothing(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet()
        sheet.write_row("C2", ["site", "t", "y"])
        sheet.merge_range("C3:C5", "north")
        sheet.merge_range("C6:C7", "south")
        sheet.write_column("D3", [1, 2, 3, 1, 2, 1])
        sheet.write_column("E3", [5, 6, 8, 9, 4, 7])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read_table(tmp_path / "a.xlsx")["site"].to_list() == [
        *["north"] * 3,
        *["south"] * 2,
        None,
    ]
