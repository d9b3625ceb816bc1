"""Fuzz a parser: ``python tests/fuzz.py PARSER [--minutes 10] [--seed 0]``.

Valid inputs are changed at random. Anything raised but a ``DataError`` is a failure, as is a
plain number that Python reads otherwise, or text that is cut into other rows than by ``csv``.
The minutes are processor time. This is too slow for CI.
"""

import argparse
import csv
import gzip
import io
import json
import math
import random
import re
import signal
import sys
import tempfile
import time
import traceback
import zipfile
from datetime import date, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import safetensors.numpy
import xlsxwriter

from tailwise import DataError, storage
from tailwise.data import ROW, ReadOptions, diagnostics, read_blocks, read_panel
from tailwise.data.columns.conversion import ColumnConverter
from tailwise.data.formats.records import Records, as_rfc_4180, is_rfc_4180
from tailwise.data.pipeline import read_leniently
from tailwise.data.reading import Dialect
from tailwise.storage.file import _checksum
from tailwise.values import dates, numbers
from tailwise.values.days import FORMATS, ORDERS

N_CELLS = 500
NUMBERS = ["$1,200.50", "1.200,50 €", "(35)", "12%", "1e5", "-7", "1 234", "5 kg", "0.1", "1.234"]
DATES = [
    *("2024-01-31", "01/02/2024", "1.2.24", "Jul-91", "3. März 2021", "2021 Q3", "2021-W02"),
    *("2024-01-31T18:30:00.25+01:00", "1/31/2024 6:30 PM", "18.00.00", "2024-01-31 18:30:00"),
    *("2003-04", "FY2011/12", "36:15:00", "2024-01-31 18:30+05:30"),
]
FILES = [
    "Title\n\nid;day;y\n007;31/01/2024;1.200,50\n007;01/02/2024;3\n8;31/01/2024;\nTotal;;1203,5\n",
    'site,Jan-23,Feb-23,Mar-23,Total\n"a, b",1,2,3,6\nc,,5,6,11\nd,7,8,NA,15\nSource: x\n',
    "year,month,day,hour,a,b\n2024,1,31,23,1,2\n2024,2,1,0,3,-999\n2024,2,1,1,5,6\n",
    "shop,year,Jan,Feb,Mar\n1,2023,4,5,6\n1,2024,7,8,9\n2,2023,1,2,3\n",
    "date\ttime\tok\ty\n2024-01-01\t18:00\ttrue\t5%\n2024-01-01\t19:00\tfalse\t7%\n",
    "id,t,y\na,1,1.5\na,2,2.5\nb,1,3\nb,2,4\nc,1,4.5\nc,2,6.5\n",
    'a,b,n\r\nx,"two\nlines",1\r\nx,y,2\r\nx total,,3\r\n'
    'z,5" w,4\r\nz,v,5\r\nz total,,9\r\nAverage,,3\r\n',
    ",kg,$\n,[kg],$\n7,1.5,2\n3,2.5,4\n5,1,6\n,5,12\n\nNote: x\n",
    "date,0:00,1:00,2:00\n45000,1,2,3\n45001,4,5,6\n",
]
PIECES = [
    *"0123456789.,-+()%$€eE /:;|\t\n\r\"'TZ\0\u00a0\u2212²٣\uff15İß*^",
    *(
        "0000",
        "9999",
        "9" * 25,
        "e999",
        "inf",
        "nan",
        "NA",
        "Total",
        "24:00",
        "+99:99",
        "Q5",
        "W53",
    ),
    *("year", "month", "time", "id", "value", "row", "column_1"),
]
SIZES = [-1, 0, 2**31, 2**63, 10**30, 1e308, None, "", [], {}]


def changed(text, rng):
    for _ in range(rng.randrange(4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 1, 2, 9])
        text = (
            text[:start]
            + rng.choice(["", *[rng.choice(PIECES)] * 2, text[start:end] * 2])
            + text[end:]
        )
    return text


