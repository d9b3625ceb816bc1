"""Long columns in parts, since parsing text takes several times the memory that the text does."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

import polars as pl

ROWS_AT_ONCE = 250_000

_Rest = ParamSpec("_Rest")


def in_slices(
    parse: Callable[Concatenate[pl.Series, _Rest], pl.Series],
) -> Callable[Concatenate[pl.Series, _Rest], pl.Series]:
    """Apply a function of each cell a part at a time. The result has the parts' common type."""

    @wraps(parse)
    def sliced(text: pl.Series, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> pl.Series:
        if len(text) <= ROWS_AT_ONCE:
            return parse(text, *args, **kwargs)
        parts = (text.slice(start, ROWS_AT_ONCE) for start in range(0, len(text), ROWS_AT_ONCE))
        parsed = [parse(part, *args, **kwargs).to_frame() for part in parts]
        return pl.concat(parsed, how="vertical_relaxed").to_series()

    return sliced
