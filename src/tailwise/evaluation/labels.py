"""Columns that say which rows belong together: groups, clusters and times."""

from typing import Any

import numpy as np
import polars as pl

from tailwise import limits
from tailwise.arrays import Ints
from tailwise.errors import DataError
from tailwise.preprocessing.frames import to_series
from tailwise.preprocessing.labels import label_codes
from tailwise.values import dates


def as_labels(values: Any, name: str, n_rows: int) -> pl.Series:
    """Return one label for each row."""
    if isinstance(values, str) or np.ndim(values) != 1 or len(values) != n_rows:
        raise DataError(f"{name} must hold one value for each of the {n_rows:,} rows.")
    labels = to_series(values)
    return labels.cast(pl.String) if labels.dtype in (pl.Categorical, pl.Enum, pl.Null) else labels


def as_groups(values: Any, n_rows: int) -> dict[str, pl.Series]:
    """Return the ``parts`` of ``Outcomes`` that give each group its own figures."""
    if values is None:
        return {}
    labels = as_labels(values, "group", n_rows)
    remedy = "To keep the rows of one customer or policy together, use split, not group."
    limits.require_within(labels.n_unique(), limits.MAX_GROUPS, "groups", remedy)
    return {"groups": labels}


def as_order(values: Any, name: str, n_rows: int) -> Ints | None:
    """Number the distinct values in their order. Each missing one comes first, on its own."""
    if values is None:
        return None
    labels = as_labels(values, name, n_rows)
    if name == "time" and labels.dtype == pl.String and (found := dates.find_format(labels)):
        labels = dates.parse(labels, found)
    return label_codes(labels)
