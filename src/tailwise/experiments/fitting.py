"""One trial, from its settings to its scores. This is all that runs in a worker."""

import time
from typing import Any

from tailwise.evaluation import Outcomes, measure
from tailwise.evaluation.forecasts import outcomes_of_backtest
from tailwise.evaluation.holdout import fit_and_score
from tailwise.evaluation.labelled import Labelled
from tailwise.evaluation.rows import features_of
from tailwise.experiments.pairing import pool
from tailwise.experiments.trials import Result, StoredCurve, Study, Trial, TrialSettings
from tailwise.notes import kind_of
from tailwise.registry.forecaster_options import FORECASTER_OPTIONS
from tailwise.registry.losses import ESTIMATOR_ARGUMENTS, LOSS_ARGUMENTS
from tailwise.values.names import match_column
from tailwise.verdicts.outcomes import Scored

_Judged = tuple[Outcomes, list[Any], list[str]]  # With the training curves and the notes.


def run_trial(shared: tuple[Study, int], trial: Trial) -> Result:
    """Fit and score one trial of a study, on the given number of threads."""
    # These load torch, which the process that only hands out trials does without.
    from tailwise.forecasting import TailForecaster
    from tailwise.regression import TailRegressor

    study, n_threads = shared
    arguments = {"random_state": study.seed, "n_jobs": n_threads} | _with_loss(trial.settings)
    start = time.perf_counter()
    outcomes, curves, notes = (
        _backtest(TailForecaster, arguments, study, trial.tuning)
        if "horizon" in arguments
        else _hold_out(TailRegressor, arguments, study, trial.tuning)
    )
    seconds = time.perf_counter() - start
    rows = Scored.of(outcomes)
    return Result(
        settings=trial.settings,
        fingerprint=study.fingerprint,
        seconds=seconds,
        metrics=measure(outcomes, rows),
        curves=[StoredCurve.model_validate(curve, from_attributes=True) for curve in curves],
        notes=notes,
        leaks=[note for note in notes if kind_of(note) == "leak"],
        units=pool(rows),
    )


def _with_loss(settings: TrialSettings) -> TrialSettings:
    """Move into ``loss`` those of its arguments that the estimators do not take themselves."""
    own = {
        name: settings[name] for name in LOSS_ARGUMENTS - {*ESTIMATOR_ARGUMENTS} if name in settings
    }
    rest = {name: value for name, value in settings.items() if name not in own}
    return rest | {"loss": {"name": settings["loss"], **own}} if own else rest


def _hold_out(estimator: Any, arguments: TrialSettings, study: Study, tuning: bool) -> _Judged:
    target, name = arguments.pop("target"), arguments.pop("weight_col", None)
    others = set(study.targets) - {target}
    frame = study.frame.select(column for column in study.frame if column.name not in others)
    weights = None if name is None else frame[match_column(name, frame.columns)]
    X, model = features_of(frame, target, arguments, weights), estimator(**arguments)
    data = Labelled.of(model, X, frame[target], weights)
    train, test = data.split(study.held_out, study.seed)
    if tuning:
        data = data[train]
        train, test = data.split(study.held_out, study.seed)
    model, outcomes = fit_and_score(model, data[train], data[test])
    return outcomes, model.curves_, model.notes_


def _backtest(estimator: Any, arguments: TrialSettings, study: Study, tuning: bool) -> _Judged:
    forecaster = estimator(target_col=arguments.pop("target"), **arguments)
    skip = 0
    if tuning:
        # The simplest model finds out, at little cost, how many steps the test would take.
        names = ["horizon", "n_jobs", *(n for n, o in FORECASTER_OPTIONS.items() if o.decides)]
        of_the_panel = {name: arguments[name] for name in names if name in arguments}
        simplest = estimator(target_col=forecaster.target_col, model="last_value", **of_the_panel)
        skip = simplest.backtest(study.frame, study.n_origins).n_origins * forecaster.horizon
    backtest = forecaster.backtest(study.frame, study.n_origins, skip)
    return outcomes_of_backtest(backtest), backtest.curves, backtest.notes
