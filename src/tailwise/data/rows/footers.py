"""Notes below a table. A last row that only lacks its values is data."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from tailwise.data.formats.blocks import ROW
from tailwise.data.rows.layout import Layout
from tailwise.data.rows.verdicts import verdicts
from tailwise.values.cells import EMPTY, TEXT, classify_rows
from tailwise.values.totals import MENTIONS_TOTAL, STATISTIC_LABEL

N_BOTTOM_ROWS = 100
# How notes begin, and no name does.
_NOTE = re.compile(
    r"(?i)(?:(?:data )?sources?|notes?|quelle|fuente|fonte|bron|hinweis|stand)\s*:"
    r"|(?:\w+ )?(?:generated|exported|printed|downloaded|created|updated)"
    r"(?::| on | by | at | from )"
    r"|[*†©]+ ?\w+ |copyright |page [0-9]+ of |\W*end of (?:report|file|data)\W*$"
    r"|\(?[0-9,]+ (?:rows?|records?)\b|(?:total )?(?:rows|records|row count)\s*:"
)


def find_footers(cells: pl.DataFrame, layout: Layout, short_rows: Collection[int]) -> pl.DataFrame:
    """Return the verdicts on the rows at the end that begin with text and are not full of values.

    One without values is a footer if it is worded as a note, or follows a note or an empty row.
    So is any "Label: text" that is among ``short_rows``, where no row's own label has a colon.
    The user is asked about one that has a value there, or that is a sentence and nothing else.
    """
    bottom = cells.tail(min(N_BOTTOM_ROWS, max(cells.height - 1, 0)))
    usual = np.array(list(layout.looks.values()))
    run: list[tuple[int, str, int, bool]] = []
    for place in reversed(range(cells.height - bottom.height, cells.height)):
        row = ["" if cell is None else str(cell).strip() for cell in cells.row(place)[1:]]
        looks = classify_rows([row], len(row))[0]
        label, n_filled = row[first := int((looks != EMPTY).argmax())], (looks != EMPTY).sum()
        has_values = bool(((looks == usual) & (usual != TEXT)).any())
        if has_values:
            is_sum = re.search(MENTIONS_TOTAL, label) or re.match(STATISTIC_LABEL, label)
            is_pair = label.endswith(":") and n_filled == 2
            fits = not is_sum and (is_pair or 2 * n_filled <= layout.n_named)
        else:
            is_worded = bool(_NOTE.match(label)) and (n_filled == 1 or (usual != TEXT).any())
            fits = n_filled < layout.n_named or is_worded or (n_filled == 1 and usual[0] != TEXT)
        if looks[first] != TEXT or not fits:
            break
        run.insert(0, (place, label, n_filled, has_values))
    return _judge(cells, layout, run, short_rows) if run else verdicts()


def _judge(
    cells: pl.DataFrame,
    layout: Layout,
    run: list[tuple[int, str, int, bool]],
    short_rows: Collection[int],
) -> pl.DataFrame:
    numbers, start = cells[ROW], run[0][0]
    # Where the rows above have empty ones between them, one more sets nothing apart.
    is_spaced = start > 1 and numbers[start - 1] - numbers[start - 2] > 1
    names = cells[layout.names[0]].head(start).tail(10_000).cast(pl.String)
    longest = names.str.len_chars().to_frame().max().item() or 0
    has_colons = names.str.contains(": ", literal=True).any()
    found, is_apart = [], False
    for place, label, n_filled, has_values in run:
        is_apart |= not is_spaced and numbers[place] - numbers[place - 1] > 1
        is_apart |= bool(_NOTE.match(label)) and (not has_values or label.endswith(":"))
        is_labelled = n_filled == 1 and ": " in label and not has_colons
        is_apart |= is_labelled and numbers[place] in short_rows
        is_sentence = n_filled == 1 and len(label) > longest and len(label.split()) > 2
        if is_apart:
            found.append((numbers[place], "footer", not has_values or label.endswith(":")))
        elif is_sentence or is_labelled or label.endswith(":"):
            found.append((numbers[place], "footer", False))
    return verdicts(found)
