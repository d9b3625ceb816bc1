"""Actual values beside their predictions, and each row's scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import special

from tailwise import scores
from tailwise.arrays import Floats, Ints
from tailwise.checks import as_weights
from tailwise.distribution import Distribution
from tailwise.scores.gains import margin
from tailwise.scores.segments import ratio, weighted_quantile
from tailwise.verdicts.quantiles import Quantiles

BANDS = (0.5, 0.8, 0.9, 0.95, 0.99)
UPPER_LEVELS = (0.9, 0.95, 0.99, 0.999)
_LARGEST_USUAL_COUNT = 20  # Beside zeros, larger whole numbers are rounded amounts.
_LEAST_PIT = 1e-6  # An outcome outside the support still gets a finite normal score.


@dataclass(frozen=True)
class Outcomes:
    """The n rows that a model is judged on. It must not have learned from them.

    Attributes
    ----------
    y, point
        The actual values, and the point predictions if there are any.
    distribution, baseline
        The model's predictions, and those of the baseline it should beat.
    baseline_point
        By default, the baseline's mean.
    weights, exposure
        Each row's weight in every figure; and what its value is proportional to.
    clusters, time
        Which rows may err together, as :func:`tailwise.scores.gain` takes them.
    scale
        Errors are measured in units of this, so that large series do not drown small ones.
    threshold
        Values above it, in units of ``scale``, are extreme. By default, the 85th percentile.
    parts
        Ways to split the rows, such as ``"groups"``. Each part gets figures of its own.
    deviance_power
        The power of the Tweedie deviance that judges both means too. See ``against``.
    point_is_mean
        False for a median, whose total and slope need not match the actual ones.
    latest
        The latest of some dated rows, predicted by a second fit on the earlier ones.
    """

    y: Floats
    point: Floats | None
    distribution: Distribution | Quantiles | None = None
    baseline: Distribution | Quantiles | None = None
    baseline_point: Floats | None = None
    weights: Floats | None = None
    exposure: Floats | None = None
    clusters: ArrayLike | None = None
    time: ArrayLike | None = None
    scale: Floats | None = None
    threshold: float | None = None
    parts: Mapping[str, pl.Series] = field(default_factory=dict)
    deviance_power: float | None = None
    point_is_mean: bool = True
    latest: "Outcomes | None" = None

    def against(self, baseline: Floats) -> "Outcomes":
        """Return these rows beside another model's means, such as a tariff's.

        Means above zero, of a target that never is negative, are also judged by deviance: the
        gamma's where the target has no zeros, Poisson's for counts, and Tweedie's for amounts.
        """
        power, sized = None, slice(None) if self.exposure is None else self.exposure > 0
        y, point = self.y[sized], None if self.point is None else self.point[sized]
        are_prices = point is not None and min(point.min(), baseline[sized].min()) > 0
        if are_prices and self.point_is_mean and y.min() >= 0 and y.any():
            is_count = (y == y.round()).all() and np.median(y[y > 0]) <= _LARGEST_USUAL_COUNT
            power = 2.0 if y.all() else 1.0 if is_count else 1.5
        return replace(self, baseline=None, baseline_point=baseline, deviance_power=power)

    @property
    def has_whole_distribution(self) -> bool:
        """Whether every level can be judged, and not only a few given ones."""
        return isinstance(self.distribution, Distribution)

    def levels(self) -> tuple[float, ...]:
        """Return the levels at which quantiles are scored."""
        if isinstance(self.distribution, Quantiles):
            return tuple(self.distribution.levels.tolist())
        return () if self.distribution is None else scores.LEVELS

    def bands(self) -> tuple[float, ...]:
        """Return the central bands that can be judged."""
        if isinstance(given := self.distribution, Quantiles):
            lower = [level for level in self.levels() if level < 0.5 and given.has(1 - level)]
            return tuple(round(1 - 2 * level, 12) for level in reversed(lower))
        return () if given is None else BANDS

    def upper_levels(self) -> tuple[float, ...]:
        """Return the levels at which exceedances are counted."""
        return UPPER_LEVELS if self.has_whole_distribution else self.levels()


@dataclass(frozen=True)
class Scored:
    """Everything known about each row, in units of ``scale``. Any subset can be averaged.

    ``losses`` and ``baseline_losses`` hold whichever apply of ``crps``, ``tail_score``,
    ``mse``, ``mae`` and ``deviance``.
    ``covered`` is by band, and ``exceeded`` by level.
    ``normal_scores`` are the outcomes' PITs as normal deviates: a right model's have variance 1.
    """

    y: Floats
    point: Floats | None
    baseline_point: Floats | None
    weights: Floats
    exposure: Floats
    scale: Floats
    clusters: np.ndarray | None
    time: np.ndarray | None
    losses: dict[str, Floats]
    baseline_losses: dict[str, Floats]
    ranks: scores.Ranks | None
    covered: dict[float, Floats]
    exceeded: dict[float, Floats]
    normal_scores: Floats | None
    distribution: Distribution | None  # Of all the rows: no subset copies it.
    positions: Ints  # Of these rows, among those.
    threshold: float
    point_is_mean: bool

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Scored":
        """Score each row once."""
        y, predicted, n_rows = outcomes.y, outcomes.distribution, len(outcomes.y)
        scale = np.ones(n_rows) if outcomes.scale is None else outcomes.scale
        weights = as_weights(outcomes.weights, n_rows)
        baseline_point, threshold = outcomes.baseline_point, outcomes.threshold
        if baseline_point is None and isinstance(outcomes.baseline, Distribution):
            baseline_point = outcomes.baseline.mean()
        if threshold is None:
            threshold = weighted_quantile(y / scale, scores.EXTREME_LEVEL, weights).item()
        ranks = None if predicted is None else scores.ranks(y, predicted)
        return cls(
            y=y / scale,
            point=None if outcomes.point is None else outcomes.point / scale,
            baseline_point=None if baseline_point is None else baseline_point / scale,
            weights=weights,
            exposure=np.ones(n_rows) if outcomes.exposure is None else outcomes.exposure,
            scale=scale,
            clusters=None if outcomes.clusters is None else np.asarray(outcomes.clusters),
            time=None if outcomes.time is None else np.asarray(outcomes.time),
            losses=_losses(outcomes, outcomes.point, predicted, scale),
            baseline_losses=_losses(outcomes, baseline_point, outcomes.baseline, scale),
            ranks=ranks,
            covered={band: ranks.covered(band) for band in outcomes.bands() if ranks},
            exceeded={level: ranks.exceeded(level) for level in outcomes.upper_levels() if ranks},
            normal_scores=_normal_scores(ranks)
            if ranks and outcomes.has_whole_distribution
            else None,
            distribution=predicted if isinstance(predicted, Distribution) else None,
            positions=np.arange(n_rows),
            threshold=threshold,
            point_is_mean=outcomes.point is not None and outcomes.point_is_mean,
        )

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Scored":
        def take(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: column[rows] for key, column in value.items()}
            if isinstance(value, scores.Ranks):
                return scores.Ranks(value.prob_below[rows], value.prob_above[rows])
            return value[rows] if isinstance(value, np.ndarray) else value

        return replace(self, **{f.name: take(getattr(self, f.name)) for f in fields(self)})

    @property
    def is_one_period(self) -> bool:
        """Whether all rows share one time, so that no interval sees the error that they share."""
        return self.time is not None and bool((self.time == self.time[0]).all())

    def mean(self, values: Floats) -> float:
        """Return the weighted mean of one value for each row."""
        return ratio(self.weights @ values, self.weights.sum())

    def margin(self, influence: Floats, level: float = 0.95) -> float:
        """Return half the width of an interval that respects these rows' dependence."""
        if not self.weights.any():
            return np.inf
        return margin(influence, self.weights, clusters=self.clusters, time=self.time, level=level)

    def rate(self, values: Floats) -> Floats:
        """Return ``values`` for each unit of exposure; 0 where there is none."""
        return np.divide(values, self.exposure, out=np.zeros(len(self)), where=self.exposure > 0)


