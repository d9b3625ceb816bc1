"""``tailwise forecast``."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tailwise.atomic import write_folder
from tailwise.cli.model_options import DEFAULT_FORECASTER, ForecasterFlags
from tailwise.cli.options import (
    NO_FLAGS,
    InputFile,
    ReadFlags,
    Values,
    parse_limits,
    parse_numbers,
    progress,
)
from tailwise.cli.run_options import Track
from tailwise.errors import DataError

if TYPE_CHECKING:
    import polars as pl

    from tailwise.forecasting import Backtest, TailForecaster

Names = Annotated[Sequence[str], Parameter(show_default=False)]
Limit = Annotated[str | None, Parameter(allow_leading_hyphen=True)]

_EMPTY_END = (
    "If those periods are still to come, pass --empty-end forecast. "
    "If they are past and their values are lost, pass --empty-end keep."
)


def forecast(
    file: InputFile,
    /,
    *,
    horizon: int,
    out: Path,
    target: Annotated[str | None, Parameter(alias="--target-col")] = None,
    group: Names = (),
    cap: Limit = None,
    group_cap: Limit = None,
    levels: Values = (),
    future: Path | None = None,
    empty_end: Literal["forecast", "keep"] | None = None,
    n_origins: Annotated[int | None, Parameter(alias="--origins")] = None,
    components: bool = False,
    track: Track = (),
    choice: ForecasterFlags = DEFAULT_FORECASTER,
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
    target
        The column to forecast. By default, inferred.
    group
        Also forecast the sum for each value of these columns, or "all" for the sum of everything.
    cap
        Add each series' chance of passing this: a number, or a column.
    group_cap
        The same for each group.
    levels
        The levels of the quantiles, in place of 0.05,0.5,0.95.
    future
        A file with the time, the covariates that are known ahead and, if they differ by series, the
        id. Without --known, all its covariates count.
    empty_end
        For last periods that no series has a value in: "forecast" them, or "keep" them as missing
        history and start after them.
    n_origins
        The number of origins in the backtest, or 0 for no backtest.
    components
        Also write components.csv: each series' trend, cycles, calendar and covariates.
    """
    from tailwise.checks import as_levels
    from tailwise.cli import forecast_steps as steps
    from tailwise.distribution.answers import DEFAULT_LEVELS
    from tailwise.experiments.tracking import Tracker
    from tailwise.storage import MODEL_FILE
    from tailwise.values.names import match_columns

    tracker, arguments = Tracker(track, out), choice.arguments()
    id, time, known = (arguments.pop(name, ()) for name in ("id_col", "time_col", "known_cols"))
    quantiles = as_levels(parse_numbers(levels, "--levels") or DEFAULT_LEVELS)
    with write_folder(out, inputs=[file, future]) as folder:
        table = flags.read_panel(file, id, time, target)
        if arguments.get("duplicates", "error") == "error":
            table.refuse_repeats()
        names = table.frame.columns
        by = steps.group_columns(group, names)
        limit, group_limit = _limit(cap, "--cap", names), _limit(group_cap, "--group-cap", names)
        history, coming = steps.cut_empty_end(table, empty_end, _EMPTY_END)
        if future is not None:
            coming = flags.read_future(future, table.reading)
            known = known or steps.shared_covariates(table, coming)
        known = match_columns(known, names)

        # These are slow to import, so faults in the file come first.
        from tailwise.cli.forecast_tables import read_caps, write_tables
        from tailwise.evaluation import REPORT_FILE, evaluate_forecast
        from tailwise.forecasting import TailForecaster
        from tailwise.forecasting.groups import joined

        model = TailForecaster(
            horizon,
            id_col=table.id_col,
            time_col=table.time_col,
            target_col=table.target_col,
            known_cols=known or None,
            progress=lambda message: progress(f"  {message}"),
            **arguments,
        )
        progress("Fitting on the whole history")
        model.fit(history)
        progress(f"Steps of {model.freq_}, with a season of {model.season_}.", *model.notes_)
        model.reading_, model.empty_end_ = table.reading, empty_end
        model.save(folder / MODEL_FILE)
        ahead = model.predict(future=coming if known else None)
        sums = steps.sums_by(ahead, by) if group or group_limit is not None else None
        caps = None if limit is None else read_caps(ahead, limit)
        group_caps = None if sums is None or group_limit is None else read_caps(sums, group_limit)
        backtest = None if n_origins == 0 else _backtest(model, history, n_origins)

        progress("Writing the results")
        written = write_tables(folder, quantiles, ahead, caps, sums, group_caps, components)
        shares = ", ".join(f"{name} {share:.0%}" for name, share in model.weights_.items())
        found = evaluate_forecast(
            backtest,
            ahead,
            target=table.target_col,
            cap=caps,
            group=joined(ahead.labels.select(by)) if by else None,
            group_forecast=sums,
            notes=[*table.notes, *model.notes_, f"Weights in the blend: {shares}."],
        )
        found.write(folder)
    tracker.log("forecast", model.get_params() | {"progress": None}, model.curves_, found.metrics)
    print(found.summary(), end="\n\n")
    for name in (*written, MODEL_FILE, REPORT_FILE):
        print(f"{Path(name).stem.capitalize() + ':':12}{out / name}")


def _limit(text: str | None, flag: str, names: Sequence[str]) -> float | str | None:
    from tailwise.values.names import match_column

    if text is None:
        return None
    if "," in text and text not in names:
        raise DataError(f"{flag} takes a column, or one number without commas, not {text!r}.")
    limit = parse_limits([text])[0]
    return match_column(limit, names) if isinstance(limit, str) else limit


def _backtest(
    model: "TailForecaster", history: "pl.DataFrame", n_origins: int | None
) -> "Backtest | None":
    from tailwise.forecasting.examples import TooShortError

    progress("Fitting again on earlier history, for the backtest")
    try:
        return model.backtest(history, n_origins)
    except TooShortError as error:
        if n_origins is not None:
            raise
        progress(str(error))
        return None
