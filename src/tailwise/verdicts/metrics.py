"""The figures of ``metrics.json``. ``docs/report.md`` lists their names."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from tailwise import scores
from tailwise.arrays import Bools, Floats
from tailwise.scores.segments import ratio, weighted_quantile
from tailwise.verdicts import estimates
from tailwise.verdicts.estimates import Estimate, level_key
from tailwise.verdicts.faults import SLOPE, Sample, mark_faults
from tailwise.verdicts.outcomes import Outcomes, Scored

Metrics = dict[str, Any]
PREDICTED_SEGMENTS = ("predicted_normal", "predicted_extreme")


def measure(outcomes: Outcomes, rows: Scored | None = None) -> Metrics:
    """Return the figures of all the rows, of each segment and of each part, with their faults.

    ``rows`` saves scoring the outcomes again.
    """
    rows = Scored.of(outcomes) if rows is None else rows
    metrics = _whole(rows)
    if outcomes.deviance_power is not None:
        metrics["deviance_power"] = outcomes.deviance_power
    metrics["extreme_threshold"] = rows.threshold
    segments = {name: _sample(rows[kept], _figures) for name, kept in _segments(rows).items()}
    metrics["segments"] = {name: segment.figures for name, segment in segments.items()}
    parts: list[Sample] = []
    for name, labels in outcomes.parts.items():
        samples = {label: _sample(rows[kept], _whole) for label, kept in _split(labels)}
        metrics[name] = {label: sample.figures for label, sample in samples.items()}
        parts += samples.values()
    latest = None if outcomes.latest is None else _sample(Scored.of(outcomes.latest), _whole)
    if latest is not None:
        metrics["latest"] = latest.figures
    # Even the true mean is off on the rows that turned out large, so those segments test nothing.
    by_prediction = [segments[name] for name in PREDICTED_SEGMENTS if name in segments]
    metrics["n_faults"] = mark_faults(Sample(rows, metrics), by_prediction, parts, latest)
    return metrics


def to_json(metrics: Mapping[str, Any]) -> str:
    """Return strict JSON, in which a figure that is not finite is ``null``."""

    def strict(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: strict(part) for name, part in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(strict(metrics), indent=2, ensure_ascii=False) + "\n"


def _sample(rows: Scored, figures: Callable[[Scored], Metrics]) -> Sample:
    return Sample(rows, figures(rows))


def _whole(rows: Scored) -> Metrics:
    """Return the figures that need the whole range of the target."""
    metrics = _figures(rows)
    if rows.point is None:
        return metrics
    extreme = rows.y > rows.threshold
    for segment, kept in (("normal", ~extreme), ("extreme", extreme)):
        y, point, weights = rows.y[kept], rows.point[kept], rows.weights[kept]
        errors = scores.point_errors(y, point, weights)
        bias = scores.point_errors(y, point, weights * rows.scale[kept]).bias
        metrics |= {f"mape_{segment}": errors.mape, f"mae_{segment}": errors.mae}
        metrics[f"bias_{segment}"] = bias
    metrics |= _named("slope", estimates.slope(rows, rows.point))
    metrics["too_close_to_mean"] = SLOPE.at_95(metrics) == "high"
    # A forecast's rows are on their series' own scales, and are no valuations.
    if min(rows.y.min(), rows.point.min()) > 0 and rows.weights.any() and (rows.scale == 1).all():
        metrics |= asdict(scores.ratio_study(rows.y, rows.point, rows.weights))
    return metrics | {"gini": estimates.gini(rows, rows.point)}


def _figures(rows: Scored) -> Metrics:
    metrics: Metrics = {"n_rows": len(rows)} | _scores(rows)
    for prefix, by_level in (("coverage", rows.covered), ("above", rows.exceeded)):
        for level, hits in by_level.items():
            metrics |= _named(level_key(prefix, level), estimates.share(rows, hits))
    return metrics if rows.point is None else metrics | _point_figures(rows, rows.point)


def _scores(rows: Scored) -> Metrics:
    """Return each score with the baseline's. The first that both have gives the verdict."""
    metrics: Metrics = {}
    for loss, values in rows.losses.items():
        name, power = ("rmse", 0.5) if loss == "mse" else (loss, 1)
        metrics[name] = rows.mean(values) ** power
        if loss in rows.baseline_losses:
            gain = estimates.gain(rows, loss)
            metrics[f"baseline_{name}"] = rows.mean(rows.baseline_losses[loss]) ** power
            metrics |= _named(f"gain_{name}", gain)
            if "gain" not in metrics:
                metrics = {"beats_baseline": bool(gain.low > 0)} | _named("gain", gain) | metrics
    return metrics


def _point_figures(rows: Scored, point: Floats) -> Metrics:
    weights = rows.weights * rows.scale
    actual, predicted = float(weights @ rows.y), float(weights @ point)
    return {
        "mape": scores.point_errors(rows.y, point, rows.weights).mape,
        **_named("bias", estimates.bias(rows, point)),
        "total_actual": actual,
        "total_predicted": predicted,
        "total_ratio": ratio(predicted, actual),
    }


def _named(name: str, estimate: Estimate) -> Metrics:
    ends = {f"{name}_low": float(estimate.low), f"{name}_high": float(estimate.high)}
    return {name: float(estimate.value)} | ends


def _segments(rows: Scored) -> dict[str, Bools]:
    extreme = rows.y > rows.threshold
    segments = {"normal": ~extreme, "extreme": extreme}
    if rows.point is not None:
        top = rows.point > weighted_quantile(rows.point, scores.EXTREME_LEVEL, rows.weights)
        segments |= zip(PREDICTED_SEGMENTS, (~top, top), strict=True)
    return segments


def _split(labels: pl.Series) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each label as text, in order, with its rows."""
    name = pl.col("label").cast(pl.String).fill_null("(missing)").alias("name")
    frame = pl.DataFrame({"label": labels}).with_row_index("row")
    parts = frame.group_by(name).agg(pl.col("label").first(), "row").sort("label", nulls_last=True)
    for text, rows in zip(parts["name"], parts["row"], strict=True):
        yield text, rows.to_numpy()
