"""Joining a file's blocks. Plain numbers are converted as they come, to save time and memory."""

from collections.abc import Callable, Collection, Iterator

import polars as pl

_PLAIN_MISSING = ["", "NA", "N/A", "NULL", "null", "#N/A"]
_PROVES_NOTHING = r"^[^.]*$|^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"  # Of the decimal mark.

# Yields a file's cells as text, but for the named columns where they parse as Float64.
Blocks = Callable[[Collection[str]], Iterator[pl.DataFrame]]


def gather(blocks_of: Blocks, candidates: list[str]) -> pl.DataFrame:
    """Return all the cells, with those ``candidates`` that a program wrote as numbers."""
    floats: set[str] = set()
    blocks: list[pl.DataFrame] = []
    has_converted_too_much = False
    for cells in blocks_of(floats):
        converted = _plain_numbers(cells[candidates]) if candidates else []
        has_converted_too_much |= bool(blocks) and len(converted) < len(candidates)
        candidates = [values.name for values in converted]
        floats.clear()
        floats.update(values.name for values in converted if values.dtype == pl.Float64)
        if not has_converted_too_much:
            blocks.append(cells.with_columns(converted))
    if has_converted_too_much:
        blocks.clear()
        return gather(blocks_of, candidates)
    return pl.concat(blocks, how="vertical_relaxed")


def _plain_numbers(cells: pl.DataFrame) -> list[pl.Series]:
    """Return the columns that are numbers in one reading only, and are no ids such as 007."""
    text = cells.select(pl.col(pl.String))
    whole = text.select(pl.all().cast(pl.Int64, strict=False))
    # Of whole numbers, only zero and the negative ones should sort before "1".
    n_low, n_small = _each(text, (pl.all() < "1").sum()), _each(whole, (pl.all() <= 0).sum())
    read = {c.name: c for c in whole if c.null_count() == text[c.name].null_count()}
    found = [column for name, column in read.items() if n_low[name] == n_small[name]]

    text = text.drop(read)
    values = text.select(pl.all().cast(pl.Float64, strict=False))
    shows_point = _each(text, (~pl.all().str.contains(_PROVES_NOTHING)).any())
    decimals = [column for column in cells if column.dtype == pl.Float64]
    for column, parsed in zip(text, values, strict=True):
        if parsed.null_count() == column.null_count():
            decimals += [parsed] * bool(shows_point[column.name])
        elif column.filter(parsed.is_null()).drop_nulls().is_in(_PLAIN_MISSING).all():
            found += _plain_numbers(column.set(parsed.is_null(), None).to_frame())
    is_infinite = _each(pl.DataFrame(decimals), pl.all().is_infinite().any())
    return found + [column for column in decimals if not is_infinite[column.name]]


def _each(frame: pl.DataFrame, summary: pl.Expr) -> dict[str, int]:
    return frame.select(summary).row(0, named=True) if frame.width else {}
