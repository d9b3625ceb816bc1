"""The default model, the baselines and the classic recipes, on the same splits."""

import os
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

import numpy as np

from tailwise.atomic import PathLike
from tailwise.data import ReadOptions
from tailwise.errors import DataError
from tailwise.evaluation.holdout import HELD_OUT
from tailwise.experiments import arguments
from tailwise.experiments.inputs import frame_inputs, read_inputs
from tailwise.experiments.leaderboard import Leaderboard
from tailwise.experiments.results import Results
from tailwise.experiments.session import Progress, RunOptions, Session, say_nothing
from tailwise.experiments.trials import Score, Study, Trial, TrialSettings
from tailwise.registry.losses import COMPARED, LOSSES, losses_with
from tailwise.registry.models import Job, model_names
from tailwise.verdicts.formats import label


def compare(
    data: Any,
    target: Any = None,
    *,
    horizon: int | None = None,
    models: Sequence[str] | None = None,
    score: Score = "crps",
    held_out: float = HELD_OUT,
    n_origins: int | None = None,
    random_state: int = 0,
    out: PathLike | None = None,
    read: ReadOptions | None = None,
    n_jobs: int | None = None,
    ray: str | None = None,
    track: Sequence[str] = (),
    retry: bool = False,
    progress: Progress = say_nothing,
    **settings: Any,
) -> Results:
    """Rank the default model, the baselines and the classic recipes on the same held-out rows.

    Parameters
    ----------
    data : frame, array or path
        A table, or with ``horizon`` a panel of series. A path is read with the options ``read``.
    target : str or array of shape (n,)
        The column to predict, or its values. In a panel it is "y" by default.
    horizon : int, optional
        The steps to forecast.
    models : list of str, optional
        The recipes to run beside the default model and the baselines, each as "model" or
        "model:loss".
    score : {"crps", "tail_score"}
        What ranks them.
    held_out, n_origins
        A table's share of rows to score, and a panel's number of backtests.
    random_state : int
        Seeds the split and each model.
    out : path, optional
        A folder for the results and the report. Trials that it already holds are not run again.
    n_jobs : int, optional
        The local cores to use; all by default.
    ray : str, optional
        Run on Ray: "local", or a cluster's address.
    track : list of {"tensorboard", "wandb"}
        Log each trial there, inside ``out``.
    retry : bool
        Run again the stored trials that failed.
    progress : callable, optional
        Is given a line of text as each trial ends.
    **settings
        Arguments for each estimator or loss that takes them, such as ``exposure_col`` or
        ``id_col``. ``weight_col`` names a column of weights.

    Examples
    --------
    >>> from tailwise.datasets import make_prices
    >>> sales = make_prices(600, random_state=0)
    >>> results = compare(sales.X, sales.y, models=["xgboost:huber"], n_jobs=1)
    >>> results.table.select("trial", "standing").row(-1)
    ('constant', 'worse')
    """
    fixed = {"horizon": horizon, **settings}
    fixed = {name: _plain(value) for name, value in fixed.items() if value is not None}
    if not isinstance(random_state, Integral) or random_state < 0:
        raise DataError(f"random_state fixes the split: give a whole number, not {random_state!r}.")
    arguments.require_known([score], get_args(Score), "score")
    arguments.require_settings(fixed)
    if {"model", "loss"} & set(fixed):
        raise DataError("Name models and losses with models, as in ['mlp:huber', 'xgboost'].")
    job: Job = "table" if horizon is None else "panel"
    choices = _choices(_usual_recipes(job, fixed) if models is None else models, job)
    arguments.require_used(fixed, [fixed | choice for choice in choices.values()])

    file = Path(data) if isinstance(data, str | os.PathLike) else None
    if file is None:
        inputs = frame_inputs(data, target, fixed)
    else:
        fixed |= {} if target is None else {"target": target}
        inputs = read_inputs(file, read or ReadOptions(), fixed, progress, is_panel=bool(horizon))
    study = Study(
        inputs.frame, inputs.targets, _plain(held_out), _plain(n_origins), int(random_state)
    )
    folder = None if out is None else Path(out)
    with Session(study, RunOptions(folder, n_jobs, ray, track, retry, progress)) as session:
        session.run(
            [
                Trial(name, arguments.applicable(inputs.settle(choice)))
                for name, choice in choices.items()
            ]
        )
        board = Leaderboard.of(session.entries(), score)
    subtitle = "Models compared" + (f", on {label(file.name, 60)}" if file else "")
    results = Results(board, subtitle, folder, inputs.notes)
    if folder:
        results.write(folder, inputs=[file])
    return results


def _plain(value: Any) -> Any:
    """Turn NumPy's numbers, and any sequence, into what JSON can hold."""
    return np.asarray(value).tolist()


def _usual_recipes(job: Job, fixed: TrialSettings) -> Iterator[str]:
    # At its default level, the quantile loss is the absolute error again.
    left_out = [] if "quantile" in fixed else losses_with("quantile")
    for model in reversed(model_names(job, "recipe")):
        if model in COMPARED[job]:
            yield from (f"{model}:{loss}" for loss in COMPARED[job][model] if loss not in left_out)
        else:
            yield model


def _choices(models: Iterable[str], job: Job) -> dict[str, TrialSettings]:
    """Return each trial's model and loss, by its name."""
    given = ",".join([models] if isinstance(models, str) else models).replace(" ", "").split(",")
    choices = {}
    for name in ["default", *filter(None, given), *model_names(job, "baseline")]:
        model, _, loss = name.partition(":")
        arguments.require_known([model], model_names(job), "The list of models")
        choices[name] = {"model": model}
        if loss:
            arguments.require_known([loss], LOSSES, "The list of losses")
            choices[name]["loss"] = loss
            arguments.require_used(["loss"], [choices[name]])
    return choices
