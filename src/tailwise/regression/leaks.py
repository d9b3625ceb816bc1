"""How closely each feature follows the target, and which follow it too closely to be true."""

import numpy as np

from tailwise.arrays import Floats
from tailwise.engine.dataset import Dataset
from tailwise.engine.target_encoding import TargetEncoding

LEAK_CORRELATION = 0.985
MIN_ROWS_TO_JUDGE = 20
_MAX_ROWS = 2000


def rank_correlations(sample: Dataset) -> Floats:
    """Return each feature's absolute Spearman correlation with the target, where it is known."""
    some = sample[:: -(-len(sample) // _MAX_ROWS)]
    target = _ranks(some.y)
    _, x = TargetEncoding.fit(some.rows.x, some.n_categories, target, some.weights, some.folds)
    correlations = np.zeros(x.shape[1])
    for index, column in enumerate(x.T):
        known = ~np.isnan(column)
        if known.sum() >= MIN_ROWS_TO_JUDGE:
            ours, theirs = _ranks(column[known]), target if known.all() else _ranks(some.y[known])
            size = np.sqrt((ours @ ours) * (theirs @ theirs))
            correlations[index] = abs(ours @ theirs) / size if size else 0
    return correlations


def _ranks(values: np.ndarray) -> Floats:
    """Return centred ranks; equal values share one."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2 - len(values) / 2)[inverse]
