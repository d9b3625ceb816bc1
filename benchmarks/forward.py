"""Fit on earlier rows and score later ones, beside LightGBM and a log-linear trend.

    python -m benchmarks.forward --data FOLDER

Each split learns from the rows before a share of all its rows, and is scored on the next 15%
of its rows. Scores are ratios to those of Tailwise with ``time_col``.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer

from tailwise import TailRegressor, scores

LEVELS = np.array(scores.LEVELS)
# Each table's column of dates, and whether the day comes first in it.
DATES = {
    "king_county": ("date", False),
    "melbourne": ("Date", True),
    "bike_hourly": ("date_time", False),
}
CUTS, SCORED = np.linspace(0.35, 0.85, 6), 0.15


def tailwise(x, y, new, time, named=True):
    model = TailRegressor(time_col=time if named else None, random_state=0).fit(x, y)
    return model.predict_distribution(new).quantile(LEVELS)


def as_numbers(x, time):
    return x.assign(**{time: (x[time] - pd.Timestamp(0)) / pd.Timedelta(days=365.25)})


def lightgbm(x, y, new, time):
    """One model for each level, stopped on the latest 15% of its rows."""
    import lightgbm as lgb

    both = as_numbers(pd.concat([x, new]), time)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    n, quantiles = int(0.85 * len(x)), []
    for level in LEVELS:
        model = lgb.LGBMRegressor(
            objective="quantile",
            alpha=level,
            n_estimators=1000,
            learning_rate=0.05,
            verbose=-1,
            n_jobs=1,
        )
        model.fit(
            both[:n],
            y[:n],
            eval_set=[(both[n : len(x)], y[n:])],
            callbacks=[lgb.early_stopping(30, verbose=False)],
        )
        quantiles.append(model.predict(both[len(x) :]))
    return np.sort(np.transpose(quantiles)).clip(0)


def log_linear(x, y, new, time):
    """A ridge regression of the log target, straight in time, with its errors' own quantiles."""
    numbers = make_pipeline(
        SimpleImputer(add_indicator=True), QuantileTransformer(n_quantiles=200, random_state=0)
    )
    columns = make_column_transformer(
        ("passthrough", [time]),
        (numbers, lambda frame: frame.drop(columns=time).select_dtypes("number").columns),
        (
            OneHotEncoder(handle_unknown="ignore", min_frequency=10),
            make_column_selector(dtype_exclude="number"),
        ),
        sparse_threshold=0,
    )
    x, new = as_numbers(x, time), as_numbers(new, time)
    model = make_pipeline(columns, RidgeCV()).fit(x, np.log(y))
    errors = np.quantile(np.log(y) - model.predict(x), LEVELS)
    return np.exp(model.predict(new)[:, None] + errors)


MODELS = {
    "time_col": tailwise,
    "default": lambda *arguments: tailwise(*arguments, named=False),
    "LightGBM": lightgbm,
    "log-linear": log_linear,
}


def splits(folder, name):
    entry, (time, day_first) = json.loads((folder / "manifest.json").read_text())[name], DATES[name]
    rows = pd.read_parquet(folder / entry["file"]).dropna(subset=entry["target"])
    rows[time] = pd.to_datetime(rows[time].astype(str), dayfirst=day_first)
    rows = rows.sort_values(time, kind="stable")
    y = rows.pop(entry["target"]).to_numpy(float)
    for cut in CUTS:
        start, end = rows[time].quantile([cut, min(cut + SCORED, 1)])
        early, late = (
            (rows[time] <= start).to_numpy(),
            ((rows[time] > start) & (rows[time] <= end)).to_numpy(),
        )
        yield rows[early], y[early], rows[late], y[late], time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    arguments, found = parser.parse_args(), []
    for name in DATES:
        for x, y, new, actual, time in splits(arguments.data, name):
            for model in arguments.models:
                q = MODELS[model](x, y, new, time)
                held = np.mean((q[:, 1] <= actual) & (actual <= q[:, -2]))
                logs = np.log([scores.crps(actual, q).mean(), scores.tail_score(actual, q).mean()])
                found.append((name, model, *logs, 100 * held, abs(100 * held - 90)))
    table = pd.DataFrame(found, columns=["table", "model", "crps", "tail", "held", "miss"])
    summary = table.groupby(["table", "model"], sort=False).agg(
        crps=("crps", "mean"),
        tail=("tail", "mean"),
        least=("held", "min"),
        most=("held", "max"),
        miss=("miss", "mean"),
    )
    logs = summary[["crps", "tail"]]
    summary[["crps", "tail"]] = np.exp(logs - logs.groupby("table").transform("first"))
    print(
        summary.round(3).to_string(),
        table.groupby("model", sort=False)["miss"].mean().round(1).to_string(),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
