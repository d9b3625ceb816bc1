"""The default model: trees guess, shape networks give distributions, and these are blended."""

from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats, Floats32
from tailwise.distribution import SCORES, Distribution, rowwise
from tailwise.models.base import Fitted, Rows, Sample, Settings, TrainingCurve
from tailwise.models.blend import blend_weights
from tailwise.models.calibration import Calibration
from tailwise.models.centre import Centre, Guess
from tailwise.models.inputs import NetInputs
from tailwise.models.shape import Design, Examples, Shape
from tailwise.models.transform import Transform
from tailwise.models.trees import Boosting
from tailwise.models.units import Units
from tailwise.storage import stored

_MAX_HELD_OUT_ROWS = 20_000


@dataclass(frozen=True)
class Plan:
    boosting: Boosting | None
    designs: tuple[Design, ...]


@stored
@dataclass(frozen=True)
class Reader:
    """Turns rows, and the trees' guess at them, into what a shape network takes."""

    units: Units
    transform: Transform
    inputs: NetInputs
    line: tuple[float, float]  # From the guess to the target, both transformed.
    guess_moments: tuple[float, float]

    def read(self, rows: Rows, x: Floats32, guess: Guess, anchored: bool):
        logits = self.units.first_logits(rows)
        if not anchored:
            return x, np.zeros(len(x)), logits
        size = self.transform.forward(guess.size)
        logits[:, :1] -= guess.log_odds[:, None]
        mean, std = self.guess_moments
        x = np.column_stack([(size - mean) / std, guess.log_odds / 2, x]).astype(np.float32)
        return x, self.line[0] + self.line[1] * size, logits


@stored
@dataclass(frozen=True)
class Stack:
    centre: Centre | None
    reader: Reader
    shapes: list[Shape]
    anchored: list[bool]
    shares: Floats
    calibration: Calibration

    @property
    def curves(self) -> list[TrainingCurve]:
        return [shape.curve for shape in self.shapes]

    def point(self, rows: Rows) -> None:
        return None

    def predict(self, rows: Rows) -> Distribution:
        blocks = rowwise.blocks(len(rows), len(SCORES))
        return Distribution.concatenate([self._predict(rows[block]) for block in blocks])

    def parts(self, rows):
        guess = self.centre.guess(rows.x) if self.centre else _own_guess(rows, self.reader.units)
        x = self.reader.inputs.encode(rows.x if self.centre else rows.x[:, :0].astype(np.float32))
        parts = [
            shape.predict(*self.reader.read(rows, x, guess, anchored))
            for shape, anchored in zip(self.shapes, self.anchored, strict=True)
        ]
        return [(knots.mean(axis=0), probs.mean(axis=0)) for knots, probs in parts]

    def _predict(self, rows: Rows) -> Distribution:
        return self.finish(rows, *_blend(self.parts(rows), self.shares))

    def finish(self, rows: Rows, knots: Floats, atom_probs: Floats) -> Distribution:
        knots = self.reader.transform.inverse(self.calibration.apply(knots))
        return self.reader.units.distribution(rows, knots, atom_probs)


def _own_guess(rows: Rows, units: Units) -> Guess:
    return Guess(units.reduce(rows, rows.x[:, 0]), np.zeros(len(rows)))


def _blend(parts, shares):
    knots, probs = (
        sum(share * p for share, p in zip(shares, kind, strict=True))
        for kind in zip(*parts, strict=True)
    )
    return knots, probs


def fit_stack(sample: Sample, settings: Settings, plan: Plan) -> Fitted:
    units = Units.of(sample)
    classes, rows = units.support.classify(sample.y), sample.rows
    body = classes == 0
    centre, guess = (
        Centre.fit(sample, units, plan.boosting, settings)
        if plan.boosting
        else (None, _own_guess(rows, units))
    )
    y = units.reduce(rows, units.support.smear(sample.y, settings.rng(3)))
    transform = Transform.likeliest(y[body], guess.size[body])
    target, size = transform.forward(y), transform.forward(guess.size)
    inputs, x = NetInputs.fit(
        replace(sample, y=target)
        if centre
        else replace(sample, y=target, rows=Rows(rows.x[:, :0].astype(np.float32)), n_categories=())
    )
    reader = Reader(
        units,
        transform,
        inputs,
        _line(size[body], target[body], sample.weights[body]),
        (float(size.mean()), max(float(size.std()), 0.1)),
    )
    scored = np.sort(settings.rng(4).permutation(len(sample))[:_MAX_HELD_OUT_ROWS])
    shapes, parts = [], []
    for design in plan.designs:
        read = reader.read(rows, x, guess, design.anchored)
        weights = sample.weights * _emphasis(transform, size, design.emphasis)
        data = Examples(*read, target, classes, weights, sample.folds)
        n_numbers = len(inputs.sizes) + 2 * design.anchored
        shapes.append(Shape.fit(data, n_numbers, design, settings))
        parts.append(_held_out(shapes[-1], [part[scored] for part in read], sample.folds[scored]))
    judged = body[scored]
    outcomes, weights = target[scored][judged], sample.weights[scored][judged]
    shares = blend_weights([knots[judged] for knots, _ in parts], outcomes, weights, transform)
    knots, probs = _blend(parts, shares)
    calibration = Calibration.fit(knots[judged], outcomes, weights)
    model = Stack(
        centre, reader, shapes, [design.anchored for design in plan.designs], shares, calibration
    )
    global LAST
    LAST = parts, scored, judged, outcomes, weights
    return Fitted(model, model.finish(rows[scored], knots, probs), scored)


def _emphasis(transform, size, power):
    slope = np.cosh(size * transform.std + transform.mean) ** power
    return slope / slope.mean()


def _line(guess: Floats, target: Floats, weights: Floats) -> tuple[float, float]:
    """Regress the target on the guess. Guesses that are mostly noise get a slope near zero."""
    mean, level = np.average(guess, weights=weights), np.average(target, weights=weights)
    spread = weights @ (guess - mean) ** 2
    slope = np.clip(weights @ ((guess - mean) * (target - level)) / spread, 0, 1.2) if spread else 0
    return float(level - slope * mean), float(slope)


def _held_out(shape: Shape, read, folds) -> tuple[Floats, Floats]:
    knots, probs = np.empty((len(folds), len(SCORES))), np.empty(read[2].shape)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        for block in rowwise.blocks(len(held), len(SCORES)):
            rows = held[block]
            knots[rows], probs[rows] = (
                p[0] for p in shape.predict(*(part[rows] for part in read), member=fold)
            )
    return knots, probs
