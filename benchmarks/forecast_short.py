"""The forecaster on real monthly panels cut to 24 months, beside the simple forecasts.

    python -m benchmarks.forecast_short --data FOLDER [PANEL ...]

Each series is cut at three origins, ten months apart, and forecast six months ahead. Scores are in
units of each series' mean size, and are averaged over the origins.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import markdown
from benchmarks.cases import LEVELS, Panel, load_case, split_panel
from benchmarks.forecast_truth import quantile_scores
from tailwise import TailForecaster

PANELS = ("hospital_monthly", "m1_monthly", "us_employment_monthly")
MODELS = ("default", "last_value", "seasonal_naive")
N_MONTHS, HORIZON, CUTS = 24, 6, (0, 10, 20)


def measure(panel: Panel, model: str) -> np.ndarray:
    """Return the CRPS, the tail score, and the share of outcomes within the 90% band."""
    history, y = panel.history(0), panel.y_test
    forecast = TailForecaster(HORIZON, model=model, random_state=0).fit(history).predict()
    quantiles = forecast.distribution.quantile(LEVELS)
    is_held = (y >= quantiles[:, 1]) & (y <= quantiles[:, -2])
    return np.r_[quantile_scores(y, quantiles, panel.sizes), is_held[~np.isnan(y)].mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=MODELS)
    arguments, rows = parser.parse_args(), []
    for name in arguments.names or PANELS:
        whole = load_case(name, arguments.data)
        calendar, by_series = (
            replace(whole.calendar, horizon=HORIZON),
            whole.rows.groupby("unique_id"),
        )
        frames = (by_series.head(-cut) if cut else whole.rows for cut in CUTS)
        cuts = [split_panel(frame, calendar, 1, N_MONTHS + HORIZON) for frame in frames]
        for model in arguments.models:
            crps, tail, held = np.mean([measure(panel, model) for panel in cuts], axis=0)
            figures = {"CRPS": f"{crps:.4g}", "Tail": f"{tail:.4g}", "90% band": f"{held:.1%}"}
            rows.append({"Panel": name, "Model": model} | figures)
    print(markdown.table(rows))


if __name__ == "__main__":
    main()
