"""The chart of tail score against time."""

from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from benchmarks.contenders import is_ours
from benchmarks.ratios import geometric_mean, tail_ratio, time_ratio

# For each kind of set: the peer that is the unit of time, and the labels of the two axes.
_AXES = {
    "tables": ("lightgbm", "Time, to LightGBM's", "Tail score, to the best peer's"),
    "panels": ("chronos_2", "Time, to Chronos-2's", "Tail score, to Chronos-2's"),
    "simulated": ("lightgbm", "Time, to LightGBM's", "Excess tail score, to the best peer's"),
}


def save_chart(results: pd.DataFrame, path: Path) -> bool:
    """Draw each contender that was timed beside the unit of time, and say whether any was."""
    points = {kind: _points(own, kind) for kind, own in results.groupby("kind")}
    kinds = [kind for kind in _AXES if kind in points and not points[kind].empty]
    if kinds:
        figure = Figure(figsize=(7.5, 4 * len(kinds)), layout="constrained")
        for place, kind in enumerate(kinds, start=1):
            _draw(figure.add_subplot(len(kinds), 1, place), points[kind], kind)
        figure.savefig(path, dpi=110)
    return bool(kinds)


def _points(results: pd.DataFrame, kind: str) -> pd.DataFrame:
    ratios = {"time": time_ratio(results, _AXES[kind][0]), "tail": tail_ratio(results, kind)}
    by_set = pd.DataFrame(ratios).groupby([results["contender"], results["set"]]).mean()
    points = by_set.groupby("contender").agg(geometric_mean)
    # A constant takes no time, and would only stretch both axes.
    return points.drop(index="constant", errors="ignore").dropna()


def _draw(axes: Axes, points: pd.DataFrame, kind: str) -> None:
    markers = cycle("os^vDPX<>ph*")
    for contender, (time, tail) in points.sort_values("tail", ascending=False).iterrows():
        colour = "#c2410c" if is_ours(contender) else "#475569"
        axes.plot(time, tail, next(markers), color=colour, markersize=8, label=contender)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.set(xscale="log", xlabel=_AXES[kind][1], ylabel=_AXES[kind][2])
    axes.set_title(f"{kind.capitalize()}: lower left is better", loc="left")
    axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes.margins(x=0.1, y=0.1)
    axes.grid(alpha=0.25, which="both")
    axes.spines[["top", "right"]].set_visible(False)
