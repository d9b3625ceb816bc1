"""The tables that name things: groups, rows, features, and what the run noticed."""

from dataclasses import replace

import numpy as np
import polars as pl

from tailwise.arrays import Floats
from tailwise.evaluation.context import Context
from tailwise.evaluation.report import Section, Text
from tailwise.verdicts import faults, findings
from tailwise.verdicts.estimates import estimate_of, level_key
from tailwise.verdicts.formats import counted, label, level_name, number, percent
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.outcomes import Outcomes, Scored
from tailwise.verdicts.text import TextTable, Tone
from tailwise.verdicts.verdict import score_table

_MOST_GROUPS = 25
_MOST_ROWS = 10
_MOST_FEATURES = 12
_MOST_NOTES = 30
_FEATURES_BESIDE_A_ROW = 3

_Cell = tuple[str, Tone | None]


def baseline_section(rows: Scored, metrics: Metrics, context: Context) -> Section:
    """Show each score beside the baseline's, and how the rows were chosen."""
    meanings = {
        "crps": "CRPS scores the whole distribution",
        "tail_score": "the tail score its quantiles from 0.9 up",
        "rmse": "RMSE scores the mean" if rows.point_is_mean else "MAE scores the point prediction",
        "deviance": "the deviance does too, and large values sway it less",
    }
    known = "; ".join(text for name, text in meanings.items() if f"gain_{name}" in metrics)
    tables = [score_table(metrics, rows.point_is_mean, f"Lower is better. {known}.")]
    if "latest" in metrics:
        title = f"On {context.latest}, from a fit on earlier ones"
        caption = (
            "A random split lets a model learn from each period. The future gives no such help."
        )
        tables.append(
            replace(score_table(metrics["latest"], rows.point_is_mean, caption), title=title)
        )
    return Section("Is it better than the baseline?", [Text(context.method), *tables], "Gain")


def groups_section(rows: Scored, metrics: Metrics) -> Section:
    """Show the main figures of the largest groups."""
    groups = metrics["groups"]
    names = sorted(groups, key=lambda name: -groups[name]["n_rows"])[:_MOST_GROUPS]
    cells = [_group_cells(rows, groups[name]) for name in names]
    lines = [
        [label(name), *(text for text, _ in line.values())]
        for name, line in zip(names, cells, strict=True)
    ]
    tones = {
        (row, column): tone
        for row, line in enumerate(cells)
        for column, (_, tone) in enumerate(line.values(), start=1)
        if tone
    }
    caption = "A band or a bias in red is more than chance explains, even among this many groups."
    if len(groups) > len(names):
        caption += f" These are the largest {len(names)}: metrics.json has all {len(groups):,}."
    table = TextTable(["Group", *cells[0]], lines, caption=caption, tones=tones)
    return Section("Is it right for each group?", [table], "Groups")


def worst_rows(
    outcomes: Outcomes, rows: Scored, context: Context, features: pl.DataFrame
) -> TextTable:
    """List the rows with the largest errors, with what is known about them."""
    loss = rows.losses["mae" if "mae" in rows.losses else "crps"]
    worst = np.argsort(-loss * (rows.weights > 0), kind="stable")[:_MOST_ROWS]
    if context.row_names is None:
        known = [
            pl.Series("Index", worst if context.positions is None else context.positions[worst])
        ]
    else:
        known = context.row_names[worst].get_columns()
    shown = {part.name: part for part in [*_ids(context), *features[:, :_FEATURES_BESIDE_A_ROW]]}
    known += [column.gather(worst) for column in shown.values()]
    columns = [(label(part.name, 24), [label(value, 24) for value in part]) for part in known]
    columns.append(("Actual", _numbers(outcomes.y[worst])))
    if outcomes.point is not None:
        columns.append(("Predicted", _numbers(outcomes.point[worst])))
    caption = "Check these rows for recording errors first."
    if outcomes.distribution is not None and rows.covered:
        band = faults.main_band(rows.covered)
        ends = outcomes.distribution[worst].quantile([(1 - band) / 2, (1 + band) / 2])
        columns.append((f"{level_name(band)} band", [" to ".join(_numbers(row)) for row in ends]))
    if outcomes.has_whole_distribution and rows.ranks is not None:
        beyond = np.minimum(rows.ranks.prob_above[worst], rows.ranks.prob_below[worst])
        columns.append(("Chance of worse", [_odds(chance) for chance in beyond]))
        caption += f" Among {len(rows):,} rows, a chance of 1 in {len(rows):,} is no surprise."
    header, cells = zip(*columns, strict=True)
    return TextTable(header, list(zip(*cells, strict=True)), "The worst rows", caption, len(known))


def importances(context: Context) -> TextTable:
    """List the features that matter most."""
    ranked = sorted(context.importances.items(), key=lambda item: -item[1])[:_MOST_FEATURES]
    lines = [[label(name), percent(share)] for name, share in ranked]
    bars = [share / ranked[0][1] for _, share in ranked]
    caption = "Each feature's share in what the model learned. It shows association, not cause."
    return TextTable(["Feature", "Share"], lines, "The features that matter", caption, bars=bars)


def notes_section(context: Context) -> Section:
    """List what was dropped, flagged or suspected."""
    blocks = [Text(warning, "bad") for warning in context.warnings]
    blocks += [Text(note, "neutral") for note in context.notes[:_MOST_NOTES]]
    if len(context.notes) > _MOST_NOTES:
        blocks.append(Text(f"And {counted(len(context.notes) - _MOST_NOTES, 'more note')}."))
    nothing = [Text("Nothing was dropped, flagged or suspected of leaking.")]
    return Section("What else should you know?", blocks or nothing, "Notes")


def _ids(context: Context) -> list[pl.Series]:
    """Return the table's first column if it names the rows, as an id would."""
    first = [] if context.features is None else context.features.get_columns()[:1]
    names = [column for column in first if column.dtype == pl.String or column.dtype.is_integer()]
    return [column for column in names if column.n_unique() > 0.9 * len(column)]


def _group_cells(rows: Scored, group: Metrics) -> dict[str, _Cell]:
    def fault(judgement: str) -> Tone | None:
        return "bad" if judgement in faults.FAULTS else None

    cells: dict[str, _Cell] = {"Rows": (f"{group['n_rows']:,}", None)}
    if "gain" in group:
        gain = estimate_of(group, "gain")
        cells["Gain"] = percent(gain.value), findings.gain_tone(gain)
        cells["95% interval"] = findings.interval_text(gain), None
    if rows.covered:
        band = faults.main_band(rows.covered)
        held = percent(group[level_key("coverage", band)])
        cells[f"{level_name(band)} band held"] = held, fault(faults.of_band(band).judge(group))
    if rows.point is not None:
        tone = fault(faults.TOTAL.judge(group))
        cells["Bias"] = percent(group["bias"], signed=True), tone
        cells |= {"MAPE": (percent(group["mape"]), None), "MAE": (number(group["mae"]), None)}
    return cells


def _numbers(values: Floats) -> list[str]:
    return [number(value) for value in values]


def _odds(chance: float) -> str:
    return f"1 in {number(1 / chance, 2)}" if chance > 1e-6 else "under 1 in a million"
