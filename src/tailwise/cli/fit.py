"""``tailwise fit``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from tailwise.atomic import write_folder
from tailwise.cli.model_options import DEFAULT_REGRESSOR, RegressorFlags
from tailwise.cli.options import NO_FLAGS, InputFile, ReadFlags, progress
from tailwise.cli.run_options import Track
from tailwise.errors import DataError


def fit(
    file: InputFile,
    /,
    *,
    target: str,
    out: Path,
    baseline: str | None = None,
    group: str | None = None,
    held_out: Annotated[float, Parameter(validator=validators.Number(gt=0, lt=1))] = 0.2,
    track: Track = (),
    choice: RegressorFlags = DEFAULT_REGRESSOR,
    flags: ReadFlags = NO_FLAGS,
) -> None:
    """Fit a table, and write the model, its metrics and a report.

    One model is scored on held-out rows, beside a constant baseline. The model that is saved has
    the same settings, and has learned from all the rows.

    Parameters
    ----------
    file
        A CSV, Parquet or Excel file, or "-" for standard input.
    target
        The column to predict. Rows where it is missing are left out.
    out
        The folder for model.tailwise, metrics.json and report.html.
    baseline
        A column of a tariff's or another model's means, to judge against in place of a constant.
        It is not a feature.
    group
        A column whose values each get figures of their own.
    held_out
        The share of the rows to score, up to 100,000 rows.
    """
    from tailwise.evaluation import REPORT_FILE, evaluate
    from tailwise.evaluation.holdout import describe
    from tailwise.evaluation.rows import KnownRows, features_of
    from tailwise.experiments.tracking import Tracker
    from tailwise.storage import MODEL_FILE
    from tailwise.verdicts.formats import counted

    tracker = Tracker(track, out)
    with write_folder(out, inputs=[file]) as folder:
        rows = KnownRows.of(flags.read(file), target, progress)
        arguments = rows.with_roles(choice.arguments(), flags.categorical)
        y, weights = rows.numbers(target), rows.sizes(arguments.pop("weight_col", None))
        rival = None if baseline is None else rows.numbers(baseline)
        if rival is not None and rival.name == y.name:
            raise DataError(f"--baseline needs a column of its own, and {y.name!r} is taken.")
        X = features_of(rows.table.frame, y.name, arguments, weights, rival)
        progress(f"Read {counted(len(X), 'row')} and {counted(X.width, 'feature')}.")

        from tailwise.regression import TailRegressor  # Slow, so faults in the file come first.

        model = TailRegressor(**arguments, progress=lambda message: progress(f"  {message}"))
        progress("Fitting a model to score on held-out rows")
        found = evaluate(
            model,
            X,
            y,
            sample_weight=weights,
            baseline=rival,
            group=rows.column(group),
            held_out=held_out,
        )
        progress("Fitting the final model on all rows")
        model.fit(X, y, sample_weight=weights)
        model.reading_ = rows.table.reading
        model.save(folder / MODEL_FILE)

        progress("Writing the report")
        method = f"{found.context.method} The saved model was then fitted on all {len(X):,} rows."
        context = describe(model, replace(found.context, method=method))
        found = replace(found, context=rows.cite(context, file))
        found.write(folder)
    tracker.log("fit", model.get_params() | {"progress": None}, model.curves_, found.metrics)
    print(found.summary())
    print(f"\nModel:  {out / MODEL_FILE}\nReport: {out / REPORT_FILE}")
