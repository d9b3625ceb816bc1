"""A row is data unless it is proved not to be. In doubt, the reader asks."""

import random
import re
import shlex

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sales_file import BODY, EXPECTED, HEADER, PLAIN

from tailwise import DataError, read_table
from tailwise.cli import run
from tailwise.data import ReadOptions, ReadWarning, read, read_blocks, read_panel, source
from tailwise.data.pipeline import read_leniently
from tailwise.data.rows import survey
from tailwise.notes import kind_of

CLUTTER = {
    "padded title": ("Sales, 2024,,\n,,\n" + PLAIN.replace("\n", ",\n"), {1: "title"}),
    "details above": ("Report:,Sales\nYear,2024\n\n" + PLAIN, {1: "title", 2: "title"}),
    "comments": ("# Sales\n# By town, day, price\n" + PLAIN, {1: "title", 2: "title"}),
    "rule": (HEADER + "----,----,-----\n" + BODY, {2: "second header"}),
    "joined files": (PLAIN.replace("Chur", f"\ufeff{HEADER}Chur"), {4: "repeated header"}),
    "total called all": (PLAIN + "All towns,,105.5\n", {6: "total"}),
    "units": (HEADER + ",day,CHF\n" + BODY, {2: "second header"}),
    "one unit": (HEADER + ",-,CHF\n" + BODY, {2: "second header"}),
    "no units": (HEADER + ",,-\n" + BODY, {2: "second header"}),
    "code fence": (f"```csv\n{PLAIN}```\n", {1: "title", 7: "line of text"}),
    "units for all": (HEADER + "name,day,CHF\n" + BODY, {2: "second header"}),
    "empty rows": (PLAIN.replace("Chur", "\n,,\nChur"), {4: "empty", 5: "empty"}),
    "repeated header": (PLAIN.replace("Chur", HEADER + "Chur"), {4: "repeated header"}),
    "footer": (PLAIN + "Source: land registry\n", {6: "footer"}),
    "footer with commas": (PLAIN + "Source: land registry, tax office, own work\n", {6: "footer"}),
    "footer in any language": (PLAIN + "Lähde: maanmittauslaitos\n", {6: "footer"}),
    "row count": (PLAIN + "\n(4 rows affected)\n", {6: "empty", 7: "footer"}),
    "total": (PLAIN + "Total,,105.5\n", {6: "total"}),
    "total in Japanese": (PLAIN + "合計,,105.5\n", {6: "total"}),
    "total before rounding": (PLAIN + "Total,,105.6\n", {6: "total"}),
    "total first": (HEADER + "Total,,105.5\n" + BODY, {2: "total"}),
    "total without a label": (PLAIN + ",,105.5\n", {6: "total"}),
    "average": (PLAIN + "Average,,26.4\n", {6: "footer"}),
    "total and more": (
        PLAIN + "Total,,105.5\nMax,,45\n\nConfidential\n",
        {6: "total", 7: "footer", 8: "empty", 9: "footer"},
    ),
    "subtotals": (
        PLAIN.replace("Chur", "West total,,30.5\nChur") + "East total,,75\nGrand Total,,105.5\n",
        {4: "total", 7: "total", 8: "total"},
    ),
    "subtotals above": (
        HEADER + "Total,,30.5\n" + BODY.replace("Chur", "Total,,75\nChur"),
        {2: "total", 5: "total"},
    ),
}


@pytest.mark.parametrize("form", CLUTTER)
def test_rows_that_are_not_data_are_skipped_and_reported(saved, form):
    text, reasons = CLUTTER[form]
    table = read(saved(text))
    assert table.frame.rows() == EXPECTED
    assert dict(table.skipped.select("row", "reason").rows()) == reasons
    told = [note for note in table.notes if kind_of(note) == "skipped"]
    assert all(any(reason in note for note in told) for reason in reasons.values())


