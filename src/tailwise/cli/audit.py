"""``tailwise audit``."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tailwise.atomic import write_folder
from tailwise.cli.options import NO_FLAGS, InputFile, ReadFlags, progress
from tailwise.errors import DataError


def audit(
    file: InputFile,
    /,
    *,
    actual: str,
    predicted: str | None = None,
    quantiles: Annotated[tuple[str, ...], Parameter(alias="--quantile", show_default=False)] = (),
    out: Path | None = None,
    baseline: str | None = None,
    exposure: str | None = None,
    weight: Annotated[str | None, Parameter(alias="--sample-weight")] = None,
    time: str | None = None,
    split: str | None = None,
    group: str | None = None,
    flags: ReadFlags = NO_FLAGS,
) -> None:
    """Report on any other model's predictions, for rows that it did not learn from.

    Parameters
    ----------
    file
        A CSV, Parquet or Excel file, or "-" for standard input. Spare columns count as features.
    actual
        The column of outcomes. Rows where it is missing are left out.
    predicted
        The column of predicted means.
    quantiles
        Columns of predicted quantiles, each as LEVEL=COLUMN, such as 0.9=upper. Repeat the flag, or
        join them with commas. By default, the columns named like q0.05.
    out
        The folder for metrics.json and report.html. Without it, only the summary is printed.
    baseline
        A column of another model's predictions to compare with. By default, the best constant.
    exposure
        A column that both values are proportional to, such as years insured.
    weight
        A column of row weights.
    time
        A column of times. Rows near in time may err together, which widens the intervals.
    split
        A column, such as a customer, whose rows may err together.
    group
        A column whose values each get figures of their own.
    """
    from tailwise import evaluation
    from tailwise.evaluation.rows import KnownRows

    rows = KnownRows.of(flags.read(file), actual, progress)
    names = _quantile_columns(quantiles, rows.without().columns)
    by_level = {level: rows.numbers(name) for level, name in names.items()}
    point, rival = (None if name is None else rows.numbers(name) for name in (predicted, baseline))
    if point is None and not by_level:
        raise DataError("Name the predictions: --predicted COLUMN, or --quantiles 0.9=COLUMN.")
    weights, clusters = rows.sizes(weight), rows.column(split)
    found = evaluation.audit(
        rows.numbers(actual),
        point,
        quantiles=by_level or None,
        baseline=rival,
        sample_weight=weights,
        exposure=rows.sizes(exposure),
        group=rows.column(group),
        split=clusters,
        time=rows.complete(time),
        features=rows.without(point, rival, weights, *by_level.values()),
    )
    found = replace(found, context=rows.cite(found.context, file))
    if out is None:
        print(f"{found.summary()}\n\nAdd --out FOLDER for the whole report.")
        return
    with write_folder(out, inputs=[file]) as folder:
        found.write(folder)
    print(f"{found.summary()}\n\nReport: {out / evaluation.REPORT_FILE}")


def _quantile_columns(entries: Sequence[str], columns: Sequence[str]) -> dict[float, str]:
    """Return the column of each level that ``--quantiles`` names."""
    from tailwise.evaluation.audits import quantile_columns

    if not entries:
        return quantile_columns(columns)
    found: dict[float, str] = {}
    for entry in entries:
        level, _, column = entry.partition("=")
        is_one = column in columns and "," not in level  # A column's name may hold a comma.
        for part in [entry] if is_one else entry.split(","):
            text, _, name = part.partition("=")
            named = quantile_columns([f"q{text.strip()}" if name else part.strip()])
            if not named or named.keys() & found.keys():
                raise DataError(
                    "--quantiles takes LEVEL=COLUMN, with each level once and between 0 and 1, "
                    f"as in 0.9=upper. It cannot take {part!r}."
                )
            found |= dict.fromkeys(named, name or part)
    return found
