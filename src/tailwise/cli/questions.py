"""What ``tailwise predict`` asks of each row's distribution, and the columns that answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailwise.arrays import Floats
from tailwise.checks import as_levels
from tailwise.data import Table
from tailwise.distribution import Distribution
from tailwise.errors import DataError

DEFAULT_LEVELS = (0.05, 0.5, 0.95)

# A number, or the name of a column that holds one for each row.
Limit = float | str


@dataclass(frozen=True)
class Questions:
    """The answers wanted besides the mean. Each is named after a method of ``Distribution``."""

    levels: Sequence[float] = DEFAULT_LEVELS
    prob_above: Sequence[Limit] = ()
    prob_below: Sequence[Limit] = ()
    expected_excess: Sequence[Limit] = ()
    expected_shortfall: Sequence[float] = ()
    std: bool = False
    n_draws: int = 0

    def __post_init__(self) -> None:
        as_levels([*self.levels, *self.expected_shortfall])

    @property
    def limit_columns(self) -> list[str]:
        limits = (*self.prob_above, *self.prob_below, *self.expected_excess)
        return [limit for limit in limits if isinstance(limit, str)]

    def answer(
        self, predicted: Distribution, rows: Table | None, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Return each answer under its column's name. ``rows`` holds the ``limit_columns``."""
        answers = {"mean": predicted.mean()}
        quantiles = predicted.quantile(self.levels).T
        answers |= {f"q{_label(q)}": row for q, row in zip(self.levels, quantiles, strict=True)}
        for method in ("prob_above", "prob_below", "expected_excess", "expected_shortfall"):
            for limit in getattr(self, method):
                values = getattr(predicted, method)(_limits(limit, rows))
                answers[f"{method}_{_label(limit)}"] = values
        if self.std:
            answers["std"] = predicted.std()
        if self.n_draws:
            draws = predicted.sample(self.n_draws, random_state=rng).T
            answers |= {f"draw_{number}": draw for number, draw in enumerate(draws, start=1)}
        return answers


def _label(limit: Limit) -> str:
    return limit if isinstance(limit, str) else f"{limit:.15g}"


def _limits(limit: Limit, rows: Table | None) -> float | Floats:
    if not isinstance(limit, str):
        return limit
    if rows is None:
        raise DataError(f"A total's limit must be a number, not the column {limit!r}.")
    values: pl.Series = rows.numbers(limit)
    rows.require(values.is_not_null(), values, "a limit in every row")
    return values.to_numpy()
