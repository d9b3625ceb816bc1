"""``tailwise forecast``, and ``tailwise predict`` with a saved forecaster."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tailwise.atomic import write_folder
from tailwise.cli.fit import MODEL_FILE
from tailwise.cli.options import NO_FLAGS, InputFile, ReadFlags, Values, parse_numbers, progress
from tailwise.cli.run_options import Track
from tailwise.errors import DataError

if TYPE_CHECKING:
    import polars as pl

    from tailwise.data.panels import PanelTable
    from tailwise.forecasting import Backtest, Forecast, TailForecaster

Names = Annotated[Sequence[str], Parameter(show_default=False)]
Limit = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
EmptyEnd = Literal["forecast", "keep"]


def forecast(
    file: InputFile,
    /,
    *,
    horizon: int,
    out: Path,
    id: Annotated[Names, Parameter(alias="--id-col")] = (),
    time: Annotated[Names, Parameter(alias="--time-col")] = (),
    target: Annotated[str | None, Parameter(alias="--target-col")] = None,
    group: Names = (),
    cap: Limit = None,
    group_cap: Limit = None,
    levels: Values = (),
    known: Annotated[Names, Parameter(alias="--known-cols")] = (),
    future: Path | None = None,
    per: Annotated[str | None, Parameter(alias="--per-col")] = None,
    freq: str | None = None,
    season: int | None = None,
    windows: Values = (),
    duplicates: Literal["error", "sum", "mean"] = "error",
    empty_end: EmptyEnd | None = None,
    n_origins: Annotated[int | None, Parameter(alias="--origins")] = None,
    model: str | None = None,
    loss: str | None = None,
    delta: float | None = None,
    quantile: float | None = None,
    weight: Annotated[str | None, Parameter(alias="--weight-col")] = None,
    pretrained: str | None = None,
    random_state: Annotated[int, Parameter(alias="--seed")] = 0,
    n_jobs: int | None = None,
    device: str = "auto",
    track: Track = (),
    flags: ReadFlags = NO_FLAGS,
) -> None:
    """Forecast one series or many, with bands, peaks and groups.

    A backtest scores the model beside simple forecasts. The model that is saved, and that makes
    the forecast, has learned from the whole history.

    Parameters
    ----------
    file
        A CSV, Parquet or Excel file, or "-" for standard input. It may be long or wide.
    horizon
        The number of steps to forecast.
    out
        The folder for forecast.csv, summary.csv, groups.csv, the model, metrics and report.
    id
        The columns that name a series, or "none". Inferred where it can be, like time and target.
    time
        The columns that hold the time.
    target
        The column to forecast.
    group
        Also forecast the sum for each value of these columns, or "all" for the sum of everything.
    cap
        Add each series' chance of passing this: a number, or a column.
    group_cap
        The same for each group.
    levels
        The levels of the quantiles, in place of 0.05,0.5,0.95.
    known
        Covariates whose coming values are known. By default, the columns of --future.
    future
        A file with the time, the known covariates and, if they differ by series, the id.
    per
        Learn the target's ratio to this column. Answers stay in the target's units.
    freq
        The step, such as 15min, h, d, b (business days), w, mo, q or y.
    season
        The steps in one cycle, or 1 for none.
    windows
        The lengths of the rolling windows, in steps.
    duplicates
        What to do with rows that share a series and a time.
    empty_end
        For last periods that no series has a value in: "forecast" them, or "keep" them as missing
        history and start after them.
    n_origins
        The number of origins in the backtest, or 0 for no backtest.
    model
        A baseline (last_value, past_mean, seasonal_naive) or a classic recipe (lstm, transformer,
        xgboost, hybrid, regimes).
    loss
        A recipe's loss, such as mse, huber, log_cosh, quantile or stretched_mse.
    delta
        Where Huber or log-cosh turns linear, in the target's units.
    quantile
        The level that the quantile loss aims at.
    weight
        A column of temporal weights for stretched_mse.
    pretrained
        A Chronos-2 model to add to the blend: amazon/chronos-2, or a folder.
    random_state
        The seed.
    n_jobs
        The number of threads. By default, one for each core.
    device
        cpu, cuda or auto.
    """
    from tailwise.data.columns import find_column, match_column, match_columns
    from tailwise.distribution.arguments import as_levels
    from tailwise.experiments.tracking import Tracker

    tracker = Tracker(track, out)
    quantiles = as_levels(parse_numbers(levels, "--levels") or [0.05, 0.5, 0.95])
    lengths = [int(n) if n.is_integer() else n for n in parse_numbers(windows, "--windows")]
    with write_folder(out, inputs=[file, future]) as folder:
        table = flags.read_panel(file, id, time, target)
        names = table.frame.columns
        sums_all = list(group) == ["all"] and not find_column("all", names)
        by = None if sums_all else match_columns(group, names) or None
        limits = [_limit(text, names) for text in (cap, group_cap)]
        history, coming = _cut_empty_end(table, empty_end)
        if future is not None:
            coming = flags.read_future(future, table.reading)
            known = known or _shared_covariates(table, coming)

        from tailwise.evaluation import (
            REPORT_FILE,
            evaluate_forecast,
        )  # Slow, so faults come first.
        from tailwise.forecasting import TailForecaster
        from tailwise.forecasting.summary import read_caps, write_tables

        forecaster = TailForecaster(
            horizon,
            id_col=table.id_col,
            time_col=table.time_col,
            target_col=table.target_col,
            freq=freq,
            season=season,
            windows=lengths or None,
            known_cols=match_columns(known, names) or None,
            per_col=per and match_column(per, names),
            duplicates=duplicates,
            model=model,
            loss=loss,
            delta=delta,
            quantile=quantile,
            weight_col=weight,
            pretrained=pretrained,
            random_state=random_state,
            n_jobs=n_jobs,
            device=device,
            progress=lambda message: progress(f"  {message}"),
        )
        progress("Fitting on the whole history")
        forecaster.fit(history)
        progress(f"Steps of {forecaster.freq_}, season {forecaster.season_}.", *forecaster.notes_)
        forecaster.reading_, forecaster.empty_end_ = table.reading, empty_end
        forecaster.save(folder / MODEL_FILE)
        ahead = forecaster.predict(future=coming if known else None)
        sums = _sums(ahead, by) if group or group_cap is not None else None
        caps, group_caps = read_caps(ahead, limits[0]), sums and read_caps(sums, limits[1])
        backtest = None if n_origins == 0 else _backtest(forecaster, history, n_origins)

        progress("Writing the results")
        written = write_tables(folder, quantiles, ahead, caps, sums, group_caps)
        shares = ", ".join(f"{name} {share:.0%}" for name, share in forecaster.weights_.items())
        found = evaluate_forecast(
            backtest,
            ahead,
            target=table.target_col,
            cap=caps,
            group=by and _labels(ahead, by),
            group_forecast=sums,
            notes=[*table.notes, *forecaster.notes_, f"Weights in the blend: {shares}."],
        )
        found.write(folder)
    settings = forecaster.get_params() | {"progress": None}
    tracker.log("forecast", settings, forecaster.curves_, found.metrics)
    print(found.summary(), "\n")
    for name in (*written, MODEL_FILE, REPORT_FILE):
        print(f"{Path(name).stem.capitalize() + ':':10}{out / name}")


def predict_saved(
    model: "TailForecaster",
    file: Path | None,
    flags: ReadFlags,
    *,
    future: Path | None,
    levels: Sequence[float],
    above: Sequence[float],
) -> "pl.DataFrame":
    """Forecast from the history in ``file``, or else from the model's own."""
    history, coming, reading = None, None, getattr(model, "reading_", None)
    if file is not None:
        columns = model.model_.panel.columns
        roles = () if reading else ([columns.id or "none"], [columns.time], columns.target)
        table = flags.read_panel(file, *roles, earlier=reading)
        history, coming = _cut_empty_end(table, getattr(model, "empty_end_", None), is_saved=True)
        reading = table.reading
    if future is not None:
        coming = flags.read_future(future, reading) if reading else flags.read(future).frame
    ahead = model.predict(history, coming if future or model.known_cols else None)
    progress(*ahead.notes)
    chances = {f"prob_above_{x:.15g}": ahead.distribution.prob_above(x) for x in above}
    return ahead.to_polars(levels).with_columns(**chances)


