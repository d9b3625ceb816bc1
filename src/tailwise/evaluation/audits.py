"""Judge any model's predictions, without training anything."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tailwise import scores
from tailwise.arrays import Floats
from tailwise.checks import as_column, as_levels, as_weights
from tailwise.distribution import Distribution
from tailwise.errors import DataError
from tailwise.evaluation.context import Context, name_of
from tailwise.evaluation.evaluation import Evaluation
from tailwise.evaluation.labels import as_groups, as_order
from tailwise.evaluation.sections.bins import Bins
from tailwise.preprocessing.frames import to_polars
from tailwise.scores.segments import weighted_quantile
from tailwise.values.names import listed
from tailwise.verdicts.formats import counted
from tailwise.verdicts.outcomes import Outcomes
from tailwise.verdicts.quantiles import Quantiles

_EXPOSURE_BINS = 5


def audit(
    actual: ArrayLike,
    predicted: Distribution | ArrayLike | None = None,
    *,
    quantiles: Mapping[float, ArrayLike] | Any = None,
    baseline: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    group: ArrayLike | None = None,
    split: ArrayLike | None = None,
    time: ArrayLike | None = None,
    features: Any = None,
) -> Evaluation:
    """Judge the predictions of any model, on n rows that it did not learn from.

    Parameters
    ----------
    actual : array of shape (n,)
    predicted : array of shape (n,), or Distribution
        Predictions of the mean. Without them, the 0.5 quantile is the point prediction.
    quantiles : dict or data frame
        An array for each level, or columns named like ``q0.05``. Only these levels are judged.
    baseline : array of shape (n,)
        Another model's point predictions. By default, the best constant for these rows.
        Means above zero are also judged by deviance.
    sample_weight : array of shape (n,)
    exposure : array of shape (n,)
        What both the actual and the predicted values are proportional to, such as years insured.
    group : array of shape (n,)
        Labels. Each group gets figures of its own.
    split, time : arrays of shape (n,)
        Rows with the same ``split`` (a customer), or near in ``time``, may err together.
    features : data frame
        Columns along which to compare actual and expected.

    Examples
    --------
    >>> from tailwise.datasets import make_prices
    >>> sales = make_prices(2000, random_state=0)
    >>> timid = (sales.mean + sales.mean.mean()) / 2
    >>> audit(sales.y, timid).metrics["too_close_to_mean"]
    True
    """
    y = as_column(actual, "actual")
    n_rows, weights = len(y), as_weights(sample_weight, len(y))
    size = None if exposure is None else as_weights(exposure, n_rows, "exposure")
    if not (weights if size is None else weights * size).any():
        raise DataError("There is nothing to audit: no row has a weight and an exposure above 0.")
    point, distribution, notes = _predictions(predicted, quantiles, n_rows)
    if baseline is not None and point is None:
        raise DataError("A baseline is compared with point predictions. Give predicted too.")
    outcomes = Outcomes(
        y,
        point,
        distribution,
        weights=weights,
        exposure=size,
        clusters=as_order(split, "split", n_rows),
        time=as_order(time, "time", n_rows),
        parts=as_groups(group, n_rows),
        point_is_mean=predicted is not None,
    )
    if baseline is None:
        rival, rival_point = _constant(y, weights, size, distribution)
        outcomes = replace(outcomes, baseline=rival, baseline_point=rival_point)
    else:
        outcomes = outcomes.against(as_column(baseline, "baseline", n_rows))
    context = Context(
        target=name_of(actual),
        subtitle="Audit of predictions",
        baseline="the constant baseline" if baseline is None else "the baseline given",
        noun="row",
        method=_method(baseline is None, exposure is not None),
        features=_features(features, n_rows),
        notes=notes,
    )
    return Evaluation(outcomes, context)


def quantile_columns(names: Iterable[str]) -> dict[float, str]:
    """Return the names that state a level, by level.

    Examples
    --------
    >>> quantile_columns(["mean", "q0.05", "Q0.9", "q1"])
    {0.05: 'q0.05', 0.9: 'Q0.9'}
    """
    pattern = re.compile(r"q(0\.\d*[1-9]\d*|[1-9](\.\d+)?e-\d+)", re.IGNORECASE)
    return {float(name[1:]): name for name in names if pattern.fullmatch(name)}


def _predictions(
    predicted: Any, quantiles: Any, n_rows: int
) -> tuple[Floats | None, Distribution | Quantiles | None, list[str]]:
    """Return the point predictions, the distribution, and notes on them."""
    if isinstance(predicted, Distribution):
        if quantiles is not None:
            raise DataError("A Distribution has its own quantiles. Give it, or quantiles=.")
        return as_column(predicted.mean(), "predicted", n_rows), predicted, []
    if predicted is None and quantiles is None:
        raise DataError("There is nothing to audit. Give predicted, quantiles or both.")
    point = None if predicted is None else as_column(predicted, "predicted", n_rows)
    if quantiles is None:
        return point, None, []
    levels, values = _quantile_table(quantiles, n_rows)
    table = Quantiles(levels, np.sort(values, axis=1))
    notes = [f"CRPS and the tail score use only the levels given: {listed(levels.tolist())}."]
    if n_crossed := int((table.values != values).any(axis=1).sum()):
        notes.append(f"The quantiles of {counted(n_crossed, 'row')} crossed, and were sorted.")
    if point is None and table.has(0.5):
        point = table.quantile(0.5)
    return point, table, notes


def _quantile_table(quantiles: Any, n_rows: int) -> tuple[Floats, Floats]:
    if not isinstance(quantiles, Mapping):
        frame = to_polars(quantiles)
        quantiles = {level: frame[name] for level, name in quantile_columns(frame.columns).items()}
    if not quantiles:
        raise DataError("quantiles must be a dict such as {0.05: low}, or have columns like q0.05.")
    levels = as_levels(list(quantiles))
    columns = [as_column(quantiles[key], f"The {key} quantile", n_rows) for key in quantiles]
    order = np.argsort(levels)
    return levels[order], np.column_stack(columns)[:, order]


def _constant(
    y: Floats, weights: Floats, exposure: Floats | None, predicted: Distribution | Quantiles | None
) -> tuple[Quantiles | None, Floats]:
    """Return the best quantiles and the best mean that know nothing of a row but its exposure."""
    size = np.ones(len(y)) if exposure is None else exposure
    mean = size * (weights @ y) / (weights @ size)
    if predicted is None:
        return None, mean
    levels = predicted.levels if isinstance(predicted, Quantiles) else np.array(scores.LEVELS)
    bins = Bins.by_size(size, weights, _EXPOSURE_BINS)
    values = np.array([weighted_quantile(y[of], levels, weights[of]) for of in bins.rows()])
    return Quantiles(levels, values[bins.index]), mean


def _features(features: Any, n_rows: int) -> pl.DataFrame:
    frame = pl.DataFrame() if features is None else to_polars(features)
    if frame.width and len(frame) != n_rows:
        raise DataError(f"features must have {n_rows:,} rows, as actual has, not {len(frame):,}.")
    return frame


def _method(is_constant: bool, has_exposure: bool) -> str:
    trust = "An audit cannot tell if the model learned from these rows, which would flatter it."
    if not is_constant:
        return f"The two models' point predictions are compared row by row. {trust}"
    alike = "rows of like exposure" if has_exposure else "every row"
    return f"The baseline gives {alike} the same answer, the best one in hindsight. {trust}"
