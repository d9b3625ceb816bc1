"""The last steps of format 1's table models. Their trees and networks convert to today's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import SCORES, Curve, Distribution, rowwise
from tailwise.engine.anchor import Anchor
from tailwise.engine.calibration import chances_of, range_shares
from tailwise.engine.dataset import Model, Rows, TrainingCurve
from tailwise.engine.location import Location, RowEstimates
from tailwise.engine.mixture_network import MixtureNetwork, NetworkInputs
from tailwise.engine.support import Support
from tailwise.format1.rounding import rounded
from tailwise.regression.shared_error import spreads_of
from tailwise.storage import stored

_RARE_SHARE = 0.8  # An event is rare if over this share of the rows have none.
_MAX_LOG = 5.0
_MAX_RATE = 30.0
_SIZE_KNOT = int(np.searchsorted(SCORES, 0.5))
_GAP = 5  # A rise this many times those on both sides of it together.


@stored("format1/units")
@dataclass(frozen=True)
class Units:
    """The support, and Poisson odds of a non-zero outcome about the mean exposure."""

    support: Support
    typical_exposure: float
    atom_logits: Floats

    def exposure_logits(self, rows: Rows) -> Floats:
        """Return what each row's exposure adds to the log odds of a non-zero outcome."""
        is_zero = self.support.atoms == 0
        if rows.exposure is None or not is_zero.any():
            return np.zeros(len(rows))
        odds = np.exp(self.atom_logits)
        rate = np.log((1 + odds.sum()) / odds[is_zero].item())
        rates = np.minimum(rate * rows.exposure / self.typical_exposure, _MAX_RATE)
        return np.log(np.expm1(rates) / np.expm1(rate))

    def exposure_inputs(self, rows: Rows) -> list[Floats]:
        """Return the log exposure for a network to read, where a scale cannot stand for it.

        That is so for small counts of frequent events, each of which is a point mass.
        """
        odds = np.exp(self.atom_logits)
        is_rare = odds[self.support.atoms == 0].sum() > _RARE_SHARE * (1 + odds.sum())
        if rows.exposure is None or len(odds) < 2 or is_rare:
            return []
        return [np.clip(np.log(rows.exposure / self.typical_exposure), -_MAX_LOG, _MAX_LOG)]

    def first_logits(self, rows: Rows) -> Floats:
        """Return the atoms' log odds, (n, atoms), knowing only each row's exposure."""
        return self.atom_logits - np.outer(self.exposure_logits(rows), self.support.atoms == 0)

    def first_chances(self, rows: Rows) -> Floats:
        odds = np.exp(self.first_logits(rows))
        return odds / (1 + odds.sum(axis=1, keepdims=True))

    def reduce(self, rows: Rows, y: Floats) -> Floats:
        """Take each row's offset, scale and exposure out of ``y``."""
        offset, scale = self._frame(rows, self.first_chances(rows))
        return (y - offset) / scale

    def distribution(self, rows: Rows, knots: Floats, atom_probs: Floats) -> Distribution:
        """Put them back into the body's reduced ``knots``, and add the atoms."""
        offset, scale = self._frame(rows, atom_probs)
        support = self.support
        curve = Curve.through(
            knots * scale[:, None] + offset[:, None], support.lower, support.upper
        )
        if support.step:
            curve = rounded(curve, support.step, support.origin)
        return Distribution(curve, np.tile(support.atoms, (len(knots), 1)), atom_probs)

    def _frame(self, rows: Rows, atom_probs: Floats) -> tuple[Floats, Floats]:
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        scale = np.ones(len(rows)) if rows.scale is None else rows.scale
        if rows.exposure is not None:
            zero = atom_probs @ (self.support.atoms == 0)
            likelier = 1 - zero + zero * np.exp(self.exposure_logits(rows))
            scale = scale * rows.exposure / self.typical_exposure / likelier
        return offset, scale


