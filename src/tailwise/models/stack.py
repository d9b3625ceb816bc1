"""The default model: trees guess, shape networks give distributions, and these are blended."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES, Curve, Distribution, rowwise
from tailwise.models.balance import balance
from tailwise.models.base import Fitted, Rows, Sample, Settings, TrainingCurve
from tailwise.models.blend import blend_weights
from tailwise.models.calibration import Calibration
from tailwise.models.centre import Centre, Guess
from tailwise.models.shape import Design, Forecast, Outcomes, Shape, Start
from tailwise.models.transform import Transform
from tailwise.models.trees import Boosting
from tailwise.models.units import Units
from tailwise.storage import stored

_MAX_SLOPE = 1.2
_MIN_GUESS_STD = 0.1  # Guesses that barely differ are not stretched into a signal.
_MIN_ROWS_TO_ADJUST = 50
_ROWS_BALANCED = 2500
_ROWS_COMPARED = 300
_ONE_DEVIATION = np.searchsorted(SCORES, [-1.0, 0.0, 1.0])
# Folds differ this much more on new rows than on rows that they all trained on.
_UNSEEN_FACTOR = 1.5
_MAX_AVERAGED_AWAY = 0.25


@dataclass(frozen=True)
class Plan:
    """The trees and networks to train. Without trees, the one feature is itself the guess."""

    boostings: tuple[Boosting, ...]
    designs: tuple[Design, ...]
    max_judged_rows: int = 6000  # Held-out rows that blend and calibrate.


@stored
@dataclass(frozen=True)
class Reader:
    """Turns rows, and the guess at them, into what a shape network starts from."""

    units: Units
    transform: Transform
    guess_mean: float
    guess_std: float
    level: float  # The transformed target is about level + slope * (guess - guess_mean).
    slope: float

    @classmethod
    def fit(cls, units: Units, y: Floats, guess: Floats, weights: Floats) -> "Reader":
        """Learn from the body's rows. Guesses that are mostly noise get a slope near zero."""
        transform = Transform.likeliest(y, guess)
        pair = np.stack([transform.forward(guess), transform.forward(y)])
        mean, level = np.average(pair, axis=1, weights=weights)
        variance, covariance = np.cov(pair, aweights=weights, ddof=0)[0]
        slope = np.clip(covariance / variance, 0, _MAX_SLOPE) if np.ptp(pair[0]) else 0.0
        return cls(units, transform, mean, max(variance**0.5, _MIN_GUESS_STD), level, slope)

    def read(self, rows: Rows, guess: Guess, anchored: bool) -> Start:
        logits = self.units.first_logits(rows)
        if not anchored:
            return Start(guess.inputs, np.zeros(len(rows)), logits)
        size = self.transform.forward(guess.size) - self.guess_mean
        logits[:, :1] -= guess.log_odds[:, None]
        hints = np.column_stack([size / self.guess_std, guess.log_odds / 2])
        x = np.hstack([hints, guess.inputs], dtype=np.float32)
        return Start(x, self.level + self.slope * size, logits)


@stored
@dataclass(frozen=True)
class Stack:
    """Every stage of the default model, fitted."""

    centre: Centre | None
    reader: Reader
    shapes: list[Shape]
    shares: Floats
    calibration: Calibration

    @property
    def curves(self) -> list[TrainingCurve]:
        return [shape.curve for shape in self.shapes]

    @property
    def importances(self) -> Floats:
        return self.centre.importances if self.centre else np.ones(1)

    def point(self, rows: Rows) -> None:
        return None

    def predict(self, rows: Rows) -> Distribution:
        blocks = rowwise.blocks(len(rows), len(SCORES))
        return Distribution.concatenate([self._predict(rows[block]) for block in blocks])

    def _predict(self, rows: Rows) -> Distribution:
        return self.finish(rows, self.forecast(rows))

    def forecast(self, rows: Rows, member: int | None = None) -> Forecast:
        """Blend the shapes, from one fold's trees and networks or from all."""
        reader = self.reader
        guess = self.centre.guess(rows.x, member) if self.centre else _own_guess(rows, reader.units)
        parts = [s.predict(reader.read(rows, guess, s.anchored), member) for s in self.shapes]
        return _blend(parts, self.shares)

    def finish(self, rows: Rows, forecast: Forecast) -> Distribution:
        """Calibrate a blended forecast, and take it back to the target's units."""
        knots = self.reader.transform.inverse(self.calibration.apply(forecast.knots))
        return self.reader.units.distribution(rows, knots, forecast.atom_probs)


