"""Counts with an exposure: trees learn the rate, and the one member is a negative binomial.

A count's whole law changes with its exposure, from mostly zero to nearly normal, so no scale can
stand for it. The variance is ``(1 + a) * mean + b * mean**2``, which spans the usual NB1 and NB2
(Cameron and Trivedi 1986).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special, stats

from tailwise.arrays import Floats, Floats32
from tailwise.distribution import SCORES, Distribution, rowwise
from tailwise.engine.dataset import Dataset, Fitted, Model, Rows, Settings
from tailwise.engine.members import Predictions, TabulatedKnots
from tailwise.engine.pipeline import Pipeline
from tailwise.engine.stacked_features import StackedFeatures
from tailwise.engine.support import Support
from tailwise.engine.tail import TailFit
from tailwise.engine.trees import POISSON, Boosting, Trees
from tailwise.storage import stored

_LOG_MEANS = np.linspace(-14, 14, 113)  # At which the law is tabulated.
_MAX_ROWS = 20_000


@stored("counts/rate")
@dataclass(frozen=True)
class Rate:
    """The log of the mean count for a unit of exposure."""

    level: float
    stacked: StackedFeatures | None
    trees: list[Trees]

    @classmethod
    def fit(
        cls, data: Dataset, exposure: Floats, boostings: tuple[Boosting, ...], settings: Settings
    ) -> tuple["Rate", Floats]:
        """Also return each row's own, out of fold."""
        level = float(np.log(data.weights @ data.y / (data.weights @ exposure)))
        if not boostings:
            return cls(level, None, []), np.full(len(data), level)
        expected = np.exp(level) * exposure
        # A row's rate is known as well as its expected count is large, until overdispersion rules.
        weights = data.weights * expected / (1 + expected)
        relative = replace(data, y=np.arcsinh(data.y / expected), weights=weights / weights.mean())
        stacked, (raw, *_) = StackedFeatures.fit(relative, np.ones(len(data), bool), settings)
        data = data.with_features(raw)
        fits = [Trees.fit(data, b, settings, POISSON, margin=np.log(expected)) for b in boostings]
        settings.progress("Grew the trees")
        trees, held_out = zip(*fits, strict=True)
        return cls(level, stacked, list(trees)), level + np.mean(held_out, axis=0)

    def predict(self, x: Floats32) -> Floats:
        if self.stacked is None:
            return np.full(len(x), self.level)
        raw = self.stacked.read(x).for_trees
        return self.level + np.mean([trees.predict(raw) for trees in self.trees], axis=0)