@stored("format1/calibration")
@dataclass(frozen=True)
class KnotCalibration:
    """For low, middle and high predictions, the score at which to read the knots."""

    centres: Floats
    scores: Floats

    def apply(self, knots: Floats) -> Floats:
        """Return the calibrated knots. Past the end knots, the last segment continues."""
        places = range_shares(knots[:, _SIZE_KNOT], self.centres) @ self._places
        segments = np.clip(places, 0, len(SCORES) - 2).astype(np.intp)
        along, cells = places - segments, segments + len(SCORES) * np.arange(len(knots))[:, None]
        rises = np.diff(knots, axis=1, append=knots[:, -1:])
        # A knot does not move into the empty gap between two modes, but to its nearer side.
        is_gap = np.zeros(knots.shape, bool)
        is_gap[:, 1:-2] = rises[:, 1:-2] > _GAP * (rises[:, :-3] + rises[:, 2:-1])
        if is_gap.any():
            along = np.where(is_gap.take(cells), along.round(), along)
        return np.maximum.accumulate(knots.take(cells) + along * rises.take(cells), axis=1)

    @cached_property
    def _places(self) -> Floats:
        """Where each score lies among the knots, counted in knots."""
        segments = np.clip(np.searchsorted(SCORES, self.scores) - 1, 0, len(SCORES) - 2)
        return segments + (self.scores - SCORES[segments]) / np.diff(SCORES)[segments]


@stored("format1/constant")
@dataclass(frozen=True)
class UncalibratedConstant(Model):
    units: Units
    knots: Floats

    def predict(self, rows: Rows) -> Distribution:
        knots = np.broadcast_to(self.knots, (len(rows), len(SCORES)))
        return self.units.distribution(rows, knots, self.units.first_chances(rows))


@stored("format1/table")
@dataclass(frozen=True)
class Stack(Model):
    """Trees, networks, their weights, and calibration."""

    units: Units
    location: Location | None
    anchor: Anchor
    networks: list[MixtureNetwork]
    shares: Floats
    calibration: KnotCalibration
    atom_odds: Floats

    @property
    def curves(self) -> list[TrainingCurve]:
        return [network.ensemble.curve for network in self.networks]

    def predict(self, rows: Rows) -> Distribution:
        blocks = rowwise.blocks(len(rows), len(SCORES))
        return Distribution.concatenate([self._predict(rows[block]) for block in blocks])

    def _predict(self, rows: Rows) -> Distribution:
        units, zeros = self.units, np.zeros(len(rows))
        if self.location:
            estimate = self.location.predict(rows.x)
        else:
            nothing = np.empty((len(rows), 0), np.float32)
            estimate = RowEstimates(units.reduce(rows, rows.x[:, 0].astype(float)), zeros, nothing)
        logits = units.first_logits(rows)
        logits[:, :1] -= estimate.log_odds[:, None]
        anchored = self.anchor.start(estimate, logits, units.exposure_inputs(rows))
        free = NetworkInputs(estimate.inputs, zeros, units.first_logits(rows))
        parts = [net.predict(anchored if net.anchored else free) for net in self.networks]
        knots = np.tensordot(self.shares, [part.at(SCORES[None]) for part in parts], 1)
        probs = np.tensordot(self.shares, [chances_of(part.atom_logits) for part in parts], 1)
        odds = probs * self.atom_odds
        chances = odds / (1 + (odds - probs).sum(axis=1, keepdims=True))
        knots = self.anchor.transform.inverse(self.calibration.apply(knots))
        return units.distribution(rows, knots, chances)


@stored("format1/drift")
@dataclass(frozen=True)
class Drifting(Model):
    """A model whose rows share a drift, which grows as a random walk. Time is the last feature."""

    model: Model
    variance: float  # In units of each row's spread.

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.model.curves

    def point(self, rows: Rows) -> Floats | None:
        return self.model.point(replace(rows, x=rows.x[:, :-1]))

    def predict(self, rows: Rows) -> Distribution:
        return self.model.predict(replace(rows, x=rows.x[:, :-1]))

    def drift(self, rows: Rows, predicted: Distribution) -> Floats:
        return spreads_of(predicted) * np.sqrt(self.variance * np.fmax(rows.x[:, -1], 1))


@stored("format1/widened")
@dataclass(frozen=True)
class Widened(Model):
    """A model whose curves are stretched about their means, for drift."""

    model: Model
    widening: float

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.model.curves

    def point(self, rows: Rows) -> Floats | None:
        return self.model.point(rows)

    def predict(self, rows: Rows) -> Distribution:
        predicted = self.model.predict(rows)
        curve = predicted.curve
        mean = curve.mean()[:, None]
        knots = mean + self.widening * (curve.values - mean)
        return replace(predicted, curve=Curve.through(knots, -curve.low.bound, curve.high.bound))
