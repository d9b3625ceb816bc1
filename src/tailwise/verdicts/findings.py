"""Say in plain words what each figure shows, and no more than it shows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from tailwise.verdicts import faults
from tailwise.verdicts.estimates import Estimate, Judgement, estimate_of
from tailwise.verdicts.faults import FAULTS, SLOPE, TOTAL, Promise
from tailwise.verdicts.formats import NO_FIGURE, label, level_name, number, percent
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.text import Finding, Tone

SCORE_NAMES = {
    "crps": "CRPS",
    "tail_score": "Tail score",
    "rmse": "RMSE",
    "mae": "MAE",
    "deviance": "Deviance",
}
TONES: Mapping[Judgement, Tone] = {
    "low": "bad",
    "high": "bad",
    "fine": "good",
    "unclear": "neutral",
}
_WHERE = {
    "predicted_normal": "where the predictions are lower",
    "predicted_extreme": "where the predictions are highest",
}
_MOST_PARTS_NAMED = 3


def find(
    metrics: Metrics,
    bands: Sequence[float],
    levels: Sequence[float],
    point_is_mean: bool,
    latest: str = "",
) -> list[Finding]:
    """Return the findings that every verdict has, and one for each other kind of fault."""

    def main(figures: Metrics) -> Iterator[Finding]:
        if bands:
            yield _band(figures, faults.main_band(bands))
        if point_is_mean and not math.isnan(figures["bias"]):
            yield _total(figures)

    def whole(figures: Metrics) -> Iterator[Finding]:
        yield from main(figures)
        if levels:
            yield _quantile(figures, faults.main_level(levels))

    findings = [_gain(metrics, "tail_score")] if "gain_tail_score" in metrics else []
    findings += whole(metrics)
    if point_is_mean:
        findings.append(slope_finding(metrics))
    # The outermost other quantile at fault is named, and a band if the main one holds.
    other_bands = [] if bands and _band(metrics, faults.main_band(bands)).fault else bands
    for others in (
        [_band(metrics, b) for b in other_bands],
        [_quantile(metrics, q) for q in levels],
    ):
        findings += [found for found in others if found.fault and found not in findings][-1:]
    # A fault of the whole is one of its parts too, and is told once.
    told = {finding.topic for finding in findings if finding.fault}
    findings += [found for found in _in_parts(metrics, main) if found.topic not in told]
    if "latest" in metrics:
        later = metrics["latest"]
        rival = [_gain(later, "crps")] if "gain_crps" in later else []
        findings.append(_latest([*whole(later), *rival], latest))
    return findings


def gain_tone(gain: Estimate) -> Tone:
    """Return "good" or "bad" only if the whole interval is on that side of zero."""
    return "good" if gain.low > 0 else "bad" if gain.high < 0 else "neutral"


def interval_text(estimate: Estimate) -> str:
    """Write the interval of a share."""
    if not math.isfinite(estimate.high - estimate.low):
        return "unknown"
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


def slope_finding(metrics: Metrics) -> Finding:
    """Say whether the predictions are too close to the mean."""
    slope = metrics["slope"]
    if math.isnan(slope):
        return Finding("Slope", NO_FIGURE, "The predictions vary too little to have a slope.")
    shown, side = f"{slope:z,.2f}", "too close to the mean" if slope > 1 else "too spread out"
    found = f"The slope of actual on predicted is {shown}, and should be 1"
    finding = Finding("Slope", shown, found, fault=f"the predictions are {side}")
    return _judged(finding, SLOPE, metrics, f"the predictions may be {side}", finding.fault)


def _band(figures: Metrics, band: float) -> Finding:
    promise, topic = faults.of_band(band), f"{level_name(band)} band"
    held, side = figures[promise.name], "too wide" if figures[promise.name] > band else "too narrow"
    found = f"The {topic} held {percent(held)} of the outcomes"
    finding = Finding(topic, percent(held), found, fault=f"the {topic} is {side}")
    return _judged(finding, promise, figures, f"it may be {side}", f"it is {side}")


def _quantile(figures: Metrics, level: float) -> Finding:
    promise, n_rows = faults.of_quantile(level), figures["n_rows"]
    share = figures[promise.name]
    seen, expected = percent(share), level_name(1 - level)
    found = f"{seen} of the outcomes passed the {level:g} quantile, and {expected} should"
    if level > 0.99:  # So small a share is read better as a count.
        seen, expected = f"{share * n_rows:,.0f}", number((1 - level) * n_rows, 2)
        found = f"{seen} outcomes passed the {level:g} quantile, and {expected} should"
    side = "set too low" if share > 1 - level else "set too high"
    finding = Finding(f"Above q{level:g}", seen, found, fault=f"the {level:g} quantile is {side}")
    return _judged(finding, promise, figures, f"it may be {side}", f"it is {side}")


def _total(figures: Metrics) -> Finding:
    bias, size = figures["bias"], percent(abs(figures["bias"]))
    more, side = ("more", "too high") if bias > 0 else ("less", "too low")
    found = f"The predictions add up to {size} {more} than the actual total"
    finding = Finding(
        "Total", percent(bias, signed=True), found, fault=f"the total is {size} {side}"
    )
    return _judged(finding, TOTAL, figures, f"they may be {side}", f"they are {side}")


def _judged(draft: Finding, promise: Promise, figures: Metrics, doubt: str, fault: str) -> Finding:
    """End a finding's sentence by the judgement of its figure. Only a fault keeps its ``fault``."""
    judgement, estimate = promise.judge(figures), estimate_of(figures, promise.name)
    if judgement in FAULTS:
        return replace(draft, text=f"{draft.text}: {fault}.", tone="bad")
    miss, tone = abs(estimate.value - promise.right), TONES[judgement]
    if judgement == "fine" and miss <= promise.tolerance:
        ending = "."
    elif miss <= 2 * promise.tolerance:
        ending = ", which is close."
        tone = "good" if estimate.high - estimate.low < 4 * promise.tolerance else tone
    elif judgement == "fine":
        ending = ". The gap could be chance."
    elif estimate.low <= promise.right <= estimate.high:
        ending = ". Too little data to be sure."
    else:
        ending = f": {doubt}."
    return replace(draft, text=draft.text + ending, tone=tone, fault="")


