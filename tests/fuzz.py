"""Fuzz a parser: ``python tests/fuzz.py {numbers,dates,files,models} [--minutes 10] [--seed 0]``.

Valid inputs are changed at random. Anything raised but a ``DataError`` is a failure, as is a
plain number that Python reads otherwise. This is too slow for CI.
"""

import argparse
import gzip
import io
import json
import math
import random
import sys
import tempfile
import time
import traceback
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import safetensors.numpy

from tailwise import DataError, storage
from tailwise.data import ReadOptions, read_panel, suspects
from tailwise.data.cells import ROW
from tailwise.data.columns.conversion import ColumnConverter
from tailwise.data.pipeline import read_leniently
from tailwise.data.reading import Dialect
from tailwise.values import dates, numbers
from tailwise.values.days import ORDERS

N_CELLS = 500
NUMBERS = ["$1,200.50", "1.200,50 €", "(35)", "12%", "1e5", "-7", "1 234", "5 kg", "0.1", "1.234"]
DATES = [
    *("2024-01-31", "01/02/2024", "1.2.24", "Jul-91", "3. März 2021", "2021 Q3", "2021-W02"),
    *("2024-01-31T18:30:00.25+01:00", "1/31/2024 6:30 PM", "18.00.00", "2024-01-31 18:30:00"),
]
FILES = [
    "Title\n\nid;day;y\n007;31/01/2024;1.200,50\n007;01/02/2024;3\n8;31/01/2024;\nTotal;;1203,5\n",
    'site,Jan-23,Feb-23,Mar-23,Total\n"a, b",1,2,3,6\nc,,5,6,11\nd,7,8,NA,15\nSource: x\n',
    "year,month,day,hour,a,b\n2024,1,31,23,1,2\n2024,2,1,0,3,-999\n2024,2,1,1,5,6\n",
    "shop,year,Jan,Feb,Mar\n1,2023,4,5,6\n1,2024,7,8,9\n2,2023,1,2,3\n",
    "date\ttime\tok\ty\n2024-01-01\t18:00\ttrue\t5%\n2024-01-01\t19:00\tfalse\t7%\n",
    "id,t,y\na,1,1.5\na,2,2.5\nb,1,3\nb,2,4\nc,1,4.5\nc,2,6.5\n",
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
        dates.parse(many, order).to_list()
        dates.parse_clock(many)
    else:
        for cell, value in zip(many, numbers.parse(many, decimal), strict=True):
            assert value is None or math.isfinite(value), cell
            if decimal == "." and cell.isascii() and math.isfinite(expected := as_float(cell)):
                assert value == expected, cell
    options = rng.choice([ReadOptions(), ReadOptions(decimal=decimal, date_order=order)])
    frame = pl.DataFrame({"x": cells}).with_row_index(ROW)
    ColumnConverter(frame, options, Dialect("text"), None).convert((), {})["x"].to_list()


def as_float(cell):
    try:
        return float(cell.replace("_", "!"))  # Only Python reads 1_1 as 11.
    except ValueError:
        return math.nan


def read_file(path, packed, rng):
    data = changed(changed(rng.choice(FILES), rng), rng).encode(rng.choice(["utf-8", "utf-16"]))
    if rng.random() < 0.15:
        data = with_bytes_changed(rng.choice([data, gzip.compress(data), *packed]), rng)
    path.write_bytes(data)
    yield data
    table = read_leniently(path, ReadOptions())
    if table.frame.height:
        list(suspects.likely_codes(table.frame))
        list(suspects.likely_ids(table.frame))
        list(suspects.likely_totals(table))
    read_panel(path)


def packed_tables():
    frame = pl.DataFrame({"id": "a", "ds": [date(2024, 1, day) for day in (1, 2, 3)], "y": 1.5})
    parquet, workbook = io.BytesIO(), io.BytesIO()
    frame.write_parquet(parquet)
    frame.write_excel(workbook)
    return parquet.getvalue(), workbook.getvalue()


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
    header = {"format_version": storage.FORMAT_VERSION, "sha256": storage._checksum(arrays)}
    return safetensors.numpy.save(arrays, {"tailwise": json.dumps(header)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=["numbers", "dates", "files", "models"])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rng, path = random.Random(given.seed), Path(tempfile.mkdtemp(prefix="fuzz-"), "input")
    print(f"Files that fail are kept in {path.parent}", flush=True)
    seeds = {"numbers": NUMBERS, "dates": DATES}.get(given.parser)
    seeds = seeds or (packed_tables() if given.parser == "files" else list(saved_models(path)))
    failures, n_cases, end = set(), 0, time.monotonic() + 60 * given.minutes
    while time.monotonic() < end:
        n_cases += 1
        try_file = {"files": read_file, "models": load_model}.get(given.parser)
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
    print(f"{n_cases:,} cases in {time.process_time():.0f} CPU seconds, {len(failures)} failures")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
