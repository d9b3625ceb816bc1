"""Between the target's own units and those of one row's offset, scale and exposure."""

from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import Curve, Distribution
from tailwise.engine.dataset import Dataset, Rows
from tailwise.engine.support import Support
from tailwise.storage import stored

_RARE_SHARE = 0.8  # An event is rare if over this share of the rows have none.
_MAX_LOG = 5.0
_MAX_RATE = 30.0  # Of events. Past it, a zero is too unlikely to tell from impossible.


@stored("exposure")
@dataclass(frozen=True)
class Units:
    """The target's support, and how exposure divides between a claim's chance and its size.

    The odds of a non-zero outcome grow with exposure as those of a Poisson event do. Its size makes
    up the rest, so that the mean is exactly proportional: nearly nothing for a rare risk, and all
    of it where the target is never zero.
    """

    support: Support
    typical_exposure: float
    atom_logits: Floats  # Each atom's log odds against the body, over all rows.

    @classmethod
    def of(cls, sample: Dataset) -> "Units":
        exposure = sample.rows.exposure
        support = Support.of(sample.y, zero_is_special=exposure is not None)
        masses = np.bincount(support.classify(sample.y), sample.weights)
        typical = 1.0 if exposure is None else np.average(exposure, weights=sample.weights)
        return cls(support, float(typical), np.log(masses[1:] / masses[0]))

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
        return self.support.distribution(knots * scale[:, None] + offset[:, None], atom_probs)

    def reduced_curve(self, rows: Rows, knots: Floats) -> Curve:
        """Return the body's curve, bounded and rounded as the target is, in reduced units."""
        chances = self.first_chances(rows)
        offset, scale = self._frame(rows, chances)
        return self.distribution(rows, knots, chances).curve.scaled(1 / scale, -offset / scale)

    def exposure_scale(self, rows: Rows) -> Floats:
        """Return the factor that exposure puts on the size of each row's outcome."""
        return self._frame(replace(rows, scale=None), self.first_chances(rows))[1]

    def _frame(self, rows: Rows, atom_probs: Floats) -> tuple[Floats, Floats]:
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        scale = np.ones(len(rows)) if rows.scale is None else rows.scale
        if rows.exposure is not None:
            zero = atom_probs @ (self.support.atoms == 0)
            likelier = 1 - zero + zero * np.exp(self.exposure_logits(rows))
            scale = scale * rows.exposure / self.typical_exposure / likelier
        return offset, scale
