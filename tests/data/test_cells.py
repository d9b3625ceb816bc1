"""Numbers, dates and categories as people write them."""

from datetime import UTC, date, datetime, timedelta

import pytest

from tailwise import DataError, read_table
from tailwise.data import ReadOptions, read


@pytest.fixture
def column(saved):
    """Return a function that reads cells as the column of a file, beside a column of names."""

    def read_cells(*cells, delimiter=",", earlier=None, **options):
        rows = [f'r{"abc"[i % 3]}{delimiter}"{cell}"\n' for i, cell in enumerate(cells)]
        path = saved(f"name{delimiter}x\n" + "".join(rows))
        return read(path, ReadOptions(**options), earlier).frame["x"].to_list()

    return read_cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200.50 ", "-$3", "$(4.00)", "$ -"], [1200.5, -3, -4, 0]),
        (["1.200,50 €", "3,5-", "\u22127 €"], [1200.5, -3.5, -7]),
        (["1\u00a0234,5", "12 345 678"], [1234.5, 12_345_678]),
        (["CHF 1'234.50", "CHF 2"], [1234.5, 2]),
        (["12,34,567.5", "1"], [1_234_567.5, 1]),
        (["12.5%", "(3%)", "0"], [0.125, -0.03, 0]),
        (["1.5E+03", "+2e-2", ".5"], [1500, 0.02, 0.5]),
        (["120 m²", "85.5 m²", "60"], [120, 85.5, 60]),
        (["1,234", "950"], [1234, 950]),
        (["1", "NA", "n/a", "#DIV/0!", "-", "null", "None", "?", " "], [1, *[None] * 8]),
    ],
)
def test_numbers_are_read_as_meant(column, cells, expected):
    assert column(*cells) == expected


def test_a_late_decimal_is_kept_exactly(saved):
    values = read_table(saved("x\n" + "".join(f"{i}\n" for i in range(60_000)) + "12345.67\n"))["x"]
    assert values.to_list() == [*range(60_000), 12345.67]


def test_other_numbers_settle_the_decimal_mark(saved):
    assert read_table(saved("a;b\n1.334;2.410,50\n2.500;3,25\n"))["a"].to_list() == [1334, 2500]
    assert read_table(saved("a;b\n1.334;x\n2.410,50;y\n"))["a"].to_list() == [1334, 2410.5]


def test_an_open_decimal_mark_is_asked_for(column):
    with pytest.raises(DataError, match=r"'1.334' in row 2 is 1.334 with --decimal '.' and 1334"):
        column("1.334", "2.500", delimiter=";")
    assert column("1.334", "2.500", delimiter=";", decimal=",") == [1334, 2500]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "soon", "4"], "row 4 holds 'soon'.*--missing soon"),
        ([*map(str, range(900)), "12O"], "row 902 holds '12O'"),
        ([*map(str, range(30)), *["POA", "sold", "tbd", "ask"] * 4], "row 32 holds 'POA'"),
        (["1.5", "2.25", "3,5"], "decimal mark '.', but row 4 holds '3,5'"),
        (["1", "2", "inf"], "row 4 holds 'inf'"),
        (["$1", "$2", "€3"], r"mixes \$ and €: row 4"),
        (["1%", "2%", "0.03"], "mixes '%' and plain numbers: row 4"),
        (["950", "800", "1.2k"], "mixes 'k' and plain numbers: row 4"),
        ([*(f"{i} MB" for i in range(1, 20)), "2 GB"], "mixes MB and GB: row 21"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "must hold dates, but row 4"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "dates written alike, but row 4"),
        (["14-Jan", "15-Jan", "16-Jan"], "without a year"),
    ],
    ids=range(12),
)
def test_a_cell_that_does_not_fit_is_named_with_its_row(column, cells, message):
    with pytest.raises(DataError, match=message):
        column(*cells)


def test_declared_codes_are_missing_in_any_spelling(column, saved):
    assert column("1,5", "-200,0", "-200", "soon", missing=[-200, "Soon"]) == [1.5, *[None] * 3]
    assert read_table(saved("a,b\n-1,-1\n2,3\n"), missing="A=-1").rows() == [(None, -1), (2, 3)]