def test_python_hears_of_each_skipped_row_and_a_flag_keeps_it(saved, capsys):
    path = saved(PLAIN + "Total,,105.5\nSource: land registry,,\n")
    with pytest.warns(ReadWarning, match=r"Skipped row 6 \(total\).*--keep 6") as caught:
        read_table(path)
    assert caught[0].message.skipped["row"].to_list() == [6, 7]
    assert read_table(path, keep=[6, 7]).height == 6
    assert run(["inspect", str(path), "--keep", "6,7", "--strays", "missing"]) == 0
    assert "6 rows and 3 columns" in capsys.readouterr().out
    with pytest.raises(DataError, match="header is in row 2"):
        read_table(saved("Sales\n" + PLAIN), keep=1)


def claims(seed, n=1000):
    rng = random.Random(seed)
    for number in range(n):
        if rng.random() < 0.2 or number in (0, n - 1):
            yield f"Total,,1,{rng.randrange(9000, 30_000)}\n"
        else:
            severity = rng.choice(["Minor", "Major"])
            yield f"{severity},shop {rng.randrange(9)},1,{rng.randrange(3000)}\n"


@pytest.mark.parametrize("seed", range(3))
def test_claims_whose_severity_is_total_are_all_kept_and_their_real_total_is_not(saved, seed):
    rows = list(claims(seed))
    text = "severity,repair_shop,n,cost\n" + "".join(rows)
    cost = sum(int(row.split(",")[-1]) for row in rows)
    assert read_table(saved(text))["cost"].sum() == cost
    table = read(saved(text + f"Total,,1000,{cost}\n"))
    assert (table.frame.height, table.skipped["row"].to_list()) == (1000, [1002])


@pytest.mark.parametrize(
    "text",
    [
        "firm,sold,price\nShell,2024-01-01,5\nBP,2024-01-02,7\nTotal,2024-01-03,9\n",
        "id,rooms,price\nA1,2,10\nA2,3,20\nA3,1,30\nA4,,\n",
        "condition,price\nGood,10\nPoor,20\nFair,35\nAverage,30\n",
        "condition,rooms,price\nGood,2,10\nPoor,3,20\nFair,1,35\nAverage,5,30\n",
        "product,quantity\nSoap,10\nRice,20\nColgate Total,30\nSalt,7\n",
        "name,sold,price\nAl,2024-01-01,5\nBo,2024-01-02,7\nChristopher,,\n",
        "name,sold,price\nAl,2024-01-01,5\nBo,2024-01-02,7\nNote\n",
        "name,town\nAl,Rye\nBo,Ely\nCy,\n",
        "name,rooms,price\nAl,1,5\n\nBo,2,7\n\nCy,2,8\n\nDi,,\n",
        "name,price\na,1\nb,2\nc,3\nd,6\n",
        "n,price\n7,1234.5\n1,1214885.64\n2,0.5\n3,0\n,1214905.25\n",
        "condition,agent,price\nAverage,Al,10\nGood,Bo,30\nPoor,Cy,20\nAverage,,20\n",
        "n,price\n7,1234.5\n1,0\n2,0\n3,0\n,1234.5\n",
    ],
    ids=range(13),
)
def test_a_row_that_only_looks_like_clutter_is_kept(saved, text):
    assert read(saved(text)).frame.height == len([line for line in text.split("\n") if line]) - 1


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("product,quantity\nSoap,10\nRice,20\nColgate Total,30\n", 4),
        (PLAIN + "Total,,99\n", 6),
        (PLAIN + "Average,,99\n", 6),
        (PLAIN + "Alien: 3,,\n", 6),
        (PLAIN + "Thun,,105.5\n", 6),
        (PLAIN + "Maria de la Cruz,,\n", 6),
        ("town,price\nBern,20\nChur,30\nTotal,900\n", 4),
        ("a,n\nx,1\ny,2\nx total,3\nz,4\nw,5\nz total,9\nv,1\nu,1\nv total,7\nq,1\n", 10),
    ],
    ids=range(8),
)
def test_in_doubt_the_reader_asks_and_either_answer_works(saved, text, row):
    with pytest.raises(DataError, match=f"Row {row} may be data.*--keep {row} .* --skip {row} "):
        read(path := saved(text))
    assert row in read(path, ReadOptions(keep=row)).lines
    assert row not in read(path, ReadOptions(skip=row)).lines


