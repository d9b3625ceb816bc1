"""Let Optuna propose settings, in rounds, so that a search is the same on any number of cores."""

import math
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, FiniteFloat, model_validator

from tailwise.extras import require


class Span(BaseModel):
    """The range of one setting. Whole-number ends give whole numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    min: int | FiniteFloat
    max: int | FiniteFloat
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min >= self.max:
            raise ValueError("min must be below max")
        if self.log and self.min <= 0:
            raise ValueError("with log = true, min must be above 0")
        return self

    def rounded(self, value: float) -> float:
        """Keep the digits that matter in a range of this width, for a user to read and type."""
        size = max(abs(self.min), abs(self.max))
        digits = 3 + round(math.log10(size / (self.max - self.min)))
        short = value if isinstance(value, int) else float(f"{value:.{digits}g}")
        return min(max(short, self.min), self.max)


Space = Mapping[str, Span | Sequence[Any]]


def search(
    space: Space,
    score_round: Callable[[list[dict[str, Any]]], list[float | None]],
    n_trials: int,
    round_size: int,
    seed: int,
) -> None:
    """Call ``score_round`` with proposed settings until ``n_trials`` have been scored.

    Lower is better, and None is a failure. Proposals depend only on the seed and on earlier
    rounds' scores. A stopped search therefore resumes by running again over stored results.
    """
    optuna = require("optuna", extra="search")
    distributions = {name: _distribution(optuna, values) for name, values in space.items()}
    study = _quiet_study(optuna, optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    for start in range(0, n_trials, round_size):
        asked = [study.ask(distributions) for _ in range(min(round_size, n_trials - start))]
        scores = score_round([_settings(trial.params, space) for trial in asked])
        for trial, score in zip(asked, scores, strict=True):
            # Optuna learns nothing from a failed trial, and would try its settings again.
            study.tell(trial, float("inf") if score is None else score)


def _distribution(optuna: ModuleType, values: Span | Sequence[Any]) -> Any:
    kinds = optuna.distributions
    if not isinstance(values, Span):
        # By position, since Optuna's choices cannot be lists, as windows are.
        return kinds.CategoricalDistribution(range(len(values)))
    whole = isinstance(values.min, int) and isinstance(values.max, int)
    kind = kinds.IntDistribution if whole else kinds.FloatDistribution
    return kind(values.min, values.max, log=values.log)


def _settings(drawn: Mapping[str, Any], space: Space) -> dict[str, Any]:
    return {
        name: values.rounded(drawn[name]) if isinstance(values, Span) else values[drawn[name]]
        for name, values in space.items()
    }


def _quiet_study(optuna: ModuleType, sampler: Any) -> Any:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
