"""The same rows, however the file frames them."""

import gzip
import io
import sys
import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from tailwise import DataError, read_table
from tailwise.data import ReadOptions, read, source

HEADER = "town,sold,price\n"
BODY = "Zürich,2024-01-31,10.5\nBern,2024-02-01,20\nChur,2024-02-13,30\nSion,2024-03-01,45\n"
PLAIN = HEADER + BODY
EXPECTED = [
    ("Zürich", date(2024, 1, 31), 10.5),
    ("Bern", date(2024, 2, 1), 20),
    ("Chur", date(2024, 2, 13), 30),
    ("Sion", date(2024, 3, 1), 45),
]


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("sales.csv", text)
    return packed.getvalue()


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


FORMS = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 2),
    "doubled carriage returns": PLAIN.replace("\n", "\r\r\n"),
    "no last line end": PLAIN.strip(),
    "end-of-file mark": PLAIN + "\x1a",
    "semicolons": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "padded": PLAIN.replace(",", " , "),
    "trailing delimiters": PLAIN.replace("\n", ",,\n"),
    "trailing delimiters below the header": HEADER + BODY.replace("\n", ",\n"),
    "empty first column": "," + PLAIN.replace("\n", "\n,"),
    "declared delimiter": "sep=;\n" + PLAIN.replace(",", ";"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "windows-1252": PLAIN.encode("cp1252"),
    "separate accents": PLAIN.replace("ü", "u\u0308"),
    "nul padding": PLAIN.replace("Bern", "Bern\0"),
    "gzip": gzip.compress(PLAIN.encode()),
    "gzipped utf-16": gzip.compress(PLAIN.encode("utf-16")),
    "zip": zipped(PLAIN),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_way_of_saving_changes_nothing(saved, form):
    frame = read_table(saved(FORMS[form], ".dat"))
    assert (frame.columns, frame.rows()) == (["town", "sold", "price"], EXPECTED)


CLUTTER = {
    "padded title": ("Sales, 2024,,\n,,\n" + PLAIN.replace("\n", ",\n"), {1: "title"}),
    "details above": ("Report:,Sales\nYear,2024\n\n" + PLAIN, {1: "title", 2: "title"}),
    "comments": ("# Sales\n# By town, day, price\n" + PLAIN, {1: "title", 2: "title"}),
    "rule": (HEADER + "----,----,-----\n" + BODY, {2: "second header"}),
    "joined files": (PLAIN.replace("Chur", f"\ufeff{HEADER}Chur"), {4: "repeated header"}),
    "total called all": (PLAIN + "All towns,,105.5\n", {6: "total"}),
    "units": (HEADER + ",day,CHF\n" + BODY, {2: "second header"}),
    "one unit": (HEADER + ",-,CHF\n" + BODY, {2: "second header"}),
    "empty rows": (PLAIN.replace("Chur", "\n,,\nChur"), {4: "empty", 5: "empty"}),
    "repeated header": (PLAIN.replace("Chur", HEADER + "Chur"), {4: "repeated header"}),
    "footer": (PLAIN + "Source: land registry\n", {6: "footer"}),
    "row count": (PLAIN + "\n(4 rows affected)\n", {6: "empty", 7: "footer"}),
    "total": (PLAIN + "Total,,105.5\n", {6: "footer"}),
    "total first": (HEADER + "Total,,105.5\n" + BODY, {2: "total"}),
    "total without a label": (PLAIN + ",,105.5\n", {6: "total"}),
    "subtotals": (
        PLAIN.replace("Chur", "West total,,30.5\nChur") + "East total,,75\nGrand Total,,105.5\n",
        {4: "total", 7: "total", 8: "footer"},
    ),
}


@pytest.mark.parametrize("form", CLUTTER)
def test_rows_that_are_not_data_are_skipped_and_reported(saved, form):
    text, reasons = CLUTTER[form]
    table = read(saved(text))
    assert table.frame.rows() == EXPECTED
    assert dict(table.skipped.select("row", "reason").rows()) == reasons
    assert all(any(reason in note for note in table.notes) for reason in reasons.values())


def test_a_firm_called_total_is_data(saved):
    text = "firm,sold,price\nShell,2024-01-01,5\nBP,2024-01-02,7\nTotal,2024-01-03,9\n"
    assert read_table(saved(text))["firm"].to_list() == ["Shell", "BP", "Total"]


def test_a_last_row_with_gaps_is_data(saved):
    text = "id,rooms,price\nA1,2,10\nA2,3,20\nA3,1,30\nA4,,\n"
    assert read_table(saved(text)).rows()[-1] == ("A4", None, None)


def test_short_rows_are_filled_with_missing(saved):
    assert read_table(saved("a,b,c\n1,2\n3,4,5\n6,7\n"))["c"].to_list() == [None, 5, None]


def test_a_long_row_is_refused_by_number(saved):
    with pytest.raises(DataError, match="Row 3 has more cells than the 3"):
        read_table(saved(PLAIN.replace(",20\n", ",1,020\n")))


def test_quoted_line_breaks_and_bare_quotes_stay_in_their_cells(saved):
    text = 'item,price\n"two\nlines",1\n12" pipe,2\nvalve,3\n6" pipe,4\n"say ""hi""",5\n'
    items = ["two\nlines", '12" pipe', "valve", '6" pipe', 'say "hi"']
    assert read_table(saved(text)).rows() == list(zip(items, range(1, 6), strict=True))


def test_a_quote_left_open_is_refused(saved):
    with pytest.raises(DataError, match="Row 3 opens a quote"):
        read_table(saved(PLAIN.replace("Bern", '"Bern')))


def test_a_file_without_a_header_keeps_its_first_row(saved):
    table = read(saved(BODY))
    assert table.frame.rows() == EXPECTED
    assert "No row names the columns" in table.notes[0]


def test_repeated_and_pattern_like_names_stay_apart(saved):
    assert read_table(saved("a,a,*,\n1,2,3,4\n")).columns == ["a_1", "a_2", "(*)", "column_4"]


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"])))
    assert read_table("-").rows() == EXPECTED


def test_what_comes_in_a_later_block_counts_as_much(saved, monkeypatch):
    monkeypatch.setattr(source, "FIRST_BLOCK_BYTES", 2000)
    monkeypatch.setattr(source, "BLOCK_BYTES", 500)
    rows = [f'{i},{i},{i}.5,"x\n{i}"\n' for i in range(1, 600)]
    text = "code,n,y,note\n" + "".join(rows) + '007,"1,200",$3.25,é\nTotal,1,2,\n'
    table = read(saved(text.encode("cp1252")))
    expected = [(str(i), i, i + 0.5, f"x\n{i}") for i in range(1, 600)]
    assert table.frame.rows() == [*expected, ("007", 1200, 3.25, "é")]
    assert table.lines.to_list() == list(range(2, 602))


def test_parquet_keeps_its_types_and_reads_its_text(tmp_path):
    frame = pl.DataFrame({" n ": [1, 2], "price": ["$1,200.50", "NA"], "id": ["01", "02"]})
    frame.write_parquet(tmp_path / "a.bin")
    assert read_table(tmp_path / "a.bin").to_dicts()[0] == {"n": 1, "price": 1200.5, "id": "01"}


def test_a_workbook_gives_exact_numbers_dates_and_times(tmp_path):
    rows = [
        ["007", 1 / 3, 1.234, datetime(2024, 1, 31, 18, 30), time(6, 15), True],
        ["008", 1e-12, 2.345, datetime(2024, 2, 1), time(7), False],
    ]
    path = workbook(tmp_path / "a.xlsx", Data=[["Sales"], [], list("abcdef"), *rows])
    assert read_table(path).rows() == list(map(tuple, rows))


def test_a_sheet_is_chosen_only_where_one_holds_a_table(tmp_path):
    one, two = [["a", "b"], [1, 2]], [["a", "b"], [3, 4]]
    with_notes = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=one)
    assert read_table(with_notes).rows() == [(1, 2)]
    path = workbook(tmp_path / "b.xlsx", North=one, South=two)
    with pytest.raises(DataError, match=r"'North', 'South'. Choose one with --sheet"):
        read_table(path)
    assert read_table(path, sheet="south").rows() == read_table(path, sheet=2).rows() == [(3, 4)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (HEADER, "no rows of data"),
        (FORMS["gzip"][:-12], "cannot be unpacked"),
        (FORMS["zip"][:-12], "cannot be unpacked"),
        (b"PAR1 and then nothing of the kind", "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged, has a password"),
        (bytes(range(256)) * 4, "not delimited text"),
        ('[{"a": 1}]', "not delimited text"),
        (PLAIN.encode("utf-16-le"), "--encoding utf-16-le"),
    ],
    ids=range(9),
)
def test_what_is_no_table_is_refused(saved, content, message):
    with pytest.raises(DataError, match=message):
        read_table(saved(content))


def test_names_match_whatever_their_case_unless_two_would(saved):
    path = saved("Price,PRICE,Town\n1,2,a\n")
    assert read_table(path, drop=" town,PRICE").columns == ["Price"]
    with pytest.raises(DataError, match="could be any of 'Price', 'PRICE'"):
        read_table(path, drop="price")
    with pytest.raises(DataError, match="Did you mean 'Town'"):
        read_table(path, drop="twon")


def test_rows_are_skipped_by_text_by_number_or_by_a_gap(saved):
    path = saved("id,years\n007,0.0\n7,1.5\n8,\n9,2.0\n")
    table = read(path, ReadOptions(skip=["id=7", "years="]))
    assert table.frame["id"].to_list() == ["007", "9"]
    assert read(path, ReadOptions(skip="years=0")).lines.to_list() == [3, 4, 5]
