"""How exposure divides between the chance of a claim and the size of what is claimed."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from tailwise.arrays import Bools, Floats
from tailwise.storage import stored

_MAX_ROWS = 10_000
_SUREST = 30.0  # In log odds. Past it, a zero is too unlikely to tell from impossible.


@stored("exposure")
@dataclass(frozen=True)
class Exposure:
    """The odds of an outcome other than zero, as those of one event or more.

    Events are negative binomial, so ``P(zero) = (1 + dispersion * m) ** (-1 / dispersion)``, where
    their mean ``m`` is ``rate * exposure / reference``. The size of an outcome makes up the rest of
    the mean: nearly nothing for a rare risk, and all of it where the target is never zero.
    """

    reference: float  # The exposure of the row that a random unit of exposure is in.
    rate: float | None = None  # None where the target is never zero.
    dispersion: float = 1.0
    surest: float = _SUREST

    @classmethod
    def fit(cls, exposure: Floats, is_zero: Bools, weights: Floats) -> "Exposure":
        """Maximise the likelihood of the zeros, under an exponential prior on the dispersion."""
        reference = float(np.average(exposure, weights=weights * exposure))
        if is_zero.all() or not is_zero.any():
            return cls(reference)
        some = slice(None, None, -(-len(exposure) // _MAX_ROWS))

        def cost(logs: Floats) -> float:
            odds = cls(reference, *np.exp(logs)).log_odds(exposure[some])
            return weights[some] @ np.logaddexp(0, np.where(is_zero[some], odds, -odds)) + np.exp(
                logs[1]
            )

        start = np.log(-np.log(np.average(is_zero, weights=weights)))
        best = optimize.minimize(cost, [start, -1], bounds=[(-30, 30), (-7, 3)], tol=1e-6)
        return cls(reference, *np.exp(best.x).tolist())

    def log_odds(self, exposure: Floats) -> Floats:
        """Return the log odds of an outcome other than zero, knowing only the exposure."""
        if self.rate is None:
            return np.full(len(exposure), self.surest)
        depth = np.log1p(self.dispersion * self.rate * exposure / self.reference) / self.dispersion
        return np.log(np.expm1(np.minimum(depth, self.surest)))

    def size_factors(self, exposure: Floats, added: Floats) -> Floats:
        """Return the factor on an outcome's size that keeps the mean proportional to exposure.

        ``added`` is what the features add to each row's log odds.
        """
        own, usual = (self.log_odds(e) + added for e in (exposure, np.array([self.reference])))
        return exposure / self.reference * np.exp(special.log_expit(usual) - special.log_expit(own))