def _gain(figures: Metrics, score: str) -> Finding:
    promise, name = faults.of_gain(score), in_a_sentence(score)
    gain = estimate_of(figures, promise.name)
    topic, shown = "Tail gain" if score == "tail_score" else "Gain", percent(gain.value)
    found = f"The {name} is {percent(abs(gain.value))}"
    if promise.judge(figures) == "low":
        fault = f"the {name} is worse than the baseline's"
        return Finding(topic, shown, f"{found} worse than the baseline's.", "bad", fault)
    if gain.low > 0:
        return Finding(topic, shown, f"{found} better than the baseline's.", "good")
    if gain.high < 0:
        return Finding(topic, shown, f"The {name} may be worse than the baseline's.")
    return Finding(topic, shown, f"The {name} cannot be told apart from the baseline's.")


def in_a_sentence(score: str) -> str:
    """Return a score's name as it is written inside a sentence."""
    name = SCORE_NAMES[score]
    return name if name.isupper() else name.lower()


def _in_parts(metrics: Metrics, main: Callable[[Metrics], Iterator[Finding]]) -> Iterator[Finding]:
    """Yield the faults of the ranges of the prediction, and of groups and steps."""
    for name, where in _WHERE.items():
        for found in _faulty(metrics["segments"].get(name, {}), main):
            text = f"{where.capitalize()}, {_uncapitalised(found.text)}"
            yield replace(found, text=text, fault=f"{found.fault} {where}")
    for kind in ("groups", "steps"):
        by_topic: dict[str, list[tuple[str, Finding]]] = {}
        for name, figures in metrics.get(kind, {}).items():
            for found in _faulty(figures, main):
                by_topic.setdefault(found.topic, []).append((name, found))
        for topic, parts in by_topic.items():
            count = f"{len(parts):,} of {len(metrics[kind]):,}"
            fault = f"the {_uncapitalised(topic)} is off in {count} {kind}"
            some = ", ".join(f"{label(n, 24)} ({f.figure})" for n, f in parts[:_MOST_PARTS_NAMED])
            more = ", and others" if len(parts) > _MOST_PARTS_NAMED else ""
            yield Finding(topic, count, f"T{fault[1:]}: {some}{more}.", "bad", fault)


def _faulty(figures: Metrics, main: Callable[[Metrics], Iterator[Finding]]) -> list[Finding]:
    return [found for found in main(figures) if found.fault] if "faults" in figures else []


def _latest(findings: Sequence[Finding], name: str) -> Finding:
    """Sum up the findings on the latest rows: the faults, or else what is not known to hold."""
    shown = [f for f in findings if f.fault] or [f for f in findings[:2] if f.tone != "good"]
    first = (shown or findings)[0]
    text = " ".join(found.text for found in shown or findings[:2])
    return Finding(
        f"{first.topic}, on the latest rows",
        first.figure,
        f"On {name}, from a fit on earlier ones, {_uncapitalised(text)}",
        first.tone,
        first.fault and f"{first.fault} on the latest rows",
    )


def _uncapitalised(text: str) -> str:
    return text[:1].lower() + text[1:]
