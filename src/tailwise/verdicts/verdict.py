"""The opening of a summary or a report: the gain over the baseline, unless there is a fault."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tailwise.verdicts.estimates import estimate_of
from tailwise.verdicts.findings import SCORE_NAMES, find, gain_tone, interval_text
from tailwise.verdicts.formats import counted, number, percent
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.outcomes import Scored
from tailwise.verdicts.text import Finding, TextTable, Tone, Verdict

_MOST_FAULTS_NAMED = 2
_DEVIANCES = {1: "Poisson", 2: "gamma"}


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What a verdict must know of a run, beside its figures.

    Attributes
    ----------
    baseline, noun, latest
        How sentences name the baseline, one scored row, and the latest rows.
    warnings
        The notes that name a likely leak.
    """

    baseline: str = "the constant baseline"
    noun: str = "held-out row"
    latest: str = "the latest rows"
    warnings: Sequence[str] = ()


def verdict(rows: Scored, metrics: Metrics, subject: Subject) -> Verdict:
    """Return the main findings, under a headline that names any fault."""
    findings = find(metrics, [*rows.covered], [*rows.exceeded], rows.point_is_mean, subject.latest)
    headline, detail, tone = _opening(metrics, subject)
    if alarm := alarm_of(findings, subject.warnings):
        if tone == "good":  # A gain must not be the first thing read.
            headline, detail = alarm, f"{headline} {detail}"
        else:
            headline = f"{headline} {alarm}"
        tone = "bad"
    return Verdict(headline, detail, tone, findings, subject.warnings)


def alarm_of(findings: Sequence[Finding], leaks: Sequence[str]) -> str:
    """Return the sentences that a headline must hold, or "" if nothing is wrong."""
    sentences = ["A likely leak may flatter these scores."] if leaks else []
    if faults := [finding.fault for finding in findings if finding.fault]:
        named, n_more = faults[:_MOST_FAULTS_NAMED], len(faults) - _MOST_FAULTS_NAMED
        more = f", and {n_more} more" if n_more > 0 else ""
        sentences.append(f"Fault{'s' if faults[1:] else ''}: {'; '.join(named)}{more}.")
    return " ".join(sentences)


def score_table(metrics: Metrics, point_is_mean: bool, caption: str = "") -> TextTable:
    """Return each score beside the baseline's. A point is shown only a score that it aims at."""
    unfair = "mae" if point_is_mean else "rmse"  # The true mean loses the MAE to the median.
    names = [name for name in SCORE_NAMES if f"gain_{name}" in metrics and name != unfair]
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


def _opening(metrics: Metrics, subject: Subject) -> tuple[str, str, Tone]:
    scored = counted(metrics["n_rows"], subject.noun)
    if "gain" not in metrics:
        return "There is no baseline to compare with.", f"Scored on {scored}.", "neutral"
    gain, baseline = estimate_of(metrics, "gain"), subject.baseline
    score = next(text for name, text in SCORE_NAMES.items() if f"gain_{name}" in metrics)
    by = ""
    if "gain_deviance" in metrics:  # What a pricing team quotes. Large claims drown the RMSE.
        gain = estimate_of(metrics, "gain_deviance")
        score = f"{_DEVIANCES.get(metrics['deviance_power'], 'Tweedie')} deviance"
        by = f" in {score}"
    change = f"{percent(abs(gain.value))} {'lower' if gain.value >= 0 else 'higher'}"
    found = f"On {scored}, its error ({score}) is {change} than the baseline's"
    interval = f"95% interval of the gain: {interval_text(gain)}"
    if gain.low > 0:
        size = percent(gain.value, 0 if 0.1 <= gain.value < 0.99 else 1)
        return f"The model beats {baseline} by {size}{by}.", f"{found} ({interval}).", "good"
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
