"""Proper scores: no forecaster gains by stating anything but their true belief."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tailwise.arrays import Floats
from tailwise.checks import as_column, require_rows
from tailwise.errors import DataError

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
TAIL_LEVELS = (0.9, 0.95, 0.99)


@runtime_checkable
class HasQuantiles(Protocol):
    """Anything that gives each row's quantiles, such as a ``Distribution``."""

    def quantile(self, levels: ArrayLike, /) -> Floats: ...


def pinball(y: ArrayLike, predicted: HasQuantiles | ArrayLike, levels: ArrayLike) -> Floats:
    """Return the pinball loss ``max(level * e, (level - 1) * e)``, where ``e = y - quantile``.

    Parameters
    ----------
    y : array of shape (n,)
        The actual values.
    predicted : Distribution, or array of shape (n, k)
        The predictions, or their quantiles at ``levels``. Shape (n,) serves for one level.
    levels : float or array of shape (k,)
        Rising levels in (0, 1).

    Returns
    -------
    ndarray of shape (n, k), or (n,) where ``levels`` is a single number.

    Examples
    --------
    >>> pinball([10, 10], [6, 14], 0.75)
    array([3., 1.])
    """
    actual, grid = as_column(y, "y"), _as_levels(levels)
    given = predicted.quantile(grid) if isinstance(predicted, HasQuantiles) else predicted
    quantiles = np.asarray(given, dtype=float)
    if quantiles.ndim == 1:
        quantiles = quantiles[:, None]
    if quantiles.shape != (len(actual), len(grid)):
        raise DataError(
            f"There must be one quantile for each row and level, shape {len(actual), len(grid)}, "
            f"not {np.shape(given)}. Pass the quantiles' own levels as levels=."
        )
    if not np.isfinite(quantiles).all():
        row = int(np.argmin(np.isfinite(quantiles).all(axis=1)))
        raise DataError(f"Quantiles must be finite, but index {row} holds {quantiles[row]}.")
    error = actual[:, None] - quantiles
    loss = error * (grid - (error < 0))
    return loss if np.ndim(levels) else loss[:, 0]


def crps(y: ArrayLike, predicted: HasQuantiles | ArrayLike, levels: ArrayLike = LEVELS) -> Floats:
    """Return each row's continuous ranked probability score, of shape (n,).

    It is twice the integral of the pinball loss over all levels. Each of ``levels`` stands for
    those nearest to it, so the median alone gives the absolute error, and a finer grid gives a
    closer value. Arguments are as for :func:`pinball`.

    Examples
    --------
    >>> crps([10], [[7]], levels=[0.5])
    array([3.])
    """
    grid = _as_levels(levels)
    widths = np.diff(np.r_[0, (grid[1:] + grid[:-1]) / 2, 1])
    return 2 * pinball(y, predicted, grid) @ widths


def tail_score(
    y: ArrayLike, predicted: HasQuantiles | ArrayLike, levels: ArrayLike = LEVELS
) -> Floats:
    """Return each row's mean pinball loss at the levels 0.9, 0.95 and 0.99, of shape (n,).

    Arguments are as for :func:`pinball`. Of ``levels``, those from 0.9 up are used.

    Examples
    --------
    >>> tail_score([10], [[5, 20, 20, 20]], levels=[0.5, 0.9, 0.95, 0.99]).round(3)
    array([0.533])
    """
    grid = _as_levels(levels)
    in_tail = grid >= TAIL_LEVELS[0]
    if not in_tail.any():
        raise DataError(f"A tail score needs a level of {TAIL_LEVELS[0]} or more, not {grid}.")
    if isinstance(predicted, HasQuantiles):
        return pinball(y, predicted, grid[in_tail]).mean(axis=1)
    return pinball(y, predicted, grid)[:, in_tail].mean(axis=1)


def deviance(y: ArrayLike, mean: ArrayLike, power: float) -> Floats:
    """Return each row's Tweedie deviance, of shape (n,). The true mean wins it, at any power.

    It is twice the integral of ``(y - t) / t^power`` from ``mean`` to ``y``: Poisson's at a power
    of 1, and the gamma's at 2. Each ``mean`` is above 0. ``y`` may be 0 at powers below 2.

    Examples
    --------
    >>> deviance([0, 4], [4, 4], 1.5)
    array([8., 0.])
    """
    y = as_column(y, "y")
    mean = as_column(mean, "mean", len(y))
    if not 1 <= power <= 2:
        raise DataError(f"power must lie from 1 to 2, but got {power}.")
    require_rows(mean > 0, mean, "mean", "a number above zero")
    require_rows(y > 0 if power == 2 else y >= 0, y, "y", "a number that this power allows")
    if power == 1:
        half = special.kl_div(y, mean)
    elif power == 2:
        half = special.kl_div(mean, y) / mean
    else:
        a, b = 1 - power, 2 - power
        half = y**b / (a * b) - y * mean**a / a + mean**b / b
    return 2 * np.maximum(half, 0)  # Rounding can leave a perfect row just below 0.


def _as_levels(levels: ArrayLike) -> Floats:
    grid = np.atleast_1d(np.asarray(levels, dtype=float))
    if grid.ndim != 1 or not grid.size or not (np.diff(np.r_[0, grid, 1]) > 0).all():
        raise DataError(f"Levels must rise, and lie strictly between 0 and 1, but got {grid}.")
    return grid
