"""A forecast's members, through the pipeline."""

from dataclasses import dataclass, field, replace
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
from tailwise.forecasting.baselines import Baseline
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.members import LEVELS, Member, median_place
from tailwise.forecasting.network import fit_network
from tailwise.forecasting.structural import Structural
from tailwise.forecasting.windows import WindowRows
from tailwise.storage import stored

_N_CHECKED_ROWS = 12_000
# Held-out steps have less history behind them than the real ones, and one network in place of
# three. That difference does not average out, so together they count as at most this many rows.
_MOST_WORTH = 2000
# The Dirichlet prior on the weights. It is worth this many band widths of one independent row's
# loss, and gives the network a share that rises with the history, in seasons or horizons.
_PRIOR_WORTH, _NETWORK_SHARES, _BASELINE_PRIOR = 2.0, ((2, 4), (0.4, 0.85)), 0.005
# Where nearly all counts are this small, their excesses fill too few cells to show a Pareto law.
_FEW_STEPS = 2
_LEAST_SHARE = 0.05
_ROUNDING = 1e-10  # A smaller share of a constant series' size is no spread at all.


@stored("panel/blend")
@dataclass(frozen=True)
class Blend(Model):
    """Members and their pipeline. A baseline is a blend of one."""

    members: list[Member]
    pipeline: Pipeline
    levels: Floats = field(default_factory=LEVELS.copy)  # At which the members answer.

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
            _predictions(list(compress(self.members, used)), cast(WindowRows, rows), self.levels)
        )

    def without_last(self) -> "Blend":
        """Return the blend as it was before ``with_member``."""
        own = self.pipeline.weights[:-1]
        own = own / own.sum() if own.any() else np.eye(len(own))[0]
        return Blend(self.members[:-1], replace(self.pipeline, weights=own), self.levels)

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
        cls,
        examples: Examples,
        n_horizons: float,
        support: Support,
        rng: np.random.Generator,
        grid: CovariateGrid | None = None,
    ) -> "HeldOutSteps":
        waits = rng.standard_exponential(len(examples)) / examples.relevance.max(axis=1)
        order = np.argsort(waits)
        examples = examples[
            order[np.isfinite(examples.y[order]).sum(1).cumsum() <= _N_CHECKED_ROWS]
        ]
        y = examples.y.ravel()
        seen = np.flatnonzero(np.isfinite(y))
        weights = examples.relevance.ravel()[seen]
        sizes = np.broadcast_to(examples.sizes, examples.y.shape).ravel()[seen]
        # The steps of one horizon share their errors: h of them count as the root of h.
        n_independent = n_horizons * np.sqrt(examples.windows.ahead.max())
        clustered = _design_effect(examples.scores, examples.relevance, examples.blocks)
        design_effect = max(len(seen) / n_independent, clustered) + len(seen) / _MOST_WORTH
        observed = Observed(y[seen], weights, sizes, design_effect, keeps_median=True)
        rows = WindowRows.of(examples.windows, support, examples.folds)
        return cls(replace(rows, grid=grid, origins=examples.origins), seen, observed)

    def predictions(self, members: list[Member]) -> Predictions:
        return _predictions(members, self.rows, LEVELS)[self.seen]

    def losses(self, members: list[Member]) -> Floats:
        """Return each member's pinball loss by itself, in units of the series' sizes."""
        predicted, observed = self.predictions(members), self.observed
        bounds = (cast(Floats, bound)[:, None] for bound in (predicted.lower, predicted.upper))
        errors = observed.y[:, None] - cast(QuantileMembers, predicted.members).quantiles.clip(
            *bounds
        )
        return (errors * (LEVELS - (errors < 0))).sum(axis=2) @ (
            observed.weights / cast(Floats, observed.sizes)
        )


