"""Turn results into Markdown tables."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks import markdown
from benchmarks.contenders import CONTENDERS, is_ours
from benchmarks.ratios import geometric_mean, over_seeds, ratio_to, tail_ratio, time_ratio

_OPTIONAL = ["mape_normal", "mape_extreme", "inside_90_top", "above_999", "n_train", "n_test"]

# A column of a summary: a value for each row of the results, how sets combine, and a format.
Column = tuple[pd.Series, Callable[[pd.Series], float] | str, str]


def describe(results: pd.DataFrame, kind: str) -> str:
    """Describe the results of one kind of set."""
    order = {name: place for place, name in enumerate(CONTENDERS[kind])}
    results = results.sort_values("contender", key=lambda names: names.map(order), kind="stable")
    results = results.reindex(columns=results.columns.union(_OPTIONAL, sort=False))
    sections = _panel_sections(results) if kind == "panels" else _table_sections(results, kind)
    seconds = results["fit_seconds"] + results["predict_seconds"]
    sections["Seconds to fit and predict"] = _by_set(results, seconds, markdown.number)
    parts = [f"### {title}\n\n{markdown.table(rows)}" for title, rows in sections.items() if rows]
    return "\n\n".join(parts)


def _table_sections(results: pd.DataFrame, kind: str) -> dict[str, list[dict]]:
    tail, ratios = "Excess tail" if kind == "simulated" else "Tail", tail_ratio(results, kind)
    overall = {
        f"{tail} to best": (ratios, geometric_mean, ".3f"),
        "Worst set": (ratios, "max", ".2f"),
        "CRPS to best": (ratio_to(results, "crps"), geometric_mean, ".3f"),
        "RMSE to LightGBM": (ratio_to(results, "rmse", "lightgbm"), geometric_mean, ".3f"),
        "Time to LightGBM": (time_ratio(results, "lightgbm"), geometric_mean, ".2f"),
        "Time to RealMLP": (time_ratio(results, "realmlp"), geometric_mean, ".3f"),
        "Peak MB": (results["megabytes"], "max", ",.0f"),
    }
    sections = {
        "Overall": _by_contender(results, overall),
        f"{tail} score to the best peer's": _by_set(results, ratios),
        "Calibration, where no value holds over 3% of the rows": _calibration(results),
    }
    return sections if kind == "simulated" else sections | _extremes(results)


def _extremes(results: pd.DataFrame) -> dict[str, list[dict]]:
    columns = {
        f"On {rows} rows": (ratio_to(results, f"mape_{rows}", "mlp_mse"), geometric_mean, ".3f")
        for rows in ("extreme", "normal")
    }
    title = "MAPE to mlp_mse's, on positive targets: our `point=\"extremes\"`, and the peers' means"
    return {title: _by_contender(results, columns)}


def _panel_sections(results: pd.DataFrame) -> dict[str, list[dict]]:
    to_naive = np.maximum(*(ratio_to(results, s, "seasonal_naive") for s in ("tail", "crps")))
    overall = {
        "Tail to Chronos-2": (tail_ratio(results, "panels"), geometric_mean, ".3f"),
        "CRPS to Chronos-2": (ratio_to(results, "crps", "chronos_2"), geometric_mean, ".3f"),
        "Worst to seasonal naive": (to_naive, "max", ".2f"),
        "Miss of the 90% band": (_miss(results), "mean", ".1f"),
        "Time to Chronos-2": (time_ratio(results, "chronos_2"), geometric_mean, ".2f"),
        "Peak MB": (results["megabytes"], "max", ",.0f"),
    }
    return {
        "Overall": _by_contender(results, overall),
        "Tail score to the best peer's": _by_set(results, ratio_to(results, "tail")),
    }


def _calibration(results: pd.DataFrame) -> list[dict]:
    untied = results[results["set"].isin(results.dropna(subset="inside_90_top")["set"])]
    n_rows = untied.groupby("set")["n_test"].transform("max")

    def pooled(shares: pd.Series) -> float:
        return 100 * np.average(shares, weights=n_rows[shares.index])

    columns = {
        "Miss of the 90% band": (_miss(untied), "mean", ".1f"),
        "% of the top predicted decile in it": (untied["inside_90_top"], pooled, ".1f"),
        "% above q0.99": (untied["above_99"], pooled, ".2f"),
        "% above q0.999": (untied["above_999"], pooled, ".3f"),
    }
    return _by_contender(untied, columns)


def _miss(results: pd.DataFrame) -> pd.Series:
    return (100 * results["inside_90"] - 90).abs()


def _by_contender(results: pd.DataFrame, columns: dict[str, Column]) -> list[dict]:
    """Give one row for each contender. A figure over fewer sets than the row's says how many."""
    rows = []
    for contender, own in results.groupby("contender", sort=False):
        known = {title: column[0][own.index].dropna() for title, column in columns.items()}
        n_sets = {title: own["set"][values.index].nunique() for title, values in known.items()}
        row = {"Model": _label(contender), "Sets": max(n_sets.values())}
        for title, (_, combine, spec) in columns.items():
            if n_sets[title]:
                by_seed = known[title].groupby(own["seed"])
                # A seed that lacks a set would be averaged over easier or harder ones.
                mean, margin = over_seeds(by_seed.agg(combine)[by_seed.size() == n_sets[title]])
                interval = "" if np.isnan(margin) else f" ± {margin:{spec}}"
                count = "" if n_sets[title] == row["Sets"] else f" ({n_sets[title]})"
                row[title] = f"{mean:{spec}}{interval}{count}"
        if row["Sets"]:
            rows.append(row)
    return rows


def _by_set(
    results: pd.DataFrame, values: pd.Series, show: Callable[[float], str] = "{:.3f}".format
) -> list[dict]:
    means = values.groupby([results["set"], results["contender"]], sort=False).mean().dropna()
    blank = dict.fromkeys(["Set", *means.index.unique("contender")], "")
    return [
        blank | {"Set": name} | {contender: show(value) for (_, contender), value in own.items()}
        for name, own in means.groupby(level="set")
    ]


def _label(contender: str) -> str:
    return f"**{contender}**" if is_ours(contender) else contender
