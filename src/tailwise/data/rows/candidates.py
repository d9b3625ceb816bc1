"""The rows that may be totals, and a table condensed to them and the sums of the rows between.

Condensing lets a file that is too long to hold be judged as a whole, exactly as a short one is.
"""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from tailwise.arrays import Floats, Ints
from tailwise.data.formats.blocks import ROW, places_of
from tailwise.data.rows.layout import Layout
from tailwise.values import numbers
from tailwise.values.cells import NUMBER, TEXT, classify, is_missing_word
from tailwise.values.totals import MENTIONS_TOTAL, STATISTIC_LABEL, TOTAL_LABEL, TOTAL_STEMS

_N_LABEL_COLUMNS = 3
_N_SUMMED_COLUMNS = 40
_N_LAST_ROWS = 10
_ALL = r"(?i)^\W*(?:all|overall|combined)\b"

_CANDIDATES = pl.Schema(
    {
        "row": pl.Int64(),
        # "total" (Total), "mention" (West total), "statistic" (Average), "unnamed" (no label, or a
        # word of any language among numbers or dates), or "ordinary".
        "label": pl.String(),
        # Shared by the rows that have the same sort of label in the same column.
        "family": pl.String(),
        # The label is a word in a column of numbers or dates.
        "is_misfit": pl.Boolean(),
        # The row has no other word or date, and is a misfit or lacks a cell that most rows have.
        "is_bare": pl.Boolean(),
        "is_at_end": pl.Boolean(),
    }
)


def find_candidates(
    cells: pl.DataFrame, layout: Layout, keep: Collection[int], at_start: bool, at_end: bool
) -> pl.DataFrame:
    """Return the rows that are labelled as totals, and a table's first and last row if bare."""
    worded = [name for name, look in layout.looks.items() if look == TEXT]
    names = dict.fromkeys([*layout.names[:_N_LABEL_COLUMNS], *worded[:_N_LABEL_COLUMNS]])
    last = cells.tail(_N_LAST_ROWS if at_end else 0)
    ends = pl.concat([cells.head(1 if at_start else 0), last.tail(1)])
    found = [pl.DataFrame(schema=_CANDIDATES)]
    for name in (name for name in names if cells[name].dtype == pl.String):
        # A search for the letters alone is quicker, and spares most rows the patterns.
        has_stem = cells[name].str.contains_any(TOTAL_STEMS, ascii_case_insensitive=True)
        stemmed = cells.filter(has_stem) if has_stem.any() else cells.clear()
        for rows, label, pattern in (
            (stemmed, "total", TOTAL_LABEL),
            (stemmed, "mention", MENTIONS_TOTAL),
            (ends, "total", _ALL + r"\W*$"),
            (ends, "mention", _ALL),
            (last, "statistic", STATISTIC_LABEL),
        ):
            if not rows.height or not (matches := rows[name].str.contains(pattern)).any():
                continue
            if rows is not stemmed:  # Such a word is a category if other rows have it too.
                alike = cells[name].filter(cells[name].str.contains(pattern))
                matches &= rows[name].is_in(alike.filter(alike.is_unique()).implode())
            if matches.any():
                found.append(_described(rows.filter(matches), layout, name, label, last[ROW]))
    if ends.height:
        others = _described(ends, layout, layout.names[0], "ordinary", last[ROW])
        found.append(others.filter("is_bare"))
    candidates = pl.concat(found).filter(~pl.col("row").is_in(list(keep)))
    return candidates.unique("row", keep="first", maintain_order=True).sort("row")


def summed_columns(layout: Layout) -> list[str]:
    """Return the columns of numbers, or those at each end of a very wide table."""
    names = [name for name, look in layout.looks.items() if look == NUMBER]
    half = _N_SUMMED_COLUMNS // 2
    return list(dict.fromkeys([*names[:half], *names[-half:]]))


def condense(cells: pl.DataFrame, candidates: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """Return a row for each candidate and each run of other rows.

    It has the run's length ``n`` and, for each column, its ``sums`` and ``counts`` of non-zeros.
    """
    rows = cells[ROW].cast(pl.Int64)
    places = places_of(cells, candidates["row"]).to_numpy().astype(np.int64)
    starts = np.setdiff1d(np.r_[0, places, places + 1], [cells.height])
    sums, counts = np.zeros((2, len(starts), max(len(names), 1)))
    for place, name in enumerate(names):
        values = _values(cells[name])
        with np.errstate(all="ignore"):
            sums[:, place] = np.add.reduceat(values, starts)
        counts[:, place] = np.add.reduceat(values != 0, starts)
    sizes = np.diff(starts, append=cells.height)
    runs = {"row": rows.gather(starts), "n": sizes, "sums": sums, "counts": counts}
    return pl.DataFrame(runs).join(candidates, on="row", how="left", maintain_order="left")


def _described(
    rows: pl.DataFrame, layout: Layout, name: str, label: str, last: pl.Series
) -> pl.DataFrame:
    """Describe ``rows``, whose label is in column ``name``."""

    def n_filled(names: Sequence[str]) -> Ints:
        text = pl.concat([pl.Series(dtype=pl.String), *(rows[n].cast(pl.String) for n in names)])
        is_filled = ~is_missing_word(text.fill_null("")).to_numpy()
        return is_filled.reshape(len(names), rows.height).sum(axis=0)

    text = rows[name].cast(pl.String)
    worded = [other for other, look in layout.looks.items() if look != NUMBER and other != name]
    is_misfit = (classify(text) == TEXT) & (layout.looks[name] != TEXT)
    has_gap = n_filled(layout.usually_filled) < len(layout.usually_filled)
    is_unnamed = (label == "ordinary") & (is_misfit | (n_filled([name]) == 0))
    spelling = text.str.to_lowercase().str.replace_all(r"\W", "")
    described = {
        "row": rows[ROW],
        "label": np.where(is_unnamed, "unnamed", label),
        "family": f"{name}\0" + spelling if label == "total" else [name] * rows.height,
        "is_misfit": is_misfit,
        "is_bare": (n_filled(worded) == 0) & (has_gap | is_misfit),
        "is_at_end": rows[ROW].is_in(last.implode()),
    }
    return pl.DataFrame(described).cast(_CANDIDATES)


def _values(column: pl.Series) -> Floats:
    if column.dtype == pl.String:
        # Where no cell proves the decimal mark, 1.334 beside 950 adds up only as thousands.
        unproved = "," if column.str.contains(".", literal=True).any() else "."
        column = numbers.parse(column, numbers.shown_decimal(column) or unproved)
    return column.cast(pl.Float64).fill_nan(0).fill_null(0).to_numpy()
