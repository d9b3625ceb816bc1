"""A long frame, checked and sorted into a panel."""

import numpy as np
import polars as pl

from tailwise.arrays import Bools, Ints
from tailwise.errors import DataError
from tailwise.preprocessing.frequency import Frequency, infer_frequency, parse_frequency
from tailwise.preprocessing.panel import Panel, laid_out
from tailwise.preprocessing.roles import Columns, read_keys, read_numbers
from tailwise.values.names import listed
from tailwise.values.repeats import repeat_error


def build_panel(
    frame: pl.DataFrame,
    columns: Columns,
    freq: Frequency | str | int | None = None,
    duplicates: str = "error",
    snap: bool = False,
) -> Panel:
    """Check and sort a long frame, and lay it on a grid.

    With ``snap``, times between the steps of ``freq`` move onto them; without, they are refused.
    """
    frame = read_keys(frame, columns)
    numeric = filter(None, dict.fromkeys([columns.target, columns.per, columns.weight]))
    frame = frame.with_columns(read_numbers(frame, name, columns) for name in numeric)
    require_positive(frame, columns)
    frame, series, lines = _sorted(frame, columns)
    times, follows = frame[columns.time], series[1:] == series[:-1]
    frequency = _resolve(freq, times, follows)
    ticks = frequency.ticks(times)
    is_off = np.r_[False, follows & (np.diff(ticks) % frequency.size > 0)]
    if snap and is_off.any() and frequency.unit != "month":
        ticks = frequency.snap(ticks)
        times = frequency.times_at(ticks, times)
        frame, is_off = frame.with_columns(times), np.zeros_like(is_off)
    elif snap and frequency.unit == "month" and (is_off.any() or _repeats(ticks, follows).any()):
        ticks = frequency.snap(ticks)
        starts = pl.Series(times.name, ticks.astype("datetime64[M]").astype("datetime64[D]"))
        times = starts.cast(times.dtype)
        frame, is_off = frame.with_columns(times), np.zeros_like(is_off)
    if (is_off := is_off | frequency.is_closed(times)).any():
        raise DataError(
            f"The times in {columns.time!r} go in steps of {frequency}, but the one "
            f"{columns.describe(frame, is_off.argmax())} lies between two steps. Correct it, or "
            "pass freq= (--freq) to name the step and move each time onto it."
        )
    is_instant = frequency.unit == "clock" and frequency.length < 24 * 3600e6
    is_repeat = _repeats(times.to_physical().to_numpy() if is_instant else ticks, follows)
    if is_repeat.any():
        frame = _merged(frame, columns, is_repeat, lines, duplicates)
        series, ticks = series[~is_repeat], ticks[~is_repeat]
    return laid_out(frame, columns, frequency, series, ticks)


def require_values(panel: Panel) -> None:
    """Refuse series that have nothing to forecast from."""
    if (empty := np.flatnonzero(panel.n_seen == 0)).size:
        raise DataError(
            f"Series {listed(panel.ids.gather(empty))} must have at least one value of "
            f"{panel.columns.target!r}, but has none. Leave it out."
        )


def require_positive(frame: pl.DataFrame, columns: Columns) -> None:
    checks = ((columns.per, "above 0", np.less_equal), (columns.weight, "0 or more", np.less))
    for name, rule, breaks in checks:
        if (
            name is not None
            and name in frame.schema
            and (bad := breaks(frame[name].to_numpy(), 0)).any()
        ):
            row = int(bad.argmax())
            raise DataError(
                f"Column {name!r} must be {rule}, but is {frame[name][row]:g} "
                f"{columns.describe(frame, row)}. Correct it, or leave the cell empty."
            )


def _sorted(frame: pl.DataFrame, columns: Columns) -> tuple[pl.DataFrame, Ints, Ints]:
    """Return the sorted rows, the number of each one's series, and where each stood before."""
    series, lines = np.zeros(len(frame), np.int64), np.arange(len(frame))
    if columns.id is not None:
        # Runs of one id are numbered once each, which makes sorted input cheap.
        runs = frame[columns.id].rle().struct.unnest()
        first_run = runs.with_row_index().select(pl.first("index").over("value")).to_series()
        numbers = np.unique(first_run.to_numpy(), return_inverse=True)[1]
        series = np.repeat(numbers, runs["len"].to_numpy())
    instants = frame[columns.time].to_physical().to_numpy()
    steps = np.diff(series)
    if (steps < 0).any() or (np.diff(instants)[steps == 0] < 0).any():
        lines = np.lexsort((instants, series))
        frame, series = frame[lines], series[lines]
    return frame, series, lines


def _resolve(freq: Frequency | str | int | None, times: pl.Series, follows: Bools) -> Frequency:
    if freq is None:
        return infer_frequency(times, follows)
    if not isinstance(freq, Frequency):
        return parse_frequency(freq, times)
    if (freq.unit == "number") == times.dtype.is_temporal():
        kind = "whole numbers" if freq.unit == "number" else "dates"
        raise DataError(f"The model was fitted on {kind} in {times.name!r}. Give the same kind.")
    return freq


def _repeats(ticks: Ints, follows: Bools) -> Bools:
    return np.r_[False, follows & (ticks[1:] == ticks[:-1])]


def _merged(
    frame: pl.DataFrame, columns: Columns, is_repeat: Bools, lines: Ints, duplicates: str
) -> pl.DataFrame:
    if duplicates == "error":
        row = int(is_repeat.argmax())
        series = None if columns.id is None else frame[columns.id][row]
        raise repeat_error(lines[row - 1] + 1, lines[row] + 1, series, frame[columns.time][row])
    y = pl.col(columns.target)
    combined = pl.when(y.count() > 0).then(y.sum() if duplicates == "sum" else y.mean())
    key = pl.Series("".join(frame.columns), np.cumsum(~is_repeat))
    others = pl.exclude(columns.target, key.name).last(ignore_nulls=True)
    merged = frame.with_columns(key).group_by(key.name, maintain_order=True).agg(combined, others)
    return merged.select(frame.columns)
