"""``tailwise compare``."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from tailwise.cli.model_options import DEFAULT_COMPARISON, ComparisonFlags
from tailwise.cli.options import NO_FLAGS, InputFile, ReadFlags, progress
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
    n_jobs: Cores = None,
    ray: Ray = None,
    track: Track = (),
    retry: Retry = False,
    held_out: Annotated[
        float, _OF_TABLES, Parameter(validator=validators.Number(gt=0, lt=1))
    ] = 0.2,
    horizon: Annotated[_Count, _OF_PANELS] = None,
    n_origins: Annotated[_Count, _OF_PANELS, Parameter(alias="--origins")] = None,
    choice: ComparisonFlags = DEFAULT_COMPARISON,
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
    held_out
        The share of the rows to score, up to 100,000 rows.
    horizon
        The steps to forecast. With it, the file is read as series in time.
    n_origins
        The number of backtests.
    """
    from tailwise import experiments

    settings = choice.arguments()
    if len(time := settings.get("time_col", ())) == 1:  # Only a panel's time may be in parts.
        settings["time_col"] = time[0]
    results = experiments.compare(
        file,
        target,
        horizon=horizon,
        models=models,
        score=score,
        held_out=held_out,
        n_origins=n_origins,
        out=out,
        read=flags.options(),
        n_jobs=n_jobs,
        ray=ray,
        track=track,
        retry=retry,
        progress=progress,
        **settings,
    )
    print(results.summary())
