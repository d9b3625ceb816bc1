"""The distribution of a portfolio's sum: its rows' own noise, and the error that they share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import Distribution
from tailwise.errors import DataError
from tailwise.preprocessing.encoders import is_missing
from tailwise.preprocessing.frames import to_series
from tailwise.preprocessing.labels import label_codes
from tailwise.regression.shared_error import SharedError, pair_sums, spreads_of
from tailwise.regression.sum_law import SumLaw
from tailwise.regression.sums import draw_sums

# Few groups get many draws each, and many groups get fewer.
_LOG2_DRAWS = {"in all": 17, "most": 14, "fewest": 10}
# Drift is judged from a few periods, so it follows Student's t and not a normal law.
_DRIFT_DEGREES = 5
_MAX_EXPONENT = 400  # Of a power of two that Distribution.scaled takes.


@dataclass(frozen=True, repr=False, eq=False)
class Totals(Distribution):
    """A ``Distribution`` with one row for each group, in the sorted order of their labels.

    Attributes
    ----------
    groups : ndarray
        The labels, of shape (n,), or (n, k) for k grouping columns. A missing label comes last.
    """

    groups: np.ndarray


@dataclass(frozen=True)
class Portfolio:
    """The rows to add up: their predictions, encoded features, drift and cluster numbers."""

    predicted: Distribution
    x: Floats32
    drift: Floats | None = None  # The deviation of an error that all rows share.
    clusters: Ints | None = None


def group_keys(frame: pl.DataFrame, by: Any) -> pl.DataFrame:
    """Return each row's labels, from a column's name, a list of names, or the labels themselves."""
    if by is None:
        return pl.DataFrame({"group": pl.repeat("total", frame.height, eager=True)})
    names = [by] if isinstance(by, str) else by
    if isinstance(names, list | tuple) and names and all(name in frame.schema for name in names):
        return pl.DataFrame(list(map(frame.get_column, dict.fromkeys(names))))
    if isinstance(by, str) or np.ndim(by) != 1 or len(by) != frame.height:
        raise DataError(
            f"by must name columns of X, or give one label for each of its {frame.height} rows, "
            f"but it is {by!r:.80}. The columns are {', '.join(frame.columns):.400}."
        )
    return pl.DataFrame({"group": to_series(by)})


def predict_total(
    portfolio: Portfolio, keys: pl.DataFrame, shared: SharedError, rng: np.random.Generator
) -> Totals:
    """Return the distribution of the sum over the rows of each distinct row of ``keys``."""
    if keys.is_empty():
        raise DataError("A total needs at least one row, but X has none.")
    labels, groups = _number_groups(keys)
    # In this unit no square overflows or vanishes, and a power of two changes no digit.
    spreads = spreads_of(portfolio.predicted)
    unit = 2.0 ** np.clip(np.frexp(spreads.max())[1], -_MAX_EXPONENT, _MAX_EXPONENT)
    rows, spreads = portfolio.predicted.scaled(1 / unit), spreads / unit
    error = np.sqrt(shared.variance(portfolio.x, spreads, groups, portfolio.clusters))
    own = np.zeros(len(rows)) if portfolio.drift is None else portfolio.drift / unit
    drift = np.sqrt(pair_sums(own, groups).clip(0))
    n_draws = _count_draws(len(labels))
    parts = []
    for block, members in _blocks(groups, 2 ** _LOG2_DRAWS["in all"] // n_draws):
        part, within = rows[members], groups[members] - block.start
        sums = draw_sums(part, spreads[members], within, n_draws, rng)
        shocks = _draw_shocks(error[block], drift[block], n_draws, rng)
        law = SumLaw.of(part, within)
        parts.append(law.distribution(_shocked(sums, shocks, law)))
    totals = Distribution.concatenate(parts).scaled(unit)
    return Totals(totals.curve, totals.atoms, totals.atom_probs, labels)


def _number_groups(keys: pl.DataFrame) -> tuple[np.ndarray, Ints]:
    """Return the distinct rows of ``keys`` in order, missing labels last, and each row's number."""
    codes = [
        np.where(is_missing(key), len(key), label_codes(key, missing_alike=True)) for key in keys
    ]
    groups = np.zeros(keys.height, np.int64)
    for own in codes:
        _, firsts, groups = np.unique(
            groups * (keys.height + 1) + own, return_index=True, return_inverse=True
        )
    distinct = keys[firsts]
    if pl.Int128 in keys.dtypes:  # NumPy has no such type.
        return np.array(distinct.rows(), object).squeeze(axis=1 if keys.width == 1 else ()), groups
    return distinct.to_series().to_numpy() if keys.width == 1 else distinct.to_numpy(), groups


def _count_draws(n_groups: int) -> int:
    each = _LOG2_DRAWS["in all"] - (n_groups - 1).bit_length()
    return 2 ** min(max(each, _LOG2_DRAWS["fewest"]), _LOG2_DRAWS["most"])


def _blocks(groups: Ints, size: int) -> Iterator[tuple[slice, Ints]]:
    """Yield ranges of ``size`` groups, each with the indexes of its rows."""
    order = np.argsort(groups, kind="stable")
    starts = np.arange(0, groups.max() + 1, size)
    members = np.split(order, np.searchsorted(groups[order], starts[1:]))
    return zip((slice(start, start + size) for start in starts), members, strict=True)


def _draw_shocks(error: Floats, drift: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
    levels = (np.arange(n_draws) + 0.5) / n_draws
    normal = rng.permutation(special.ndtri(levels))
    student = rng.permutation(special.stdtrit(_DRIFT_DEGREES, levels))
    return error[:, None] * normal + drift[:, None] * student


def _shocked(sums: Floats, shocks: Floats, law: SumLaw) -> Floats:
    """Add the shared error. Sums that cannot be negative are multiplied, and so stay that way."""
    draws, positive = sums + shocks, law.is_positive
    draws[positive] = sums[positive] * _as_factors(shocks[positive] / law.mean[positive, None])
    return draws


def _as_factors(shocks: Floats) -> Floats:
    """Turn relative errors into positive factors with mean 1 and about the same spread."""
    variance = shocks.var(axis=1, keepdims=True)
    shrink = np.divide(np.log1p(variance), variance, out=np.ones_like(variance), where=variance > 0)
    factors = np.exp(shocks * np.sqrt(shrink))
    return factors / factors.mean(axis=1, keepdims=True)
