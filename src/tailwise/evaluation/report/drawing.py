"""Draw charts as SVG, with matplotlib."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from tailwise.evaluation.report.charts import Band, Bars, Chart, Dots, Layer, Line, Rule, Scale
from tailwise.verdicts import formats

_STYLE: dict[Any, Any] = {
    # Text stays text, in the reader's own font; and a dollar sign starts no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "tailwise",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.labelcolor": "#566070",
    "axes.edgecolor": "#c5cbd4",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.xmargin": 0.03,
    "grid.color": "#e8ebf0",
    "xtick.color": "#c5cbd4",
    "xtick.labelcolor": "#566070",
    "ytick.labelcolor": "#566070",
    "ytick.left": False,
    "ytick.major.size": 0,
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
    "lines.markeredgewidth": 0,
}
# In points. Margins are set from the labels' lengths: matplotlib's constrained layout draws twice,
# which adds 6% to a fit of 8,000 rows (benchmarks/report_cost.py).
_WIDE, _USUAL, _SMALL = (780, 240), (372, 226), (244, 176)
_CHARACTER, _LINE = 5.6, 13
_MANY_DOTS = 100
_STRIP = 0.2  # The share of a chart's height that is kept for bars of sizes.
# For ticks that are years, months, days, hours, minutes or seconds apart. A day names its month.
_DATES: dict[str, Any] = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
}
_DASHES = (0, (4, 3))


@contextmanager
def drawing_style() -> Iterator[None]:
    """Put our style in place of the user's for the length of the block."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        # The browser draws the text, so a letter that matplotlib's font lacks does not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def draw(chart: Chart) -> str:
    """Return an ``<svg>`` element in which all text is escaped. Call it in ``drawing_style``."""
    width, height = _SMALL if chart.small else _WIDE if chart.wide else _USUAL
    figure = Figure((width / 72, height / 72), frameon=False)
    axes = figure.add_axes((0, 0, 1, 1), facecolor="none")
    for axis, scale in ((axes.xaxis, chart.x_scale), (axes.yaxis, chart.y_scale)):
        _set_scale(axes, axis, scale, chart)
    for layer, color in chart.painted():
        _draw_layer(axes, layer, color)

    y_labels = _set_ticks(axes.yaxis, chart.y_scale, 4 if chart.small else 5)
    if any(isinstance(layer, Bars) and layer.behind for layer in chart.layers):
        low, high = axes.get_ylim()
        axes.set_ylim(high - (high - low) / (1 - _STRIP), high)
    left = 8 + _CHARACTER * max(map(len, y_labels), default=0) + _LINE * bool(chart.y_label)
    bottom = 22.0 + _LINE * bool(chart.x_label)
    if chart.x_ticks:
        bottom += _name_positions(axes, chart, width - left)
    else:
        _set_ticks(axes.xaxis, chart.x_scale, width // 60)
    axes.set_position(
        (left / width, bottom / height, 1 - (left + 14) / width, 0.97 - bottom / height)
    )
    axes.set_xlabel(formats.label(chart.x_label, 60))
    axes.set_ylabel(formats.label(chart.y_label, 38))
    axes.xaxis.set_label_coords(0.5, _LINE / height * 0.9, transform=figure.transFigure)
    axes.yaxis.set_label_coords(_LINE / width * 0.8, 0.5 + bottom / height / 2, figure.transFigure)

    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    # Drop the XML prologue, and the ids that would repeat from chart to chart.
    svg = re.sub(r'<g id="\w+">', "<g>", text.getvalue())
    return re.sub(r"\s*\n\s*", " ", svg[svg.index("<svg") :])


def _draw_layer(axes: Axes, layer: Layer, color: str) -> None:
    match layer:
        case Line(x, y, dashed, marked):
            style: dict[str, Any] = {"linestyle": _DASHES, "linewidth": 1.1} if dashed else {}
            axes.plot(x, y, color=color, marker="o" if marked else "", **style)
        case Band(x, low, high, opacity):
            axes.fill_between(x, low, high, color=color, alpha=opacity, linewidth=0)
        case Dots(x, y, low, high):
            if low is not None and high is not None:
                axes.vlines(x, low, high, color=color, linewidth=1.1, alpha=0.6)
            style = {"markersize": 3, "alpha": 0.4} if np.size(x) > _MANY_DOTS else {}
            axes.plot(x, y, "o", color=color, **style)
        case Bars(x, y, behind=True):
            heights = 0.8 * _STRIP * np.asarray(y) / np.asarray(y).max()
            place = axes.get_xaxis_transform()  # Heights are shares of the chart's own.
            axes.vlines(x, 0, heights, color=color, alpha=0.2, linewidth=12, transform=place)
        case Bars(x, y):
            axes.bar(x, y, width=0.7, color=color)
        case Rule(x, y):
            for draw_rule, at in ((axes.axvline, x), (axes.axhline, y)):
                if at is not None:
                    draw_rule(at, color=color, linestyle=_DASHES, linewidth=1.1)


def _set_scale(axes: Axes, axis: Axis, scale: Scale, chart: Chart) -> None:
    set_scale = axes.set_xscale if axis is axes.xaxis else axes.set_yscale
    if scale == "log":
        set_scale("log")
    elif scale == "symlog":
        lines = [layer for layer in chart.layers if isinstance(layer, Line | Dots)]
        sizes = np.abs(np.hstack([line.x if axis is axes.xaxis else line.y for line in lines]))
        # Linear below the small values, so that zeros have a place.
        small = np.quantile(sizes[sizes > 0], 0.05) if sizes.any() else 1
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(small)), linscale=0.6)


def _set_ticks(axis: Axis, scale: Scale, most: int) -> list[str]:
    """Fix at most about ``most`` ticks and their labels, and return the labels."""
    axis.set_minor_locator(ticker.NullLocator())
    low, high = axis.get_view_interval()
    ticks = np.asarray(_locate(axis, scale, most, low, high))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    ticks = ticks[:: 1 + len(ticks) // (most + 3)]
    if scale == "time":
        formatter = dates.ConciseDateFormatter(axis.get_major_locator(), **_DATES)
        labels = formatter.format_ticks(list(ticks))
    elif scale == "percent":
        labels = [f"{text}%" for text in formats.short_numbers(100 * ticks)]
    else:
        labels = formats.short_numbers(ticks)
    axis.set_ticks(ticks, labels)
    return labels


def _locate(axis: Axis, scale: Scale, most: int, low: float, high: float) -> Any:
    if scale == "time":
        axis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=most + 3))
    elif scale == "log" and high > 8 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    elif scale != "symlog":
        whole = scale == "count"
        least = 2 if whole else 3
        axis.set_major_locator(
            ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=least)
        )
    return axis.get_majorticklocs()


def _name_positions(axes: Axes, chart: Chart, room: float) -> float:
    """Label the positions 0, 1, 2, ..., aslant if need be. Return the extra height taken."""
    names = [formats.label(name, 14) for name in chart.x_ticks]
    longest = _CHARACTER * max(map(len, names))
    aslant = longest > 0.85 * room / len(names)
    style: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(names)), names, **(style if aslant else {}))
    axes.set_xlim(-0.6, len(names) - 0.4)
    return 0.55 * longest if aslant else 0