@stored("counts/law")
@dataclass(frozen=True)
class NegativeBinomial:
    """At each of ``log_means``, the log odds of a zero and the other counts' log quantiles."""

    log_means: Floats
    zero_logits: Floats
    log_knots: Floats

    @classmethod
    def fit(cls, y: Floats, log_means: Floats, weights: Floats) -> "NegativeBinomial":
        some = slice(None, None, -(-len(y) // _MAX_ROWS))

        def cost(logs: Floats) -> float:
            size, chance = _parameters(np.exp(log_means[some]), *np.exp(logs))
            fit = size * np.log(chance) + y[some] * np.log1p(-chance)
            return -np.average(
                fit - special.betaln(size, y[some] + 1) - np.log(size + y[some]),
                weights=weights[some],
            )

        best = optimize.minimize(
            cost,
            [-3, -3],
            method="Nelder-Mead",
            bounds=[(-9, 9), (-16, 3)],
            options={"xatol": 0.05, "fatol": 1e-6},
        )
        sizes, chances = _parameters(np.exp(_LOG_MEANS), *np.exp(best.x))
        log_zero = sizes * np.log(chances)
        knots = [_positive_knots(*pair) for pair in zip(sizes, chances, strict=True)]
        return cls(_LOG_MEANS, log_zero - np.log(-np.expm1(log_zero)), np.log(knots))

    def predictions(self, log_means: Floats, rows: Rows) -> Predictions:
        within = log_means.clip(self.log_means[0], self.log_means[-1])
        places = np.interp(within, self.log_means, np.arange(len(self.log_means)))
        logits = np.interp(within, self.log_means, self.zero_logits) + within - log_means
        members, scale = (
            TabulatedKnots(self.log_knots, places),
            np.exp(np.maximum(log_means - within, 0)),
        )
        return Predictions(
            members, log_means, _Log(), None, scale, logits[:, None], upper=rows.upper
        )


class _Log:
    """The transform under which the table is interpolated."""

    def forward(self, y: Floats) -> Floats:
        return np.log(y)

    def inverse(self, values: Floats) -> Floats:
        return np.exp(values)


@stored("counts")
@dataclass(frozen=True)
class CountModel(Model):
    rate: Rate
    law: NegativeBinomial
    pipeline: Pipeline

    @property
    def importances(self) -> Floats | None:
        return self.rate.stacked.credit(self.rate.trees) if self.rate.stacked else None

    @property
    def tail(self) -> TailFit | None:
        return self.pipeline.upper_tail

    def predict(self, rows: Rows) -> Distribution:
        log_means = self.rate.predict(rows.x) + np.log(_exposure(rows))
        predicted = self.law.predictions(log_means, rows)
        blocks = rowwise.blocks(len(rows), len(SCORES))
        return Distribution.concatenate([self.pipeline.predict(predicted[b]) for b in blocks])


def holds_counts(data: Dataset) -> bool:
    """Say whether the target counts events over an exposure."""
    return data.rows.exposure is not None and Support.is_of_counts(data.y)


def fit_counts(data: Dataset, settings: Settings, boostings: tuple[Boosting, ...] = ()) -> Fitted:
    """Without ``boostings``, every row has the same rate."""
    exposure = _exposure(data.rows)
    rate, log_rates = Rate.fit(data, exposure, boostings, settings)
    log_means = log_rates + np.log(exposure)
    law = NegativeBinomial.fit(data.y, log_means, data.weights)
    upper = data.y.max() if np.isfinite(Support.of(data.y).upper) else np.inf
    support = Support(np.zeros(1), 1.0, float(upper), 1.0, 0.0)
    predicted = law.predictions(log_means, data.rows)
    pipeline = Pipeline.fit(predicted, data.observed, support, settings.rng(4))
    model = CountModel(rate, law, pipeline)
    return Fitted(model, np.arange(len(data)), lambda rows: pipeline.predict(predicted[rows]))


def _exposure(rows: Rows) -> Floats:
    """Return each row's exposure with its scale, which acts on the rate of a count."""
    assert rows.exposure is not None
    return rows.exposure * (1 if rows.scale is None else rows.scale)


def _parameters(means: Floats, a: float, b: float) -> tuple[Floats, Floats]:
    """Return SciPy's ``n`` and ``p``."""
    extra = a + b * means
    return means / extra, 1 / (1 + extra)


def _positive_knots(size: float, chance: float) -> Floats:
    """Return the knots of a continuous law that, once rounded, is that of the counts above zero."""
    positive = -np.expm1(size * np.log(chance))
    near = stats.nbinom.isf(positive * special.ndtr(-SCORES[::4]), size, chance)
    counts = np.unique(np.maximum(near[:, None] + np.array([-1, 0, 1]), 1))
    shares = special.betainc(counts + 1, size, 1 - chance) / positive
    scores, ends = -special.ndtri(shares.clip(1e-300, 1 - 1e-15)), counts + 0.5
    # Below the first count's upper end, the line goes on straight, so that no kink displaces it.
    slope = (ends[1] - ends[0]) / max(scores[1] - scores[0], 1e-9)
    return np.maximum(
        np.interp(SCORES, scores, ends) + slope * np.minimum(SCORES - scores[0], 0), 1
    )
