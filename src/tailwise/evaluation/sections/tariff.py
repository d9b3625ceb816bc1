"""Where a model and the baseline that it would replace disagree, and which of them is right."""

import numpy as np
import polars as pl

from tailwise.arrays import Floats
from tailwise.evaluation.report import Chart, Dots, Line, Rule, Section, Text
from tailwise.evaluation.report.charts import ACTUAL, MODEL
from tailwise.evaluation.report.page import Block
from tailwise.evaluation.sections.bins import Bins, feature_bins
from tailwise.verdicts.formats import label, percent
from tailwise.verdicts.outcomes import Scored
from tailwise.verdicts.text import TextTable

_CHANGES = (-0.2, -0.05, 0.05, 0.2)
_NAMES = ("Over 20% less", "5% to 20% less", "Within 5%", "5% to 20% more", "Over 20% more")
_COLUMNS = ["Share of the book", "Change in price", "Actual over baseline", "Actual over model"]
_MOST_NAMED = 4  # Kinds of row, on each side.


def tariff_section(rows: Scored, features: pl.DataFrame) -> Section:
    """Show the double lift chart, and who would pay more or less. Both prices are above 0."""
    kept = rows.weights * rows.exposure > 0
    rows = rows[kept]
    assert rows.point is not None
    assert rows.baseline_point is not None
    book = np.column_stack([rows.exposure, rows.y, rows.point, rows.baseline_point])
    book, ratios = book * rows.weights[:, None], rows.point / rows.baseline_point
    intro = (
        "Each row's price is taken to move from the baseline to the model's mean. Where the two "
        "disagree, the one nearer to the actual values is the better."
    )
    blocks: list[Block] = [Text(intro), _double_lift(book, ratios), _by_change(book, ratios)]
    if features.width:
        blocks.append(_by_kind(book, features.filter(kept)))
    return Section("Who would pay more, and who less?", blocks, "Changes")


def _sums(book: Floats, index: np.ndarray, n_bins: int = 0) -> Floats:
    """Return each bin's exposure, and its actual, model's and baseline's totals. Shape (k, 4)."""
    return np.column_stack([np.bincount(index, column, n_bins) for column in book.T])


def _cells(sums: Floats, book: Floats) -> list[str]:
    exposure, actual, model, baseline = sums
    shares = percent(exposure / book[:, 0].sum()), percent(model / baseline - 1, signed=True)
    return [*shares, f"{actual / baseline:.2f}", f"{actual / model:.2f}"]


def _double_lift(book: Floats, ratios: Floats) -> Chart:
    _, actual, model, baseline = _sums(book, Bins.by_size(ratios, book[:, 0], 10).index).T
    x = np.arange(len(actual))
    layers = [
        Rule(y=1, name="Baseline"),
        Line(x, model / baseline, marked=True, name="Model", color=MODEL),
        Dots(x, actual / baseline, name="Actual", color=ACTUAL),
    ]
    return Chart(
        "Double lift",
        "Groups of equal exposure, from largest fall to largest rise",
        "Total over the baseline's",
        layers,
        "Dots along the model's line say that it is right, and level dots that the baseline is.",
        x_ticks=[str(place + 1) for place in x],
        wide=True,
    )


def _by_change(book: Floats, ratios: Floats) -> TextTable:
    sums = _sums(book, np.searchsorted(_CHANGES, ratios - 1), len(_NAMES))
    lines = [[name, *_cells(row, book)] for name, row in zip(_NAMES, sums, strict=True) if row[0]]
    return TextTable(["Would pay", *_COLUMNS], lines, "The size of the changes")


def _by_kind(book: Floats, features: pl.DataFrame) -> TextTable:
    kinds = []
    for feature in features:
        bins, names = feature_bins(feature, book[:, 0])
        sums = _sums(book, bins.index, len(names))
        kinds += [(label(feature.name), *kind) for kind in zip(names, sums, strict=True)]
    kinds.sort(key=lambda kind: -kind[2][2] / kind[2][3])
    if len(kinds) > 2 * _MOST_NAMED:
        kinds = kinds[:_MOST_NAMED] + kinds[-_MOST_NAMED:]
    lines = [[feature, name, *_cells(sums, book)] for feature, name, sums in kinds]
    caption = "Among the ranges and values of the main features. A range is named by its start."
    title = "The largest rises and falls"
    return TextTable(["Feature", "Value", *_COLUMNS], lines, title, caption, n_labels=2)
