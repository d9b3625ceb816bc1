"""``tailwise predict``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from tailwise.atomic import refuse_overwrite, write_folder
from tailwise.cli.options import (
    NO_FLAGS,
    InputFile,
    ReadFlags,
    Values,
    parse_limits,
    parse_numbers,
    progress,
)
from tailwise.cli.run_options import Ray
from tailwise.errors import DataError

if TYPE_CHECKING:
    from tailwise.cli.streaming import FilePredictor, Tally


def predict(
    model: Path,
    file: InputFile | None = None,
    /,
    *,
    out: InputFile,
    levels: Values = (),
    above: Annotated[Values, Parameter(alias="--prob-above")] = (),
    below: Annotated[Values, Parameter(alias="--prob-below")] = (),
    excess: Annotated[Values, Parameter(alias="--expected-excess")] = (),
    shortfall: Annotated[Values, Parameter(alias="--expected-shortfall")] = (),
    std: bool = False,
    sample: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=10_000))] = 0,
    point: Literal["mean", "median", "extremes"] | None = None,
    explain: bool = False,
    total: bool = False,
    by: Values = (),
    future: Path | None = None,
    random_state: Annotated[int, Parameter(alias="--seed", validator=validators.Number(gte=0))] = 0,
    n_jobs: int | None = None,
    ray: Ray = None,
    flags: ReadFlags = NO_FLAGS,
) -> None:
    """Predict new rows, or forecast from newer history, with a saved model.

    The input's rows are written in order and as typed, each with its mean and quantiles. The last
    column, unfamiliar, names those of the row's values that lie outside what training saw.

    Parameters
    ----------
    model
        A model file, or the folder that fit or forecast wrote.
    file
        A CSV, Parquet or Excel file, "-" for standard input, or a folder of Parquet files. A
        forecaster needs none: it has its own history.
    out
        A .csv, .tsv, .csv.gz or .parquet file, or "-" for standard output. For a folder, a folder.
    levels
        The levels of the quantiles, in place of 0.05,0.5,0.95.
    above
        Add the chance of passing a limit: a number, or a column with one for each row.
    below
        Add the chance of staying under a limit.
    excess
        Add the expected amount above a limit, such as a deductible.
    shortfall
        Add the mean of the outcomes above the quantile at a level.
    std
        Add the standard deviation.
    sample
        Add this many random draws for each row.
    point
        Add a point prediction. "extremes" is biased on purpose, to suit large outcomes.
    explain
        Add the three columns that most drive each row's centre, and its tail.
    total
        Write the answers for the sum over all rows, or over a forecaster's horizon.
    by
        Write them for the sum over each value of these columns.
    future
        For a forecaster: a file of the covariates that are known ahead.
    random_state
        The seed of the draws.
    n_jobs
        The number of cores. By default, all.
    """
    from tailwise.storage import MODEL_FILE, load

    model = model / MODEL_FILE if model.is_dir() else model
    refuse_overwrite(out, [model, file, future])
    if file is not None and not (file.exists() or str(file) == "-"):
        raise DataError(f"There is no file {file}.")

    from tailwise.cli.streaming import FilePredictor
    from tailwise.distribution.answers import DEFAULT_LEVELS, Questions
    from tailwise.regression import TailRegressor

    questions = Questions(
        parse_numbers(levels, "--levels") or DEFAULT_LEVELS,
        parse_limits(above),
        parse_limits(below),
        parse_limits(excess),
        parse_numbers(shortfall, "--shortfall"),
        std,
        sample,
    )
    fitted = load(model).set_params(n_jobs=n_jobs)
    if not isinstance(fitted, TailRegressor):
        from tailwise.cli.forecast_steps import predict_saved
        from tailwise.data import write_table

        _refuse("a forecaster", point=point, explain=explain, ray=ray)
        frame = predict_saved(
            fitted, file, flags, questions, future=future, by=by, total=total, seed=random_state
        )
        write_table(frame, out)
        progress(f"Wrote {frame.height:,} rows to {out}.")
        return

    _refuse("a model of a table", future=future)
    if file is None:
        raise DataError("Name the file of rows to predict: tailwise predict MODEL FILE --out FILE.")
    predictor = FilePredictor(fitted, questions, flags.options(), point, explain, (random_state,))
    if file.is_dir():
        _refuse("a folder", total=total, by=by)
        n_rows = _predict_folder(predictor, file, out, n_jobs, ray)
    else:
        _refuse("one file: give a folder of Parquet files", ray=ray)
        if total or by:
            _refuse("totals", point=point, explain=explain)
        tally = (
            predictor.write_totals(file, out, by)
            if total or by
            else predictor.write_rows(file, out)
        )
        progress(*tally.lines())
        n_rows = tally.n_rows
    if point == "extremes":
        progress("The column 'extremes' is biased on purpose. For totals, add up 'mean'.")
    progress(f"Predicted {n_rows:,} rows into {'standard output' if str(out) == '-' else out}.")


def _predict_folder(
    predictor: "FilePredictor", folder: Path, out: Path, n_jobs: int | None, ray: str | None
) -> int:
    """Predict each Parquet file into one of the same name. All are written, or none."""
    from tailwise.data.writer import is_parquet
    from tailwise.runners import Failure, open_runner

    files = [file for file in sorted(folder.resolve().iterdir()) if is_parquet(file)]
    if not files:
        raise DataError(f"The folder {folder} holds no .parquet files.")
    if str(out) == "-":
        raise DataError("For a folder of files, --out must name a folder.")
    n_rows = 0
    with (
        write_folder(out, inputs=files) as stage,
        open_runner(n_tasks=len(files), n_jobs=n_jobs, ray=ray) as runner,
    ):
        predictor.model.set_params(n_jobs=runner.n_threads)
        jobs = [(place, file, stage / file.name) for place, file in enumerate(files)]
        for (_, file, _), result in runner.map(_predict_part, predictor, jobs):
            if isinstance(result, Failure):
                raise DataError(f"{file.name}: {result.message}")
            progress(*(f"{file.name}: {line}" for line in result.lines()))
            n_rows += result.n_rows
        if len([file for file in stage.iterdir() if file.is_file()]) < len(files):
            raise DataError(f"The workers must share the disk that holds {out}. Mount it on each.")
    return n_rows


def _predict_part(predictor: "FilePredictor", job: tuple[int, Path, Path]) -> "Tally":
    place, file, out = job
    return replace(predictor, seed=(*predictor.seed, place)).write_rows(file, out)


def _refuse(case: str, **flags: object) -> None:
    for name, value in flags.items():
        if value:
            raise DataError(f"--{name} does not apply to {case}.")