def _limit(text: str | None, names: Sequence[str]) -> float | str | None:
    """Read a cap as a number, or else as a column's name."""
    from tailwise.data.columns import match_column

    if text is None:
        return None
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    return number if math.isfinite(number) else match_column(text, names)


def _cut_empty_end(
    table: "PanelTable", choice: EmptyEnd | None, is_saved: bool = False
) -> tuple["pl.DataFrame", "pl.DataFrame | None"]:
    """Return the history, and the rows after its last value if those are to be forecast."""
    frame, times = table.frame, table.frame[table.time_col]
    is_after = times > times.filter(frame[table.target_col].is_not_null()).max()
    if choice == "keep" or not is_after.any():
        return frame, None
    if choice is None:
        empty = times.filter(is_after)
        raise DataError(
            f"No series has a value of {table.target_col!r} from {empty.min()!s} to "
            f"{empty.max()!s}. If those periods are still to come, "
            + ("remove them from the file" if is_saved else "pass --empty-end forecast")
            + ". If they are past and their values are lost, pass --empty-end keep"
            + " to tailwise forecast" * is_saved
            + "."
        )
    return frame.filter(~is_after), frame.filter(is_after)


def _shared_covariates(table: "PanelTable", future: "pl.DataFrame") -> list[str]:
    from tailwise.data.columns import find_column, listed

    roles = {table.id_col, table.time_col, table.target_col, *table.shape.id_cols}
    names = [n for n in table.frame.columns if n not in roles and find_column(n, future.columns)]
    if not names:
        raise DataError(f"--future has no covariate of the history, only {listed(future.columns)}.")
    return names


def _sums(ahead: "Forecast", by: list[str] | None) -> "Forecast":
    import warnings

    with warnings.catch_warnings(record=True, action="always") as said:
        sums = ahead.group(by)
    progress(*(str(warning.message) for warning in said))
    return sums


def _labels(ahead: "Forecast", by: list[str]) -> "pl.Series":
    from tailwise.forecasting.groups import joined

    return joined(ahead.labels.select(by))


def _backtest(
    forecaster: "TailForecaster", history: "pl.DataFrame", n_origins: int | None
) -> "Backtest | None":
    from tailwise.forecasting.examples import TooShortError

    progress("Fitting again on earlier history, for the backtest")
    try:
        return forecaster.backtest(history, n_origins)
    except TooShortError as error:
        if n_origins is not None:
            raise
        progress(str(error))
        return None
