import csv
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from tailwise import DataError, read_table
from tailwise.data.writer import write_blocks, write_table


def test_formulas_become_text_and_negative_numbers_stay_numbers(tmp_path):
    risky = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    harmless = ["-5", "-1,200.50", "<script>", "00123", "-", "a=b"]
    write_table(pl.DataFrame({"=id": risky + harmless, "y": -1.5}), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=id", "y"]
    assert rows == [[cell, "-1.5"] for cell in [*("'" + cell for cell in risky), *harmless]]


def test_a_time_keeps_its_zone(tmp_path):
    times = [datetime(2024, month, 1, 20, tzinfo=ZoneInfo("Europe/Berlin")) for month in (1, 7)]
    write_table(pl.DataFrame({"time": times}), tmp_path / "a.csv")
    assert read_table(tmp_path / "a.csv")["time"].to_list() == times


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_blocks_make_one_table_in_order(tmp_path, name):
    write_blocks((pl.DataFrame({"n": [i, i + 1]}) for i in range(0, 24, 2)), tmp_path / name)
    assert read_table(tmp_path / name)["n"].to_list() == list(range(24))
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_workbook_is_not_written(tmp_path):
    with pytest.raises(DataError, match=r"Write .csv"):
        write_table(pl.DataFrame({"n": [1]}), tmp_path / "a.xlsx")
