"""How a backtest went, step by step and against each baseline."""

from typing import TYPE_CHECKING

import numpy as np

from tailwise.evaluation.report import Band, Chart, Line, Rule, Section
from tailwise.evaluation.report.charts import MODEL, REFERENCE
from tailwise.evaluation.report.page import Block
from tailwise.verdicts import findings
from tailwise.verdicts.estimates import Estimate
from tailwise.verdicts.formats import percent
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.text import TextTable

if TYPE_CHECKING:
    from tailwise.forecasting import Backtest

_MOST_MARKED = 24


def baseline_name(name: str) -> str:
    """Write ``seasonal_naive`` as words."""
    return name.replace("_", " ")


def steps_section(metrics: Metrics, backtest: "Backtest") -> Section:
    """Show the error and the coverage of each step, and the gain over each baseline."""
    steps = metrics["steps"]
    x, marked = [int(step) for step in steps], len(steps) <= _MOST_MARKED

    def by_step(name: str) -> np.ndarray:
        return np.array([figures[name] for figures in steps.values()])

    rival = baseline_name(backtest.best_baseline).capitalize()
    errors = [
        Line(x, by_step("crps"), marked=marked, name="Model", color=MODEL),
        Line(x, by_step("baseline_crps"), marked=marked, name=rival, color=REFERENCE),
    ]
    held = [
        Line(x, by_step("coverage_90"), marked=marked, name="Held", color=MODEL),
        Band(x, by_step("coverage_90_low"), by_step("coverage_90_high"), color=MODEL),
        Rule(y=0.9, name="Promised"),
    ]
    x_label, shade = "Steps ahead", "The shade is a 95% interval."
    blocks: list[Block] = [
        Chart("Error by step", x_label, "CRPS", errors, "Lower is better.", "count"),
        Chart("The 90% band, by step", x_label, "Outcomes held", held, shade, "count", "percent"),
        _baselines(backtest),
    ]
    return Section("How far ahead does it hold?", blocks, "Steps")


def _baselines(backtest: "Backtest") -> TextTable:
    lines, tones = [], {}
    for row, name in enumerate(backtest.baselines):
        lines.append([baseline_name(name).capitalize()])
        for score in ("crps", "tail_score"):
            found = backtest.gain(score, name)
            gain = Estimate(found.estimate, found.low, found.high)
            tones[row, len(lines[row])] = findings.gain_tone(gain)
            lines[row] += [percent(gain.value), findings.interval_text(gain)]
    header = ["Baseline", "CRPS gain", "95% interval", "Tail gain", "95% interval"]
    return TextTable(header, lines, "The gain over each baseline", tones=tones)
