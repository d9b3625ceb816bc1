"""The study's tables. Arms are compared with MSE on the same set and seed."""

import numpy as np
import pandas as pd

from benchmarks.markdown import number, table
from benchmarks.ratios import geometric_mean, over_seeds
from benchmarks.which_loss.sets import REAL, SIMULATED

REFERENCE = "MSE"
ERRORS = {"mape_extreme": "Extreme MAPE", "mape_normal": "Normal MAPE", "rmse": "RMSE"}


def by_kind(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split the results by kind of data, and add each error's ratio to the reference's."""
    keys = ["set", "seed"]
    reference = results.loc[results["arm"] == REFERENCE, [*keys, *ERRORS]]
    paired = results.merge(reference, on=keys, suffixes=("", "_reference"))
    for error in ERRORS:
        paired[f"{error}_ratio"] = paired[error] / paired[f"{error}_reference"]
    kinds = {REAL: paired[~paired["set"].isin(SIMULATED)]}
    kinds |= {name: paired[paired["set"] == name] for name in SIMULATED}
    return {name: rows for name, rows in kinds.items() if not rows.empty}


def seed_means(rows: pd.DataFrame, figure: str) -> tuple[float, float]:
    """Take the geometric mean over the sets, then return its mean over seeds and its margin."""
    return over_seeds(rows.groupby("seed")[figure].agg(geometric_mean))


def describe(rows: pd.DataFrame, kind: str) -> str:
    """Errors on the real tables are ratios to MSE's. On one simulated set they are plain."""
    return table([_line(arm, own, kind) for arm, own in rows.groupby("arm", sort=False)])


def describe_huber(rows: pd.DataFrame) -> str:
    """The claim, table by table."""
    means = rows.groupby(["set", "arm"], sort=False)[[*ERRORS, "epochs", "total"]].mean()
    lines = []
    for name in rows["set"].unique():
        before, after = means.loc[name, REFERENCE], means.loc[name, "Huber"]
        line = {"Table": name}
        for error in ("mape_extreme", "mape_normal"):
            line[ERRORS[error]] = f"{before[error]:.1%} to {after[error]:.1%}"
        line["Total"] = f"{before['total']:.0%} to {after['total']:.0%}"
        lines.append(line | {"Epochs": f"{before['epochs']:.0f} to {after['epochs']:.0f}"})
    return table(lines)


def _line(arm: str, rows: pd.DataFrame, kind: str) -> dict[str, object]:
    line: dict[str, object] = {"Arm": arm}
    for error, title in ERRORS.items():
        is_ratio = kind == REAL or error == "rmse"
        mean, margin = seed_means(rows, f"{error}_ratio" if is_ratio else error)
        form = "{:.2f}" if is_ratio else "{:.1%}"
        spread = f" ± {form.format(margin)}" if np.isfinite(margin) and margin else ""
        line[f"{title}, to MSE's" if is_ratio else title] = form.format(mean) + spread
    line["Total"] = f"{seed_means(rows, 'total')[0]:.0%}"
    line["Epochs"] = f"{rows['epochs'].mean():.0f}" if rows["epochs"].notna().any() else ""
    line["CPU s"] = "" if arm == "True mean" else number(rows["cpu_seconds"].mean())
    return line | {"Fits": len(rows)}
