"""Time the reader beside ``polars.read_csv``, and measure streaming prediction's memory.

    python -m benchmarks.reading [--megabytes 1000] [--predict-rows 10000000]

The files are simulated. Each figure comes from a fresh process, and leaves out its imports.
"""

import argparse
import json
import subprocess
import sys
import time
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks import markdown
from benchmarks.machine import child_environment, describe_machine, peak_megabytes

_ROWS_PER_BLOCK = 20_000


def clean_rows() -> pl.DataFrame:
    """Return a block of 20 columns: ten decimals, five whole numbers, four words and a date."""
    rng, n = np.random.default_rng(0), _ROWS_PER_BLOCK
    columns = {f"amount_{i}": rng.lognormal(i, 1, n).round(2 + i % 3) for i in range(10)}
    columns |= {f"count_{i}": rng.integers(0, 10 ** (i + 1), n) for i in range(5)}
    for i in range(4):
        columns[f"label_{i}"] = rng.choice([f"group {j}" for j in range(5 ** (i + 1))], n)
    days = pl.Series("day", rng.integers(0, 3000, n)).cast(pl.Int32)
    return pl.DataFrame(columns).with_columns(
        (days + (date(2015, 1, 1) - date(1970, 1, 1)).days).cast(pl.Date)
    )


def write_clean(path: Path, n_blocks: int) -> None:
    header, body = clean_rows().write_csv().encode().split(b"\n", 1)
    _write(path, header + b"\n", body, n_blocks, b"")


def write_messy(path: Path, n_blocks: int) -> None:
    """Windows-1252 with a title, decimal commas, currency, gaps, day first, and a total row."""
    rows = clean_rows().with_columns(
        pl.col("amount_9").map_elements(_euros, pl.String),
        pl.col("count_4").cast(pl.String).replace("7", "#N/A"),
        pl.col("day").dt.to_string("%d.%m.%Y"),
    )
    text = rows.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    header, body = text.encode("cp1252").split(b"\n", 1)
    _write(path, b"Sales report\r\n\r\n" + header + b"\n", body, n_blocks, b"Total;1;2\r\n")


def _euros(amount: float) -> str:
    return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))


def _write(path: Path, top: bytes, body: bytes, n_blocks: int, bottom: bytes) -> None:
    with path.open("wb") as file:
        file.writelines([top, *[body] * n_blocks, bottom])


def measure(job: str, path: str) -> dict[str, float]:
    """Do one job in this process."""
    from tailwise import read_table
    from tailwise.cli import run

    at_rest, start, start_cpu = peak_megabytes(), time.perf_counter(), time.process_time()
    if job == "predict":
        folder, at_rest, size = Path(path).parent, 0, 0
        assert run(["predict", str(folder), path, "--out", str(folder / "out.csv")]) == 0
    else:
        frame = read_table(path) if job == "tailwise" else pl.read_csv(path)
        # A text cell takes 16 bytes besides what polars counts.
        size = frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String)
    return {
        "seconds": time.perf_counter() - start,
        "CPU seconds": time.process_time() - start_cpu,
        "peak MB": peak_megabytes() - at_rest,
        "table MB": size / 1e6,
    }


def _row(name: str, job: str, path: Path, n_runs: int) -> dict[str, object]:
    command = [sys.executable, "-m", "benchmarks.reading", "--measure", job, str(path)]
    runs = (subprocess.check_output(command, env=child_environment()) for _ in range(n_runs))
    best = min(map(json.loads, runs), key=lambda figures: figures["seconds"])
    figures = {"file MB": path.stat().st_size / 1e6, **best}
    return {"work": name, **{key: markdown.number(x) for key, x in figures.items() if x}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="of the clean file")
    parser.add_argument("--predict-rows", type=int, default=0)
    parser.add_argument("--runs", type=int, default=3, help="of which the fastest counts")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        print(json.dumps(measure(*given.measure)))
        return
    n_blocks = max(round(given.megabytes * 1e6 / len(clean_rows().write_csv())), 1)
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        write_clean(path, n_blocks)
        rows = [_row(f"clean, {job}", job, path, given.runs) for job in ("polars", "tailwise")]
        for scale in (1, 10):
            write_messy(path, scale * max(n_blocks // 50, 1))
            rows.append(_row("messy, tailwise", "tailwise", path, given.runs))
        if given.predict_rows:
            _fit(Path(folder))
            for n_rows in (given.predict_rows // 10, given.predict_rows):
                write_clean(path, max(n_rows // _ROWS_PER_BLOCK, 1))
                rows.append(_row(f"predict {n_rows:,} rows", "predict", path, 1))
    print(describe_machine(), markdown.table(rows), sep="\n\n")


def _fit(folder: Path) -> None:
    from tailwise import TailRegressor

    rows = clean_rows()
    y = rows["amount_5"] * rows["amount_1"] + rows["count_2"]
    TailRegressor(random_state=0).fit(rows.drop("amount_5"), y).save(folder / "model.tailwise")


if __name__ == "__main__":
    main()