def with_bytes_changed(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        # Headers are at the ends, and matter most.
        place = int(
            len(data) * rng.choice([rng.random(), rng.random() ** 6, 1 - rng.random() ** 6])
        )
        data[place : place + 1] = rng.choice(
            [b"", b"9", b"\xff", rng.randbytes(1), rng.randbytes(1)]
        )
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data)


def type_column(seeds, rng):
    """Parse many unlike cells one by one, and type a few like ones as a column."""
    usual = rng.choice(seeds)
    cells = [changed(usual, rng) if rng.random() < 0.6 else usual for _ in range(rng.randint(1, 5))]
    many = pl.Series([changed(rng.choice(seeds), rng) for _ in range(N_CELLS)])
    yield cells
    decimal, order = rng.choice(".,"), rng.choice(ORDERS)
    if seeds is DATES:
        dates.parse(many, rng.choice(FORMATS)).to_list()
        dates.parse_clock(many)
        dates.parse_duration(many)
    else:
        for cell, value in zip(many, numbers.parse(many, decimal), strict=True):
            assert value is None or math.isfinite(value), cell
            if decimal == "." and cell.isascii() and math.isfinite(expected := as_float(cell)):
                assert value == expected, cell
    options = rng.choice([ReadOptions(), ReadOptions(decimal=decimal, date_order=order)])
    frame = pl.DataFrame({"x": cells}).with_row_index(ROW)
    ColumnConverter(frame, options, Dialect("text"), None).convert(["x"])["x"].to_list()


def as_float(cell):
    try:
        return float(cell.replace("_", "!"))  # Only Python reads 1_1 as 11.
    except ValueError:
        return math.nan


def read_text(path, seeds, rng):
    text = changed(changed(rng.choice(seeds), rng), rng)
    data = text.encode(rng.choice(["utf-8", "utf-16"]))
    if rng.random() < 0.1:
        data = with_bytes_changed(rng.choice([data, gzip.compress(data)]), rng)
    path.write_bytes(data)
    yield data
    split_as_csv_does(text + "\n")
    read_every_way(path, rng)


def split_as_csv_does(text):
    data = text.encode()
    if not is_rfc_4180(data, ","):
        data, _ = as_rfc_4180(data, ",", False, 99, 1)
    widths = Records.of(data, ",").widths.tolist()
    expected = [max(len(row), 1) for row in csv.reader(io.StringIO(text, newline=""))]
    assert widths in (expected, expected[:-1]), text  # The last row may be left open.


def read_packed(path, seeds, rng):
    """Change a Parquet file's bytes, or the XML inside a workbook."""
    data = rng.choice(seeds)
    if data.startswith(b"PK") and rng.random() < 0.9:
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(path, "w") as new:
            parts = ["sheet1.xml"] * 6 + ["sharedStrings.xml", "workbook.xml", "workbook.xml.rels"]
            part = rng.choice(parts)
            for name in old.namelist():
                xml = old.read(name).decode()
                new.writestr(name, changed_values(xml, rng) if name.endswith(part) else xml)
    else:
        path.write_bytes(with_bytes_changed(data, rng))
    yield "a changed file"
    read_every_way(path, rng)


def changed_values(xml, rng):
    """Change one attribute or one element's text, which most often leaves the XML well formed."""
    start, end = rng.choice(list(re.finditer(r'(?<==")[^"]*|(?<=>)[^<]+', xml))).span()
    others = ["#SPILL!", "-1", "1e308", "A1", "ZZ999999", "A3:A99999", "A0:A2", "e", "s", "d"]
    return xml[:start] + rng.choice([changed(xml[start:end], rng), rng.choice(others)]) + xml[end:]


def read_every_way(path, rng):
    some = ReadOptions(strays="missing", keep=rng.randint(3, 6), skip=rng.randint(1, 9))
    options = rng.choice([ReadOptions(), ReadOptions(), some])
    table = read_leniently(path, options)
    if table.frame.height:
        list(diagnostics.likely_codes(table.frame))
        list(diagnostics.likely_ids(table.frame))
        list(diagnostics.likely_totals(table))
    if rng.random() < 0.3:
        streamed = [part.lines for _, part in read_blocks(path, options, table.reading, None)]
        assert pl.concat(streamed).to_list() == table.lines.to_list()
    read_panel(path, options)


