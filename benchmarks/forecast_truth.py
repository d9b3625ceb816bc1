"""The forecaster on simulated panels, as ratios to the scores of their true law.

    python -m benchmarks.forecast_truth [--seeds 3] [PANEL ...]

No forecast reaches 1, since it must estimate what the truth knows. Each is scored against 200 draws
of the future, in units of each series' mean size. Ties count by their randomised rank.
"""

import argparse

import numpy as np

from benchmarks import markdown
from benchmarks.cases import LEVELS
from benchmarks.simulators.panels import PANELS, SimulatedPanel
from tailwise import TailForecaster
from tailwise.scores import coverage, crps, tail_score

N_DRAWS = 200


def quantile_scores(y: np.ndarray, quantiles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the CRPS and the tail score of ``quantiles``, (rows, levels), on (..., rows)."""
    seen = ~np.isnan(y)
    each = np.broadcast_to(quantiles / sizes[:, None], (*y.shape, len(LEVELS)))[seen]
    return np.array([score((y / sizes)[seen], each, LEVELS).mean() for score in (crps, tail_score)])


def measure(panel: SimulatedPanel) -> list[float]:
    history, future = panel.frames()
    model = TailForecaster(panel.horizon, known_cols=list(panel.known), random_state=0)
    predicted = model.fit(history).predict(future=future).distribution
    draws = np.array([panel.draw()[:, -panel.horizon :].ravel() for _ in range(N_DRAWS)])
    sizes = history["y"].abs().groupby(history["unique_id"]).mean().to_numpy().repeat(panel.horizon)
    sizes = np.where(sizes > 0, sizes, np.inf)
    truth = np.quantile(draws, LEVELS, axis=0, method="inverted_cdf").T
    ours, best = (quantile_scores(draws, q, sizes) for q in (predicted.quantile(LEVELS), truth))
    bias = ((predicted.mean() - draws.mean(axis=0)) / sizes).sum() / (
        abs(draws).mean(0) / sizes
    ).sum()
    return [*ours / best, 100 * bias, 100 * np.mean([coverage(y, predicted) for y in draws[:20]])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    arguments, rows = parser.parse_args(), []
    for name in arguments.names or PANELS:
        each = [measure(PANELS[name](np.random.default_rng(s))) for s in range(arguments.seeds)]
        *ratios, bias, held = np.mean(each, axis=0)
        figures = *(f"{ratio:.2f}" for ratio in ratios), f"{bias:+.1f}%", f"{held:.1f}%"
        rows.append(
            {"Panel": name} | dict(zip(("CRPS", "Tail", "Bias", "90% band"), figures, strict=True))
        )
    print(markdown.table(rows))


if __name__ == "__main__":
    main()
