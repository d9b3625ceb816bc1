"""The sections of an experiment's report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tailwise.evaluation.report import Chart, Dots, Line, Rule, Section, Text
from tailwise.evaluation.report.charts import ACTUAL, MODEL, PALETTE, REFERENCE, Scale
from tailwise.experiments.leaderboard import Leaderboard, Place, as_text
from tailwise.experiments.wording import NAME_WIDTH, table
from tailwise.verdicts.findings import SCORE_NAMES
from tailwise.verdicts.formats import counted, label
from tailwise.verdicts.text import TextTable

_READING = (
    "Lower scores are better. 'Worse' means that the whole interval behind the best lies above "
    "zero; the intervals are paired row by row, and widened because the best was picked on these "
    "rows. They allow for the choice of rows, not of the training seed. The extreme rows are the "
    "largest 15% by actual value: a model that always guesses high wins there, so that column "
    "ranks nothing."
)
_FAR_BEHIND = 0.5
_MOST_NAMED_TICKS = 20


def leaderboard_section(board: Leaderboard, title: str, short: str, intro: str = "") -> Section:
    """Show each group's table, and how far each trial is behind its best."""
    blocks: list[Text | TextTable | Chart] = [Text(intro)] if intro else []
    for group in board.groups:
        first = group[0].result
        heading = f"{label(first.settings['target'])}, on {counted(first.metrics['n_rows'], 'row')}"
        caption = _READING if group is board.groups[-1] else ""
        blocks.append(replace(table(group, board.score), title=heading, caption=caption))
    blocks += [_gaps(group) for group in board.groups if len(group) > 2]
    return Section(title, blocks, short)


def settings_section(board: Leaderboard, varied: Sequence[str]) -> Section:
    """Plot the held-out score against each setting that varies."""
    charts = [
        chart
        for group in board.groups
        for name in varied
        if (chart := _score_against(name, group, board)) is not None
    ]
    return Section("What does each setting do?", charts, "Settings")


def curves_section(board: Leaderboard) -> Section:
    """Overlay the training curves of the best trials that trained a network."""
    places = [place for place in board.scored if place.result.curves]
    intro = (
        "Losses differ in their units, so each is drawn as a share of its own range: 0 is its "
        "lowest value, and 100% its highest. A trial with several networks shows its first."
    )
    if len(places) > len(PALETTE):
        intro += f" These are the best {len(PALETTE)} of {len(places)} trials with a network."
    fields = {"held_out_loss": "Held-out loss", "train_loss": "Training loss"}
    charts = [
        Chart(
            title,
            "Epoch",
            "Share of its range",
            list(_lines(places, field)),
            "",
            "count",
            "percent",
        )
        for field, title in fields.items()
    ]
    norms = list(_lines(places, "grad_norm"))
    charts.append(Chart("Gradient norm", "Epoch", "Norm", norms, x_scale="count", y_scale="symlog"))
    return Section("How did training go?", [Text(intro), *charts] if places else [], "Training")


def failures_section(failed: Sequence[Place]) -> Section:
    """List the trials that failed, with their errors."""
    rows = [[label(p.name, NAME_WIDTH), label(p.result.error, 400)] for p in failed]
    blocks = [TextTable(["Trial", "Error"], rows, n_labels=2)] if rows else []
    return Section("Which trials failed?", blocks, "Failures")


def _gaps(places: Sequence[Place]) -> Chart:
    # One distant trial, such as the baseline, would flatten all the others.
    group = places[: max(3, sum(place.behind < _FAR_BEHIND for place in places))]
    n_left_out = len(places) - len(group)
    layers: list[Dots | Rule] = [Rule(y=0)]
    for standing, color in (("best", MODEL), ("tied", REFERENCE), ("worse", ACTUAL)):
        rows = [
            (index, place.behind, place.behind_low, place.behind_high)
            for index, place in enumerate(group)
            if place.standing == standing
        ]
        if rows:
            x, y, low, high = np.where(np.isfinite(rows), rows, np.nan).T
            layers.append(Dots(x, y, low, high, name=standing.capitalize(), color=color))
    names = [place.name for place in group]
    named = len(names) <= _MOST_NAMED_TICKS and not any("=" in place.name for place in group)
    return Chart(
        "How far behind the best?",
        "" if named else "Trials ahead of it in the table",
        "Score above the best",
        layers,
        f"Not shown: {counted(n_left_out, 'trial')} far behind." if n_left_out else "",
        x_scale="count",
        y_scale="percent",
        x_ticks=names if named else (),
    )


def _score_against(name: str, group: Sequence[Place], board: Leaderboard) -> Chart | None:
    places = [place for place in group if name in place.result.settings]
    values = [place.result.settings[name] for place in places]
    texts = sorted(set(map(as_text, values)))
    if len(texts) < 2:
        return None
    numeric = name != "random_state" and all(type(value) in (int, float) for value in values)
    x = values if numeric else [texts.index(as_text(value)) for value in values]
    y = [place.result.metrics[board.score] for place in places]
    scale: Scale = "log" if numeric and 0 < 20 * min(values) < max(values) else "linear"
    layers = [
        Dots(x, y, name="Trial", color=REFERENCE),
        Dots(x[:1], y[:1], name="Best", color=MODEL),
    ]
    score = SCORE_NAMES[board.score]
    target = f", for {label(places[0].result.settings['target'])}" * (len(board.groups) > 1)
    return Chart(
        f"{score} against {name}{target}",
        name,
        f"{score} on held-out rows",
        layers,
        x_scale=scale,
        x_ticks=() if numeric else texts,
    )


def _lines(places: Sequence[Place], field: str) -> Iterator[Line]:
    for place in places[: len(PALETTE)]:
        values = np.array(getattr(place.result.curves[0], field))
        finite = values[np.isfinite(values)]
        if field != "grad_norm" and finite.size:
            values = (values - finite.min()) / (np.ptp(finite) or 1)
        yield Line(np.arange(1, len(values) + 1), values, name=label(place.name))
