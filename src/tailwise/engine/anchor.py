"""Where a network starts from: a first estimate, on the scale that the networks learn on."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats
from tailwise.engine.location import RowEstimates
from tailwise.engine.mixture import misfit
from tailwise.engine.mixture_network import NetworkInputs
from tailwise.engine.transform import Transform
from tailwise.storage import stored

_MAX_SLOPE = 1.2
_ROWS_COMPARED = 1000
_MIN_STD = 0.1  # Estimates that barely differ are not stretched into a signal.


@stored("anchor")
@dataclass(frozen=True)
class Anchor:
    """The line ``level + slope * (estimate - mean)``, in transformed units."""

    transform: Transform
    mean: float
    std: float
    level: float
    slope: float

    @classmethod
    def fit(cls, y: Floats, estimate: Floats, weights: Floats) -> "Anchor":
        """Regress the body's outcomes on their estimates. Mere noise gets a slope near zero."""
        transform = Transform.likeliest(y, estimate)
        pair = np.stack([transform.forward(estimate), transform.forward(y)])
        mean, level = np.average(pair, axis=1, weights=weights)
        variance, covariance = np.cov(pair, aweights=weights, ddof=0)[0]
        slope = np.clip(covariance / variance, 0, _MAX_SLOPE) if np.ptp(pair[0]) else 0.0
        # Where the estimate only shifts weight between far-apart modes, no slope is likelier.
        some = slice(None, None, -(-len(y) // _ROWS_COMPARED))
        moves, targets = (pair[:, some].T - [mean, level]).T
        slope = min((slope, 0.0), key=lambda s: misfit(targets - s * moves, weights[some]))
        return cls(transform, mean, max(variance**0.5, _MIN_STD), level, slope)

    def start(
        self, estimate: RowEstimates, atom_logits: Floats, extra: list[Floats]
    ) -> NetworkInputs:
        """Return what an anchored network reads: the estimate, ``extra``, and then the features."""
        size = self.transform.forward(estimate.size) - self.mean
        first = np.column_stack([size / self.std, estimate.log_odds / 2, *extra])
        x = np.hstack([first, estimate.inputs], dtype=np.float32)
        return NetworkInputs(x, self.level + self.slope * size, atom_logits)
