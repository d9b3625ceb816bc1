"""What is known of a row's target before any feature is read: its support, and its exposure."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.engine.dataset import Dataset, Rows
from tailwise.engine.exposure import Exposure
from tailwise.engine.members import Members, Predictions
from tailwise.engine.support import Support
from tailwise.engine.transform import Transform
from tailwise.storage import stored


@stored("target")
@dataclass(frozen=True)
class Target:
    """Members learn the *reduced* target: without a row's offset, scale and exposure."""

    support: Support
    atom_logits: Floats  # Each atom's log odds against the body, over all rows.
    exposure: Exposure | None

    @classmethod
    def of(cls, data: Dataset) -> "Target":
        given = data.rows.exposure
        support = data.support or Support.of(data.y, zero_is_special=given is not None)
        masses = np.bincount(support.classify(data.y), data.weights)
        is_zero = (data.y == 0) & (support.atoms == 0).any()
        exposure = None if given is None else Exposure.fit(given, is_zero, data.weights)
        return cls(support, np.log(masses[1:] / masses[0]), exposure)

    def floor_log_odds(self, rows: Rows) -> Floats:
        """Return what exposure adds to each row's log odds of not being zero."""
        if self.exposure is None or self.exposure.rate is None or rows.exposure is None:
            return np.zeros(len(rows))
        odds, is_zero = np.exp(self.atom_logits), self.support.atoms == 0
        overall = np.log((1 + odds[~is_zero].sum()) / odds[is_zero].item())
        return self.exposure.log_odds(rows.exposure) - overall

    def first_logits(self, rows: Rows, added: Floats | float = 0.0) -> Floats:
        """Return the atoms' log odds, (n, atoms). ``added`` is against the first one, the floor."""
        logits = self.atom_logits - np.outer(self.floor_log_odds(rows), self.support.atoms == 0)
        logits[:, :1] -= np.reshape(added, (-1, 1))
        return logits

    def size_factors(self, rows: Rows, added: Floats | float = 0.0) -> Floats:
        """Return the factor that exposure puts on the size of each row's outcome."""
        if self.exposure is None or rows.exposure is None:
            return np.ones(len(rows))
        return self.exposure.size_factors(rows.exposure, np.broadcast_to(added, len(rows)))

    def reduce(self, rows: Rows, y: Floats, added: Floats | float = 0.0) -> Floats:
        """Take each row's offset, scale and exposure out of ``y``."""
        return (y if rows.offset is None else y - rows.offset) / self._scale(rows, added)

    def predictions(
        self,
        rows: Rows,
        members: Members,
        by: Floats,
        atom_logits: Floats,
        transform: Transform | None = None,
        added: Floats | float = 0.0,
    ) -> Predictions:
        """Return what ``members`` say of the reduced target, as the pipeline reads it."""
        frame = rows.offset, self._scale(rows, added), atom_logits
        return Predictions(members, by, transform, *frame, rows.lower, rows.upper, rows.step)

    def _scale(self, rows: Rows, added: Floats | float) -> Floats:
        return self.size_factors(rows, added) * (1.0 if rows.scale is None else rows.scale)
