"""The gain of one model over another on the same rows, with an interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.checks import as_column, as_weights
from tailwise.errors import DataError

# Few, long blocks are nearly independent however slowly the errors drift. Student's t pays for
# their being few.
_N_TIME_BLOCKS = 6
# Whole numbers that span at most this many times their count are faster counted than sorted.
_DENSE = 20
_ROUNDING = 1e-9  # Scores that differ by less than this share are the same.


@dataclass(frozen=True)
class Gain:
    """The share of the baseline's score that a model removes. 0.2 is 20% better; below 0, worse.

    ``low`` is ``-inf`` where there are too few independent rows to tell anything.
    """

    estimate: float
    low: float
    high: float

    @property
    def is_better(self) -> bool:
        """Whether the whole interval lies above zero."""
        return self.low > 0

    @property
    def is_worse(self) -> bool:
        """Whether the whole interval lies below zero."""
        return self.high < 0


def gain(
    scores: ArrayLike,
    baseline_scores: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    clusters: ArrayLike | None = None,
    time: ArrayLike | None = None,
    level: float = 0.95,
) -> Gain:
    """Return ``1 - mean(scores) / mean(baseline_scores)`` with a paired, two-sided interval.

    The interval is for the logarithm of the ratio, by the delta method, so it stays below 1.

    Parameters
    ----------
    scores, baseline_scores : arrays of shape (n,)
        The two models' scores on the same rows. Lower is better, and none is negative.
    weights : array of shape (n,), optional
    clusters : array of shape (n,), optional
        Labels. Rows that share one (a customer, a series) may err together.
    time : array of shape (n,), optional
        Times, or anything that sorts like them. Rows near in time may err together, so they are
        cut into at most six blocks. For a backtest, pass each row's origin.
    level : float in (0, 1)

    Examples
    --------
    >>> found = gain([1, 2, 3, 2], [2, 4, 5, 5])
    >>> found.estimate, found.is_better
    (0.5, True)
    """
    model = as_column(scores, "The scores")
    baseline = as_column(baseline_scores, "The baseline's scores", len(model))
    weight = as_weights(weights, len(model))
    if (model < 0).any() or (baseline < 0).any():
        raise DataError("A gain is a share of the baseline's score, so no score may be negative.")
    total, baseline_total = weight @ model, weight @ baseline
    if np.allclose(weight * model, weight * baseline, rtol=_ROUNDING, atol=0):
        return Gain(0.0, 0.0, 0.0)
    if not baseline_total:
        return Gain(-np.inf, -np.inf, 0.0)
    # A model that is exact on every row has no variation of its own.
    own_share = model / total if total else baseline / baseline_total
    influence = weight * (own_share - baseline / baseline_total)
    reach = margin(influence, weight, clusters=clusters, time=time, level=level, heavy_tailed=True)
    left = float(total / baseline_total)
    if reach > np.log(np.finfo(float).max) / 2:
        return Gain(1 - left, -np.inf, 1.0)
    return Gain(1 - left, 1 - left * float(np.exp(reach)), 1 - left * float(np.exp(-reach)))


def margin(
    influence: Floats,
    weights: Floats,
    *,
    clusters: ArrayLike | None = None,
    time: ArrayLike | None = None,
    level: float = 0.95,
    heavy_tailed: bool = False,
) -> float:
    """Return half the width of the interval for an estimate whose error is ``sum(influence)``.

    With both clusters and time, the two variances add, less that of the cells they share.

    Where a few units make most of the variance, it is itself poorly known. ``heavy_tailed`` then
    lowers the degrees of freedom to Satterthwaite's, 2 var^2 / Var(var), from the fourth moment.
    """
    if not 0 < level < 1:
        raise DataError(f"level must lie strictly between 0 and 1, but got {level}.")
    units = dependent_units(len(weights), clusters, time)
    margins = [_one_way_margin(influence, weights, unit, level, heavy_tailed) for unit in units]
    if len(units) == 1 or np.isinf(margins).any():
        return max(margins)
    cells = units[0] * _N_TIME_BLOCKS + units[1]
    shared = _one_way_margin(influence, weights, cells, level, heavy_tailed)
    return float(np.hypot(max(margins), np.sqrt(max(min(margins) ** 2 - shared**2, 0))))


def dependent_units(n_rows: int, clusters: ArrayLike | None, time: ArrayLike | None) -> list[Ints]:
    """Number the rows that may err together: by cluster, by block of time, or else one by one.

    A single cluster or a single time says nothing, and leaves the other to decide.
    """
    units = []
    if clusters is not None:
        units.append(_number(clusters, "clusters", n_rows))
    if time is not None:
        units.append(time_blocks(_number(time, "time", n_rows)))
    return [unit for unit in units if unit.any()] or units[:1] or [np.arange(n_rows)]


def _one_way_margin(
    influence: Floats, weights: Floats, unit: Ints, level: float, heavy_tailed: bool
) -> float:
    sizes = np.bincount(unit, weights / weights.sum())
    # Kish's effective count: a few large units tell less than their number suggests.
    n_units = 1 / (sizes @ sizes)
    # Student's t on a small fraction of a degree of freedom passes any float.
    if n_units < 1.1:
        return np.inf
    sums = np.bincount(unit, influence)
    error = np.sqrt(sums @ sums * n_units / (n_units - 1))
    freedom = n_units - 1
    if heavy_tailed and error:
        parts = sums**2 / (sums @ sums)
        freedom = 2 / max(parts @ parts - 1 / np.count_nonzero(sizes), 2 / freedom)
    return float(error * special.stdtrit(freedom, (1 + level) / 2))


def _number(labels: ArrayLike, name: str, n_rows: int) -> Ints:
    """Number the distinct labels from 0, in sorted order."""
    values: NDArray = np.asarray(labels)
    if values.shape != (n_rows,):
        raise DataError(f"{name} must hold one value for each of the {n_rows:,} rows.")
    if values.dtype == np.int64 and int(values.max()) - int(values.min()) < _DENSE * n_rows:
        places = values - values.min()
        return (np.bincount(places) > 0).cumsum()[places] - 1
    try:
        return np.unique(values, return_inverse=True)[1]
    except TypeError:
        raise DataError(f"{name} must hold values of one type, with none missing.") from None


def time_blocks(order: Ints) -> Ints:
    """Cut numbered times into blocks of about equally many rows, never within one time."""
    counts = np.bincount(order)
    if len(counts) <= _N_TIME_BLOCKS:
        return order
    middle = (np.cumsum(counts) - counts / 2) / len(order)
    return (middle * _N_TIME_BLOCKS).astype(np.int64)[order]
