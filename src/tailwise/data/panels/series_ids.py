"""Finding the columns that tell a panel's series apart."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import polars as pl

from tailwise.errors import DataError
from tailwise.values.names import is_named_as_id, listed, quoted

_MOST_COLUMNS, _MOST_CANDIDATES = 4, 12
# Rows that repeat a series and time, up to this share, are faults and not more series.
_FEW_REPEATS = 0.1
# Plain integers are an id only if each value runs through this share of the times in its span.
_UNBROKEN = 0.8
_N_SCREENED_TIMES = 8
_TIME = "\0time"


class _IdCandidate(NamedTuple):
    n_series: int
    n_repeats: int
    names: tuple[str, ...]


def find_ids(labels: pl.DataFrame, times: pl.Series | None) -> tuple[str, ...] | None:
    """Return the fewest columns that leave each series one row per time, or None if none do.

    Without ``times``, each row is a series.
    """
    usable = [c for c in labels if (c.dtype == pl.String or c.dtype.is_integer()) and _is_filled(c)]
    usable.sort(key=lambda c: (not is_named_as_id(c.name), c.dtype != pl.String))
    if times is not None and times.n_unique() == len(times):
        return _name_of_one_series(usable)
    if not usable:
        is_one = times is not None and times.n_unique() >= (1 - _FEW_REPEATS) * len(times)
        return () if is_one else None
    candidates = [column.name for column in usable[:_MOST_CANDIDATES]]
    ranks = pl.lit(0) if times is None else times.rank("dense")
    rows = labels.select(candidates).with_columns(ranks.alias(_TIME))
    step = max(int(rows.select(pl.max(_TIME)).item()) // _N_SCREENED_TIMES, 1)
    few = rows.filter(pl.col(_TIME) % step == 0)
    fits: list[_IdCandidate] = []
    for size in range(times is None, _MOST_COLUMNS + 1):
        for names in combinations(candidates, size):
            if few.height - few.n_unique([*names, _TIME]) <= few.height // 4:
                fits += _fit(rows, names, times is not None)
        if fits and (len(fits[0].names) < size or not min(fit.n_repeats for fit in fits)):
            break
    if not fits:
        return None
    best = _best(rows, fits)
    return tuple(name for name in labels.columns if name in best.names)


def _is_filled(column: pl.Series) -> bool:
    """A few gaps are faults to report, and do not stop a column from being the id."""
    return column.null_count() <= _FEW_REPEATS * len(column)


def _name_of_one_series(columns: Sequence[pl.Series]) -> tuple[str, ...]:
    for column in columns:
        n_values = column.n_unique()
        named = is_named_as_id(column.name) and 2 * n_values <= len(column)
        # Series that follow one another in time share no time either.
        if named and len(column.rle()) == n_values:
            return (column.name,)
        if column.dtype == pl.String and n_values == 1:
            return (column.name,)
    return ()


def _fit(rows: pl.DataFrame, names: tuple[str, ...], is_long: bool) -> list[_IdCandidate]:
    n_repeats = rows.height - rows.n_unique([*names, _TIME])
    if n_repeats > _FEW_REPEATS * rows.height:
        return []
    if not names:
        return [_IdCandidate(1, n_repeats, names)]
    spans = rows.group_by(names).agg(pl.max(_TIME) - pl.min(_TIME) + 1)[_TIME]
    may_be_measure = any(rows[n].dtype != pl.String and not is_named_as_id(n) for n in names)
    broken = rows.height < _UNBROKEN * int(spans.cast(pl.Int64).sum())
    # One value for each row or two is the mark of an order number, unless the name says otherwise.
    is_short = 2 * len(spans) > rows.height and names != ("unique_id",)
    if is_long and (is_short or (may_be_measure and broken)):
        return []
    return [_IdCandidate(len(spans), n_repeats, names)]


def _best(rows: pl.DataFrame, fits: list[_IdCandidate]) -> _IdCandidate:
    """Prefer columns that leave no repeats, unless they cut the series into many more."""
    fewest = min(fit.n_series for fit in fits)
    exact = [fit for fit in fits if not fit.n_repeats and fit.n_series <= 1.5 * fewest + 1]
    best = min(exact or fits, key=lambda fit: fit.n_series)
    for rival in (fit for fit in exact if fit.n_series == best.n_series and fit is not best):
        if rows.n_unique([*{*best.names, *rival.names}]) > best.n_series:
            flags = " or ".join(f"--id {quoted(','.join(fit.names))}" for fit in (best, rival))
            raise DataError(
                f"Either {listed(best.names)} or {listed(rival.names)} could name the series. "
                f"Pass {flags}."
            )
    return best