def packed_tables(path):
    times = pd.date_range("2024-01-01", periods=3, tz=timezone(timedelta(hours=5.5)))
    months = pd.period_range("2024-01", periods=3, freq="M")
    yield pd.DataFrame({"id": "a", "ds": times, "month": months, "y": 1.5}, [7, 3, 5]).to_parquet()
    for has_extras in (False, True):
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            sheet = book.add_worksheet()
            sheet.write_row("A1", ["id", "ds", "y"])
            for day in (1, 2, 3):
                sheet.write_row(day, 0, ["a", date(2024, 1, day), 1.5 * day])
            if has_extras:
                sheet.merge_range("A2:A4", "a")
                sheet.write_column(
                    "D1", ["wait", 1.5, 2, 3], book.add_format({"num_format": "[h]:mm"})
                )
                book.add_worksheet("Notes").write("A1", "Read me")
        yield path.read_bytes()


def saved_models(path):
    from tailwise import TailForecaster, TailRegressor

    y = np.random.default_rng(0).lognormal(size=60)
    history = pl.DataFrame({"unique_id": "a", "ds": range(60), "y": y})
    for model in (TailRegressor().fit(history.drop("y"), y), TailForecaster(3).fit(history)):
        model.save(path)
        yield path.read_bytes()


def load_model(path, models, rng):
    data = rng.choice(models)
    path.write_bytes(with_bytes_changed(data, rng) if rng.random() < 0.4 else resealed(data, rng))
    yield "a changed model"
    storage.load(path)


def resealed(data, rng):
    """Change what a model file holds, and give it the right checksum again."""
    arrays = safetensors.numpy.load(data)
    if rng.random() < 0.5:
        name = rng.choice([name for name, array in sorted(arrays.items()) if array.size])
        arrays[name] = np.frombuffer(with_bytes_changed(arrays[name].tobytes(), rng), np.uint8)
    else:
        document = node = json.loads(arrays["document"].tobytes())
        while isinstance(child := node[place := rng.randrange(len(node))], list) and child:
            node = child
        node[place] = rng.choice(SIZES)
        arrays["document"] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    header = {"format_version": storage.FORMAT_VERSION, "sha256": _checksum(arrays)}
    return safetensors.numpy.save(arrays, {"tailwise": json.dumps(header)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=["numbers", "dates", "text", "packed", "models"])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rng, path = random.Random(given.seed), Path(tempfile.mkdtemp(prefix="fuzz-"), "input")
    print(f"Files that fail are kept in {path.parent}", flush=True)
    seeds = {"numbers": NUMBERS, "dates": DATES, "text": FILES}.get(given.parser)
    seeds = seeds or list((packed_tables if given.parser == "packed" else saved_models)(path))
    try_file = {"text": read_text, "packed": read_packed, "models": load_model}.get(given.parser)
    failures, n_cases, start = set(), 0, time.process_time()
    signal.signal(signal.SIGTERM, lambda *_: setattr(given, "minutes", 0))  # Ends with a report.
    while time.process_time() - start < 60 * given.minutes:
        n_cases += 1
        # Each case yields its input, and then parses it.
        case = try_file(path, seeds, rng) if try_file else type_column(seeds, rng)
        shown = next(case)
        try:
            next(case, None)
        except DataError:
            pass
        except (Exception, pl.exceptions.PanicException) as error:
            ours = [f for f in traceback.extract_tb(error.__traceback__) if "site-pack" not in f[0]]
            if (place := f"{Path(ours[-1][0]).name}:{ours[-1][1]}") not in failures:
                failures.add(place)
                if try_file:
                    path.replace(path.with_name(place.replace(":", "-")))
                print(f"{place} {error!r:.200}\n    on {shown!r:.400}", flush=True)
    seconds = time.process_time() - start
    print(f"{n_cases:,} cases in {seconds:.0f} CPU seconds, {len(failures)} failures")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
