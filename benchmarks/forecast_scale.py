"""The forecaster's time and memory on very many short series, and on one very long one.

    python -m benchmarks.forecast_scale [--scale 0.1]

Each simulated panel runs in a process of its own. Times are CPU seconds, without imports.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl

from benchmarks import markdown
from benchmarks.machine import describe_machine, peak_megabytes
from tailwise import TailForecaster
from tailwise.datasets import make_usage

SHAPES = [(10_000, 24), (100_000, 24), (1, 200_000), (1, 2_000_000)]


def one_long_series(n_steps: int) -> pl.DataFrame:
    steps = np.arange(n_steps)
    noise = np.random.default_rng(0).lognormal(0, 0.4, n_steps)
    times = np.datetime64("2000-01-01", "us") + steps * np.timedelta64(5, "m")
    return pl.DataFrame({"ds": times, "y": (2 + np.sin(2 * np.pi * steps / 288)) * noise})


def measure(n_series: int, n_steps: int) -> dict[str, str]:
    is_long = n_series == 1
    history = one_long_series(n_steps) if is_long else make_usage(n_series, n_steps, 0)
    row = {"Series x steps": f"{n_series:,} x {n_steps:,}"}

    def timed(name, work):
        start = time.process_time()
        result = work()
        row[name] = markdown.number(time.process_time() - start)
        return result

    model = timed("fit", lambda: TailForecaster(288 if is_long else 6, random_state=0).fit(history))
    forecast = timed("predict", model.predict)
    timed("to_frame", forecast.to_frame)
    row["Peak MB"] = markdown.number(peak_megabytes())
    timed("First paths", lambda: forecast.sample_paths(1))
    timed("group", lambda: forecast.group(None if is_long else "region").peak().to_frame())
    timed("peak", lambda: forecast.peak().to_frame())
    timed("prob_any_above", lambda: forecast.prob_any_above(history["y"].quantile(0.99)))
    return row | {"Peak MB with paths": markdown.number(peak_megabytes())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the long side")
    scale = parser.parse_args().scale
    shapes = [(1, int(n * scale)) if k == 1 else (int(k * scale), n) for k, n in SHAPES]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [pool.submit(measure, *shape).result() for shape in shapes]
    print(markdown.table(rows), describe_machine(), sep="\n\n")


if __name__ == "__main__":
    main()
