"""The tail that a model fitted to its outcomes."""

import math
from typing import TYPE_CHECKING

from tailwise.evaluation.report import Chart, Dots, Line, Section, Text
from tailwise.evaluation.report.charts import ACTUAL, MODEL
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.text import TextTable

if TYPE_CHECKING:
    from tailwise.engine.tail import TailFit


def tail_figures(fit: "TailFit") -> Metrics:
    """Return the Pareto shape and its inverse, the tail index, each with its 95% interval.

    A tail no heavier than an exponential one has every moment, and so an infinite index.
    """
    shapes = {"": fit.shape, "_low": fit.shape_low, "_high": fit.shape_high}
    inverted = {"": fit.shape, "_low": fit.shape_high, "_high": fit.shape_low}
    return {f"tail_shape{end}": float(shape) for end, shape in shapes.items()} | {
        f"tail_index{end}": float(1 / shape) if shape > 0 else math.inf
        for end, shape in inverted.items()
    }


def tail_section(fit: "TailFit") -> Section:
    """Show how heavy the tail is, and the fitted law beside the outcomes."""
    figures = tail_figures(fit)
    intro = (
        f"A generalised Pareto law was fitted to the {fit.n_excesses:,} out-of-fold outcomes above "
        f"their own row's {fit.level:.3g} quantile. {_meaning(fit)}"
    )
    lines = [
        [name, *(_shown(figures[key + end]) for end in ("", "_low", "_high"))]
        for name, key in (("Tail index", "tail_index"), ("Pareto shape", "tail_shape"))
    ]
    caption = (
        "The last two columns are a 95% interval. With an index of 2, an excess ten times as large "
        "is a hundred times as rare, far out. A lower index is a heavier tail."
    )
    header = ["", "Estimate", "At least", "At most"]
    table = TextTable(header, lines, "The tail's weight", caption, narrow=True)
    drawn = (fit.excesses > 0) & (fit.fitted > 0)
    layers = [
        Dots(fit.excesses[drawn], fit.observed[drawn], name="Outcomes", color=ACTUAL),
        Line(fit.excesses[drawn], fit.fitted[drawn], name="Fitted", color=MODEL),
    ]
    chart = Chart(
        "The fit",
        "Excess over that quantile, in units of the row's scale",
        "Share of the excesses above it",
        layers,
        "The dots should follow the line. The last ones stand for few rows, and stray by chance.",
        x_scale="log",
        y_scale="log",
    )
    return Section("How heavy is the tail?", [Text(intro), table, chart], "Tail")


def _meaning(fit: "TailFit") -> str:
    if fit.shape_high <= 0:
        return "The tail is light: it thins at least as fast as an exponential one."
    if fit.shape_low <= 0:
        return "These outcomes cannot tell the tail from an exponential one."
    if fit.shape >= 0.5:
        return "The tail is so heavy that the variance is infinite, and totals settle slowly."
    return "The tail is heavy: it thins as a power does."


def _shown(value: float) -> str:
    return f"{value:z,.2f}" if math.isfinite(value) else "infinite"
