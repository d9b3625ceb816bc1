"""The default model: trees guess, shape networks give distributions, and these are blended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import SCORES, Distribution, rowwise
from tailwise.engine.calibration import Calibration
from tailwise.engine.centre import Centre, Guess
from tailwise.engine.dataset import Rows, TrainingCurve
from tailwise.engine.mixture import misfit
from tailwise.engine.shape import Forecast, Shape, Start
from tailwise.engine.transform import Transform
from tailwise.engine.units import Units
from tailwise.storage import stored

_MAX_SLOPE = 1.2
_ROWS_COMPARED = 1000
_CLEAR_GAIN = 0.2  # In the mean log-likelihood.
_MIN_GUESS_STD = 0.1  # Guesses that barely differ are not stretched into a signal.


@stored("anchor")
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
        # Where the guess only shifts weight between far-apart modes, it must not move them.
        some = slice(None, None, -(-len(y) // _ROWS_COMPARED))
        moves, targets = (pair[:, some].T - [mean, level]).T
        anchored, free = (misfit(targets - s * moves, weights[some]) for s in (slope, 0))
        slope = 0.0 if free < anchored - _CLEAR_GAIN else slope
        return cls(units, transform, mean, max(variance**0.5, _MIN_GUESS_STD), level, slope)

    def first_logits(self, rows: Rows, guess: Guess) -> Floats:
        """Return the atoms' log odds against the body, (n, atoms), as the trees see them."""
        logits = self.units.first_logits(rows)
        logits[:, :1] -= guess.log_odds[:, None]
        return logits

    def read(self, rows: Rows, guess: Guess, anchored: bool) -> Start:
        if not anchored:
            return Start(guess.inputs, np.zeros(len(rows)), self.units.first_logits(rows))
        size = self.transform.forward(guess.size) - self.guess_mean
        hints = [size / self.guess_std, guess.log_odds / 2, *self.units.exposure_inputs(rows)]
        x = np.hstack([np.column_stack(hints), guess.inputs], dtype=np.float32)
        return Start(x, self.level + self.slope * size, self.first_logits(rows, guess))


@stored("table")
@dataclass(frozen=True)
class Stack:
    """Every stage of the default model, fitted."""

    centre: Centre | None
    reader: Reader
    shapes: list[Shape]
    shares: Floats
    calibration: Calibration
    atom_odds: Floats  # Factors that hold the atoms' chances to their share of the rows.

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
        guess = self.centre.guess(rows.x, member) if self.centre else own_guess(rows, reader.units)
        parts = [s.predict(reader.read(rows, guess, s.anchored), member) for s in self.shapes]
        return blend(parts, self.shares)

    def finish(self, rows: Rows, forecast: Forecast) -> Distribution:
        """Calibrate a blended forecast, and take it back to the target's units."""
        knots = self.reader.transform.inverse(self.calibration.apply(forecast.knots))
        odds = forecast.atom_probs * self.atom_odds
        chances = odds / (1 + (odds - forecast.atom_probs).sum(axis=1, keepdims=True))
        return self.reader.units.distribution(rows, knots, chances)


def own_guess(rows: Rows, units: Units) -> Guess:
    """Take the one feature as the guess."""
    nothing = np.empty((len(rows), 0), np.float32)
    return Guess(units.reduce(rows, rows.x[:, 0].astype(float)), np.zeros(len(rows)), nothing)


def blend(parts: Sequence[Forecast], shares: Floats) -> Forecast:
    if len(parts) == 1:
        return parts[0]
    return Forecast(*(np.tensordot(shares, kind, 1) for kind in zip(*parts, strict=True)))
