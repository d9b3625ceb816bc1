"""The chance that a step is not zero, for slow movers and for items that die.

Each setting is a discounted beta-Bernoulli filter (Harvey and Fernandes, 1989) that reverts to the
panel's rate::

    chance = (strength * rate + discounted hits) / (strength + discounted steps)

A strong prior pools the rate over the panel, and a weak one with a short memory lets a dead item
go to zero. A setting with a lag reads only the same place in the season, such as closed Sundays.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.forecasting.structure import mixing
from tailwise.storage import stored

_DISCOUNTS, _STRENGTHS = (1.0, 0.99, 0.96, 0.9, 0.75), (1.0, 6.0, 40.0, 3000.0)
_WEAK = 0.01
_N_CHOSEN = 7
_LEAST_CHANCE = 1e-9  # Keeps the likelihood of a surprise finite.


@stored("panel/structure/occurrence")
@dataclass(frozen=True)
class Occurrence:
    """K settings, with their prior weights."""

    rate: float
    lags: Ints
    discounts: Floats
    strengths: Floats
    weights: Floats
    memory: int = 120  # The steps over which log-likelihoods are forgotten.

    @classmethod
    def fit(cls, hits: Floats, rate: float, season: int) -> "Occurrence":
        """Learn from ``hits``, (T, n): 1 for a value other than zero, and NaN where missing."""
        # The first three are always kept, so that a later history may change its habits.
        settings = [(1, 0.7, _WEAK), (1, 1.0, _WEAK), (season, 0.85, _WEAK)]
        settings += [(1, *pair) for pair in product(_DISCOUNTS, _STRENGTHS)]
        settings += [(1, 0.93, _WEAK), (season, 1.0, 1.0), (season, 0.9, 2.0)]
        lags, discounts, strengths = np.array(settings).T
        lags = lags.astype(np.int64)
        every = cls(rate, lags, discounts, strengths, np.ones(len(lags)))
        cases = mixing.by_spell(every._filter(hits)[1], every.memory)
        chosen, weights = mixing.choose(cases, _N_CHOSEN, np.arange(3), prior_cases=1)
        return cls(rate, lags[chosen], discounts[chosen], strengths[chosen], weights)

    def chances(self, hits: Floats, steps: Ints, rows: Ints, ahead: Ints) -> Floats:
        """Return the chances, (n, S), at ``ahead`` of the origins ``hits[steps, rows]``."""
        found = np.ones(ahead.shape)
        is_mixed = (hits == 0).any(axis=0)
        if not (asked := is_mixed[rows]).any():
            return found
        steps, rows = steps[asked], (is_mixed.cumsum() - 1)[rows[asked]]
        after, log_likelihoods = self._filter(hits[:, is_mixed])
        evidence = mixing.evidence(log_likelihoods, self.memory)[steps, rows]
        weights = special.softmax(evidence + np.log(self.weights), axis=1)
        latest = steps[:, None, None] - (-ahead[asked, :, None] % self.lags)
        each = after[np.maximum(latest, 0), rows[:, None, None], np.arange(len(self.lags))]
        mixed = (np.where(latest < 0, self.rate, each) @ weights[:, :, None])[..., 0]
        # Until its first zero, a series is taken to have none.
        has_zero = np.logical_or.accumulate(hits[:, is_mixed] == 0)[steps, rows]
        found[asked] = np.where(has_zero[:, None], mixed, 1)
        return found

    def _filter(self, hits: Floats) -> tuple[Floats, Floats]:
        """Return each setting's chance after each step, and that step's log-likelihood."""
        seen = ~np.isnan(hits)
        counts = np.stack([hits == 1, seen], axis=2).astype(float)
        after = np.empty((*hits.shape, len(self.lags)))
        before = np.full_like(after, self.rate)
        settings = zip(self.lags, self.discounts, self.strengths, strict=True)
        for k, (lag, discount, strength) in enumerate(settings):
            cycles = np.pad(counts, ((0, -len(counts) % lag), (0, 0), (0, 0)))
            sums = mixing.discounted_sums(cycles.reshape(len(cycles) // lag, -1), discount)
            n_hits, n_steps = np.moveaxis(sums.reshape(cycles.shape)[: len(hits)], 2, 0)
            after[..., k] = (strength * self.rate + n_hits) / (strength + n_steps)
            before[lag:, :, k] = after[:-lag, :, k]
        likelihoods = np.where(counts[..., :1] > 0, before, 1 - before)
        return after, np.log(np.maximum(likelihoods, _LEAST_CHANCE)) * seen[..., None]
