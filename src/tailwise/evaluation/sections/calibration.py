"""Whether bands and quantiles hold as often as they say."""

from itertools import pairwise

import numpy as np

from tailwise import scores
from tailwise.arrays import Floats
from tailwise.evaluation.report import Bars, Chart, Dots, Rule, Section, Text
from tailwise.evaluation.report.charts import MODEL
from tailwise.evaluation.sections.bins import Bins
from tailwise.verdicts import estimates, faults, findings
from tailwise.verdicts.estimates import Judgement, estimate_of, level_key
from tailwise.verdicts.formats import level_name, number, percent, short_numbers
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.outcomes import Outcomes, Scored
from tailwise.verdicts.text import TextTable, Tone

_MOST_LINES = 5
_MOST_BARS = 13
# A chance that differs from 0 by more than rounding.
_SOME_MASS = 1e-9


def calibration_section(
    outcomes: Outcomes, rows: Scored, ranks: scores.Ranks, metrics: Metrics
) -> Section:
    """Show coverage by level and by range of the prediction, and the far tail."""
    intro = "A 90% band should hold nine outcomes in ten, among high predictions as among low ones."
    if _has_ties(outcomes, ranks):
        intro += (
            " An outcome that equals the band's edge, as a zero may, counts in part, so that a "
            "right model still scores 90%."
        )
    tables, charts = [_exceedances(rows, metrics)], [_rank_chart(rows, ranks, outcomes.levels())]
    if rows.covered and outcomes.distribution is not None:
        band = faults.main_band(rows.covered)
        size = rows.point
        if size is None:
            size = outcomes.distribution.quantile((1 + band) / 2) / rows.scale
        tables.insert(0, _by_level(rows, metrics))
        charts.insert(0, _by_range(rows, band, size))
    return Section("Do the bands hold?", [Text(intro), *tables, *charts], "Bands")


def _has_ties(outcomes: Outcomes, ranks: scores.Ranks) -> bool:
    shares = np.array([ranks.exceeded(level) for level in outcomes.levels()])
    return bool(((shares > _SOME_MASS) & (shares < 1 - _SOME_MASS)).mean() > 0.001)


def _remarks(
    judgements: list[Judgement], low: str, high: str
) -> tuple[list[str], dict[tuple[int, int], Tone]]:
    """Return the words and the colours of a table's fifth and last column."""
    words = {"low": low, "high": high, "fine": "Holds", "unclear": "Unclear"}
    tones = {(place, 4): findings.TONES[found] for place, found in enumerate(judgements)}
    return [words[found] for found in judgements], tones


def _by_level(rows: Scored, metrics: Metrics) -> TextTable:
    bands = list(rows.covered)[-_MOST_LINES:]
    judgements = [faults.of_band(band).judge(metrics) for band in bands]
    remarks, tones = _remarks(judgements, "Too narrow", "Too wide")
    lines = []
    for band, remark in zip(bands, remarks, strict=True):
        held = estimate_of(metrics, level_key("coverage", band))
        ends = percent(held.low), percent(held.high)
        lines.append([level_name(band), percent(held.value), *ends, remark])
    header = ["Band", "Held", "At least", "At most", ""]
    caption = "A band is marked only if it is off by enough to matter, and by more than chance."
    return TextTable(header, lines, "Coverage by level", caption, tones=tones, narrow=True)


def _by_range(rows: Scored, band: float, size: Floats) -> Chart:
    bins = Bins.by_size(size, rows.weights, 10)
    held = [estimates.share(rows[of], rows.covered[band][of]) for of in bins.rows()]
    value, low, high = np.transpose([(part.value, part.low, part.high) for part in held])
    layers = [
        Dots(np.arange(len(held)), value, low, high, name="Held, with 95% interval", color=MODEL),
        Rule(y=band, name="Promised"),
    ]
    return Chart(
        f"The {level_name(band)} band, by size of prediction",
        "Mean prediction in each group of rows",
        "Outcomes held",
        layers,
        y_scale="percent",
        x_ticks=short_numbers(bins.mean(size)),
    )


def _exceedances(rows: Scored, metrics: Metrics) -> TextTable:
    levels = list(rows.exceeded)[-_MOST_LINES:]
    judgements = [faults.of_quantile(level).judge(metrics) for level in levels]
    remarks, tones = _remarks(judgements, "Too high", "Too low")
    lines = []
    for level, remark in zip(levels, remarks, strict=True):
        share = metrics[level_key("above", level)]
        expected, seen = number((1 - level) * len(rows), 2), f"{share * len(rows):,.0f}"
        lines.append([f"{level:g}", expected, seen, percent(share, 2), remark])
    header = ["Quantile", "Expected", "Seen", "Share", ""]
    caption = f"How many of the {len(rows):,} outcomes passed their own row's quantile."
    return TextTable(header, lines, "Far in the tail", caption, tones=tones, narrow=True)


def _rank_chart(rows: Scored, ranks: scores.Ranks, levels: tuple[float, ...]) -> Chart:
    levels = levels[:: 1 + (len(levels) - 1) // _MOST_BARS]
    passed = [1, *(rows.mean(ranks.exceeded(level)) for level in levels), 0]
    edges = [0, *levels, 1]
    ratios = -np.diff(passed) / np.diff(edges)
    names = [f"{100 * low:g}\N{EN DASH}{100 * high:g}" for low, high in pairwise(edges)]
    return Chart(
        "Where the outcomes fell",
        "Percentile within the row's predicted distribution",
        "Seen over expected",
        [Bars(np.arange(len(ratios)), ratios, color="#9dbfec"), Rule(y=1, name="Expected")],
        "Level bars are right. Tall bars at an end mean that the tail on that side is too short.",
        x_ticks=names,
    )
