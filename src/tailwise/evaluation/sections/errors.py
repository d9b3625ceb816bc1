"""How far off the point predictions are, and whether they lean to the mean."""

import numpy as np

from tailwise.arrays import Floats
from tailwise.evaluation.context import Context
from tailwise.evaluation.report import Band, Chart, Dots, Line, Section, Text
from tailwise.evaluation.report.charts import ACTUAL, MODEL, REFERENCE, Scale
from tailwise.evaluation.report.page import Block
from tailwise.evaluation.sections.bins import Bins
from tailwise.scores.segments import weighted_quantile
from tailwise.verdicts import faults, findings
from tailwise.verdicts.estimates import estimate_of
from tailwise.verdicts.formats import number, percent
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.outcomes import Scored
from tailwise.verdicts.text import TextTable, Tone

_MOST_DOTS = 800
_SEGMENTS = {
    "normal": ("By actual value", "Normal", 0.85),
    "extreme": ("", "Extreme", 0.15),
    "predicted_normal": ("By predicted value", "Normal", 0.85),
    "predicted_extreme": ("", "Extreme", 0.15),
}


def errors_section(rows: Scored, point: Floats, metrics: Metrics, context: Context) -> Section:
    """Show predicted against actual, row by row, in groups and by segment."""
    charts = [_scatter(rows, point, context), _grouped(rows, point, context)]
    return Section("Where does it err?", [*charts, _segment_table(metrics, context)], "Errors")


def slope_section(rows: Scored, point: Floats, metrics: Metrics, context: Context) -> Section:
    """Show the slope of actual on predicted, and the totals."""
    why = Text(
        "Good predictions vary less than the outcomes, so their spread shows no fault. What counts "
        "is whether outcomes rise one for one with them. A slope above 1 means that they are too "
        "close to the mean."
    )
    if not rows.point_is_mean:
        why = Text(
            "These are quantiles, not means, so neither their slope nor their total is judged."
        )
    blocks: list[Block] = [why, _slope_chart(rows, point, metrics), _totals(metrics)]
    return Section("Are the predictions too close to the mean?", blocks, "Slope and totals")


def _scale_for(values: Floats) -> Scale:
    """Choose an axis on which a few large values do not flatten the rest."""
    sizes = np.abs(values[values != 0])
    if not sizes.size or sizes.max() < 5 * np.median(sizes):
        return "linear"
    return "log" if values.min() > 0 else "symlog"


def _scatter(rows: Scored, point: Floats, context: Context) -> Chart:
    shown, caption = np.arange(len(rows)), "Each dot is one row."
    if len(rows) > _MOST_DOTS:
        drawn = np.random.default_rng(0).choice(len(rows), _MOST_DOTS, replace=False)
        shown = np.r_[drawn, rows.y.argmax(), point.argmax()]
        caption = f"A random {_MOST_DOTS} of the {len(rows):,} rows, and the largest."
    x, y = point[shown], rows.y[shown]
    equal = np.quantile(x, np.linspace(0, 1, 41) ** 0.7)
    layers = [Dots(x, y, color=MODEL), Line(equal, equal, True, name="Equal", color=ACTUAL)]
    x_scale, y_scale = _scale_for(x), _scale_for(np.r_[x, y])
    if y_scale == "log":
        x_scale = "log"
    caption += " Those above the line turned out larger than predicted."
    title = "Predicted against actual"
    y_label = f"Actual, {context.unit}" if context.unit else f"Actual {context.target}"
    return Chart(title, "Predicted", y_label, layers, caption, x_scale, y_scale)