def fit_stack(sample: Sample, settings: Settings, plan: Plan) -> Fitted:
    units, rows = Units.of(sample), sample.rows
    centre, guess = None, _own_guess(rows, units)
    if plan.boostings:
        centre, guess = Centre.fit(sample, units, plan.boostings, settings)
    classes = units.support.classify(sample.y)
    body = classes == 0
    y = units.reduce(rows, units.support.smear(sample.y, settings.rng(3)))
    reader = Reader.fit(units, y[body], guess.size[body], sample.weights[body])
    outcomes = Outcomes(reader.transform.forward(y), classes, sample.weights, sample.folds)
    designs = [design for design in plan.designs if len(sample) in design.row_counts]
    n_members = min(design.n_members or sample.n_folds for design in designs)
    # Where most rows are zero, the rest are all needed to judge the body.
    order = settings.rng(4).permutation(np.flatnonzero(sample.folds < n_members))
    shown, judged = order[: plan.max_judged_rows], order[body[order]][: plan.max_judged_rows]
    held = np.union1d(shown, judged)
    n_flags = centre.hints.inputs.width - len(sample.n_categories) if centre else 0
    shapes, parts = [], []
    for design in designs:
        start = reader.read(rows, guess, design.anchored)
        shapes.append(Shape.fit(start, outcomes, start.x.shape[1] - n_flags, design, settings))
        parts.append(_held_out(shapes[-1], start.take(held), sample.folds[held]))

    at, target, weights = (
        np.searchsorted(held, judged),
        outcomes.target[judged],
        sample.weights[judged],
    )
    shares = blend_weights([part.knots[at] for part in parts], target, weights, reader.transform)
    blended = _blend(parts, shares)
    shapes, shares = list(compress(shapes, shares)), shares[shares > 0]
    knots = blended.knots[at]
    model = Stack(centre, reader, shapes, shares, Calibration.fit(knots, target, weights))
    if len(judged) >= _MIN_ROWS_TO_ADJUST:
        in_total = sample.weights * body * units.exposure_scale(rows)
        model = _balanced(model, rows, knots, judged, y, guess.size, in_total)
    shown = np.sort(shown)
    held_out = model.finish(
        rows[shown], Forecast(*(p[np.searchsorted(held, shown)] for p in blended))
    )
    if len(judged) >= _MIN_ROWS_TO_ADJUST:
        narrowing = _narrowing(model, sample[judged[:_ROWS_COMPARED]])
        model = replace(model, calibration=model.calibration.narrowed(narrowing))
    return Fitted(model, held_out, shown)


def _balanced(
    model: Stack, rows: Rows, knots: Floats, judged: Ints, y: Floats, guess: Floats, weights: Floats
) -> Stack:
    """Hold the body's means, known for the ``judged`` rows, to the mean ``y`` of all rows."""
    knots, judged = knots[:_ROWS_BALANCED], judged[:_ROWS_BALANCED]
    some = rows[judged]
    deviations = guess[judged] - np.average(guess[judged], weights=weights[judged])
    spread = weights[judged] @ deviations**2
    # A regression on the guess, which every row has, carries these rows' mean over to all.
    gap = np.average(guess, weights=weights) - np.average(guess[judged], weights=weights[judged])
    carried = weights[judged] * (
        1 / weights[judged].sum() + deviations * (gap / spread if spread else 0)
    )
    actual = np.average(y, weights=weights)

    def curve_under(calibration: Calibration) -> Curve:
        values = model.reader.transform.inverse(calibration.apply(knots))
        return model.reader.units.reduced_curve(some, values)

    calibration = balance(
        model.calibration, curve_under, weights[judged], lambda means: carried @ means - actual
    )
    return replace(model, calibration=calibration)


def _narrowing(model: Stack, some: Sample) -> float:
    """Return how much smaller the errors of all folds together are than one fold's.

    Calibration sees one fold at a time. Their mean errs less, by their variance about it (Krogh
    and Vedelsby 1995), which is measured here among the folds that trained on the same row.
    """
    n_folds = len(model.centre.size_trees[0].folds) if model.centre else 0
    if n_folds < 3:
        return 1.0
    knots = np.stack([model.forecast(some.rows, fold).knots for fold in range(n_folds)])
    low, middle, high = np.moveaxis(knots[..., _ONE_DEVIATION], -1, 0)
    saw = np.arange(n_folds)[:, None] != some.folds
    variances = middle.var(axis=0, ddof=1, where=saw) * (1 - 1 / n_folds)
    shares = variances / np.maximum(((high - low) ** 2).mean(axis=0) / 4, np.finfo(float).tiny)
    return float(
        np.sqrt(1 - min(_UNSEEN_FACTOR * np.minimum(shares, 1).mean(), _MAX_AVERAGED_AWAY))
    )


def _own_guess(rows: Rows, units: Units) -> Guess:
    nothing = np.empty((len(rows), 0), np.float32)
    return Guess(units.reduce(rows, rows.x[:, 0].astype(float)), np.zeros(len(rows)), nothing)


def _blend(parts: list[Forecast], shares: Floats) -> Forecast:
    if len(parts) == 1:
        return parts[0]
    return Forecast(*(np.tensordot(shares, kind, 1) for kind in zip(*parts, strict=True)))


def _held_out(shape: Shape, start: Start, folds: Ints) -> Forecast:
    """Predict each row with the member that was not trained on it."""
    knots, probs = np.empty((len(folds), len(SCORES))), np.empty(start.atom_logits.shape)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        for block in rowwise.blocks(len(held), len(SCORES)):
            knots[held[block]], probs[held[block]] = shape.predict(start.take(held[block]), fold)
    return Forecast(knots, probs)
