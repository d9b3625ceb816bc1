"""What the finders of filler, footers and totals say about rows."""

from collections.abc import Iterable

import polars as pl

#: A row's number, what it is taken for, and whether that is proved. If not, the user is asked.
VERDICTS = pl.Schema({"row": pl.Int64(), "reason": pl.String(), "is_proved": pl.Boolean()})


def verdicts(rows: Iterable[tuple[int, str, bool]] = ()) -> pl.DataFrame:
    """Return rows of the schema ``VERDICTS`` as a frame."""
    return pl.DataFrame(list(rows), VERDICTS, orient="row")
