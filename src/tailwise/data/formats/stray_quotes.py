"""Two stray quotes, as in `"big one` and `size 5"`, make one valid cell of the rows between."""

from collections.abc import Collection

import numpy as np
import polars as pl

from tailwise.data.formats.records import Records
from tailwise.data.rows.layout import Layout
from tailwise.errors import DataError
from tailwise.values.cells import TEXT, classify


def refuse_swallowed_rows(
    records: Records, first_row: int, delimiter: str, layout: Layout, keep: Collection[int]
) -> None:
    """Refuse a row of several lines, each as wide as the table, that look like rows themselves.

    They do if two of them have a value in one column of numbers or dates, where a single row has
    just one. In a table of words alone, they do unless a space follows a delimiter, as in prose.
    """
    places = np.flatnonzero(records.line_widths >= max(layout.n_named, 2))
    if not len(places):
        return
    texts = [records.text[records.bounds[i] : records.bounds[i + 1]].decode() for i in places]
    rows = pl.DataFrame({"row": first_row + places, "text": texts})
    rows = rows.filter(~pl.col("row").is_in(list(keep)))
    typed = {place: look for place, look in enumerate(layout.looks.values()) if look != TEXT}
    if typed:
        lines = rows.select("row", pl.col("text").str.extract_all("[^\r\n]+")).explode("text")
        cells, suspects = lines["text"].str.split(delimiter), []
        for place, look in typed.items():
            fitting = lines["row"].filter(classify(cells.list.get(place, null_on_oob=True)) == look)
            suspects += fitting.filter(fitting.is_duplicated()).head(1).to_list()
    else:
        suspects = rows.filter(~pl.col("text").str.contains(f"{delimiter} ", literal=True))[
            "row"
        ].to_list()
    if suspects:
        row = min(suspects)
        n_below = rows.filter(row=row)["text"][0].count("\n") - 1
        raise DataError(
            f"Row {row} opens a quote that closes {n_below:,} lines below, and these lines look "
            "like rows. If they are, double the stray quotes and put their cells in quotes. "
            f"If they are one row, pass --keep {row}"
        )
