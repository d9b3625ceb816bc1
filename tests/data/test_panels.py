"""One panel in each of the shapes that people have, and the choice of its columns."""

import random
from datetime import date, datetime, timedelta

import pytest

from tailwise import DataError
from tailwise.data import ReadOptions, read, read_panel
from tailwise.data.panels import with_keys

MONTHS = [date(2023 + month // 12, month % 12 + 1, 1) for month in range(24)]
IDS = ["007", "010", "123"]
_RNG = random.Random(0)
VALUES = {(id, month): _RNG.randrange(100, 999) for id in IDS for month in MONTHS}
TRUTH = sorted((*key, value) for key, value in VALUES.items())


def lines(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def long(header, *spellings):
    rows = [(id, *(spell(month) for spell in spellings), y) for id, month, y in TRUTH]
    return lines(header.split(), *random.Random(1).sample(rows, len(rows)))


def by_period(spell, total=False):
    rows = [[id, *(VALUES[id, month] for month in MONTHS)] for id in IDS]
    rows = [[*row, *[sum(row[1:])] * total] for row in rows]
    return lines(["site", *map(spell, MONTHS), *["Total"] * total], *rows)


def as_text(spelling):
    return lambda month: month.strftime(spelling)


def serial(month):
    return (month - date(1899, 12, 30)).days


def triples(panel):
    return sorted(panel.frame.select(panel.id_col, panel.time_col, panel.target_col).rows())


SHAPES = {
    "long and unsorted": long("site month usage", str),
    "year and month": long("site Year Month usage", as_text("%Y"), as_text("%m")),
    "year and month name": long("site year month usage", as_text("%Y"), as_text("%B")),
    "a date beside its year": long("site day year usage", str, as_text("%Y")),
    "serial days": long("site month usage", serial),
    "unix times": long("site timestamp usage", lambda m: 86_400 * (m - date(1970, 1, 1)).days),
    "periods": by_period(str),
    "periods like Jan-23": by_period(as_text("%b-%y")),
    "periods day first": by_period(as_text("%d/%m/%Y")),
    "periods with a prefix": by_period(as_text("sales_%Y-%m")),
    "periods as serial days": by_period(serial),
    "periods and their total": by_period(str, total=True),
    "a row for each year": lines(
        ["site", "year", *map(as_text("%b"), MONTHS[:12])],
        *(
            [id, year, *(VALUES[id, m] for m in MONTHS if m.year == year)]
            for id in IDS
            for year in (2023, 2024)
        ),
    ),
    "series": lines(["month", *IDS], *([m, *(VALUES[id, m] for id in IDS)] for m in MONTHS)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_series(saved, shape):
    panel = read_panel(saved(SHAPES[shape]))
    assert triples(panel) == TRUTH
    assert panel.notes[-1].startswith("Read 3 series")
    assert panel.totals == []


@pytest.mark.parametrize("shape", ["periods", "series", "a row for each year"])
def test_newer_history_in_another_shape_gets_the_models_names(saved, shape):
    earlier = read_panel(saved(SHAPES["long and unsorted"])).reading
    panel = read_panel(saved(SHAPES[shape]), earlier=earlier)
    assert sorted(panel.frame.select("site", "month", "usage").rows()) == TRUTH


HOURS = [datetime(2024, 1, 30) + timedelta(hours=hour) for hour in range(72)]
DAYS = [(HOURS[start].date(), range(start, start + 24)) for start in (0, 24, 48)]


@pytest.mark.parametrize(
    "text",
    [
        lines(["date", "clock", "y"], *((t.date(), t.time(), i) for i, t in enumerate(HOURS))),
        lines(
            ["date", "ends", "y"],
            *(
                ((t - timedelta(hours=1)).date(), f"{t.hour or 24}:00", i)
                for i, t in enumerate(HOURS)
            ),
        ),
        lines(["date", "hour", "y"], *((t.date(), t.hour, i) for i, t in enumerate(HOURS))),
        lines(["date", *(f"{hour}:00" for hour in range(24))], *((d, *ys) for d, ys in DAYS)),
        lines(["date", *(f"H{hour}" for hour in range(24))], *((d, *ys) for d, ys in DAYS)),
    ],
    ids=range(5),
)
def test_a_date_and_an_hour_make_one_time(saved, text):
    panel = read_panel(saved(text))
    assert panel.id_col is None
    assert panel.frame.rows() == list(zip(HOURS, range(72), strict=True))


@pytest.mark.parametrize(
    ("header", "times"),
    [("2019,2020,2021", [2019, 2020, 2021]), ("d_1,d_2,d_3", [1, 2, 3])],
)
def test_numbered_periods_are_steps(saved, header, times):
    panel = read_panel(saved(f"item,{header}\na,15,6,7\nb,8,19,3\n"))
    assert panel.frame.filter(item="a").select("time", "value").rows() == list(
        zip(times, [15, 6, 7], strict=True)
    )


def test_flags_name_the_time_and_target_of_a_wide_file(saved):
    panel = read_panel(saved(SHAPES["periods"]), id="site", time="month", target="usage")
    assert sorted(panel.frame.select("site", "month", "usage").rows()) == TRUTH


def test_numbered_columns_beside_a_time_are_series(saved):
    text = lines(["day", "cell_1", "cell_2", "cell_3"], *((m, 5, 6, 8) for m in MONTHS))
    assert read_panel(saved(text)).frame["id"].unique().len() == 3


def test_several_columns_can_name_a_series_and_a_measure_never_does(saved):
    rng, keys = random.Random(2), [(s, i, m) for s in (1, 2) for i in "xy" for m in MONTHS]
    rows = [(*key, rng.choice(["sun", "rain"]), rng.randrange(10**6)) for key in keys]
    panel = read_panel(saved(lines(["store", "item", "month", "sky", "sales"], *rows)))
    assert (panel.shape.id_cols, panel.target_col) == (("store", "item"), "sales")
    assert set(panel.frame["store / item"]) == {"1 / x", "1 / y", "2 / x", "2 / y"}


def test_a_repeated_row_does_not_change_the_choice_of_id(saved):
    panel = read_panel(saved(SHAPES["long and unsorted"] + "007,2023-05-01,1\n"))
    assert (panel.id_col, panel.target_col, panel.frame.height) == ("site", "usage", 73)


def test_a_repeat_is_named_by_its_rows_in_the_file(saved):
    path = saved("Usage\nid,t,y\na,1,5\n\nb,1,6\na,2,7\nb,1,8\n")
    with pytest.raises(DataError, match="Rows 5 and 7 are both in 'b' at 1"):
        read_panel(path, id="id").refuse_repeats()


def test_a_pivot_tables_blank_labels_are_filled(saved):
    text = "region,item,2023-01,2023-02\nN,x,1,2\n,y,3,4\nS,x,5,6\n,y,7,9\n"
    assert read_panel(saved(text)).frame.row(-1)[:3] == ("S / y", date(2023, 2, 1), 9)


def test_blanks_before_a_series_starts_go_and_those_after_it_stay(saved):
    panel = read_panel(saved("id,2023-01,2023-02,2023-03\na,,2,\nb,1,2,3\nc,NA,NA,NA\n"))
    assert panel.frame["value"].to_list() == [2, None, 1, 2, 3]
    assert "1 series with no values: 'c'" in panel.notes[0]


def test_an_id_that_is_named_keeps_its_spelling(saved):
    text = lines(["v", "t", "y"], *((v, t, 5) for v in ("1.1", "1.10") for t in (1, 2)))
    assert set(read_panel(saved(text), id="V").frame["v"]) == {"1.1", "1.10"}


def test_a_stray_spelling_of_an_id_is_its_series_unless_the_column_is_categorical(saved):
    path = saved(lines(["v", "t", "y"], *(("north" if t else "North.", t, 5) for t in range(9))))
    assert set(read_panel(path, id="v").frame["v"]) == {"north"}
    exact = read_panel(path, id="v", categorical="v")
    for panel in (exact, read_panel(path, earlier=exact.reading)):
        assert set(panel.frame["v"]) == {"north", "North."}


def test_fiscal_years_are_a_year_apart(saved):
    years = [f"{year}-{year - 1999:02}" for year in range(2003, 2012)]
    for text in (lines(["fy", "y"], *((y, 5) for y in years)), lines(years, [5] * 9)):
        panel = read_panel(saved(text))
        assert panel.frame[panel.time_col].to_list() == [date(y, 1, 1) for y in range(2003, 2012)]


def test_a_total_is_flagged_with_the_flag_that_leaves_it_out(saved):
    rows = ([m, *(ys := [VALUES[id, m] for id in IDS]), sum(ys)] for m in MONTHS)
    path = saved(lines(["month", "a", "b", "c", "whole land"], *rows))
    panel = read_panel(path)
    assert panel.totals == ["whole land"]
    assert panel.notes[-1].endswith("--drop 'whole land'")
    assert read_panel(path, ReadOptions(drop="whole land")).totals == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nx,1\ny,2\n", "Name the column of dates or step numbers with --time"),
        (long("site from to usage", str, lambda m: m + timedelta(27)), "--time from or --time to"),
        (long("site month price usage", str, serial), "'price', 'usage'.*--target price"),
        (lines(["month", "y"], *((m, y) for _, m, y in TRUTH)), "Many rows share a time"),
        ("year,month,day,y\n2023,2,28,1\n2023,2,30,2\n", "in row 3, .* hold 2023, 2, 30"),
        ("month,y\n2023-01,1\n,2\n2023-03,4\n", "in row 3, 'month' is empty"),
        (SHAPES["long and unsorted"] + ",2023-05-01,1\n", "'site' is empty in row 74"),
        (by_period(str).replace("2023-05-01", "2023-05-0l"), "'2023-05-0l' stands among"),
        (by_period(str).replace("2023-05-01", "2023-04-01"), "'2023-04-01_1' stands among"),
    ],
    ids=range(9),
)
def test_where_no_one_choice_fits_the_error_says_what_to_do(saved, text, message):
    with pytest.raises(DataError, match=message):
        read_panel(saved(text))


def test_future_rows_get_the_keys_of_the_history(saved):
    rows = ((s, i, m.year, m.month, 3.5) for s in "ab" for i in "xy" for m in MONTHS)
    history = read_panel(saved(lines(["store", "item", "year", "month", "y"], *rows))).reading
    future = read(saved("Item,Store,Year,Month,price\nx,b,2025,1,9\n"), earlier=history)
    keyed = with_keys(future, history).select("store / item", "time", "price")
    assert keyed.rows() == [("b / x", date(2025, 1, 1), 9)]
