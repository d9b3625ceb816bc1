"""Time, memory and tail score as a simulated table of 20 columns grows to ten million rows.

Run ``python -m benchmarks.large [ROWS ...]``. Each size is fitted in a process of its own.
"""

import argparse
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks import runner
from benchmarks.machine import peak_megabytes
from benchmarks.timing.inputs import houses

_N_SCORED = 200_000


def measure(file: str, n_rows: int) -> dict[str, float]:
    """Fit the first ``n_rows`` after the scored ones. The peak includes the table itself."""
    from tailwise import TailRegressor
    from tailwise.scores import tail_score

    train = pl.scan_parquet(file).slice(_N_SCORED, n_rows).collect()
    start = time.perf_counter()
    model = TailRegressor(random_state=0).fit(train.drop("price"), train["price"])
    seconds, megabytes = time.perf_counter() - start, peak_megabytes()
    scored = pl.read_parquet(file, n_rows=_N_SCORED)
    score = tail_score(scored["price"], model.predict_distribution(scored)).mean()
    return {"seconds": seconds, "megabytes": megabytes, "tail_score": score}


def write(file: str, n_rows: int) -> dict[str, float]:
    houses(_N_SCORED + n_rows).write_parquet(file)
    return {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[80_000, 1_000_000, 10_000_000])
    sizes = parser.parse_args().rows
    print("| Rows | Seconds to fit | Peak MB | Tail score |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder) / "houses.parquet")
        runner.call("benchmarks.large:write", False, file=file, n_rows=max(sizes))
        for n_rows in sizes:
            found = runner.call("benchmarks.large:measure", False, file=file, n_rows=n_rows)
            if found is None:
                raise SystemExit(f"The fit of {n_rows:,} rows failed.")
            figures = "{seconds:.1f} | {megabytes:,.0f} | {tail_score:,.0f}".format(**found)
            print(f"| {n_rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