def test_a_first_row_of_words_with_a_label_is_no_row_of_units(saved):
    path = saved("flat,area,price\nflat a,TBC,POA\n" + "".join(f"f{n},{n},9\n" for n in range(9)))
    with pytest.raises(DataError, match="row 2 holds 'TBC'"):
        read(path)
    assert read(path, ReadOptions(strays="missing")).frame.row(0) == ("flat a", None, None)


def test_nested_subtotals_are_skipped(saved):
    lines, n = ["region,item,sales"], iter(range(10, 99, 7))
    for region in ("North", "South"):
        sums = []
        for item in "xy":
            sales = [next(n), next(n)]
            lines += [*(f"{region},{item},{s}" for s in sales), f",{item} Total,{sum(sales)}"]
            sums.append(sum(sales))
        lines.append(f"{region} Total,,{sum(sums)}")
    assert read(saved("\n".join(lines))).frame["sales"].to_list() == list(range(10, 66, 7))


def costs(label, sum_of_ec2=60.5, sum_of_s3=6):
    rows = [
        f"{label},{sum_of_ec2},{sum_of_s3}",
        "2024-01-01,10.5,1",
        "2024-02-01,20,2",
        "2024-03-01,30,3",
    ]
    return "\n".join(["Service,EC2,S3", *rows])


@pytest.mark.parametrize("label", ["Service total", "サービスの合計", "Palvelu yhteensä"])
def test_a_first_row_that_sums_the_dated_rows_is_a_total_in_any_language(saved, label):
    panel = read_panel(saved(costs(label)))
    assert (panel.frame["value"].sum(), panel.skipped["row"].to_list()) == (66.5, [2])
    assert read(saved(f"Service,EC2\n{label},30\n2024-01-01,10\n2024-02-01,20")).frame.height == 2


def test_each_advised_flag_works(saved, capsys):
    def follow(flags):
        assert run(["inspect", str(path), *flags]) == 0
        shown = capsys.readouterr().out
        advice = re.findall(r"--(?:missing|strays|skip|keep) (?:'[^']*'|[^\s.,]+)", shown)
        if "Read 2 series" not in shown:
            assert advice, shown
            assert len(flags) < 6, shown
            for flag in advice:
                follow([*flags, *shlex.split(flag)])

    path = saved(costs("サービス の小口", sum_of_ec2=7, sum_of_s3=9))
    follow([])


def test_rows_are_skipped_by_text_by_number_or_by_a_gap(saved):
    path = saved("id,years\n007,0.0\n7,1.5\n8,\n9,2.0\n")
    table = read(path, ReadOptions(skip=["id=7", "years="]))
    assert table.frame["id"].to_list() == ["007", "9"]
    assert read(path, ReadOptions(skip="years=0")).lines.to_list() == [3, 4, 5]
    units = saved("unit,n\n" + "mW,1\nMW,2\n" * 6)
    assert read_table(units, skip="unit=mW")["n"].to_list() == [2] * 6


