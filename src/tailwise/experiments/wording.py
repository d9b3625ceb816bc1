"""A leaderboard in words and tables, for the terminal and the report alike."""

import math
from collections.abc import Sequence

from tailwise.experiments.leaderboard import Leaderboard, Place
from tailwise.experiments.trials import Score
from tailwise.verdicts.estimates import Estimate, estimate_of
from tailwise.verdicts.findings import SCORE_NAMES, find, in_a_sentence, interval_text
from tailwise.verdicts.formats import NO_FIGURE, counted, label, number, percent
from tailwise.verdicts.outcomes import BANDS, UPPER_LEVELS
from tailwise.verdicts.text import TextTable, Tone, Verdict
from tailwise.verdicts.verdict import alarm_of

NAME_WIDTH = 60
_TONES: dict[str, Tone] = {"best": "good", "worse": "bad"}
_MOST_NAMED = 4
_MOST_PRINTED = 25


def verdict(board: Leaderboard, warnings: Sequence[str]) -> Verdict:
    """Name the best trial, and those that these rows cannot tell from it."""
    best, *rest = board.groups[0]
    tied = [label(place.name, NAME_WIDTH) for place in rest if place.standing == "tied"]
    sentences = [against_baseline(best, board.score)]
    if tied:
        more = f", and {len(tied) - _MOST_NAMED} more" if len(tied) > _MOST_NAMED else ""
        sentences.append(f"These rows cannot tell it from: {'; '.join(tied[:_MOST_NAMED])}{more}.")
    if n_worse := len(rest) - len(tied):
        sentences.append(f"It clearly beats the {counted(n_worse, 'other trial')}.")
    if len(board.groups) > 1:
        sentences.append(
            f"The trials were scored on {len(board.groups)} different sets of values. Each set is "
            "ranked apart, and the one with the largest gain over its baseline comes first."
        )
    headline = f"Best by {in_a_sentence(board.score)}: {label(best.name, NAME_WIDTH)}"
    return _about(best, headline, " ".join(sentences), tone_of(best, board.score), warnings)


def search_verdict(final: Leaderboard, winner: str, warnings: Sequence[str]) -> Verdict:
    """Say what the search's winner is worth on the test rows, beside the untuned settings."""
    tuned = next(place for place in final.scored if place.name == winner)
    sentences = [against_baseline(tuned, final.score)]
    for other in final.groups[0]:
        if other is not tuned and len(final.groups) == 1:
            behind = tuned if other.standing == "best" else other
            if behind.standing == "tied":
                sentences.append("These rows cannot tell it from the untuned settings.")
            else:
                side = "worse" if behind is tuned else "better"
                sentences.append(f"It is clearly {side} than the untuned settings.")
    detail = f"It was refitted, and scored on rows that the search never saw. {' '.join(sentences)}"
    tone = "bad" if tuned.standing == "worse" else tone_of(tuned, final.score)
    return _about(tuned, f"The search chose {label(winner, 80)}", detail, tone, warnings)


def _about(
    place: Place, headline: str, detail: str, tone: Tone, warnings: Sequence[str]
) -> Verdict:
    """Return a verdict on one trial. Being the best of these does not hide its faults."""
    # A total and a slope are marked as faults only where the point is a mean.
    faults = [f for f in find(place.result.metrics, BANDS, UPPER_LEVELS, True) if f.fault]
    if alarm := alarm_of(faults, place.result.leaks):
        headline, tone = f"{headline}. {alarm}", "bad"
    return Verdict(headline, detail, tone, faults, [*place.result.leaks, *warnings])


def against_baseline(place: Place, score: Score) -> str:
    """Return a sentence on a trial's gain over the baseline."""
    gain = _gain(place, score)
    side = "below" if gain.value >= 0 else "above"
    baseline = "the best simple" if "horizon" in place.result.settings else "the constant"
    return (
        f"Its {in_a_sentence(score)} is {percent(abs(gain.value))} {side} "
        f"{baseline} baseline's (95% interval of the gain: {interval_text(gain)})"
        f"{'' if gain.low > 0 else ', so it has not shown that it beats the baseline'}."
    )


def tone_of(place: Place, score: Score) -> Tone:
    """Return "good" only for a trial that clearly beats the baseline."""
    return "good" if _gain(place, score).low > 0 else "bad"


def table(group: Sequence[Place], score: Score, *, brief: bool = False) -> TextTable:
    """Return a group's leaderboard. A ``brief`` one fits a terminal."""
    other: Score = "tail_score" if score == "crps" else "crps"
    shown = group[:_MOST_PRINTED] if brief else group
    metrics = [place.result.metrics for place in shown]
    # A percentage error means nothing where the normal rows are all zero.
    error = "mape" if math.isfinite(metrics[0]["mape_normal"]) else "mae"
    write = percent if error == "mape" else number
    columns = {
        "Trial": [label(place.name, NAME_WIDTH) for place in shown],
        "Standing": [place.standing for place in shown],
        SCORE_NAMES[score]: [number(figures[score], 4) for figures in metrics],
        "Behind the best": [_behind(place) for place in shown],
        "Gain on baseline": [_with_span(_gain(place, score)) for place in shown],
        SCORE_NAMES[other]: [number(figures[other], 4) for figures in metrics],
        "In 90% band": [percent(figures["coverage_90"]) for figures in metrics],
        f"{error.upper()} normal": [write(figures[f"{error}_normal"]) for figures in metrics],
        f"{error.upper()} extreme": [write(figures[f"{error}_extreme"]) for figures in metrics],
        "Epochs": [str(place.result.n_epochs or NO_FIGURE) for place in shown],
        "Seconds": [f"{place.result.seconds:.1f}" for place in shown],
    }
    if brief:
        del columns["Gain on baseline"], columns["In 90% band"]
    rows = list(zip(*columns.values(), strict=True))
    if len(shown) < len(group):
        rows.append((f"and {len(group) - len(shown):,} more", *[""] * (len(columns) - 1)))
    tones = {(row, 1): _TONES[p.standing] for row, p in enumerate(shown) if p.standing in _TONES}
    return TextTable(list(columns), rows, n_labels=2, tones=tones)


def _gain(place: Place, score: Score) -> Estimate:
    return estimate_of(place.result.metrics, f"gain_{score}")


def _behind(place: Place) -> str:
    if place.standing == "best":
        return ""
    return _with_span(Estimate(place.behind, place.behind_low, place.behind_high))


def _with_span(share: Estimate) -> str:
    return f"{percent(share.value)} ({interval_text(share)})"