def _design_effect(scores: Floats, weights: Floats, blocks: Ints) -> float:
    """Return how many times more the blocks of time differ than independent errors would (Kish).

    It is the larger of the figures for the errors' side and for their size, and at least 1.
    """
    is_seen = ~np.isnan(scores)
    labels, blocks = np.unique(blocks[is_seen], return_inverse=True)
    sides, weights, found = np.tanh(scores[is_seen]), weights[is_seen], [1.0]
    for x in (sides, np.abs(sides)) if len(labels) > 1 else ():
        each = weights * (x - np.average(x, weights=weights))
        between = np.square(np.bincount(blocks, each)).sum() * len(labels) / (len(labels) - 1)
        found.append(between / (each @ each or 1))
    return max(found)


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
    observed = held_out.observed
    pipeline = Pipeline.fit(
        held_out.predictions(members), observed, support, settings.rng(5), prior
    )
    if np.quantile(np.abs(observed.y), 0.99) <= _FEW_STEPS * support.step:
        pipeline = replace(pipeline, high=None)
    return Blend(members, pipeline)


def fit_blend(
    examples: Examples | None,
    held_out: HeldOutSteps | None,
    n_horizons: float,
    n_cycles: float,
    baselines: list[Baseline],
    support: Support,
    settings: Settings,
) -> Blend:
    """Train the network, and blend it with the structural model and the simple forecasts."""
    if examples is None or held_out is None:
        return blend_of([Structural.fit(None)], None, support, settings)
    structural = Structural.fit(examples)
    network = fit_network(examples, n_horizons, support, settings)
    members: list[Member] = [network, structural, *baselines]
    losses = held_out.losses(members)
    # A baseline that does worse than the structural model would only add noise (Timmermann, 2006).
    is_kept = np.r_[True, losses[1:] <= losses[1]]
    # The network learns a turn of the season from the turns before it, so it needs a few cycles.
    # Its fixed levels also place the edge of a mass at zero only coarsely.
    zeros = np.mean(examples.y[np.isfinite(examples.y)] == 0)
    share = np.interp(n_cycles, *_NETWORK_SHARES) * max(1 - zeros**2, _LEAST_SHARE) ** 2
    prior = np.r_[_PRIOR_WORTH * np.array([share, 1 - share]), [_BASELINE_PRIOR] * len(baselines)]
    kept = blend_of(list(compress(members, is_kept)), held_out, support, settings, prior[is_kept])
    weights = np.zeros(len(members))
    weights[is_kept] = kept.pipeline.weights
    return Blend(members, replace(kept.pipeline, weights=weights))


def with_member(blend: Blend, added: Member, held_out: HeldOutSteps | None) -> Blend:
    """Add a member that is too slow for more than a few windows, and weigh it on those."""
    shares = np.array([0.5, 0.5])
    if held_out is not None:
        each = held_out.predictions([*blend.members, added])
        *own, theirs = cast(QuantileMembers, each.members).quantiles
        pair = QuantileMembers(
            LEVELS, np.stack([np.tensordot(blend.pipeline.weights, own, 1), theirs])
        )
        shares = blend_weights(
            replace(each, members=pair), held_out.observed, np.full(2, _PRIOR_WORTH / 2)
        )
    weights = np.r_[shares[0] * blend.pipeline.weights, shares[1]]
    return Blend([*blend.members, added], replace(blend.pipeline, weights=weights))


def _predictions(members: list[Member], rows: WindowRows, levels: Floats) -> Predictions:
    windows, median = rows.windows, median_place(levels)
    quantiles = np.stack([member.quantiles(rows) for member in members])
    lowest, highest = windows.extremes.T
    if (flat := np.flatnonzero(lowest == highest)).size:
        # A series that has never moved keeps its value in the middle, and keeps its tails.
        value, own = lowest[flat, None, None], quantiles[:, flat]
        own = np.where(np.abs(own - value) < _ROUNDING * windows.unit[flat, None], value, own)
        own = np.where(levels < 0.5, np.minimum(own, value), np.maximum(own, value))
        own[..., median - 2 : median + 3] = value
        quantiles[:, flat] = own
    stacked = QuantileMembers(levels, quantiles.reshape(len(members), len(rows), -1))
    return Predictions(
        stacked, np.log(windows.ahead).ravel(), lower=rows.lower, upper=rows.upper, step=rows.step
    )
