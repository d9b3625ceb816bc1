"""One trial, from its settings to its scores. This is all that runs in a worker."""

import time
from typing import Any

from tailwise.errors import DataError
from tailwise.evaluation import Outcomes, measure
from tailwise.evaluation.forecasts import outcomes_of_backtest
from tailwise.evaluation.holdout import Labelled, outcomes_of
from tailwise.experiments.pairing import pool
from tailwise.experiments.trials import Curve, Result, Settings, Study, Trial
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
        curves=[Curve.model_validate(curve, from_attributes=True) for curve in curves],
        notes=notes,
        units=pool(rows),
    )


def _with_loss(settings: Settings) -> Settings:
    """Move into ``loss`` those of its arguments that the estimators do not take themselves."""
    own = {
        name: settings[name] for name in LOSS_ARGUMENTS - {*ESTIMATOR_ARGUMENTS} if name in settings
    }
    rest = {name: value for name, value in settings.items() if name not in own}
    return rest | {"loss": {"name": settings["loss"], **own}} if own else rest


def _hold_out(estimator: Any, arguments: Settings, study: Study, tuning: bool) -> _Judged:
    from tailwise.regression.arguments import as_exposure, as_sample_weight, as_target

    frame, y = study.frame, study.frame[arguments.pop("target")]
    name = arguments.pop("weight_col", None)
    weights = None if name is None else frame[match_column(name, frame.columns)]
    left_out = {*study.targets, y.name if weights is None else weights.name}
    X = frame.select(column for column in frame if column.name not in left_out)
    if not X.width:
        raise DataError(f"There is no column to predict {y.name!r} from. See tailwise inspect.")
    for role in ("exposure_col", "time_col", "split_col"):
        if arguments.get(role) in left_out:
            raise DataError(f"{role} needs a column of its own, and {arguments[role]!r} is taken.")
    # Faults are looked for before the split, so that an error counts rows as the user does.
    data = Labelled(X, as_target(y, len(y)), as_sample_weight(weights, len(y)))
    model = estimator(**arguments)
    if (exposure := data.column(model.exposure_col)) is not None:
        as_exposure(exposure)
    train, test = data.split(model, study.held_out, study.seed)
    if tuning:
        data = data[train]
        train, test = data.split(model, study.held_out, study.seed)
    learned = data[train]
    model.fit(learned.X, learned.y, sample_weight=learned.weights)
    return outcomes_of(model, learned, data[test]), model.curves_, model.notes_


def _backtest(estimator: Any, arguments: Settings, study: Study, tuning: bool) -> _Judged:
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
