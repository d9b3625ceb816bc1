"""``tailwise compare``."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from tailwise.cli.options import NO_FLAGS, InputFile, ReadFlags, Values, parse_numbers, progress
from tailwise.cli.run_options import Cores, Ray, Retry, Track

_Count = Annotated[int | None, Parameter(validator=validators.Number(gt=0))]
_OF_TABLES, _OF_PANELS = Parameter(group="Tables"), Parameter(group="Panels")


def compare(
    file: InputFile,
    /,
    *,
    target: str | None = None,
    out: Path = Path("comparison"),
    models: list[str] | None = None,
    score: Literal["crps", "tail_score"] = "crps",
    time: Annotated[list[str] | None, Parameter(alias="--time-col")] = None,
    weight: Annotated[str | None, Parameter(alias="--weight-col")] = None,
    delta: float | None = None,
    quantile: float | None = None,
    random_state: Annotated[int, Parameter(alias="--seed")] = 0,
    device: str | None = None,
    n_jobs: Cores = None,
    ray: Ray = None,
    track: Track = (),
    retry: Retry = False,
    exposure: Annotated[str | None, _OF_TABLES, Parameter(alias="--exposure-col")] = None,
    split: Annotated[str | None, _OF_TABLES, Parameter(alias="--split-col")] = None,
    preset: Annotated[str | None, _OF_TABLES] = None,
    held_out: Annotated[
        float, _OF_TABLES, Parameter(validator=validators.Number(gt=0, lt=1))
    ] = 0.2,
    horizon: Annotated[_Count, _OF_PANELS] = None,
    id: Annotated[list[str] | None, _OF_PANELS, Parameter(alias="--id-col")] = None,
    n_origins: Annotated[_Count, _OF_PANELS, Parameter(alias="--origins")] = None,
    freq: Annotated[str | None, _OF_PANELS] = None,
    season: Annotated[_Count, _OF_PANELS] = None,
    windows: Annotated[Values, _OF_PANELS] = (),
    known: Annotated[list[str] | None, _OF_PANELS, Parameter(alias="--known-cols")] = None,
    per: Annotated[str | None, _OF_PANELS, Parameter(alias="--per-col")] = None,
    duplicates: Annotated[Literal["sum", "mean"] | None, _OF_PANELS] = None,
    pretrained: Annotated[str | None, _OF_PANELS] = None,
    flags: ReadFlags = NO_FLAGS,
) -> None:
    """Try losses and models side by side, on the same splits.

    It ranks the default model, the baselines and the classic recipes, and says which differences
    are real. Each trial is stored as it finishes, and a rerun does only what is missing.

    Parameters
    ----------
    file
        A CSV, Parquet or Excel file, or "-" for standard input.
    target
        The column to predict.
    out
        The folder for results.csv and report.html.
    models
        The recipes to run beside the default model and the baselines, as MODEL or MODEL:LOSS.
        Repeat the flag, or join them with commas.
    score
        The proper score that ranks them.
    time
        The column of times. In a table, the latest rows are then held out.
    weight
        A column of row weights. In a panel, the temporal weights of stretched_mse.
    delta
        Where Huber and log-cosh turn linear, in the target's units.
    quantile
        The level that the quantile loss aims at.
    random_state
        The seed of the split and of each model.
    device
        cpu, cuda or auto.
    exposure
        A column that the target is proportional to, such as years insured.
    split
        A column, such as a customer, whose rows stay on one side of each split.
    preset
        "best" takes more time for more accuracy.
    held_out
        The share of the rows to score, up to 100,000 rows.
    horizon
        The steps to forecast. With it, the file is read as series in time.
    id
        The columns that name a series.
    n_origins
        The number of backtests.
    freq
        The step between times, where they leave it open.
    season
        The steps in one season.
    windows
        The lengths of the rolling windows.
    known
        Columns that are known ahead.
    per
        Learn the target's ratio to this column.
    duplicates
        How to join the rows that share an id and a time.
    pretrained
        A pretrained forecaster, as one more member of the default model.
    """
    from tailwise import experiments

    results = experiments.compare(
        file,
        target,
        horizon=horizon,
        models=models,
        score=score,
        held_out=held_out,
        n_origins=n_origins,
        random_state=random_state,
        out=out,
        read=flags.options(),
        n_jobs=n_jobs,
        ray=ray,
        track=track,
        retry=retry,
        progress=progress,
        time_col=time[0] if time and len(time) == 1 else time,
        weight_col=weight,
        delta=delta,
        quantile=quantile,
        device=device,
        exposure_col=exposure,
        split_col=split,
        preset=preset,
        id_col=id,
        freq=freq,
        season=season,
        windows=[int(n) if n.is_integer() else n for n in parse_numbers(windows, "--windows")]
        or None,
        known_cols=known,
        per_col=per,
        duplicates=duplicates,
        pretrained=pretrained,
    )
    print(results.summary())
