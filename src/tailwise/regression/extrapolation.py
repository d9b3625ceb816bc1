"""Answers for rows that lie outside the training data: later in time, or unlike any row."""

from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats, Floats32
from tailwise.checks import LARGEST
from tailwise.distribution import SCORES, Curve, Distribution
from tailwise.distribution.curve import MEDIAN_KNOT
from tailwise.engine.dataset import Dataset, Model, Rows, TrainingCurve
from tailwise.engine.inputs import InputScaler
from tailwise.engine.tail import TailFit
from tailwise.preprocessing.features import Features
from tailwise.regression.trend import Trend, fit_trend
from tailwise.storage import stored

_MAX_ROWS = 12_000
_ROWS_PER_ZERO = 50  # A target with fewer rows to each zero has its trend read from its mean.
_WINSORISED = 0.995
# A blank or a new label is as well known as a column's mean effect, once this many rows had one.
_PRIOR_ROWS = 10
_MAX_SPANS = 10.0  # A trend is continued for this many times the span of the training data.
_MAX_LOG = float(np.log(LARGEST))


@stored("extrapolation")
@dataclass(frozen=True)
class Extrapolating(Model):
    """A model of the target less its ``trends``, whose bands widen where it has seen nothing.

    The last columns of ``x`` are the trends' times. Levels and variances are those of the target's
    log, or of the target itself if it can be negative.
    """

    model: Model
    is_log: bool
    trends: list[Trend]
    low: Floats32  # Each feature's range in training.
    high: Floats32
    unknown_variances: Floats  # What a blank or a new label adds, for each feature.
    far_variances: Floats  # What lying one unit outside the range adds.
    most_variance: float  # That of the target, which no ignorance of features passes.
    max_spans: float = _MAX_SPANS

    @classmethod
    def of(
        cls, model: Model, data: Dataset, trends: list[Trend], importances: Floats
    ) -> "Extrapolating":
        """A feature's effect has its share of ``importances`` in the variance of the target.

        That is the prior variance of a new label's effect, as in a random-effects model. Past the
        range, the effect goes on at an unknown share of its usual slope, whose mean square is 1/3.
        """
        x, is_log = data.rows.x, is_never_negative(data.y)
        y = (data.y / (1 if data.rows.exposure is None else data.rows.exposure))[
            :: -(-len(x) // _MAX_ROWS)
        ]
        variance = float(np.var(np.log(y[y > 0]) if is_log and y.any() else y))
        effects, is_number = importances * variance, np.array(data.n_categories) == 0
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        spreads = np.where(high > low, high.astype(float) - low, np.inf) / 4
        unknown = effects * _PRIOR_ROWS / (_PRIOR_ROWS + np.isnan(x).sum(axis=0))
        return cls(
            model,
            is_log,
            trends,
            low,
            high,
            unknown,
            is_number * effects / spreads**2 / 3,
            variance,
        )

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.model.curves

    @property
    def tail(self) -> TailFit | None:
        return self.model.tail

    def point(self, rows: Rows) -> Floats | None:
        return self.model.point(detrended(rows, self.trends, self.is_log, self.max_spans))

    def predict(self, rows: Rows) -> Distribution:
        own = detrended(rows, self.trends, self.is_log, self.max_spans)
        beyond = np.fmax(np.fmax(self.low - own.x, own.x - self.high), 0, dtype=float)
        far = np.minimum(beyond**2 @ self.far_variances, self.most_variance)
        novelty = np.minimum(np.isnan(own.x) @ self.unknown_variances + far, self.most_variance)
        # A far-out number is as likely a slip as real, so its doubt leaves the mean where it is.
        shifts = -far / 2 if self.is_log else 0 * far
        return widened(self.model.predict(own), shifts, novelty + self._drift(rows), self.is_log)

    def drift(self, rows: Rows, predicted: Distribution) -> Floats:
        return np.sqrt(self._drift(rows)) * (predicted.mean() if self.is_log else 1)

    def _drift(self, rows: Rows) -> Floats:
        pairs = zip(self.trends, _times(rows, self.trends, self.max_spans), strict=True)
        return sum((trend.variance(times) for trend, times in pairs), np.zeros(len(rows)))


def fit_trends(data: Dataset, times: Floats32, features: Features) -> list[Trend | None]:
    """Fit the trend along each column of ``times`` in turn, to what those before it leave."""
    kept = np.arange(0, len(data), -(-len(data) // _MAX_ROWS))
    some, exposure = data[kept], data.rows.exposure
    z, weights = some.y / (1 if exposure is None else exposure[kept]), some.weights
    are_ratios = is_never_negative(data.y) and (z == 0).sum() * _ROWS_PER_ZERO > len(z)
    if not times.shape[1] or not np.ptp(z):
        return [None] * times.shape[1]
    if are_ratios:
        weights = weights * (1 if exposure is None else exposure[kept] / exposure.mean())
        z = np.minimum(z, np.quantile(z[z > 0], _WINSORISED))
        z /= np.average(z, weights=weights)
    elif is_never_negative(data.y):
        z = np.log(np.maximum(z, z[z > 0].min()))
    else:
        z = np.clip(z, *np.quantile(z, [1 - _WINSORISED, _WINSORISED]))
    inputs, x = InputScaler.fit(replace(some, y=(z - z.mean()) / (z.std() or 1)))
    trends, is_other = [], np.ones(x.shape[1], bool)
    for clock, own in zip(features.clocks, times[kept].T.astype(float), strict=True):
        is_other &= inputs.sources != features.slots[clock.name][0]
        known = ~np.isnan(own)
        trend = fit_trend(
            own[known], z[known], x[known][:, is_other], weights[known], clock.year, are_ratios
        )
        if trend:
            z = z * np.exp(-trend.level(own)) if are_ratios else z - trend.level(own)
        trends.append(trend)
    return trends


def detrended(rows: Rows, trends: list[Trend], is_log: bool, max_spans: float = _MAX_SPANS) -> Rows:
    """Take the times out of ``x``, and give each row its level as a scale or an offset."""
    pairs = zip(trends, _times(rows, trends, max_spans), strict=True)
    levels = [trend.level(times) for trend, times in pairs if trend.levels.any()]
    rows = replace(rows, x=rows.x[:, : rows.x.shape[1] - len(trends)])
    if not levels:
        return rows
    level = np.sum(levels, axis=0)
    if is_log:
        return replace(rows, scale=np.exp(level))
    return replace(rows, offset=level * (1 if rows.exposure is None else rows.exposure))


def widened(
    predicted: Distribution, means: Floats, variances: Floats, is_log: bool
) -> Distribution:
    """Add a normal error to each row's outcome, or to its log, within the same support.

    Each quantile's distance from the median and the error's add in squares, which is exact for a
    normal or a lognormal outcome.
    """
    if not (rows := np.flatnonzero(variances)).size:
        return predicted
    curve = predicted[rows].curve
    knots = np.log(np.maximum(curve.values, np.finfo(float).tiny)) if is_log else curve.values
    median = knots[:, [MEDIAN_KNOT]]
    knots = (
        median
        + means[rows, None]
        + np.sign(SCORES) * np.sqrt((knots - median) ** 2 + variances[rows, None] * SCORES**2)
    )
    knots = np.exp(knots.clip(max=_MAX_LOG)) * (curve.values > 0) if is_log else knots
    shapes = curve.low.xi, curve.high.xi
    wider = Curve.through(knots, -curve.low.bound, curve.high.bound, shapes=shapes)
    changed = replace(predicted[rows], curve=replace(curve, **vars(wider)))
    places = np.arange(len(predicted))
    places[rows] = len(predicted) + np.arange(len(rows))
    return Distribution.concatenate([predicted, changed])[places]


def is_never_negative(y: Floats) -> bool:
    """Say whether a target's errors are relative."""
    return bool(y.min() >= 0)


def _times(rows: Rows, trends: list[Trend], max_spans: float) -> Floats:
    return rows.x[:, rows.x.shape[1] - len(trends) :].T.astype(float).clip(max=max_spans)
