"""The default model, the baselines and the classic recipes, on the same splits."""

import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

import numpy as np

from tailwise.atomic import PathLike
from tailwise.data import ReadOptions
from tailwise.errors import DataError
from tailwise.evaluation.holdout import HELD_OUT
from tailwise.evaluation.report.formats import label
from tailwise.experiments import arguments
from tailwise.experiments.inputs import frame_inputs, read_inputs
from tailwise.experiments.leaderboard import Leaderboard
from tailwise.experiments.results import Results
from tailwise.experiments.session import Progress, RunOptions, Session, say_nothing
from tailwise.experiments.trials import Score, Settings, Study, Trial

TABLE_RECIPES = (
    *("regimes", "hybrid"),
    *(f"mlp:{loss}" for loss in arguments.LOSS_ARGUMENTS if loss != "quantile"),
    *("xgboost:mse", "xgboost:huber"),
)
PANEL_RECIPES = (
    "transformer",
    "lstm:mse",
    "lstm:huber",
    "lstm:stretched_mse",
    "hybrid",
    "regimes",
    "xgboost",
)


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
    if models is None:
        models = TABLE_RECIPES if horizon is None else PANEL_RECIPES
        if "quantile" in fixed:  # At its default level, that loss is the absolute error again.
            models = [*models, "mlp:quantile" if horizon is None else "lstm:quantile"]
    choices = _choices(models, is_panel=horizon is not None)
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


def _choices(models: Sequence[str], *, is_panel: bool) -> dict[str, Settings]:
    """Return each trial's model and loss, by its name."""
    baselines = arguments.PANEL_BASELINES if is_panel else arguments.TABLE_BASELINES
    known = [
        "default",
        *baselines,
        *(arguments.PANEL_MODELS if is_panel else arguments.TABLE_MODELS),
    ]
    given = ",".join([models] if isinstance(models, str) else models).replace(" ", "").split(",")
    choices = {}
    for name in ["default", *filter(None, given), *baselines]:
        model, _, loss = name.partition(":")
        arguments.require_known([model], known, "The list of models")
        choices[name] = {"model": model}
        if loss:
            arguments.require_known([loss], arguments.LOSS_ARGUMENTS, "The list of losses")
            choices[name]["loss"] = loss
            arguments.require_used(["loss"], [choices[name]])
    return choices
