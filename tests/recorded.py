"""One small model of every kind, and every public answer that it gives.

``python tests/recorded.py FOLDER`` saves them with the installed Tailwise, into a new folder of
``tests/saved_models``. It uses public names alone, so it runs under any release.
"""

import contextlib
import sys
from pathlib import Path

import numpy as np
import polars as pl

from tailwise import TailForecaster, TailRegressor, load, losses
from tailwise.cli import run

SAVED = Path(__file__).parent / "saved_models"
LEVELS = [0.0001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.9999]
SIMULATED_LEVELS = [0.1, 0.5, 0.9]
SIMULATED = "simulated "  # Starts the name of an answer that is read from random draws.
HORIZON = 3
N_NEW = 40

# Each is (input file, target, features, rows, arguments).
_HOUSE = ["area", "town", "garden", "sold", "street"]
_POLICY = ["age", "region", "years"]
_FEW = ("houses", "price", ["area", "town"], 150)
TABLES = {
    "default": ("houses", "price", _HOUSE, 300, {}),
    "best": (*_FEW, {"preset": "best"}),
    "map": ("houses", "price", ["area", "north", "east"], 600, {}),
    "time": ("houses", "jumped", ["area", "sold"], 400, {"time_col": "sold"}),
    "split": ("houses", "price", ["area", "street"], 200, {"split_col": "street"}),
    "capped": ("houses", "capped", ["area", "town"], 200, {}),
    "signed": ("houses", "gain", ["area", "town"], 200, {}),
    "modes": ("houses", "modes", ["area"], 400, {}),
    "exposure": ("policies", "cost", _POLICY, 600, {"exposure_col": "years"}),
    "counts": ("policies", "visits", _POLICY, 600, {"exposure_col": "years"}),
    "constant": ("policies", "cost", _POLICY, 600, {"exposure_col": "years", "model": "constant"}),
    "glm": ("policies", "cost", _POLICY, 600, {"exposure_col": "years", "model": "glm"}),
    "mlp": (*_FEW, {"model": "mlp", "loss": "huber"}),
    "xgboost": (*_FEW, {"model": "xgboost", "loss": "quantile", "quantile": 0.8}),
    "hybrid": (*_FEW, {"model": "hybrid", "loss": losses.LogCoshLoss(2e4)}),
    "regimes": (*_FEW, {"model": "regimes"}),
    "own-loss": (*_FEW, {"model": "xgboost", "loss": lambda point, y: (point - y).abs()}),
    "weighted-loss": (*_FEW, {"model": "xgboost", "loss": losses.StretchedMSELoss()}),
}
# Each is (target, covariates, steps, arguments).
PANELS = {
    "default": ("y", [], 40, {}),
    "short": ("y", [], 20, {}),
    "tiny": ("y", [], 2, {}),
    "daily": ("y", [], 788, {}),
    "counts": ("orders", [], 40, {}),
    "covariates": ("y", ["promo", "visits"], 40, {"known_cols": ["promo"]}),
    "per": ("y", ["lines"], 40, {"per_col": "lines"}),
    "pretrained": ("y", [], 40, {"pretrained": "inputs/tiny-chronos"}),
    **{
        name: ("y", [], 30, {"model": name})
        for name in (
            "last_value",
            "past_mean",
            "seasonal_naive",
            "seasonal_growth",
            "xgboost",
            "regimes",
            "hybrid",
        )
    },
    "lstm": ("y", [], 30, {"model": "lstm", "loss": losses.HuberLoss(5.0)}),
    "transformer": ("y", [], 30, {"model": "transformer"}),
}
COMMANDS = {
    "fit-run": "fit ../inputs/sales.csv --target price",
    "forecast-run": "forecast ../inputs/usage.csv --horizon 3 --group region --cap 150",
}
PLAN = """data = "../inputs/sales.csv"
target = "price"
out = "experiment"

[grid]
model = ["constant", "glm", "xgboost"]
"""


def read(name):
    return pl.read_parquet(SAVED / "inputs" / f"{name}.parquet")


