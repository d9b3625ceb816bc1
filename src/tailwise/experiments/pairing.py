"""Paired intervals between trials, from scores that are pooled to a bounded size."""

from typing import get_args

import numpy as np

from tailwise import scores
from tailwise.experiments.trials import PooledScores, Score, digest
from tailwise.scores.gains import time_blocks
from tailwise.verdicts.estimates import MIN_ROWS_FOR_A_GAIN
from tailwise.verdicts.outcomes import Scored

# Pools of independent rows are independent too, and Student's t on this many is all but normal.
_MOST_POOLS = 500


def pool(rows: Scored) -> PooledScores:
    """Pool the rows, never across blocks of time, and never dividing a cluster within one."""
    n_rows = len(rows)
    members = np.arange(n_rows) if rows.clusters is None else _numbered(rows.clusters)
    blocks = np.zeros(n_rows, int) if rows.time is None else time_blocks(_numbered(rows.time))
    cells, cell = np.unique(blocks * _MOST_POOLS + members % _MOST_POOLS, return_inverse=True)
    weights = np.bincount(cell, rows.weights)
    totals = {name: np.bincount(cell, rows.weights * rows.losses[name]) for name in get_args(Score)}
    return PooledScores(
        rows=digest(rows.y.tobytes(), rows.weights.tobytes(), cell.tobytes()),
        scores={
            name: (sums / np.where(weights, weights, 1)).tolist() for name, sums in totals.items()
        },
        n_rows=n_rows,
        weights=weights.tolist(),
        clusters=None if rows.clusters is None else (cells % _MOST_POOLS).tolist(),
        time=None if rows.time is None else (cells // _MOST_POOLS).tolist(),
    )


def gain_over_best(
    units: PooledScores, best: PooledScores, score: Score, n_trials: int
) -> scores.Gain:
    """Return a trial's gain over the best of ``n_trials``, which is 0 or less.

    The best was picked for its score on these rows, so a plain 95% interval would find too many
    differences. Any of the others might have been picked, and they share the 5% (Bonferroni).
    """
    found = scores.gain(
        units.scores[score],
        best.scores[score],
        units.weights,
        clusters=units.clusters,
        time=units.time,
        level=1 - 0.05 / max(n_trials - 1, 1),
    )
    return found if units.n_rows >= MIN_ROWS_FOR_A_GAIN else scores.Gain(found.estimate, -np.inf, 1)


def _numbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]
