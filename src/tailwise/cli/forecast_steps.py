"""What ``tailwise forecast`` shares with ``tailwise predict`` on a saved forecaster."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tailwise.cli.options import ReadFlags, progress
from tailwise.data.panels import PanelTable
from tailwise.distribution.answers import Questions, column_name, draw_columns
from tailwise.errors import DataError
from tailwise.values.names import find_column, listed, match_columns

if TYPE_CHECKING:
    from tailwise.forecasting import Forecast, TailForecaster


def cut_empty_end(
    table: PanelTable, choice: str | None, remedy: str
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return the history, and the rows after its last value if those are to be forecast."""
    frame, times = table.frame, table.frame[table.time_col]
    is_after = times > times.filter(frame[table.target_col].is_not_null()).max()
    if choice == "keep" or not is_after.any():
        return frame, None
    if choice is None:
        empty = times.filter(is_after)
        raise DataError(
            f"No series has a value of {table.target_col!r} from {empty.min()!s} to "
            f"{empty.max()!s}. {remedy}"
        )
    return frame.filter(~is_after), frame.filter(is_after)


def shared_covariates(table: PanelTable, future: pl.DataFrame) -> list[str]:
    """Return the history's covariates that ``future`` has too."""
    roles = {table.id_col, table.time_col, table.target_col, *table.shape.id_cols}
    names = [n for n in table.frame.columns if n not in roles and find_column(n, future.columns)]
    if not names:
        raise DataError(f"--future has no covariate of the history, only {listed(future.columns)}.")
    return names


def group_columns(given: Sequence[str], names: Sequence[str]) -> list[str] | None:
    """Return the columns to group by, or None for the sum of all series."""
    if list(given) == ["all"] and not find_column("all", names):
        return None
    return match_columns(given, names) or None


def sums_by(forecast: "Forecast", by: list[str] | None) -> "Forecast":
    """Group a forecast, and tell the user of any series that is left out."""
    with warnings.catch_warnings(record=True, action="always") as said:
        sums = forecast.group(by)
    progress(*(str(warning.message) for warning in said))
    return sums


def predict_saved(
    model: "TailForecaster",
    file: Path | None,
    flags: ReadFlags,
    questions: Questions,
    *,
    future: Path | None,
    by: Sequence[str],
    total: bool,
    seed: int,
) -> pl.DataFrame:
    """Forecast from the history in ``file``, or else from the model's own."""
    history, coming, reading = None, None, getattr(model, "reading_", None)
    columns = model.model_.panel.columns
    if file is not None:
        if reading:
            table = flags.read_panel(file, earlier=reading)
        else:
            table = flags.read_panel(file, [columns.id or "none"], [columns.time], columns.target)
        if model.duplicates == "error":
            table.refuse_repeats()
        remedy = "Remove those rows, or fit with --empty-end to say what such periods mean."
        history, coming = cut_empty_end(table, getattr(model, "empty_end_", None), remedy)
        reading = table.reading
    if future is not None:
        coming = flags.read_future(future, reading) if reading else flags.read(future).frame
    forecast = model.predict(history, coming if future or columns.known else None)
    progress(*forecast.notes)
    if by:
        forecast = sums_by(forecast, group_columns(by, forecast.labels.columns))
    return _answers(forecast.total() if total else forecast, questions, seed)


def _answers(forecast: "Forecast", questions: Questions, seed: int) -> pl.DataFrame:
    from tailwise.cli.forecast_tables import read_caps
    from tailwise.preprocessing.roles import beside

    plain = replace(questions, prob_above=(), n_draws=0)
    if plain.limit_columns:
        raise DataError("For a forecaster, only --above may name a column. Give a number.")
    answers = plain.answer(forecast.distribution)
    answers |= {} if forecast.point is None else {"point": forecast.point}
    for limit in questions.prob_above:
        caps = read_caps(forecast, limit)
        alone = forecast.distribution.prob_above(caps.repeat(forecast.n_steps))
        answers[column_name("prob_above_", limit)] = alone
        answers[column_name("prob_any_above_", limit)] = forecast.prob_above_by_step(caps).ravel()
    if questions.n_draws:
        paths = forecast.sample_paths(questions.n_draws, seed).reshape(-1, questions.n_draws)
        answers |= draw_columns(paths)
    return beside(forecast.key_rows, pl.DataFrame(answers))
