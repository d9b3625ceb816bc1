"""Rank trials by one proper score, and say which of the differences are real."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from tailwise.experiments.pairing import gain_over_best
from tailwise.experiments.trials import Entry, Result, Score

Standing = Literal["best", "tied", "worse", "failed"]
_FIGURES = (
    *("crps", "tail_score", "rmse", "coverage_90"),
    *("mape_normal", "mape_extreme", "mae_normal", "mae_extreme"),
)


@dataclass(frozen=True)
class Place:
    """A trial beside the best one. ``behind`` is the share by which its score is higher."""

    name: str
    result: Result
    standing: Standing
    behind: float = math.nan
    behind_low: float = math.nan
    behind_high: float = math.nan


@dataclass(frozen=True)
class Leaderboard:
    """Trials in order of merit. Each of the ``groups`` holds those scored on the same values."""

    score: Score
    groups: list[list[Place]]
    failed: list[Place]

    @classmethod
    def of(cls, entries: Sequence[Entry], score: Score) -> "Leaderboard":
        """Rank each group by ``score``, and the groups by their best gain over the baseline."""
        by_rows: dict[str, list[Entry]] = {}
        failed = []
        for entry in entries:
            if entry.result.units is None:
                failed.append(Place(entry.name, entry.result, "failed"))
            else:
                by_rows.setdefault(entry.result.units.rows, []).append(entry)
        groups = [list(_rank(group, score)) for group in by_rows.values()]
        groups.sort(key=lambda group: -group[0].result.metrics[f"gain_{score}"])
        return cls(score, groups, failed)

    @property
    def best(self) -> Place:
        """The leader of the first group."""
        return self.groups[0][0]

    @property
    def scored(self) -> list[Place]:
        """The trials that worked, in order."""
        return [place for group in self.groups for place in group]

    def frame(self) -> pl.DataFrame:
        """Return one row for each trial: its settings, its figures and its standing."""
        places = [*self.scored, *self.failed]
        names = dict.fromkeys(name for place in places for name in place.result.settings)
        settings = [
            _column(name, [place.result.settings.get(name) for place in places]) for name in names
        ]
        figures = pl.DataFrame([self._figures(place) for place in places], infer_schema_length=None)
        figures = figures.cast({pl.Null: pl.String}).fill_nan(None)
        return pl.DataFrame([pl.Series("trial", [p.name for p in places]), *settings, *figures])

    def _figures(self, place: Place) -> dict[str, Any]:
        result = place.result
        gains = {f"gain{end}": f"gain_{self.score}{end}" for end in ("", "_low", "_high")}
        return {
            "standing": place.standing,
            **{name: result.metrics.get(name, math.nan) for name in _FIGURES},
            **{name: result.metrics.get(source, math.nan) for name, source in gains.items()},
            **{name: getattr(place, name) for name in ("behind", "behind_low", "behind_high")},
            "epochs": result.n_epochs,
            "seconds": result.seconds,
            "fingerprint": result.fingerprint,
            "error": result.error,
        }


def as_text(value: Any) -> str:
    """Write a setting's value as a plan would, but for the quotes around a word."""
    if isinstance(value, float):
        return f"{value:.15g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _rank(group: list[Entry], score: Score) -> Iterator[Place]:
    best, *rest = sorted(group, key=lambda entry: entry.result.metrics[score])
    yield Place(best.name, best.result, "best", behind=0.0)
    for entry in rest:
        assert entry.result.units
        assert best.result.units
        gain = gain_over_best(entry.result.units, best.result.units, score, len(group))
        standing: Standing = "worse" if gain.is_worse else "tied"
        yield Place(entry.name, entry.result, standing, -gain.estimate, -gain.high, -gain.low)


def _column(name: str, values: list[Any]) -> pl.Series:
    """Keep a column of numbers as numbers, and make any other text."""
    if all(value is None or type(value) in (int, float) for value in values):
        return pl.Series(name, values, strict=False)
    return pl.Series(name, [None if value is None else as_text(value) for value in values])
