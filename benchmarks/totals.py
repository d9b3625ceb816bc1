"""How often the 90% band of ``predict_total`` holds the actual total."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import markdown
from benchmarks.cases import read_table
from benchmarks.runs import OUT, RECORDED, Run, read_latest
from tailwise import TailRegressor
from tailwise.datasets import SimulatedTable, make_claims, make_prices

FOLDER = "totals"
_SIMULATED = ("prices", "claims")
# Each real table's column of dates, and their format.
_DATED = {"king_county": ("date", "%Y%m%dT%H%M%S"), "melbourne": ("Date", "%d/%m/%Y")}
_FIRST_WEEKS = 16
_WEEKS_AHEAD = 4

# A label, and for each total whether it fell below its band (-1), in it (0) or above it (1).
Outcomes = Iterator[tuple[str, np.ndarray]]


def sides(model: TailRegressor, X: object, y: np.ndarray, by: np.ndarray) -> np.ndarray:
    low, high = model.predict_total(X, by=by).interval(0.9)
    actual = pd.Series(np.asarray(y)).groupby(by).sum().to_numpy()
    return (actual > high).astype(int) - (actual < low)


def portfolios(
    name: str, simulate: Callable[[int], SimulatedTable], by: str, n_fits: int, **settings: str
) -> Outcomes:
    """Fit one simulated table, and add up a fresh one of the same size; each time anew."""
    for seed in range(n_fits):
        past, future = simulate(2 * seed), simulate(2 * seed + 1)
        model = TailRegressor(random_state=seed, **settings).fit(past.X, past.y)
        label = f"Simulated {name}, {len(past.y):,} rows"
        yield f"{label}: all", sides(model, future.X, future.y, np.zeros(len(future.y)))
        yield f"{label}: each {by}", sides(model, future.X, future.y, future.X[by].to_numpy())


def weekly(name: str, data: Path) -> Outcomes:
    """Refit every few weeks on all earlier sales, and add up each of the next weeks' sales."""
    (X, y), (column, date_format) = read_table(name, data), _DATED[name]
    X[column] = pd.to_datetime(X[column], format=date_format)
    weeks = X[column].dt.to_period("W").rank(method="dense").to_numpy()
    for last in np.arange(_FIRST_WEEKS, weeks.max(), _WEEKS_AHEAD):
        past, future = weeks <= last, (last < weeks) & (weeks <= last + _WEEKS_AHEAD)
        for label, time_col in (("with", column), ("without", None)):
            model = TailRegressor(time_col=time_col, random_state=0).fit(X[past], y[past])
            outcomes = sides(model, X[future], y[future], weeks[future])
            yield f"{name}, each week, {label} `time_col`", outcomes


def count(outcomes: Outcomes) -> list[dict]:
    by_label = {}
    for label, values in outcomes:
        by_label.setdefault(label, []).extend(values.tolist())
    return [
        {"study": label, "below": v.count(-1), "inside": v.count(0), "above": v.count(1)}
        for label, v in by_label.items()
    ]


def describe(counts: pd.DataFrame) -> str:
    sizes = counts[["below", "inside", "above"]].sum(axis=1)
    rows = [
        {"Totals": row.study, "Count": size, "Below": row.below, "Above": row.above}
        | {"Inside": f"{row.inside / size:.1%}"}
        for row, size in zip(counts.itertuples(), sizes, strict=True)
    ]
    return markdown.table(rows)


def study(name: str, data: Path, n_fits: int) -> Outcomes:
    if name == "prices":
        return portfolios(name, partial(make_prices, 2000), "district", n_fits)
    if name == "claims":
        claims = partial(make_claims, 10_000)
        return portfolios(name, claims, "region", n_fits, exposure_col="exposure")
    return weekly(name, data)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.totals", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help=f"folder with {' and '.join(_DATED)}")
    add("--only", nargs="+", choices=[*_SIMULATED, *_DATED])
    add("--fits", type=int, default=200, help="for each simulator (default: 200)")
    add("--record", action="store_true", help=f"store the run in benchmarks/results, not {OUT}")
    arguments = parser.parse_args()
    names = arguments.only or [*_SIMULATED, *(_DATED if arguments.data else ())]
    if not arguments.data and _DATED.keys() & names:
        parser.error("the real tables need --data")
    run = Run.open((RECORDED if arguments.record else OUT) / FOLDER, None, timed=False)
    for name in names:
        for line in count(study(name, arguments.data, arguments.fits)):
            run.add(line)
    print(describe(read_latest([run], ["study"])))


if __name__ == "__main__":
    main()
