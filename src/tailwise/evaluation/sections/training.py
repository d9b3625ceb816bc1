"""How each network trained."""

from collections.abc import Sequence

import numpy as np

from tailwise.evaluation.report import Chart, Line, Rule, Section, Text
from tailwise.evaluation.report.charts import ACTUAL, MODEL
from tailwise.evaluation.report.formats import label
from tailwise.models.base import TrainingCurve

_MOST_CURVES = 3


def training_section(curves: Sequence[TrainingCurve]) -> Section:
    """Show the losses and gradient norms of the first few networks."""
    intro = (
        "Where the held-out loss turns up while the training loss falls, a network has begun to "
        "learn noise. The epoch with the best held-out loss is the one kept."
    )
    if len(curves) > _MOST_CURVES:
        intro += f" These are the first {_MOST_CURVES} of {len(curves)} networks."
    charts = [chart for curve in curves[:_MOST_CURVES] for chart in _charts(curve)]
    return Section("How did training go?", [Text(intro), *charts], "Training")


def _charts(curve: TrainingCurve) -> list[Chart]:
    name, epochs = label(curve.name), np.arange(1, len(curve.train_loss) + 1)
    marked = len(epochs) <= 20
    kept = Rule(x=curve.best_epoch, name=f"Kept: epoch {curve.best_epoch}")
    losses: list[Line | Rule] = [
        Line(epochs, curve.train_loss, marked=marked, name="Training", color=MODEL),
        Line(epochs, curve.held_out_loss, marked=marked, name="Held out", color=ACTUAL),
        kept,
    ]
    norms = Line(epochs, curve.grad_norm, marked=marked, name="Mean over the epoch", color=MODEL)
    return [
        Chart(f"Loss: {name}", "Epoch", "Loss", losses, x_scale="count"),
        Chart(f"Gradient norm: {name}", "Epoch", "Norm", [norms, kept], x_scale="count"),
    ]