def history(name, newer=False):
    target, covariates, n_months, _ = PANELS[name]
    rows = read("daily" if name == "daily" else "panel").filter(
        pl.col("month") < n_months + 2 * newer
    )
    return rows.select("unique_id", "ds", pl.col(target).alias("y"), "region", *covariates)


def answers(name, model, levels=SIMULATED_LEVELS):
    """Return every answer of the model saved as ``name``. Sums and peaks are read at ``levels``."""
    job, _, kind = name.partition("-")
    if name == "fit-run":
        return _table_answers(model, read("houses")[-N_NEW:].select(_HOUSE), levels)
    if job == "table":
        file, _, features, _, _ = TABLES[kind]
        return _table_answers(model, read(file)[-N_NEW:].select(features), levels)
    kind = "default" if name == "forecast-run" else kind
    future = read("panel").select("unique_id", "ds", "promo") if model.known_cols else None
    found = _forecast_answers(model.predict(future=future), levels)
    newer = model.predict(history(kind, newer=True), future)
    found |= {f"newer {key}": value for key, value in _read_off(newer.distribution).items()}
    return found | {"weights": np.array(list(model.weights_.values()))}


def _read_off(d):
    limit = d.quantile(0.8) + 0.37  # Clear of point masses, where a chance jumps.
    return {
        "quantiles": d.quantile(LEVELS),
        "mean": d.mean(),
        "std": d.std(),
        "prob_above": d.prob_above(limit),
        "expected_excess": d.expected_excess(limit),
        "expected_shortfall": d.expected_shortfall(0.99),
    }


def _table_answers(model, x, levels):
    found, explained = _read_off(model.predict_distribution(x)), model.explain(x[:5])
    found |= {"point": model.predict(x), "centre": explained.centre, "tail": explained.tail}
    found["importances"] = np.array(list(model.importances_.values()))
    found["unseen"] = np.array([model.count_unseen(x).n_rows])
    with contextlib.suppress(ValueError):  # Only a positive target has one.
        found["extremes"] = model.predict(x, point="extremes")
    for name, by in (("total", None), ("groups", np.arange(len(x)) % 2)):
        totals = model.predict_total(x, by=by)
        found[SIMULATED + name] = totals.quantile(levels)
    return found


def _forecast_answers(forecast, levels):
    found = _read_off(forecast.distribution)
    if "point" in (frame := forecast.to_frame()).columns:
        found["point"] = frame["point"].to_numpy()
    joint = {
        "total": forecast.total(),
        "peak": forecast.peak(),
        "trough": forecast.trough(),
        "groups": forecast.group("region"),
        "peak of all": forecast.group().peak(),
    }
    found |= {SIMULATED + k: f.distribution.quantile(levels) for k, f in joint.items()}
    cap = forecast.distribution.quantile(0.8)[::HORIZON] + 0.37
    return found | {SIMULATED + "chances": forecast.prob_above_by_step(cap)}


def record(folder):
    """Fit and save every model into ``folder``, each beside its answers."""
    folder.mkdir()
    with contextlib.chdir(folder):
        for name, command in COMMANDS.items():
            assert run([*command.split(), "--out", name]) == 0
        Path("plan.toml").write_text(PLAN, "utf-8")
        assert run(["experiment", "plan.toml"]) == 0
    (folder / "answers").mkdir()
    with contextlib.chdir(SAVED):
        for name, (file, target, features, n_rows, arguments) in TABLES.items():
            rows = read(file)[:n_rows]
            model = TailRegressor(random_state=0, **arguments)
            model.fit(rows.select(features), rows[target]).save(folder / f"table-{name}.tailwise")
        for name, (*_, arguments) in PANELS.items():
            model = TailForecaster(HORIZON, random_state=0, **arguments).fit(history(name))
            model.save(folder / f"panel-{name}.tailwise")
        for path in [*folder.glob("*.tailwise"), *(folder / name for name in COMMANDS)]:
            np.savez_compressed(folder / "answers" / path.stem, **answers(path.stem, load(path)))


if __name__ == "__main__":
    record(SAVED.resolve() / sys.argv[1])
