"""Say in plain words what the figures show, and no more than they show."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tailwise.verdicts.estimates import Estimate, Judgement
from tailwise.verdicts.formats import NO_FIGURE, counted, level_name, number, percent
from tailwise.verdicts.metrics import Metrics, estimate_of, judge_slope, level_key
from tailwise.verdicts.outcomes import Scored
from tailwise.verdicts.text import Finding, TextTable, Tone, Verdict

SCORE_NAMES = {"crps": "CRPS", "tail_score": "Tail score", "rmse": "RMSE", "mae": "MAE"}
TONES: Mapping[Judgement, Tone] = {
    "low": "bad",
    "high": "bad",
    "fine": "good",
    "unclear": "neutral",
}
_TOTAL_TOLERANCE = 0.02
_LEAST_EXPECTED = 5
_TOO_LITTLE = "Too little data to be sure."


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What a verdict must know of a run, beside its figures.

    Attributes
    ----------
    baseline, noun
        How sentences name the baseline, and one scored row.
    warnings
        What must be seen before the figures are believed.
    """

    baseline: str = "the constant baseline"
    noun: str = "held-out row"
    warnings: Sequence[str] = ()


def verdict(rows: Scored, metrics: Metrics, subject: Subject) -> Verdict:
    """Return the gain over the baseline, or that there is none, with the main findings."""
    findings = [_second_gain(metrics), _bands(rows, metrics), _far_tail(rows, metrics)]
    if rows.point_is_mean:
        findings += [_total(metrics), slope_finding(metrics)]
    headline, detail, tone = _opening(metrics, subject)
    return Verdict(headline, detail, tone, list(filter(None, findings)), subject.warnings)


def score_table(metrics: Metrics, caption: str = "") -> TextTable:
    """Return each score beside the baseline's."""
    names = [name for name in SCORE_NAMES if f"gain_{name}" in metrics]
    gains = [estimate_of(metrics, f"gain_{name}") for name in names]
    lines = [
        [
            SCORE_NAMES[name],
            *(number(metrics[prefix + name]) for prefix in ("", "baseline_")),
            percent(gain.value),
            interval_text(gain),
        ]
        for name, gain in zip(names, gains, strict=True)
    ]
    tones = {(place, 3): gain_tone(gain) for place, gain in enumerate(gains)}
    header = ["Score", "Model", "Baseline", "Gain", "95% interval"]
    return TextTable(header, lines, caption=caption, tones=tones)


def gain_tone(gain: Estimate) -> Tone:
    """Return "good" or "bad" only if the whole interval is on that side of zero."""
    return "good" if gain.low > 0 else "bad" if gain.high < 0 else "neutral"


def interval_text(estimate: Estimate) -> str:
    """Write the interval of a share."""
    if not math.isfinite(estimate.high - estimate.low):
        return "unknown"
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


def main_band(rows: Scored) -> float:
    """Return the band nearest to 90%, of those that can be judged."""
    return min(rows.covered, key=lambda band: abs(band - 0.9))


def judge_coverage(metrics: Metrics, band: float) -> Judgement:
    """Judge a band. It may miss a tenth more or fewer outcomes than it says."""
    found = estimate_of(metrics, level_key("coverage", band))
    return found.judge(band, 0.1 * (1 - band), widest=0.2 * _can_pass(metrics, 1 - band))


def judge_exceedances(metrics: Metrics, level: float) -> Judgement:
    """Judge a quantile. It may be passed a fifth more or less often than it says."""
    found, rarer = estimate_of(metrics, level_key("above", level)), min(level, 1 - level)
    return found.judge(1 - level, 0.2 * rarer, min(4 * rarer, 0.2) * _can_pass(metrics, rarer))


def judge_total(metrics: Metrics) -> Judgement:
    """Judge the total of the predictions."""
    return estimate_of(metrics, "bias").judge(0, tolerance=_TOTAL_TOLERANCE, widest=0.3)


def slope_finding(metrics: Metrics) -> Finding:
    """Say whether the predictions are too close to the mean."""
    slope, judgement = metrics["slope"], judge_slope(metrics)
    if math.isnan(slope):
        return Finding("Slope", NO_FIGURE, "The predictions vary too little to have a slope.")
    found = f"the slope of actual on predicted is {slope:z,.2f}"
    text = {
        "high": f"The predictions are too close to the mean: {found}, and should be 1.",
        "low": f"The predictions are too spread out: {found}, and should be 1.",
        "fine": f"No clear pull to the mean: {found}.",
        "unclear": f"{found.capitalize()}, and should be 1. {_TOO_LITTLE}",
    }
    return Finding("Slope", f"{slope:z,.2f}", text[judgement], TONES[judgement])