def _grouped(rows: Scored, point: Floats, context: Context) -> Chart:
    bins = Bins.by_size(point, rows.weights, 20)
    sizes = bins.sum() / rows.weights.sum()
    x, mean = sizes.cumsum() - sizes / 2, bins.mean(rows.y)
    spread = np.sqrt(bins.mean((rows.y - mean[bins.index]) ** 2))
    ends = [weighted_quantile(rows.y[of], [0.05, 0.95], rows.weights[of]) for of in bins.rows()]
    low, high = np.transpose(ends)
    floor = np.maximum(mean - spread, rows.y.min())
    layers = [
        Band(x, low, high, 0.13, name="5% to 95% of actual", color=ACTUAL),
        Band(x, floor, mean + spread, 0.2, name="\N{PLUS-MINUS SIGN}1 deviation", color=REFERENCE),
        Line(x, bins.mean(point), name="Predicted", color=MODEL),
        Dots(x, mean, name="Actual", color=ACTUAL),
    ]
    caption = "The dots should follow the line. The bands show how far single rows stray from it."
    x_label = "Rows, from the lowest prediction to the highest"
    y_label = context.unit.capitalize() or context.target
    return Chart("Grouped by prediction", x_label, y_label, layers, caption, "percent")


def _segment_table(metrics: Metrics, context: Context) -> TextTable:
    def line(part: Metrics, split: str, segment: str, meant: float) -> list[str]:
        # Ties, such as zeros, and drift make a segment differ from the share that was meant.
        share = part["n_rows"] / metrics["n_rows"]
        segment += f" {meant if abs(share - meant) < 0.03 else share:.0%}"
        errors = percent(part["mape"]), number(part["mae"]), percent(part["bias"], signed=True)
        return [split, segment, f"{part['n_rows']:,}", *errors]

    lines = [line(metrics["segments"][key], *names) for key, names in _SEGMENTS.items()]
    threshold = f"{number(metrics['extreme_threshold'])} {context.unit}".strip()
    caption = (
        "The two splits differ because the rows that turned out largest include those that were "
        "large by chance, so even a perfect model is low on them: only the split by predicted "
        f"value can show a fault. Actual values above {threshold} are "
        "extreme. MAPE leaves out zeros."
    )
    header = ["Split", "Segment", "Rows", "MAPE", "MAE", "Bias"]
    return TextTable(header, lines, "The normal rows and the extreme ones", caption, n_labels=2)


def _slope_chart(rows: Scored, point: Floats, metrics: Metrics) -> Chart:
    predicted, actual = rows.rate(point), rows.rate(rows.y)
    weights = rows.weights * rows.exposure
    bins = Bins.by_size(predicted, weights, 10)
    x, y, slope = bins.mean(predicted), bins.mean(actual), estimate_of(metrics, "slope")
    layers: list[Line | Dots] = [Line(x, x, True, name="Slope 1", color=REFERENCE)]
    caption = findings.slope_finding(metrics).text
    if np.isfinite(slope.high - slope.low):
        centre_x, centre_y = (np.average(values, weights=weights) for values in (predicted, actual))
        fitted = centre_y + slope.value * (x - centre_x)
        layers.append(Line(x, fitted, name=f"Slope {slope.value:z,.2f}", color=MODEL))
        caption = f"The slope's 95% interval is {slope.low:z,.2f} to {slope.high:z,.2f}."
    layers.append(Dots(x, y, name="A group of rows", color=ACTUAL))
    return Chart("Actual on predicted", "Mean prediction", "Mean actual value", layers, caption)


def _totals(metrics: Metrics) -> TextTable:
    segments = metrics["segments"]
    parts = {
        "All": metrics,
        "Lower 85%": segments["predicted_normal"],
        "Top 15%": segments["predicted_extreme"],
    }
    lines = [
        ["Predicted", *(number(part["total_predicted"]) for part in parts.values())],
        ["Actual", *(number(part["total_actual"]) for part in parts.values())],
        ["Off by", *(percent(part["bias"], signed=True) for part in parts.values())],
        ["At least", *(percent(part["bias_low"], signed=True) for part in parts.values())],
        ["At most", *(percent(part["bias_high"], signed=True) for part in parts.values())],
    ]
    tones: dict[tuple[int, int], Tone] = {
        (2, place): "bad"
        for place, part in enumerate(parts.values(), start=1)
        if faults.TOTAL.judge(part) in faults.FAULTS
    }
    caption = (
        "Rows are split by predicted value. The last two lines are a 95% interval. Where a few "
        "huge values make much of the total, a sample without them falls short of a right model."
    )
    return TextTable(["", *parts], lines, "Totals", caption, tones=tones, narrow=True)
