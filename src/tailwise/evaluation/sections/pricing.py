"""How well predictions rank the rows, and whether they are right for each kind of row."""

import numpy as np
import polars as pl

from tailwise.arrays import Floats
from tailwise.evaluation.context import Context
from tailwise.evaluation.report import Bars, Chart, Dots, Line, Section, Text
from tailwise.evaluation.report.charts import ACTUAL, MODEL, REFERENCE
from tailwise.evaluation.sections.bins import Bins, feature_bins
from tailwise.verdicts import estimates
from tailwise.verdicts.formats import label, number
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.outcomes import Scored
from tailwise.verdicts.text import TextTable

_N_FEATURES = 6
_ROWS_TO_RANK_FEATURES = 20_000


def main_features(rows: Scored, context: Context) -> pl.DataFrame:
    """Return the features that the model leans on or, failing that, that the target follows."""
    if context.features is None:
        return pl.DataFrame()
    usable = [
        column
        for column in context.features
        if not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary))
    ]
    strengths = context.importances or _strengths(rows, usable)
    ranked = sorted(usable, key=lambda column: -strengths.get(column.name, 0))
    return pl.DataFrame([c for c in ranked[:_N_FEATURES] if strengths.get(c.name, 0) > 0])


def ranking_section(rows: Scored, point: Floats, metrics: Metrics, context: Context) -> Section:
    """Show the lift chart and, for a target that never is negative, the Lorenz curve."""
    blocks = [_lift(rows, point, metrics, context)]
    if np.isfinite(metrics["gini"]):
        blocks.append(_lorenz(rows, point, metrics, context))
    return Section("Does it tell high from low?", blocks, "Lift")


def features_section(rows: Scored, point: Floats, features: pl.DataFrame) -> Section:
    """Show actual against expected along each of ``features``."""
    unit = "for each unit of exposure " if _has_exposure(rows) else ""
    intro = Text(
        f"The mean actual and expected value {unit}along each main feature. A whisker is a 95% "
        "interval that takes the rows as independent. Where several miss their dash on one side, "
        "the model is off for those rows."
    )
    kept = rows.weights * rows.exposure > 0
    charts = [_by_feature(rows[kept], point[kept], column.filter(kept)) for column in features]
    return Section("Is it right for each kind of row?", [intro, *charts], "Features")


def ratios_section(metrics: Metrics) -> Section:
    """Show the valuers' ratio study."""
    figures = [
        (
            "Median ratio",
            f"{metrics['median_ratio']:.3f}",
            "The level: 1 is unbiased for the median",
        ),
        ("COD", f"{metrics['cod']:.1f}", "The mean distance from that median, in percent of it"),
        ("PRD", f"{metrics['prd']:.3f}", "Above 1, high values get lower ratios than low ones"),
        (
            "PRB",
            number(round(metrics["prb"], 3)),
            "The share by which ratios rise as value doubles",
        ),
    ]
    caption = (
        "Ratios of predicted to actual, as the IAAO defines these figures, with none trimmed. "
        "Noise in the actual values raises the PRD of even a right model."
    )
    lines = [[name, meaning, value] for name, value, meaning in figures]
    table = TextTable(["Figure", "Meaning", "Value"], lines, caption=caption, n_labels=2)
    return Section("Are the ratios level and even?", [table], "Ratios")


def _has_exposure(rows: Scored) -> bool:
    return bool((rows.exposure != 1).any())


def _strengths(rows: Scored, features: list[pl.Series]) -> dict[str, float]:
    """Return how much of the target's variance each feature's bins explain, beyond chance."""
    kept = np.flatnonzero(rows.weights * rows.exposure > 0)
    kept = kept[:: 1 + len(kept) // _ROWS_TO_RANK_FEATURES]
    weights, actual = (rows.weights * rows.exposure)[kept], rows.rate(rows.y)[kept]
    actual = actual - np.average(actual, weights=weights)
    by_chance = float(weights @ actual**2) / len(kept)
    strengths = {}
    for feature in features:
        bins, names = feature_bins(feature.gather(kept), weights)
        explained = float(bins.sum() @ bins.mean(actual) ** 2)
        strengths[feature.name] = explained - (len(names) - 1) * by_chance if names[1:] else 0
    return strengths


def _compared(rows: Scored, point: Floats, bins: Bins) -> list[Line | Dots | Bars]:
    """Return each bin's expected rate, and its actual one with the interval of their difference."""
    actual, expected = bins.mean(rows.rate(rows.y)), bins.mean(rows.rate(point))
    error = rows.rate(rows.y - point) - (actual - expected)[bins.index]
    reach = 2 * np.sqrt(bins.sum(bins.weights * error**2)) / bins.sum()
    low = np.maximum(actual - reach, rows.rate(rows.y).min())
    x = np.arange(len(actual))
    # A dash for each bin: a line would join categories that have no order.
    dashes = (x[:, None] + [-0.36, 0.36, np.nan]).ravel()
    return [
        Line(dashes, expected.repeat(3), name="Expected", color=MODEL),
        Dots(x, actual, low, actual + reach, name="Actual", color=ACTUAL),
    ]


def _lift(rows: Scored, point: Floats, metrics: Metrics, context: Context) -> Chart:
    bins = Bins.by_size(rows.rate(point), rows.weights * rows.exposure, 10)
    actual = bins.mean(rows.rate(rows.y))
    size = "exposure" if _has_exposure(rows) else "size"
    caption = "The steeper, the better the model tells high from low."
    if actual[0] > 0 and len(actual) > 1:
        caption += f" The last group came to {actual[-1] / actual[0]:,.1f} times the first."
    return Chart(
        f"Lift (Gini {metrics['gini']:z.2f})" if np.isfinite(metrics["gini"]) else "Lift",
        f"Groups of equal {size}, lowest prediction first",
        f"{context.target} per exposure" if _has_exposure(rows) else context.target,
        _compared(rows, point, bins),
        caption,
        x_ticks=[str(place + 1) for place in range(len(actual))],
    )


def _lorenz(rows: Scored, point: Floats, metrics: Metrics, context: Context) -> Chart:
    x = np.linspace(0, 1, 101)
    model, hindsight = (np.interp(x, *estimates.lorenz_curve(rows, by)) for by in (point, rows.y))
    layers = [
        Line([0, 1], [0, 1], True, name="Random order", color=REFERENCE),
        Line(x, model, name="By prediction", color=MODEL),
        Line(x, hindsight, name="With hindsight", color=ACTUAL),
    ]
    caption = (
        f"The Gini, {metrics['gini']:z.2f}, is twice the area between the model's curve and the "
        f"diagonal. Knowing every outcome would give {estimates.gini(rows, rows.y):z.2f}."
    )
    x_label = f"Share of {'exposure' if _has_exposure(rows) else 'rows'}, lowest first"
    y_label = f"Share of total {context.target}"
    return Chart("Lorenz curve", x_label, y_label, layers, caption, "percent", "percent")


def _by_feature(rows: Scored, point: Floats, feature: pl.Series) -> Chart:
    bins, names = feature_bins(feature, rows.weights * rows.exposure)
    size = "Exposure" if _has_exposure(rows) else "Rows"
    sizes = Bars(np.arange(len(names)), bins.sum(), behind=True, name=size, color=REFERENCE)
    layers = [sizes, *_compared(rows, point, bins)]
    return Chart(label(feature.name), "", "", layers, x_ticks=names, small=True)
