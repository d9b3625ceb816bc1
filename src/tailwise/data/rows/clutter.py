"""Rows below the header that are not data: empty rows, repeated headers, footers and totals."""

import re

import numpy as np
import polars as pl

from tailwise.arrays import Bools, Floats
from tailwise.data.cells import ROW
from tailwise.data.rows.layout import Layout
from tailwise.values import numbers
from tailwise.values.cells import DATE, EMPTY, MISSING, NUMBER, TEXT, classify, classify_rows
from tailwise.values.names import category_key
from tailwise.values.totals import MENTIONS_TOTAL, SUMMARY_LABEL, TOTAL_LABEL

N_BOTTOM_ROWS = 100
SKIPPED = pl.Schema({"row": pl.Int64(), "reason": pl.String(), "text": pl.String()})

_TOTAL_STEMS = ["tota", "sum", "gesamt"]
_ALL = r"(?i)\W*(?:all|overall|combined)\b"
# A total is the sum of figures that were then rounded.
_ROUNDING = 1e-3
# Small counts add up by chance.
_SMALLEST_TOTAL = 10
_N_LABEL_COLUMNS = 3
_REASON = "\0reason"


def remove_clutter(
    cells: pl.DataFrame, layout: Layout, at_end: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the data rows, and the row number, reason and text of each other one."""
    skipped = []
    for find in (_filler, _footers, _totals) if at_end else (_filler, _totals):
        found = find(cells, layout) if cells.height else pl.DataFrame()
        if found.height:
            text = pl.concat_str(pl.col(layout.names), separator=", ", ignore_nulls=True)
            skipped.append(
                found.select(pl.col(ROW).cast(pl.Int64).alias("row"), _REASON, text=text)
            )
            cells = cells.filter(~pl.col(ROW).is_in(found[ROW].implode()))
    renamed = (part.rename({_REASON: "reason"}) for part in skipped)
    return cells, pl.concat([pl.DataFrame(schema=SKIPPED), *renamed])


def _because(rows: pl.DataFrame, reason: str) -> pl.DataFrame:
    return rows.with_columns(pl.lit(reason).alias(_REASON))


def _filler(cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Find empty rows, repeated headers, and lines of text between the rows."""
    # A row with a number in it is none of these, which spares most rows the work.
    numeric = [name for name in layout.names if cells[name].dtype != pl.String]
    if any(not cells[name].has_nulls() for name in numeric):
        return cells.clear()
    if numeric:
        cells = cells.filter(pl.all_horizontal(pl.col(numeric).is_null()))
    columns = pl.col(layout.names)
    rows = cells.with_columns(columns.cast(pl.String).str.strip_chars().replace("", None))
    header = zip(layout.names, layout.cells, strict=True)
    is_header = pl.all_horizontal(pl.col(name).eq_missing(cell or None) for name, cell in header)
    n_filled = pl.sum_horizontal(columns.is_not_null())
    is_rule = pl.all_horizontal(columns.str.contains("^[-=:+]{2,}$").fill_null(True))
    rows = rows.filter((n_filled <= 1) | is_header | is_rule)
    first = rows[layout.names[0]]
    is_text = first.str.contains(r"^(?:# |[_*]{3,}$)")
    is_text |= first.is_in([text for _, _, text in layout.skipped])
    if layout.looks[first.name] != TEXT and layout.n_columns > 1:
        is_text |= pl.Series(classify(first) == TEXT)
    reason = (
        pl.when(n_filled == 0)
        .then(pl.lit("empty"))
        .when(is_header)
        .then(pl.lit("repeated header"))
        .when(is_rule | is_text)
        .then(pl.lit("line of text"))
    )
    return rows.with_columns(reason.alias(_REASON)).drop_nulls(_REASON)


def _footers(cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Find the run of rows at the end that do not look like data."""
    n_footers = 0
    while n_footers < min(N_BOTTOM_ROWS, cells.height - 1):
        if not _is_footer(cells.head(cells.height - n_footers), layout):
            break
        n_footers += 1
    return _because(cells.tail(n_footers), "footer")


def _is_footer(cells: pl.DataFrame, layout: Layout) -> bool:
    """Judge the last row of ``cells``."""
    row = ["" if cell is None else str(cell).strip() for cell in cells.row(-1)[1:]]
    looks = classify_rows([row], len(row))[0]
    usual = np.array(list(layout.looks.values()))
    first = int((looks != EMPTY).argmax())
    label, column = row[first], cells[layout.names[first]]
    if looks[first] != TEXT:
        return False
    n_filled, n_values = (looks != EMPTY).sum(), ((looks == usual) & (usual != TEXT)).sum()
    width = sum(name not in layout.unnamed for name in layout.names) or layout.n_columns
    recent = cells[ROW].tail(10)
    apart = recent[-1] - recent[0] >= len(recent)
    if re.match(SUMMARY_LABEL, label):
        # A firm called Total has its other words and dates, which a sum has not.
        odd = ((looks > MISSING) & (looks != NUMBER)).sum() == 1
    elif usual[first] != TEXT and first > 0 and not apart:
        odd = False  # A stray word, which the user must hear of.
    elif n_values:
        odd = label.endswith(":") or (apart and 2 * n_filled <= width)
    elif (usual == TEXT).all():
        odd = n_filled == 1 < width
    elif usual[first] != TEXT:
        odd = width > 1 or apart or " " in label
    else:
        odd = (n_filled < width or apart or label.endswith(":")) and MISSING not in looks
        odd = odd and (apart or DATE in usual or not _passes_for_name(label, column.head(-1)))
    return bool(odd) and not _belongs(label, column.head(-1))


def _passes_for_name(label: str, column: pl.Series) -> bool:
    """Say whether ``label`` is no wordier than a column's entries, which mostly differ."""
    names = column.tail(N_BOTTOM_ROWS).drop_nulls().cast(pl.String)
    if 2 * names.n_unique() <= len(names) or re.search("[:*(©]", label):
        return False
    is_as_short = (names.str.len_chars() >= len(label)) & (
        names.str.count_matches(" ") >= label.count(" ")
    )
    return is_as_short.any()


def _belongs(label: str, column: pl.Series) -> bool:
    """Say whether a column holds ``label``, or ids that differ from it in their digits only."""
    shapes = category_key(column.tail(10_000).cast(pl.String)).str.replace_all("[0-9]+", "0")
    # One match may be another line of the same footer.
    least = 2 if re.search("[0-9]", label) else 1
    return (shapes == re.sub("[0-9]+", "0", label.lower())).sum() >= least and len(label) < 40


def _totals(cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Find totals and subtotals. "Total" may also be a category, so the label is not enough."""
    is_total = np.zeros(cells.height, bool)
    worded = [name for name, look in layout.looks.items() if look == TEXT]
    places = dict.fromkeys([*layout.names[:_N_LABEL_COLUMNS], *worded[:_N_LABEL_COLUMNS]])
    for name in (name for name in places if cells[name].dtype == pl.String):
        # A search for the letters alone is quicker, and spares most columns the pattern.
        if not cells[name].str.contains_any(_TOTAL_STEMS, ascii_case_insensitive=True).any():
            continue
        labelled = cells[name].str.contains(MENTIONS_TOTAL).fill_null(False).to_numpy()
        if labelled.any():
            is_total[labelled] |= _are_totals(cells, layout, name, labelled)
    is_total[-1] |= _ends_in_bare_total(cells, layout, is_total)
    return _because(cells.filter(is_total) if is_total.any() else cells.clear(), "total")


def _are_totals(cells: pl.DataFrame, layout: Layout, name: str, labelled: Bools) -> Bools:
    """Judge the ``labelled`` rows, whose cell in column ``name`` mentions a total."""
    rows = cells.filter(labelled)
    if layout.looks[name] != TEXT:
        return np.ones(rows.height, bool)
    adds_up, is_proof = _add_up(cells, layout, labelled)
    bare = np.zeros(rows.height, bool)
    for other in layout.names:
        if layout.looks[other] != NUMBER and cells[other].null_count() == rows[other].null_count():
            bare |= rows[other].is_null().to_numpy() & (rows.height < cells.height)
    plain = rows[name].str.contains(TOTAL_LABEL).to_numpy()
    # Rows with the same sort of label stand or fall together.
    plain_totals = plain & (2 * (is_proof | bare)[plain].sum() > plain.sum())
    return plain_totals | (~plain & adds_up & (2 * is_proof[~plain].sum() >= (~plain).sum()))


def _add_up(cells: pl.DataFrame, layout: Layout, marked: Bools) -> tuple[Bools, Bools]:
    """Say which marked rows hold the sum of the rows above, below or around them.

    The second answer leaves out sums that could be chance.
    """
    places = np.flatnonzero(marked)
    edges = np.concatenate([[-1], places, [len(marked)]])
    sizes = np.diff(edges) - 1
    adds_up, is_proof = np.zeros((2, len(places)), bool)
    for name in (name for name, look in layout.looks.items() if look == NUMBER):
        values = _values(cells[name])
        runs = np.bincount(np.cumsum(marked), np.where(marked, 0, values), len(places) + 1)
        stated = values[places]
        for sums, size in (
            (runs[:-1], sizes[:-1]),
            (runs[1:], sizes[1:]),
            (runs.sum(), sizes.sum()),
        ):
            equal = np.isclose(sums, stated, rtol=_ROUNDING, atol=0) & (stated != 0)
            adds_up |= equal
            is_proof |= equal & (size > 1) & (abs(stated) >= _SMALLEST_TOTAL)
    return adds_up, is_proof


def _ends_in_bare_total(cells: pl.DataFrame, layout: Layout, is_total: Bools) -> bool:
    """Say whether the last row has gaps or a label such as "All", and only its columns' sums."""
    last = dict(zip(cells.columns, cells.row(-1), strict=True))
    labels = [name for name in layout.names if re.match(_ALL, str(last[name]))]
    filled = [name for name in layout.names if last[name] is not None and name not in labels]
    if cells.height < 4 or not filled or any(layout.looks[name] != NUMBER for name in filled):
        return False
    gaps = (last[name] is None and cells[name].null_count() == 1 for name in layout.names)
    if not labels and not any(gaps):
        return False
    columns = (_values(cells[name]) for name in filled)
    return all(
        values[-1] and np.isclose(values[:-1][~is_total[:-1]].sum(), values[-1], _ROUNDING, 0)
        for values in columns
    )


def _values(column: pl.Series) -> Floats:
    if column.dtype == pl.String:
        readings = (numbers.parse(column, mark) for mark in ".,")
        column = min(readings, key=pl.Series.null_count)
    return column.cast(pl.Float64).fill_null(0).to_numpy()
