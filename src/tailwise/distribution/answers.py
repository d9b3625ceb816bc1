"""What can be asked of each row's distribution, and the names of the columns that answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.checks import as_levels
from tailwise.distribution.distribution import Distribution
from tailwise.errors import DataError

DEFAULT_LEVELS = (0.05, 0.5, 0.95)

# A number, or the name of a column that holds one for each row.
Limit = float | str


def column_name(prefix: str, limit: Limit) -> str:
    """Return the name of the column that answers at a level or a limit.

    Examples
    --------
    >>> column_name("q", 0.9999999), column_name("prob_above_", 1e6), column_name("over_", "cap")
    ('q0.9999999', 'prob_above_1000000', 'over_cap')
    """
    return prefix + (limit if isinstance(limit, str) else f"{limit:.15g}")


def draw_columns(draws: Floats) -> dict[str, Floats]:
    """Return the columns of ``draws``, of shape (n, n_draws), under their names."""
    return {f"draw_{number}": draw for number, draw in enumerate(draws.T, start=1)}


def _no_column(name: str) -> Floats:
    raise DataError(f"Here a limit must be a number, not the column {name!r}.")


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
        self,
        predicted: Distribution,
        rng: np.random.Generator | None = None,
        column: Callable[[str], Floats] = _no_column,
    ) -> dict[str, Floats]:
        """Return each answer under its column's name. ``column`` reads the ``limit_columns``."""
        answers = {"mean": predicted.mean()}
        names = (column_name("q", level) for level in self.levels)
        answers |= zip(names, predicted.quantile(self.levels).T, strict=True)
        for method in ("prob_above", "prob_below", "expected_excess", "expected_shortfall"):
            for limit in getattr(self, method):
                values = column(limit) if isinstance(limit, str) else limit
                answers[column_name(f"{method}_", limit)] = getattr(predicted, method)(values)
        if self.std:
            answers["std"] = predicted.std()
        if self.n_draws:
            answers |= draw_columns(predicted.sample(self.n_draws, random_state=rng))
        return answers
