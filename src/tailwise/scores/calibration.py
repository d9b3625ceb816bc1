"""Where each outcome fell within its predicted distribution."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from tailwise.arrays import Floats
from tailwise.checks import as_column
from tailwise.errors import DataError


class HasProbabilities(Protocol):
    """Anything that gives each row's chance of lying strictly beyond a value."""

    def __len__(self) -> int: ...
    def prob_above(self, limit: ArrayLike, /) -> Floats: ...
    def prob_below(self, limit: ArrayLike, /) -> Floats: ...


@dataclass(frozen=True)
class Ranks:
    """Each row's predicted chances of a value strictly below, and strictly above, its outcome.

    An outcome on a mass (a zero, a cap) spans a range of levels, and counts by the share of
    that range on each side of a level. This is the mean of a randomised rank, without its noise:
    a right model of 93% zeros has a 90% band that covers 90%.
    """

    prob_below: Floats
    prob_above: Floats

    def exceeded(self, level: float) -> Floats:
        """Return 1 where the outcome passed the quantile at ``level``, else 0 or a tie's share."""
        if not 0 < level < 1:
            raise DataError(f"A level must lie strictly between 0 and 1, but got {level}.")
        room = (1 - level) - self.prob_above
        mass = 1 - self.prob_below - self.prob_above
        share = (room > 0).astype(float)
        return np.divide(room, mass, out=share, where=(room > 0) & (room < mass))

    def covered(self, level: float) -> Floats:
        """Return 1 where the central band of ``level`` held the outcome, else 0 or a share."""
        if not 0 < level < 1:
            raise DataError(f"A band's level must lie strictly between 0 and 1, but got {level}.")
        return self.exceeded((1 - level) / 2) - self.exceeded((1 + level) / 2)


def ranks(y: ArrayLike, predicted: HasProbabilities) -> Ranks:
    """Place outcomes of shape (n,) in their ``Distribution``, to read off any level."""
    actual = as_column(y, "y", len(predicted))
    return Ranks(predicted.prob_below(actual), predicted.prob_above(actual))


def coverage(y: ArrayLike, predicted: HasProbabilities, level: float = 0.9) -> Floats:
    """Return, for each row, whether the central band of ``level`` held the outcome.

    The mean of the result, of shape (n,), is ``level`` for a calibrated model. See
    :class:`Ranks` for how an outcome on the edge of the band counts.
    """
    return ranks(y, predicted).covered(level)