@pytest.mark.parametrize("subtotals", [True, False])
def test_a_file_read_in_blocks_loses_the_same_rows(saved, monkeypatch, subtotals):
    monkeypatch.setattr(source, "FIRST_BLOCK_BYTES", 3000)
    monkeypatch.setattr(source, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(survey, "_N_TRIED", 30)
    monkeypatch.setattr(survey, "ROWS_AT_ONCE", 250)
    rows, data = [], list(claims(0, 900))
    for start in range(0, 900, 300):
        rows += (part := data[start : start + 300])
        if subtotals:
            rows.append(f"Subtotal,,300,{sum(int(row.split(',')[-1]) for row in part)}\n")
    total = f"Total,,900,{sum(int(row.split(',')[-1]) for row in data)}\nSource: us\n"
    path = saved("severity,repair_shop,n,cost\n" + "".join(rows) + total)
    tables = [table for _, table in read_blocks(path, ReadOptions(), None, None)]
    assert len(tables) > 2
    assert pl.concat(table.lines for table in tables).to_list() == read(path).lines.to_list()
    assert read(path).frame.height == 900


def test_the_same_rows_are_skipped_whether_the_header_is_found_or_named(saved):
    path = saved(
        "Title\n\nid;day;\n007\n1/0/2024;1.200,50\n007;84;3\n8;31/01/2024;\nTotal;;129,5\n"
    )
    found, named = (read_leniently(path, ReadOptions(header=header)) for header in (None, 3))
    assert (found.skipped.rows(), found.problems) == (named.skipped.rows(), named.problems)


WORDS = ["Total", "Average", "Note", "Sum", "Grand Total", "All", "Count", "Note: x", "A total"]


def with_words(frame, rng):
    """Put such words in some rows' text cells, and often in the first row or the last."""
    columns = frame.to_dict(as_series=False)
    worded = [c.name for c in frame if c.dtype == pl.String and not c.str.contains(r"^\d").any()]
    for row in [0, -1, *(rng.randrange(frame.height) for _ in range(rng.choice([0, 2, 30])))]:
        if rng.random() < 0.7:
            columns[rng.choice(worded)][row] = rng.choice(WORDS)
    return pl.DataFrame(columns)


def n_read(frame, path):
    """Return the rows that are kept, once any question is answered with "it is data"."""
    frame.write_csv(path)
    try:
        return read(path).frame.height
    except DataError as question:
        return read(path, ReadOptions(keep=re.findall(r"--keep (\S+)", str(question)))).frame.height


@settings(max_examples=25)
@given(st.randoms(use_true_random=True), st.integers(20, 120))
def test_such_words_in_a_simulated_table_lose_no_row(tmp_path_factory, rng, n):
    columns = {
        "kind": [rng.choice(["flat", "house"]) for _ in range(n)],
        "agent": [rng.choice(["Al", "Bo", "Cy", None]) for _ in range(n)],
        "rooms": [rng.choice([1, 2, 3, 4, None]) for _ in range(n)],
        "price": [round(rng.lognormvariate(5, 1), 2) for _ in range(n)],
    }
    frame = with_words(pl.DataFrame(columns), rng)
    assert n_read(frame, tmp_path_factory.getbasetemp() / "words.csv") == n


@pytest.mark.parametrize("n_tries", [1, pytest.param(40, marks=pytest.mark.slow)])
def test_such_words_in_real_tables_lose_no_row(shared_data, tmp_path, n_tries):
    rng, n_tables = random.Random(0), 0
    for file in sorted(shared_data.glob("tables/*")):
        whole = read_table(file).head(2000)
        if any(c.dtype == pl.String and not c.str.contains(r"^\d").any() for c in whole):
            n_tables += 1
            for _ in range(n_tries):
                part = whole.sample(
                    min(rng.choice([10, 60, 400]), whole.height), seed=rng.randrange(999)
                )
                assert n_read(with_words(part, rng), tmp_path / "a.csv") == part.height, file
    assert n_tables >= 5


def test_a_firm_called_total_is_data(saved):
    text = "firm,sold,price\nShell,2024-01-01,5\nBP,2024-01-02,7\nTotal,2024-01-03,9\n"
    assert read_table(saved(text))["firm"].to_list() == ["Shell", "BP", "Total"]


def test_a_last_row_with_gaps_is_data(saved):
    text = "id,rooms,price\nA1,2,10\nA2,3,20\nA3,1,30\nA4,,\n"
    assert read_table(saved(text)).rows()[-1] == ("A4", None, None)
