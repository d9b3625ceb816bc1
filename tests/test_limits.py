"""Past a limit, the refusal comes within a cap on memory and time."""

import gzip
import json
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

from tailwise import limits

# The caps leave room for the imports. Going on past any one of these limits would break them.
CAPPED = """
import json, re, resource, sys
from pathlib import Path
from tailwise import DataError, Distribution, TailForecaster, load, read_table

size = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (size + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
for name, call in json.loads(sys.argv[1]).items():
    try:
        eval(call)
    except DataError as error:
        print(json.dumps([name, str(error)]), flush=True)
"""
CASES = {
    "columns": ("read_table('columns.csv')", "Too many columns"),
    "cell": ("read_table('cell.csv')", "100,000 characters"),
    "late cell": ("read_table('late_cell.csv')", "Too many characters in row 302"),
    "line": ("read_table('line.csv.gz')", "Too many bytes"),
    "gzip": ("read_table('bomb.csv.gz')", "Too many bytes once unpacked"),
    "workbook": ("read_table('bomb.xlsx')", "Too many bytes once unpacked"),
    "sheet": ("read_table('corner.xlsx')", "stray cells out to XFD1048576"),
    "stray": ("read_table('stray.xlsx')", "stray cells out to CL1048576"),
    "repeated text": ("read_table('repeated.xlsx')", "Too many bytes of text"),
    "commas": ("read_table('commas.csv')", "Too many bytes in one line"),
    "horizon": ("TailForecaster(10**9).fit(read_table('times.csv').head(3))", "horizon"),
    "grid": ("TailForecaster(3).fit(read_table('times.csv'))", "9024"),
    "draws": ("Distribution.from_quantiles([.1, .9], [[1, 2]]).sample(10**12)", "Too many"),
    "model": ("load('absurd.tailwise')", "is damaged"),
}


def write_files(folder):
    row = ",".join(["1"] * (limits.MAX_COLUMNS + 1))
    (folder / "columns.csv").write_text(f"{row}\n{row}\n")
    long_cell = "x" * 2 * limits.MAX_CELL_LENGTH
    (folder / "cell.csv").write_text(f"a,b\n1,{long_cell}\n")
    (folder / "late_cell.csv").write_text("a,b\n" + "1,x\n" * 300 + f"1,{long_cell}\n")
    # Gzip members may follow one another: each of these files unpacks to 4 GB.
    (folder / "line.csv.gz").write_bytes(gzip.compress(b"a" * 2**22) * 2**10)
    (folder / "bomb.csv.gz").write_bytes(gzip.compress((b"a" * 1023 + b"\n") * 2**12) * 2**10)
    with zipfile.ZipFile(folder / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", bytes(limits.FREE_UNPACKED_BYTES + 1))
    with xlsxwriter.Workbook(folder / "corner.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "price")
        sheet.write("XFD1048576", 1)
    with xlsxwriter.Workbook(folder / "stray.xlsx") as book:
        book.add_worksheet().write_column("A1", ["price", 1])
        book.worksheets()[0].write("CL1048576", 1)
    with xlsxwriter.Workbook(folder / "repeated.xlsx") as book:
        book.add_worksheet().write_column("A1", ["x" * 32_000] * 4000)
    (folder / "commas.csv").write_text("a,b\n" + "x,1\n" * 4998 + "," * 40_000_000 + "\nx,1\n")
    times = [f"{year}-01-01 00:00:0{s}" for s, year in enumerate([2024] * 5 + [9024])]
    pl.DataFrame({"ds": times, "y": 1.5}).write_csv(folder / "times.csv")
    header = json.dumps({"0": {"dtype": "U8", "shape": [2**40], "data_offsets": [0, 2**40]}})
    (folder / "absurd.tailwise").write_bytes(len(header).to_bytes(8, "little") + header.encode())


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the cap on memory needs Linux")
    folder = tmp_path_factory.mktemp("limits")
    write_files(folder)
    calls = json.dumps({name: call for name, (call, _) in CASES.items()})
    done = subprocess.run([sys.executable, "-c", CAPPED, calls], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", CASES)
def test_the_refusal_names_the_limit(refusals, name):
    assert CASES[name][1] in refusals[name]


def test_too_many_categories_are_refused(monkeypatch):
    from tailwise import DataError
    from tailwise.preprocessing.features import Features

    monkeypatch.setattr(limits, "MAX_CATEGORIES", 3)
    with pytest.raises(DataError, match="Too many categories in column 'town': 4"):
        Features.fit(pl.DataFrame({"town": list("abcd") * 2}))


def sheet_of(path, n_rows, n_columns, corner=None):
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [f"c{n}" for n in range(n_columns)])
        for row in range(1, n_rows):
            sheet.write_row(row, 0, range(row, row + n_columns))
        if corner:
            sheet.write(corner, 1)


def constant_parquet(path):
    frame = pl.select(a=pl.repeat(None, 200_000_000, dtype=pl.Boolean))
    frame.write_parquet(path, row_group_size=50_000_000)


# Each is a header, a line and its count, or a function that writes the file.
AWKWARD = {
    "a line of commas": ("a,b\nx,1", "," * 15_000_000, 1),
    "a line of quotes": ("a,b\nx,1", '"",' * 5_000_000, 1),
    "blank lines": ("a,b\nx,1", "", 40_000_000),
    "blank rows": (",".join(["c"] * 40) + "\n" + ",".join("1" * 40), "," * 39, 1_048_000),
    "short rows": (",".join(f"c{n}" for n in range(5000)), "1", 1_000_000),
    "single letters": ("a,b,c,d", "x,y,z,w", 10_000_000),
    "single digits": (",".join(f"c{n}" for n in range(50)), ",".join("1" * 50), 1_200_000),
    "money": ("a,b", "x,$1.50", 10_000_000),
    "day first": ("a,b", "31/01/2024 10:00,1", 5_000_000),
    "totals": ("a,b", "Total,1\nx,5", 2_500_000),
    "a stray cell": lambda path: sheet_of(path, 2, 2, "D1048576"),
    "a full sheet": lambda path: sheet_of(path, 100_000, 30),
    "constant Parquet": constant_parquet,
}
PEAK = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * int(sys.argv[2]),) * 2)  # It counts unused reserves.
from tailwise import DataError
from tailwise.data import read
try:
    print(read(sys.argv[1]).frame.shape)
except DataError as error:
    print(str(error)[:40])
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
@pytest.mark.parametrize("name", AWKWARD)
def test_a_file_is_read_or_refused_within_a_gigabyte_and_three_times_its_size(tmp_path, name):
    path = tmp_path / "file"
    if callable(AWKWARD[name]):
        AWKWARD[name](path)
    else:
        header, line, count = AWKWARD[name]
        path.write_text(f"{header}\n" + f"{line}\n" * count)
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    allowed = 10**9 + 3 * size
    command = [sys.executable, "-c", PEAK, path, str(allowed)]
    outcome, peak = subprocess.check_output(command, text=True).splitlines()
    print(f"{name}: {outcome}, {int(peak) // 1000:,} MB of {allowed // 10**6:,}")
    assert 1024 * int(peak) <= allowed
