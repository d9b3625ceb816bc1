"""How each network trained."""

from collections.abc import Sequence

import numpy as np

from tailwise.engine.dataset import TrainingCurve
from tailwise.evaluation.report import Chart, Line, Rule, Section, Text
from tailwise.evaluation.report.charts import ACTUAL, MODEL
from tailwise.verdicts.formats import label

_MOST_CURVES = 3
_MOST_MARKED = 20


def training_section(curves: Sequence[TrainingCurve]) -> Section:
    """Show the losses and gradient norms of the first few networks."""
    intro = (
        "Where the held-out loss turns up while the training loss falls, a network has begun to "
        "learn noise. The dashed line marks the epoch that was kept."
    )
    if len(curves) > _MOST_CURVES:
        intro += f" These are the first {_MOST_CURVES} of {len(curves)} networks."
    charts = [chart for curve in curves[:_MOST_CURVES] for chart in _charts(curve)]
    return Section("How did training go?", [Text(intro), *charts], "Training")


def _charts(curve: TrainingCurve) -> list[Chart]:
    """Chart whichever of the three records a curve has: trees keep no gradient norms."""

    def lines(*records: tuple[list[float], str, str]) -> list[Line | Rule]:
        drawn = [
            Line(np.arange(len(y)) + 1, y, marked=len(y) <= _MOST_MARKED, name=name, color=color)
            for y, name, color in records
            if len(y)
        ]
        return [*drawn, Rule(x=curve.best_epoch, name=f"Kept: epoch {curve.best_epoch}")]

    name = label(curve.name)
    losses = lines((curve.train_loss, "Training", MODEL), (curve.held_out_loss, "Held out", ACTUAL))
    charts = [Chart(f"Loss: {name}", "Epoch", "Loss", losses, x_scale="count")]
    if len(curve.grad_norm):
        norms = lines((curve.grad_norm, "Mean over the epoch", MODEL))
        charts.append(Chart(f"Gradient norm: {name}", "Epoch", "Norm", norms, x_scale="count"))
    return charts
