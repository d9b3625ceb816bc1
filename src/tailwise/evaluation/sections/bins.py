"""Cut rows into a few bins, so that no chart grows with the data."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Ints
from tailwise.scores.segments import weighted_quantile
from tailwise.verdicts import formats

_ROWS_PER_BIN = 25
_FEATURE_BINS = 8


@dataclass(frozen=True)
class Bins:
    """Each row's bin, numbered from 0, and its weight. Every bin has some weight."""

    index: Ints
    weights: Floats

    @classmethod
    def by_size(cls, values: Floats, weights: Floats, most: int) -> "Bins":
        """Cut rows into at most ``most`` bins of equal weight, keeping equal values together."""
        n_bins = int(np.clip(len(values) // _ROWS_PER_BIN, 2, most))
        tops = np.unique(weighted_quantile(values, np.arange(1, n_bins + 1) / n_bins, weights))
        return cls(np.searchsorted(tops[:-1], values), weights)

    def sum(self, values: Floats | float = 1.0) -> Floats:
        """Return each bin's weighted sum."""
        return np.bincount(self.index, self.weights * values).astype(float)

    def mean(self, values: Floats) -> Floats:
        """Return each bin's weighted mean."""
        return self.sum(values) / self.sum()

    def rows(self) -> list[np.ndarray]:
        """Return each bin's rows."""
        return [np.flatnonzero(self.index == place) for place in range(self.index.max() + 1)]


def feature_bins(feature: pl.Series, weights: Floats) -> tuple[Bins, list[str]]:
    """Cut a feature into ranges or its commonest categories, and name them. Weights are above 0."""
    if feature.dtype.is_float():
        feature = feature.set(~feature.is_finite().fill_null(True), None)
    seen = feature.is_not_null().to_numpy()
    known = feature.drop_nulls()
    ordered = known.dtype.is_numeric() or known.dtype.is_temporal()
    if known.is_empty():
        return Bins(np.zeros(len(feature), np.int64), weights), ["missing"]
    if ordered and known.n_unique() > _FEATURE_BINS:
        places, names = _ranges(known, weights[seen])
    else:
        places, names = _categories(known, weights[seen])
    index = np.full(len(feature), len(names))
    index[seen] = places
    return Bins(index, weights), names if seen.all() else [*names, "missing"]


def _ranges(values: pl.Series, weights: Floats) -> tuple[Ints, list[str]]:
    """Name each range by where it starts."""
    index = Bins.by_size(
        values.to_physical().cast(pl.Float64).to_numpy(), weights, _FEATURE_BINS
    ).index
    frame = pl.DataFrame({"bin": index, "value": values})
    starts = frame.group_by("bin").min().sort("bin")["value"]
    if values.dtype.is_temporal():
        return index, [formats.label(start) for start in starts]
    return index, [f"{text}+" for text in formats.short_numbers(starts.cast(pl.Float64))]


def _categories(values: pl.Series, weights: Floats) -> tuple[Ints, list[str]]:
    if values.dtype in (pl.Categorical, pl.Enum):
        values = values.cast(pl.String)
    frame = pl.DataFrame({"value": values, "weight": weights})
    sizes = frame.group_by("value").sum().sort(["weight", "value"], descending=[True, False])
    has_other = len(sizes) > _FEATURE_BINS
    kept = sizes["value"].head(_FEATURE_BINS - has_other).sort()
    index = values.replace_strict(kept, range(len(kept)), default=len(kept), return_dtype=pl.Int64)
    return index.to_numpy(), [formats.label(value) for value in kept] + ["other"] * has_other
