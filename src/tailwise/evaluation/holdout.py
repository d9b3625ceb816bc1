"""Score a regressor on rows that it never saw, beside the constant baseline."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tailwise import scores
from tailwise.checks import as_column
from tailwise.errors import DataError
from tailwise.evaluation.context import Context, name_of
from tailwise.evaluation.evaluation import Evaluation
from tailwise.evaluation.labelled import Labelled
from tailwise.evaluation.labels import as_groups
from tailwise.notes import kind_of
from tailwise.preprocessing.clocks import read_times
from tailwise.preprocessing.encoders import as_numbers
from tailwise.scores.segments import weighted_quantile
from tailwise.verdicts.formats import counted, label
from tailwise.verdicts.outcomes import Outcomes

if TYPE_CHECKING:
    from tailwise.regression import TailRegressor

HELD_OUT = 0.2


def evaluate(
    estimator: "TailRegressor",
    X: Any,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    baseline: ArrayLike | None = None,
    group: ArrayLike | None = None,
    held_out: float = HELD_OUT,
) -> Evaluation:
    """Fit a copy of ``estimator`` on most of the rows, and judge it on the rest.

    The split follows the estimator's ``time_col``, ``split_col`` and ``random_state``. Dated rows
    without a ``time_col`` are also scored forward in time, under ``metrics["latest"]``. The
    estimator itself is left as it is. To judge a fitted model on new rows, use :func:`audit`.

    Parameters
    ----------
    estimator : TailRegressor
    X, y, sample_weight
        All the rows, as ``fit`` takes them.
    baseline : array of shape (n,)
        Another model's means, such as a tariff's, to judge against in place of a constant. Leave it
        out of ``X``, unless the model is to learn from it.
    group : array of shape (n,)
        Labels. Each group gets figures of its own.
    held_out : float in (0, 1)
        The share of the rows to score, up to 100,000 rows.

    Examples
    --------
    >>> from tailwise import TailRegressor
    >>> from tailwise.datasets import make_prices
    >>> sales = make_prices(500, random_state=0)
    >>> evaluate(TailRegressor(random_state=0), sales.X, sales.y).metrics["beats_baseline"]
    True
    """
    from tailwise.regression import TailRegressor  # Loads torch, which an audit does without.

    if not isinstance(estimator, TailRegressor):
        raise DataError(
            f"evaluate takes a TailRegressor, not a {type(estimator).__name__}. Give any other "
            "model's predictions to audit, and a forecaster's backtest to evaluate_forecast."
        )
    data = Labelled.of(estimator, X, y, sample_weight)
    if baseline is not None:
        data = replace(data, baseline=as_column(baseline, "baseline", len(data.y)))
    parts = as_groups(group, len(data.y))
    train, test = data.split(held_out, estimator.random_state)
    model, outcomes = fit_and_score(estimator, data[train], data[test])
    context = Context(
        target=name_of(y),
        subtitle="Held-out scores",
        baseline=Context.baseline if baseline is None else "the baseline given",
        method=_method(model, data, len(test)),
        positions=test,
        features=data.X[test],
    )
    if data.time is None and (forward := _score_the_latest(model, data, held_out)):
        outcomes, context = (
            replace(outcomes, latest=forward[0]),
            replace(context, latest=forward[1]),
        )
    parts = {name: labels.gather(test) for name, labels in parts.items()}
    return Evaluation(replace(outcomes, parts=parts), describe(model, context))


def _score_the_latest(
    model: "TailRegressor", data: Labelled, held_out: float
) -> tuple[Outcomes, str] | None:
    """Fit on the earlier of the dated rows. Return the outcomes of the others, and a name for them.

    It goes by a column whose trend the model follows, or else by any dates. Of several it takes the
    most recent, since a sale comes after a birth or a building.
    """
    formats = {name: model.features_.date_format(name) for name in model.features_.used}
    names = model.trend_cols_ or [name for name, format in formats.items() if format]
    days = {name: read_times(data.X[name], formats.get(name)) for name in names}
    if not days:
        return None
    name = max(sorted(days), key=lambda name: np.nanmedian(days[name]))
    dated = replace(data, time=pl.Series(name, days[name]))
    dated = dated[np.flatnonzero(np.isfinite(days[name]) & (data.weights > 0))]
    try:
        # The cut is by date alone, or a customer's later rows would teach the model the future.
        earlier, later = replace(dated, clusters=None).split(held_out, model.random_state)
        if dated.clusters is not None:
            codes = dated.clusters.to_numpy()
            later = later[~np.isin(codes[later], codes[earlier])]
        if not len(later):
            return None
        if model.progress:
            model.progress("Fitting again on the earlier rows, to score the latest")
        outcomes = fit_and_score(model, dated[earlier], dated[later])[1]
    except DataError:  # Too few rows come before the latest date, though all of them sufficed.
        return None
    return outcomes, f"the latest {counted(len(later), 'row')} by {label(name)!r}"


def fit_and_score(
    estimator: "TailRegressor", learned: Labelled, scored: Labelled
) -> tuple["TailRegressor", Outcomes]:
    """Fit a copy of ``estimator`` on the ``learned`` rows, and predict the ``scored`` ones."""
    from sklearn.base import clone

    from tailwise.recipes.choice import aims_at_the_mean

    if not scored.weights.any():
        raise DataError("No held-out row has a weight above 0. Leave out the rows without weight.")
    model = clone(estimator).fit(learned.X, learned.y, sample_weight=learned.weights)
    distribution, exposure = model.predict_distribution(scored.X), scored.column(model.exposure_col)
    outcomes = Outcomes(
        scored.y,
        model.predict(scored.X) if has_own_point(model) else distribution.mean(),
        distribution,
        weights=scored.weights,
        exposure=None if exposure is None else as_numbers(exposure),
        clusters=None if scored.clusters is None else scored.clusters.to_numpy(),
        time=None if scored.time is None else scored.time.to_numpy(),
        threshold=weighted_quantile(learned.y, scores.EXTREME_LEVEL, learned.weights).item(),
        point_is_mean=aims_at_the_mean(model.loss),
    )
    if scored.baseline is not None:
        return model, outcomes.against(scored.baseline)
    constant = type(model)(model="constant", exposure_col=model.exposure_col, random_state=0)
    # The baseline reads no feature, so it is spared the work of encoding them.
    known = pl.DataFrame({"x": np.zeros(len(learned.y))})
    if exposure is not None:
        known = learned.X[exposure.name].to_frame()
    constant.fit(known, learned.y, sample_weight=learned.weights)
    return model, replace(outcomes, baseline=constant.predict_distribution(scored.X))


def describe(model: "TailRegressor", context: Context) -> Context:
    """Return ``context`` with what a fitted model says about itself and its training."""
    leaks = [note for note in model.notes_ if kind_of(note) == "leak"]
    return replace(
        context,
        importances=model.importances_,
        curves=model.curves_,
        tail=model.tail_,
        warnings=leaks,
        notes=[note for note in model.notes_ if note not in leaks],
    )


def has_own_point(model: "TailRegressor") -> bool:
    """Whether the model's point prediction may differ from its mean, as a classic recipe's does."""
    return model.model not in (None, "default", "constant")


def _method(model: "TailRegressor", data: Labelled, n_scored: int) -> str:
    chosen = "drawn at random"
    if model.time_col is not None:
        chosen = f"the latest by {label(model.time_col)}"
    if model.split_col is not None:
        chosen += f", and none shares its {label(model.split_col)} with a training row"
    elif data.clusters is not None:
        chosen += ", and none repeats a training row"
    alike = "every row the training target's own distribution"
    if model.exposure_col is not None:
        alike += f", adjusted for {label(model.exposure_col)}"
    if data.baseline is not None:
        alike = "a mean for each row, and is trusted not to have learned from these"
    learned = counted(len(data.y) - n_scored, "row")
    return (
        f"A model was fitted on {learned}, and scored on {n_scored:,} that it "
        f"never saw. These were {chosen}. The baseline gives {alike}."
    )
