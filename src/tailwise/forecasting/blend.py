"""A forecast's members, through the pipeline."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import cast

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution
from tailwise.engine.blend import blend_weights
from tailwise.engine.dataset import Model, Rows, Settings, TrainingCurve
from tailwise.engine.members import Observed, Predictions, QuantileMembers
from tailwise.engine.pipeline import Pipeline
from tailwise.engine.support import Support
from tailwise.forecasting.baselines import Baseline, TrustedBaseline
from tailwise.forecasting.examples import Amount, Examples
from tailwise.forecasting.members import LEVELS, MEDIAN, PRIOR, Member, SimpleBlend
from tailwise.forecasting.network import fit_network
from tailwise.forecasting.windows import WindowRows
from tailwise.storage import stored

_N_CHECKED_ROWS = 12_000
_PRIOR_WIDTH = 1.2  # Errors within a window understate those after it.
# The Dirichlet prior on the weights of the network, the simple blend and each baseline.
_NETWORK_PRIOR, _SIMPLE_PRIOR, _BASELINE_PRIOR = 1.2, 0.9, 0.005
# With under three cycles of history, the network has met each turn of the season once at most,
# and no backtest can check it there. Seasonal naive then gets this weight.
_UNTESTED_WEIGHT = 0.4
_ROUNDING = 1e-10  # A smaller share of a constant series' size is no spread at all.


@stored("panel/blend")
@dataclass(frozen=True)
class Blend(Model):
    """Members and their pipeline. A baseline is a blend of one."""

    members: list[Member]
    pipeline: Pipeline

    @property
    def curves(self) -> list[TrainingCurve]:
        return [curve for member in self.members for curve in member.curves]

    @property
    def weights(self) -> dict[str, float]:
        return dict(
            zip((m.name for m in self.members), self.pipeline.weights.tolist(), strict=True)
        )

    def predict(self, rows: Rows) -> Distribution:
        used = self.pipeline.weights > 0
        pipeline = replace(self.pipeline, weights=self.pipeline.weights[used])
        return pipeline.predict(
            _predictions(list(compress(self.members, used)), cast(WindowRows, rows))
        )

    def point(self, rows: Rows) -> Floats | None:
        if not isinstance(only := self.members[0], Baseline):
            return None
        return np.maximum(
            only.point(cast(WindowRows, rows).windows).ravel(), cast(Floats, rows.lower)
        )


@dataclass(frozen=True)
class HeldOutSteps:
    """Windows to be answered out of fold, and the outcomes of the steps that have one."""

    rows: WindowRows
    seen: Ints
    observed: Observed

    @classmethod
    def of(
        cls, examples: Examples, amount: Amount, support: Support, rng: np.random.Generator
    ) -> "HeldOutSteps":
        waits = rng.standard_exponential(len(examples)) / examples.relevance[:, 0]
        examples = examples[np.argsort(waits)[: _N_CHECKED_ROWS // examples.y.shape[1]]]
        y = examples.y.ravel()
        seen = np.flatnonzero(np.isfinite(y))
        weights = np.broadcast_to(examples.relevance, examples.y.shape).ravel()[seen]
        sizes = np.broadcast_to(examples.sizes, examples.y.shape).ravel()[seen]
        # The steps of one horizon share their errors: h of them count as the root of h.
        n_independent = amount.n_horizons * np.sqrt(examples.windows.ahead.max())
        observed = Observed(
            y[seen], weights, sizes, max(len(seen) / n_independent, 1), keeps_median=True
        )
        return cls(WindowRows.of(examples.windows, support, examples.folds), seen, observed)

    def predictions(self, members: list[Member]) -> Predictions:
        return _predictions(members, self.rows)[self.seen]


def blend_of(
    members: list[Member],
    held_out: HeldOutSteps | None,
    support: Support,
    settings: Settings,
    prior: Floats | None = None,
) -> Blend:
    """Fit the pipeline of ``members``. With nothing held out, there must be only one."""
    if held_out is None:
        return Blend(members, Pipeline.identity(support))
    predicted = held_out.predictions(members)
    return Blend(
        members, Pipeline.fit(predicted, held_out.observed, support, settings.rng(5), prior)
    )


def fit_blend(
    examples: Examples | None,
    held_out: HeldOutSteps | None,
    amount: Amount,
    baselines: list[Baseline],
    support: Support,
    settings: Settings,
) -> Blend:
    """Train the network, and blend it with the simple forecasts."""
    simple = SimpleBlend(_PRIOR_WIDTH * PRIOR)
    if examples is None or not examples.fills_folds:
        return blend_of([simple], None, support, settings)
    members: list[Member] = [
        fit_network(examples, amount.n_horizons, support, settings),
        simple,
        *(TrustedBaseline(baseline, simple) for baseline in baselines),
    ]
    prior = np.array([_NETWORK_PRIOR, _SIMPLE_PRIOR, *[_BASELINE_PRIOR] * len(baselines)])
    blend = blend_of(members, held_out, support, settings, prior)
    untested = _UNTESTED_WEIGHT * np.clip(3 - amount.n_cycles, 0, 1)
    naive = np.array([member.name == "seasonal_naive" for member in members])
    weights = (1 - untested) * blend.pipeline.weights + untested * naive
    return replace(blend, pipeline=replace(blend.pipeline, weights=weights))


def with_member(blend: Blend, added: Member, held_out: HeldOutSteps | None) -> Blend:
    """Add a member that is too slow for more than a few windows, and weigh it on those."""
    shares = np.array([0.5, 0.5])
    if held_out is not None:
        each = held_out.predictions([*blend.members, added])
        *own, theirs = cast(QuantileMembers, each.members).quantiles
        pair = QuantileMembers(
            LEVELS, np.stack([np.tensordot(blend.pipeline.weights, own, 1), theirs])
        )
        shares = blend_weights(replace(each, members=pair), held_out.observed)
    weights = np.r_[shares[0] * blend.pipeline.weights, shares[1]]
    return Blend([*blend.members, added], replace(blend.pipeline, weights=weights))


def _predictions(members: list[Member], rows: WindowRows) -> Predictions:
    windows = rows.windows
    quantiles = np.stack([member.quantiles(rows) for member in members])
    lowest, highest = windows.extremes.T
    if (flat := np.flatnonzero(lowest == highest)).size:
        # A series that has never moved keeps its value in the middle, and keeps its tails.
        value, own = lowest[flat, None, None], quantiles[:, flat]
        own = np.where(np.abs(own - value) < _ROUNDING * windows.unit[flat, None], value, own)
        own = np.where(LEVELS < 0.5, np.minimum(own, value), np.maximum(own, value))
        own[..., MEDIAN - 2 : MEDIAN + 3] = value
        quantiles[:, flat] = own
    stacked = QuantileMembers(LEVELS, quantiles.reshape(len(members), len(rows), -1))
    return Predictions(stacked, np.log(windows.ahead).ravel(), lower=rows.lower, step=rows.step)
