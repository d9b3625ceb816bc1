"""Targets and weights too far from all the others to be true."""

import numpy as np

from tailwise.arrays import Bools, Floats
from tailwise.errors import DataError

# Under a Pareto tail of shape xi, the largest value is r times the next with chance r ** (-1 / xi)
# (Renyi 1953). So even the heaviest tail that has a mean gives this ratio once in 1,000 samples.
_ABSURD_RATIO = 1000
_ODD_WEIGHT_RATIO = 30
_MAX_ABSURD_ROWS, _MIN_ROWS = 5, 20


def absurd_targets(y: Floats, exposure: Floats | None) -> Bools:
    """Say which targets lie past a gap that no tail with a mean explains, nor their exposure."""
    absurd = _past_a_gap(np.abs(y - np.median(y)))
    if exposure is not None and absurd.any():
        absurd &= _past_a_gap(np.abs(y / exposure - np.median(y / exposure)))
    return absurd


def require_shared_weight(weights: Floats) -> None:
    """Refuse a row, or a few, that stand apart and weigh too much for any model to be checked.

    Past the root of the row count times the mean weight, one row adds more variance to a weighted
    mean than all the others together (Ionides 2008).
    """
    apart = _past_a_gap(weights, _ODD_WEIGHT_RATIO)
    if weights.max() * apart.any() > np.sqrt(len(weights)) * weights[~apart].mean():
        row = int(weights.argmax())
        raise DataError(
            f"Row {row + 1} has a weight of {weights[row]:g}, over {_ODD_WEIGHT_RATIO} times that "
            "of nearly every other, so no model could be checked. Correct it, or leave it out."
        )


def _past_a_gap(sizes: Floats, ratio: float = _ABSURD_RATIO) -> Bools:
    if np.count_nonzero(sizes) < _MIN_ROWS:
        return np.zeros(len(sizes), bool)
    largest = np.sort(np.partition(sizes, -_MAX_ABSURD_ROWS - 1)[-_MAX_ABSURD_ROWS - 1 :])
    gaps = np.flatnonzero(largest[1:] >= ratio * largest[:-1])
    return sizes > (largest[gaps[0]] if len(gaps) else np.inf)
