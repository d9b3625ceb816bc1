"""What the report adds to ``tailwise fit`` on simulated prices, in time and in bytes.

Run ``python -m benchmarks.report_cost [ROWS ...]``. Each size runs the whole command in a fresh
process, and times the report within it, the import of matplotlib included. It then does the same
with matplotlib's constrained layout in place of our margins.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import machine, markdown
from tailwise.datasets import make_prices

# The figures are worked out first, since a run without a report would still need them.
_TIMED_COMMAND = """
import sys, time
from tailwise import cli
from tailwise.evaluation import Evaluation

def timed_write(self, folder, write=Evaluation.write):
    self.metrics
    start = time.perf_counter()
    if layout == "constrained":
        from matplotlib.figure import Figure
        Figure.add_axes = constrained_axes
    write(self, folder)
    print(time.perf_counter() - start)

def constrained_axes(figure, _, **style):
    figure.set_layout_engine("constrained")
    axes = figure.add_subplot(**style)
    axes.set_position = lambda _: None
    return axes

layout = sys.argv.pop(1)
Evaluation.write = timed_write
sys.exit(cli.run(sys.argv[1:]))
"""


def measure(n_rows: int, layout: str, folder: Path) -> dict[str, object]:
    sales, file = make_prices(n_rows, random_state=0), folder / "houses.csv"
    sales.X.with_columns(price=sales.y).write_csv(file)
    command = [sys.executable, "-c", _TIMED_COMMAND, layout, "fit", file, "--target", "price"]
    start = time.perf_counter()
    done = subprocess.run(
        [*command, "--out", folder / "run"],
        env=machine.child_environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    whole, report = time.perf_counter() - start, float(done.stdout.split()[0])
    return {
        "Rows": f"{n_rows:,}",
        "Margins": layout,
        "Command (s)": markdown.number(whole),
        "Report (s)": markdown.number(report),
        "Adds": f"{report / (whole - report):.0%}",
        "Size (kB)": markdown.number((folder / "run" / "report.html").stat().st_size / 1000),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[8_000, 80_000, 400_000])
    with tempfile.TemporaryDirectory() as folder:
        print(
            markdown.table(
                [
                    measure(rows, layout, Path(folder))
                    for rows in parser.parse_args().rows
                    for layout in ("ours", "constrained")
                ]
            )
        )
    print(machine.describe_machine())


if __name__ == "__main__":
    main()
