"""What each of the forecaster's named features earns: its scores without it, over those with all.

    python -m benchmarks.forecast_ablation --data FOLDER [--seeds 1] [PANEL ...]

Above 1, the feature helps. The anchor and the structural member stay as they are. The real panels
are scored without covariates, so that feature is left in.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import markdown
from benchmarks.cases import Panel, list_cases, load_case
from benchmarks.forecast_truth import quantile_scores
from benchmarks.ours.panels import Default
from tailwise.forecasting.features import FEATURES
from tailwise.forecasting.structure.model import Structure

LEFT_OUT = [name for name in FEATURES if name != "covariates"]


def measure(panel: Panel, seed: int) -> np.ndarray:
    """Return the ratios of the CRPS and the tail score, (features, 2)."""
    histories, outlooks, forecast = list(panel.queries()), {}, Structure.forecast

    def remembered(structure, known, origins, ahead, folds=None):
        """The structural forecasts take most of the time, and no feature changes them."""
        if (key := (len(known.panel.values), origins.tobytes())) not in outlooks:
            outlooks[key] = forecast(structure, known, origins, ahead, folds)
        return outlooks[key]

    def score(left_out: str | None) -> np.ndarray:
        kept = {name: feature for name, feature in FEATURES.items() if name != left_out}
        with mock.patch.dict(FEATURES, kept, clear=True):
            model = Default(histories[0], panel.calendar, seed)
            quantiles = np.concatenate([model.predict(h)["quantiles"] for h in histories])
        return quantile_scores(panel.y_test, quantiles, panel.sizes)

    with mock.patch.object(Structure, "forecast", remembered):
        whole = score(None)
        return np.array([score(name) / whole for name in LEFT_OUT])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    names = arguments.names or [n for n, k in list_cases(arguments.data).items() if k == "panels"]
    panels = (load_case(name, arguments.data) for name in names)
    logs = np.log([[measure(panel, seed) for seed in range(arguments.seeds)] for panel in panels])
    rows = []
    for feature, by_panel in zip(LEFT_OUT, logs.mean(axis=1).swapaxes(0, 1), strict=True):
        (crps, tail), most = np.exp(by_panel.mean(axis=0)), by_panel.mean(axis=1).argmax()
        best = f"{names[most]}, {np.exp(by_panel[most].mean()):.3f}"
        rows.append(
            {
                "Without": feature,
                "CRPS": f"{crps:.3f}",
                "Tail": f"{tail:.3f}",
                "Missed most on": best,
            }
        )
    print(markdown.table(rows))


if __name__ == "__main__":
    main()
