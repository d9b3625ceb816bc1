"""Numbers, dates and categories as people write them."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from tailwise import DataError, read_table
from tailwise.cli import run
from tailwise.data import ReadOptions, ReadWarning, read
from tailwise.values import slicing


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
        (["1e5", "7", "12"], [100_000, 7, 12]),
        (["1.200.000.000", "192.168.100.101", "950"], [1_200_000_000, 192_168_100_101, 950]),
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
        (["1", "2", "soon", "4"], "row 4 holds 'soon'.*--missing soon or --strays missing"),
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
        ["192.168.100.101", "192.168.100.102"],
        ["192.168.100.101", "172.217.160.142", "10.0.0.1"],
        ["1042", "11E2", "1043", "2210"],
        ["1042", "1E23", "1043", "2210"],
        ["250.0", "250.00", "401.1"] * 6,
        ["mW", "MW"] * 3,
        ["aB3", "Ab3", "Ab3"] * 9,
        ["Polish", "polish"] * 9,
        ["Ready"] * 80 + [f"{year}-Dec" for year in range(10, 30)],
        ["Studio"] * 80 + [str(area) for area in range(10, 30)],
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


def test_serial_days_are_dates_only_under_that_name_and_unless_a_model_saw_numbers(saved):
    path = saved("sale_date,price\n45322,45322\n45323,45323\n")
    assert read_table(path).row(0) == (date(2024, 1, 31), 45322)
    earlier = read(saved("sale_date,price\n5,1\n")).reading
    assert read(path, earlier=earlier).frame.row(0) == (45322, 45322)


def test_inspect_points_out_serial_days_under_another_name(saved, capsys):
    assert (
        run(["inspect", str(saved("sold,n\n" + "".join(f"{45322 + n},5\n" for n in range(29))))])
        == 0
    )
    assert "may be the days from 2024-01-31 to 2024-02-28" in capsys.readouterr().out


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


def test_a_rare_spelling_of_a_code_is_merged_but_never_against_categorical(column):
    cells = ["MW"] * 40 + ["mw"] + ["Paris"] * 30 + ["PARIS"] * 12 + ["Paris.", "\uff30aris"]
    assert set(column(*cells)) == {"MW", "Paris"}
    assert column(*cells, categorical="x") == cells


def test_rows_to_predict_keep_their_spellings_however_few(column, saved):
    earlier = read(saved("name,x\n" + "a,mW\nb,MW\n" * 9)).reading
    assert column(*["MW"] * 40, "mW", earlier=earlier)[-1] == "mW"


@pytest.mark.parametrize("form", ["{}-{:02}", "{}/{:02}", "FY{}-{:02}", "{}-20{:02}"])
@pytest.mark.parametrize("years", [range(2003, 2012), range(2008, 2020)])
def test_fiscal_years_are_years(column, saved, form, years):
    cells = [form.format(year, year + 1 - 2000) for year in years]
    assert column(*cells) == [date(year, 1, 1) for year in years]
    earlier = read(saved("name,x\n" + "".join(f"a,{cell}\n" for cell in cells))).reading
    assert column(form.format(2011, 12), earlier=earlier) == [date(2011, 1, 1)]


def test_months_that_look_like_fiscal_years_stay_months(column, saved):
    assert column("2011-12") == [date(2011, 12, 1)]
    assert column("2010-11", "2010-12", "2011-12")[0] == date(2010, 11, 1)
    earlier = read(saved("name,x\na,2001-01\nb,2001-02\n")).reading
    assert column("2003-04", "2004-05", earlier=earlier) == [date(2003, 4, 1), date(2004, 5, 1)]


def test_durations_past_a_day_are_durations(column):
    expected = [timedelta(hours=2), timedelta(hours=36, minutes=15), timedelta(minutes=-30)]
    assert column("2:00:00", "36:15:00", "-0:30") == expected


@pytest.mark.parametrize(
    ("fitted", "new", "message"),
    [
        ("2.0%", "2.0", "is in plain numbers, but was in %"),
        ("2.0", "2.0%", "is in %, but was in plain numbers"),
        ("2k", "2", "is in plain numbers, but was in k"),
        ("$2", "€2", r"is in €, but was in \$"),
    ],
)
def test_a_change_of_scale_or_currency_is_refused(column, saved, fitted, new, message):
    earlier = read(saved(f"name,x\na,{fitted}\n")).reading
    with pytest.raises(DataError, match=message):
        column(new, earlier=earlier)
    assert column("0", earlier=earlier) == [0]


def test_a_unit_may_be_left_off_and_a_typed_file_holds_percentages_as_fractions(column, saved):
    assert column("5", earlier=read(saved("name,x\na,$2\n")).reading) == [5]
    earlier, path = read(saved("x\n2.0%\n3.5%\n")).reading, saved("", ".parquet")
    pl.DataFrame({"x": [0.025]}).write_parquet(path)
    assert read(path, earlier=earlier).frame.item() == 0.025
    pl.DataFrame({"x": [2.5]}).write_parquet(path)
    with pytest.raises(DataError, match="was in %"):
        read(path, earlier=earlier)


def test_one_flag_reads_all_strays_as_missing_and_counts_them(column, saved):
    cells = [*map(str, range(1, 91)), *(f"{n} - {n + 9}" for n in range(10))]
    path = saved("area\n" + "\n".join(cells[::-1]))
    with pytest.raises(DataError, match=r"10 such cells.*pass --strays missing if"):
        read_table(path, header=1)
    with pytest.warns(ReadWarning, match="In 'area', 10 stray cells are read as missing"):
        assert read_table(path, header=1, strays="missing")["area"].null_count() == 10
    earlier = read(saved("name,x\na,1\n"), ReadOptions(strays="missing")).reading
    assert column("3", "ask", earlier=earlier) == [3, None]
    with pytest.raises(DataError, match="decimal mark"):
        column("1.5", "2.25", "3,5", strays="missing")


@pytest.mark.parametrize(
    "cells",
    [
        ["$1", "$2", "$3.5"],
        ["31/01/2024", "13/02/2024", "14/02/2024 18:30"],
        ["2024-03-30 20:00+01:00", "2024-03-30 21:00+01:00", "2024-03-31 20:00+02:00"],
    ],
)
def test_a_column_parsed_in_parts_is_the_column_parsed_whole(column, monkeypatch, cells):
    whole = column(*cells)
    monkeypatch.setattr(slicing, "ROWS_AT_ONCE", 2)
    assert column(*cells) == whole
