"""How often 90% bands hold in backtests: of single steps, random groups, totals and peaks.

    python -m benchmarks.forecast_coverage --data FOLDER [PANEL ...]

A model is fitted before the first origin. A panel that is scored at one origin elsewhere gets two
earlier ones here, each with a fit of its own. Ties count by their randomised rank.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import markdown
from benchmarks.cases import Panel, list_cases, load_case
from tailwise import Forecast, TailForecaster
from tailwise.scores import coverage

GROUP_SIZES = (2, 3, 5, 10, 30)


def forecasts(panel: Panel, seed: int) -> Iterator[tuple[Forecast, np.ndarray]]:
    """Give each origin's forecast, with its outcomes as (series, steps)."""
    horizon = panel.calendar.horizon
    n_earlier = 2 if panel.n_origins == 1 else 0
    for n_cut in range(n_earlier + 1):
        # Half a horizon apart, so that 24 months still leave 18 to learn from.
        by_series, cut = panel.rows.groupby("unique_id"), n_cut * horizon // 2
        part = replace(panel, rows=by_series.head(-cut)) if cut else panel
        model = TailForecaster(horizon, random_state=seed).fit(part.history(0))
        outcomes = part.y_test.reshape(part.n_origins, -1, horizon)
        for origin in range(part.n_origins):
            yield model.predict(part.history(origin)), outcomes[origin]


def random_groups(forecast: Forecast, size: int, rng: np.random.Generator) -> np.ndarray:
    """Label each series with a group of ``size`` that end together, or of fewer if few are left."""
    starts = forecast.times.gather_every(forecast.n_steps).rank("dense").to_numpy().astype(int)
    labels = np.empty(len(starts), int)
    for start in np.unique(starts):
        series = rng.permutation(np.flatnonzero(starts == start))
        labels[series] = start * len(starts) + np.arange(len(series)) // size
    return np.unique(labels, return_inverse=True)[1]


def measure(panel: Panel, seed: int) -> dict[str, float]:
    """Return the percentage of outcomes that each kind of band held."""
    rng, held = np.random.default_rng(seed), defaultdict(list)

    def score(kind: str, forecast: Forecast, y: np.ndarray) -> None:
        if (rows := np.flatnonzero(np.isfinite(y))).size:
            held[kind].append(coverage(y.ravel()[rows], forecast.distribution[rows]).mean())

    for forecast, y in forecasts(panel, seed):
        score("Steps", forecast, y)
        score("total()", forecast.total(), y.sum(axis=1))
        score("peak()", forecast.peak(), y.max(axis=1))
        for size in (size for size in GROUP_SIZES if size <= len(y)):
            labels = random_groups(forecast, size, rng)
            sums = np.zeros((labels.max() + 1, y.shape[1]))
            np.add.at(sums, labels, y)
            sums[np.bincount(labels) < 2] = np.nan
            score("group()", forecast.group(labels), sums)
    return {kind: 100 * float(np.mean(shares)) for kind, shares in held.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    panels = [name for name, kind in list_cases(arguments.data).items() if kind == "panels"]
    found = {
        name: measure(load_case(name, arguments.data), arguments.seed)
        for name in arguments.names or panels
    }
    kinds = dict.fromkeys(kind for shares in found.values() for kind in shares)
    columns = {kind: np.array([s[kind] for s in found.values() if kind in s]) for kind in kinds}
    found["Mean"] = {kind: shares.mean() for kind, shares in columns.items()}
    found["Mean miss"] = {kind: np.abs(shares - 90).mean() for kind, shares in columns.items()}
    rows = [
        {"Panel": name} | {k: f"{x:.1f}" for k, x in row.items()} for name, row in found.items()
    ]
    print(markdown.table(rows))


if __name__ == "__main__":
    main()
