"""Labels as whole numbers."""

import numpy as np
import polars as pl

from tailwise.arrays import Ints
from tailwise.preprocessing.encoders import is_missing


def label_codes(labels: pl.Series, missing_alike: bool = False) -> Ints:
    """Number the distinct labels from 0, in their order, after the rows that have none.

    Each such row is a group of its own, unless ``missing_alike``.

    Examples
    --------
    >>> label_codes(pl.Series(["b", None, "a", None, "b"]))
    array([3, 1, 2, 0, 3])
    """
    if labels.dtype in (pl.Categorical, pl.Enum, pl.Null):
        labels = labels.cast(pl.String)
    ranks = labels.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    absent = 0 if missing_alike else -np.arange(len(labels))
    return np.unique(np.where(is_missing(labels), absent, ranks), return_inverse=True)[1]
