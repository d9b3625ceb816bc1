"""One pass over a table, of any length, to learn which of its rows are totals."""

from collections import Counter
from collections.abc import Collection, Iterable

import polars as pl

from tailwise.data.formats.blocks import places_of
from tailwise.data.rows.candidates import condense, find_candidates, summed_columns
from tailwise.data.rows.footers import N_BOTTOM_ROWS
from tailwise.data.rows.layout import Layout
from tailwise.data.rows.totals import find_totals
from tailwise.data.rows.verdicts import verdicts
from tailwise.values.slicing import ROWS_AT_ONCE

# A label that this many rows have without adding up is a category, and is followed no further.
_N_TRIED = 1000


def survey_totals(
    blocks: Iterable[tuple[pl.DataFrame, bool, bool]],
    layout: Layout,
    keep: Collection[int],
    names: Collection[str],
) -> pl.DataFrame:
    """Return the verdicts on a table's totals, by the sums of the columns ``names``.

    Each block comes with whether it is the first, and whether it is the last.
    """
    parts, tried, categories = [], set[str](), list[str]()
    counts: Counter[str] = Counter()
    for cells, at_start, at_end in (block for block in blocks if block[0].height):
        found = find_candidates(cells, layout, keep, at_start, at_end)
        found = found.filter(pl.col("is_at_end") | ~pl.col("family").is_in(categories))
        parts.append(condense(cells, found, names))
        counts.update(dict(found["family"].value_counts().iter_rows()))
        if common := {family for family, n in counts.items() if n > _N_TRIED} - tried:
            so_far = pl.concat(parts)
            judged = so_far.join(find_totals(so_far), on="row").filter("is_proved")
            tried |= common
            categories += common - set(judged["family"])
    return find_totals(pl.concat(parts))


def survey_whole(cells: pl.DataFrame, layout: Layout, keep: Collection[int]) -> pl.DataFrame:
    """Return the verdicts on the totals of a table that is held whole."""
    starts = range(0, max(cells.height - N_BOTTOM_ROWS, 1), ROWS_AT_ONCE)
    ends = [*starts[1:], cells.height]
    blocks = [(cells[a:b], a == 0, b == cells.height) for a, b in zip(starts, ends, strict=True)]
    # A column in which no candidate has a number need not be added up.
    names, has_candidates = set[str](), False
    for block, at_start, at_end in blocks:
        if (found := find_candidates(block, layout, keep, at_start, at_end)).height:
            places, has_candidates = places_of(block, found["row"]), True
            names |= {name for name in summed_columns(layout) if block[name][places].count()}
    return survey_totals(blocks, layout, keep, sorted(names)) if has_candidates else verdicts()
