"""The study's charts."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullLocator

from benchmarks.which_loss.summary import REFERENCE, seed_means

_EXTREME, _NORMAL = "#c2410c", "#475569"


def save_errors(kinds: dict[str, pd.DataFrame], path: Path) -> None:
    """Draw each arm's two errors, as ratios to MSE's, with one panel for each kind of data."""
    arms = list(dict.fromkeys(arm for rows in kinds.values() for arm in rows["arm"]))
    arms = [arm for arm in arms if arm not in (REFERENCE, "True mean")]
    figure = Figure(figsize=(10, 5), layout="constrained")
    panels = figure.subplots(1, len(kinds), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (kind, rows) in zip(panels, kinds.items(), strict=True):
        shown = [arm for arm in arms if (rows["arm"] == arm).any()]
        places = [arms.index(arm) for arm in shown]
        for error, label, style in (
            ("mape_extreme_ratio", "Extreme 15%", {"color": _EXTREME, "marker": "o"}),
            ("mape_normal_ratio", "Normal 85%", {"color": _NORMAL, "marker": "x"}),
        ):
            ratios = [seed_means(rows[rows["arm"] == arm], error)[0] for arm in shown]
            axes.scatter(ratios, places, label=label, zorder=2, **style)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", title=kind, xticks=[0.5, 0.7, 1, 1.5, 2, 3])
        axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
        axes.grid(alpha=0.25)
    panels[0].set_yticks(range(len(arms)), arms)
    panels[0].invert_yaxis()
    figure.supxlabel("MAPE over that of the MLP with MSE: left is better", fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.savefig(path, dpi=110)


def save_huber(kinds: dict[str, pd.DataFrame], path: Path) -> None:
    """Draw what Huber does to the extreme rows' MAPE in each fit, beside the claim."""
    rows = pd.concat(kinds.values()).query("arm == 'Huber'")
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    axes.scatter(100 * (rows["mape_extreme_ratio"] - 1), rows["set"], color=_EXTREME, alpha=0.7)
    claim = 100 * (6.2 / 18.7 - 1)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.axvline(claim, color=_NORMAL, linestyle="--")
    axes.annotate(" The claim", (claim, 0), color=_NORMAL, va="center")
    axes.set(xlabel="Change in the MAPE of the extreme 15%, from MSE to Huber (%), for each seed")
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110)
