"""A random table, written in a random dialect, is read back equal."""

import csv
import gzip
import io
from datetime import date

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwise import read_table
from tailwise.data import read, write_table

WORDS = ["Lyon", "São Paulo", "a,b", "x;y", "p|q", 'the "big" one', "two\nlines", "NA", "5 o'clock"]
DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y"]
# Each column's first value is one that reads a single way, as the reader requires.
KINDS = {
    "amount": (1234.5, st.integers(-(10**11), 10**11).map(lambda cents: cents / 100)),
    "count": (7, st.integers(-999, 999)),
    "day": (date(2024, 1, 31), st.dates(date(1950, 1, 1), date(2035, 1, 1))),
    "word": ("Oslo", st.sampled_from(WORDS)),
    "code": ("007", st.from_regex(r"[0-9]{1,22}", fullmatch=True)),
}


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from([*KINDS][1:]), unique=True, min_size=1))
    names = draw(st.permutations(["amount", *names]))
    # The amount is always there, so that no row is empty.
    cells = (KINDS[n][1] if n == "amount" else st.none() | KINDS[n][1] for n in names)
    rows = draw(st.lists(st.tuples(*cells), max_size=12))
    return names, [tuple(KINDS[name][0] for name in names), *rows]


dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "marks": st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ",")]),
        "money": st.sampled_from(["{}", "${}", "{} €"]),
        "negative": st.sampled_from(["-{}", "({})"]),
        "day": st.sampled_from(DAYS),
        "missing": st.sampled_from(["", "N/A", "#N/A", "NULL"]),
        "title": st.booleans(),
        "footer": st.booleans(),
        "gzip": st.booleans(),
    }
)


def spell(value, dialect):
    if value is None:
        return dialect["missing"]
    if isinstance(value, date):
        return value.strftime(dialect["day"])
    if not isinstance(value, float):
        return str(value)
    digits = f"{abs(value):,.2f}".translate(dict(zip(b",.", dialect["marks"], strict=True)))
    return (dialect["negative"] if value < 0 else "{}").format(dialect["money"].format(digits))


def saved_as(names, rows, dialect):
    lines = [[["Sales report"], []] * dialect["title"], [names]]
    lines += [[[spell(value, dialect) for value in row] for row in rows]]
    lines += [[[], ["Exported by the billing system"]] * dialect["footer"]]
    text = ""
    for row in (row for part in lines for row in part):
        line = io.StringIO()
        csv.writer(line, delimiter=dialect["delimiter"], quoting=dialect["quoting"]).writerow(row)
        text += line.getvalue().removesuffix("\r\n") + dialect["line_end"]
    data = text.encode(dialect["encoding"])
    return gzip.compress(data) if dialect["gzip"] else data


@settings(max_examples=60)
@given(tables(), dialects)
def test_a_table_survives_any_dialect(tmp_path_factory, table, dialect):
    path = tmp_path_factory.getbasetemp() / "dialect.txt"
    path.write_bytes(saved_as(*table, dialect))
    frame = read(path).frame
    assert (frame.columns, frame.rows()) == table


@given(tables(), st.sampled_from([".csv", ".tsv", ".csv.gz", ".parquet"]))
def test_what_we_write_is_read_back_equal(tmp_path_factory, table, suffix):
    names, rows = table
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    write_table(pl.DataFrame(rows, names, orient="row"), path)
    assert read_table(path).rows() == rows