def _normal_scores(ranks: scores.Ranks) -> Floats:
    middle = (ranks.prob_below + 1 - ranks.prob_above) / 2
    return special.ndtri(np.clip(middle, _LEAST_PIT, 1 - _LEAST_PIT))


def _losses(
    outcomes: Outcomes,
    point: Floats | None,
    predicted: Distribution | Quantiles | None,
    scale: Floats,
) -> dict[str, Floats]:
    losses = {}
    if predicted is not None:
        levels = outcomes.levels()
        quantiles = predicted.quantile(levels)
        losses["crps"] = scores.crps(outcomes.y, quantiles, levels) / scale
        if levels[-1] >= scores.TAIL_LEVELS[0]:
            losses["tail_score"] = scores.tail_score(outcomes.y, quantiles, levels) / scale
    if point is not None:
        error = (point - outcomes.y) / scale
        losses |= {"mse": error**2, "mae": np.abs(error)}
        if (power := outcomes.deviance_power) is not None:
            # That of the rates, weighted by exposure, as a GLM has it. Without exposure it is 0.
            exposure = np.ones(len(point)) if outcomes.exposure is None else outcomes.exposure
            sized, losses["deviance"] = exposure > 0, np.zeros(len(point))
            y, mean = (values[sized] / exposure[sized] for values in (outcomes.y, point))
            losses["deviance"][sized] = exposure[sized] * scores.deviance(y, mean, power)
    return losses