def _can_pass(metrics: Metrics, chance: float) -> bool:
    """Whether enough misses are expected for their absence to mean anything."""
    return metrics.get("n_rows", 0) * chance >= _LEAST_EXPECTED


def _opening(metrics: Metrics, subject: Subject) -> tuple[str, str, Tone]:
    scored = counted(metrics["n_rows"], subject.noun)
    if "gain" not in metrics:
        return "There is no baseline to compare with.", f"Scored on {scored}.", "neutral"
    gain, baseline = estimate_of(metrics, "gain"), subject.baseline
    score = next(text for name, text in SCORE_NAMES.items() if f"gain_{name}" in metrics)
    change = f"{percent(abs(gain.value))} {'lower' if gain.value >= 0 else 'higher'}"
    found = f"On {scored}, its error ({score}) is {change} than the baseline's"
    interval = f"95% interval of the gain: {interval_text(gain)}"
    if gain.low > 0:
        size = percent(gain.value, 0 if 0.1 <= gain.value < 0.99 else 1)
        return f"The model beats {baseline} by {size}.", f"{found} ({interval}).", "good"
    if gain.high < 0:
        detail = f"{found} ({interval})." if math.isfinite(gain.value) else "The baseline is exact."
        return f"No gain: the model is worse than {baseline}.", detail, "bad"
    if gain.low == gain.high:
        return f"No gain over {baseline}.", f"On {scored}, the two score the same.", "neutral"
    if not math.isfinite(gain.low):
        detail = f"There is too little independent data in {scored} to tell a gain from chance."
        return f"No gain over {baseline} can be shown.", detail, "neutral"
    detail = f"{found}, which could be chance ({interval})."
    return f"No clear gain over {baseline}.", detail, "neutral"


def _second_gain(metrics: Metrics) -> Finding | None:
    """Give the gain in the tail or, for point predictions, in the absolute error."""
    name = "tail_score" if "gain_tail_score" in metrics else "mae"
    if f"gain_{name}" not in metrics:
        return None
    topic, score = ("Tail gain", "tail score") if name == "tail_score" else ("MAE gain", "MAE")
    gain = estimate_of(metrics, f"gain_{name}")
    size, tone = percent(abs(gain.value)), gain_tone(gain)
    text = {
        "good": f"The {score} is {size} better than the baseline's.",
        "bad": f"The {score} is {size} worse than the baseline's.",
        "neutral": f"The {score} cannot be told apart from the baseline's.",
    }
    return Finding(topic, percent(gain.value), text[tone], tone)


def _bands(rows: Scored, metrics: Metrics) -> Finding | None:
    if not rows.covered:
        return None
    band = main_band(rows)
    key, topic = level_key("coverage", band), f"{level_name(band)} band"
    held, judgement = percent(metrics[key]), judge_coverage(metrics, band)
    ending = {
        "low": ": it is too narrow.",
        "high": ": it is too wide.",
        "fine": ".",
        "unclear": f". {_TOO_LITTLE}",
    }[judgement]
    top = metrics["segments"].get("predicted_extreme", {})
    if judgement != "low" and judge_coverage(top, band) == "low":
        judgement = "low"
        ending = f", but only {percent(top[key])} where the predictions are highest."
    return Finding(
        topic, held, f"The {topic} held {held} of the outcomes{ending}", TONES[judgement]
    )


def _far_tail(rows: Scored, metrics: Metrics) -> Finding | None:
    if not rows.exceeded:
        return None
    level = min(rows.exceeded, key=lambda level: abs(level - 0.99))
    seen, judgement = metrics[level_key("above", level)], judge_exceedances(metrics, level)
    ending = {
        "high": ": it is set too low.",
        "low": ": it is set too high.",
        "fine": ".",
        "unclear": f". {_TOO_LITTLE}",
    }[judgement]
    text = (
        f"{percent(seen)} of the outcomes passed the {level:g} quantile, "
        f"and {level_name(1 - level)} should{ending}"
    )
    return Finding(f"Above q{level:g}", percent(seen), text, TONES[judgement])


def _total(metrics: Metrics) -> Finding | None:
    bias, judgement = metrics["bias"], judge_total(metrics)
    if math.isnan(bias):
        return None
    side = "more" if bias > 0 else "less"
    ending = f". {_TOO_LITTLE}" if judgement == "unclear" else "."
    if judgement == "fine" and abs(bias) > _TOTAL_TOLERANCE:
        ending = ", which could be chance."
    text = f"The predictions add up to {percent(abs(bias))} {side} than the actual total{ending}"
    return Finding("Total", percent(bias, signed=True), text, TONES[judgement])