@pytest.mark.parametrize(
    "cells",
    [
        ["00123", "45"],
        ["12345678901234567890", "12345678901234567891"],
        ["+4915112345678", "+4915112345679"],
        ["NA", "US", "None", "DE"],
        ["0", "1", "2", "3+"],
        ["512 GB", "1 TB"],
        ["4G", "5G"],
    ],
)
def test_ids_and_categories_stay_as_typed(column, cells):
    assert column(*cells) == cells


def test_categories_that_differ_in_case_or_padding_are_one(column):
    assert column("Paris", " paris", "Paris ", "PARIS", "Lyon") == [*["Paris"] * 4, "Lyon"]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m-%d-%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y"),
    ],
)
def test_one_late_day_settles_a_whole_column(column, spelling):
    days = [date(2024, 2, 1), date(2024, 3, 4), date(2024, 1, 31)]
    assert column(*(day.strftime(spelling) for day in days)) == days


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Jul-91", date(1991, 7, 1)),
        ("2021-03", date(2021, 3, 1)),
        ("Q3 2021", date(2021, 7, 1)),
        ("2021-W02", date(2021, 1, 11)),
        ("3. März 2021", date(2021, 3, 3)),
        ("1/31/2024 6:30 PM", datetime(2024, 1, 31, 18, 30)),
        ("20141029T063000", datetime(2014, 10, 29, 6, 30)),
        ("20141029T063000Z", datetime(2014, 10, 29, 6, 30, tzinfo=UTC)),
        ("31.01.2024 24:00", datetime(2024, 2, 1)),
        ("2024-01-31T18:30:00.25", datetime(2024, 1, 31, 18, 30, 0, 250_000)),
        ("2024-01-31T18:30:00Z", datetime(2024, 1, 31, 18, 30, tzinfo=UTC)),
    ],
)
def test_periods_and_times_are_read(column, cell, expected):
    assert column(cell) == [expected]


def test_eight_digits_are_a_date_only_under_that_name(saved):
    frame = read_table(saved("sale_date,order\n20240131,20240131\n20240201,20240201\n"))
    assert frame.row(0) == (date(2024, 1, 31), 20240131)


def test_a_column_of_words_is_not_taken_for_numbers_with_strays(saved):
    with pytest.raises(DataError, match=r"has none: row 2 holds 'roof'.*numbers are 'cost'"):
        read(saved("job,cost\nroof,1\ndoor,2\n")).numbers("job")


def test_offsets_across_a_clock_change_keep_both_the_instant_and_the_hour(column):
    before, after = column("2024-03-30 20:00:00+01:00", "2024-03-31 20:00:00+02:00")
    assert (before.hour, after.hour) == (20, 20)
    assert after.astimezone(UTC) - before.astimezone(UTC) == timedelta(hours=23)


def test_the_only_regular_reading_wins_and_two_are_an_error(column):
    cells = [f"{month:02}/01/2021" for month in range(1, 13)]
    months = [date(2021, month, 1) for month in range(1, 13)]
    assert column(*cells, "01/01/2022") == [*months, date(2022, 1, 1)]
    with pytest.raises(DataError, match="--date-order day or --date-order month"):
        column(*cells)
    assert column(*cells, date_order="month") == months


def test_a_models_reading_settles_only_what_a_new_file_leaves_open(column, saved):
    def reading(*cells, **options):
        text = "name;x\n" + "".join(f"a;{cell}\n" for cell in cells)
        return read(saved(text), ReadOptions(**options)).reading

    day_first, commas = reading("31/01/2024"), reading("2.410,50", missing=-1)
    assert column("01/02/2024", earlier=day_first) == [date(2024, 2, 1)]
    assert column("01/02/2024", "01/31/2024", earlier=day_first)[0] == date(2024, 1, 2)
    assert column("45322", earlier=day_first) == [date(2024, 1, 31)]
    assert column("1.334", "-1", delimiter=";", earlier=commas) == [1334, None]
    assert column("1.334", "2.5", delimiter=";", earlier=commas) == [1.334, 2.5]
    assert column("7", earlier=reading("007")) == ["7"]
    with pytest.raises(DataError, match="is in MB, but was in GB"):
        column("7 MB", earlier=reading("5 GB"))
