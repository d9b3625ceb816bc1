"""Forecasts from rolling origins, scored beside the baselines."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from tailwise import limits, scores
from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution
from tailwise.engine.dataset import TrainingCurve
from tailwise.errors import DataError
from tailwise.forecasting.examples import TooShortError
from tailwise.forecasting.panel_model import PanelModel
from tailwise.preprocessing.panel import Panel
from tailwise.scores import Gain
from tailwise.verdicts.findings import SCORE_NAMES
from tailwise.verdicts.formats import number, percent
from tailwise.verdicts.metrics import measure
from tailwise.verdicts.outcomes import Outcomes, Scored
from tailwise.verdicts.text import TextTable
from tailwise.verdicts.verdict import Subject, verdict

MODEL = "model"
_SCORES = ("crps", "tail_score", "mae")
_HELD_SHARE = 0.25
_ENOUGH_WINDOWS, _ORIGINS = 2000, (3, 30)
_MAX_ROWS = 240_000  # Past this, a sample of the series is scored.
_MIN_TRAINING_STEPS = 2


@dataclass(frozen=True, repr=False, eq=False)
class Backtest:
    """Forecasts of values that the model had not seen. It prints as its summary.

    Attributes
    ----------
    rows : polars.DataFrame
        ``series``, ``origin``, ``time``, ``step``, ``actual`` and ``scale``. Scores are in units
        of ``scale``: the series' mean absolute value before the first origin.
    distribution, point
        The forecast of each row: its distribution, and its mean or a recipe's own prediction.
    baselines : dict of str to Distribution
        What each simple forecast said for the same rows.
    clusters, origins
        The number of each row's series, and of its origin.
    """

    rows: pl.DataFrame
    distribution: Distribution
    point: Floats
    baselines: dict[str, Distribution]
    clusters: Ints
    origins: Ints
    n_origins: int
    curves: list[TrainingCurve]
    notes: list[str]

    @cached_property
    def best_baseline(self) -> str:
        """The name of the baseline with the lowest CRPS."""
        return min(self.baselines, key=lambda name: self._losses[name]["crps"].mean())

    def scores(self, by: str | None = None) -> pl.DataFrame:
        """Return each model's mean scores: overall, or by "step", "series" or "origin"."""
        if by not in (None, "step", "series", "origin"):
            raise DataError(f"by must be 'step', 'series' or 'origin', not {by!r}.")
        keys = [] if by is None else [self.rows[by]]
        tables = [
            pl.DataFrame(losses)
            .with_columns(*keys, model=pl.lit(name))
            .group_by(*(key.name for key in keys), "model", maintain_order=True)
            .mean()
            for name, losses in self._losses.items()
        ]
        return pl.concat(tables).sort(by, maintain_order=True) if by else pl.concat(tables)

    def gain(self, score: str = "crps", baseline: str | None = None) -> Gain:
        """Return the share of a baseline's score that the model removes, with a 95% interval."""
        baseline = baseline or self.best_baseline
        for value, known in ((score, _SCORES), (baseline, self.baselines)):
            if value not in known:
                raise DataError(f"Choose one of {', '.join(known)}, not {value!r}.")
        pair = (self._losses[name][score] for name in (MODEL, baseline))
        return scores.gain(*pair, clusters=self.clusters, time=self.origins)

    @cached_property
    def outcomes(self) -> Outcomes:
        """The rows beside the best baseline, as a verdict or a report takes them."""
        baseline = self.baselines[self.best_baseline]
        own = self._outcomes_of(self.distribution, self.point)
        return replace(own, baseline=baseline, baseline_point=baseline.median())

    def summary(self) -> str:
        """Say in plain words whether the model beats the best baseline, and list the scores."""
        name, rows = self.best_baseline, Scored.of(self.outcomes)
        subject = Subject(baseline=f"the best simple forecast ({name})", noun="backtest forecast")
        lines = [
            [model, *(number(score, 4) for score in means), percent(held)]
            for model, *means, held in self.scores().rows()
        ]
        table = TextTable(["", *(SCORE_NAMES[score] for score in _SCORES), "90% band"], lines)
        text = verdict(rows, measure(self.outcomes, rows), subject).as_text(table)
        advice = [f"Use model={name!r}."] if self.gain().is_worse else []
        return "\n".join([text, *advice, *self.notes])

    def __repr__(self) -> str:
        return self.summary()

    @cached_property
    def _losses(self) -> dict[str, dict[str, Floats]]:
        losses = {}
        for name, predicted in {MODEL: self.distribution, **self.baselines}.items():
            rows = Scored.of(self._outcomes_of(predicted, predicted.median()))
            losses[name] = {score: rows.losses[score] for score in _SCORES}
            losses[name]["coverage_90"] = rows.covered[0.9]
        return losses

    def _outcomes_of(self, predicted: Distribution, point: Floats) -> Outcomes:
        y, scale = self.rows["actual"].to_numpy(), self.rows["scale"].to_numpy()
        return Outcomes(y, point, predicted, clusters=self.clusters, time=self.origins, scale=scale)


def run_backtest(
    panel: Panel,
    horizon: int,
    n_origins: int | None,
    skip: int,
    n_threads: int,
    fit: Callable[[Panel], PanelModel],
) -> Backtest:
    """Fit once before the first origin, then forecast from each origin, one horizon apart."""
    ends = _ends(panel) - skip
    n_origins = n_origins or _default_origins(ends + 1 - panel.bounds[:-1], horizon)
    first = ends - n_origins * horizon
    is_trained = panel.cells <= first[panel.row_series]
    if (first + 1 - panel.bounds[:-1]).max() < _MIN_TRAINING_STEPS:
        raise _too_short(panel, horizon, n_origins, skip)
    origins = first[:, None] + horizon * np.arange(n_origins)
    series, numbers = np.nonzero(
        (origins >= panel.bounds[:-1, None]) & (origins < panel.last_cells[:, None])
    )
    origins = origins[series, numbers]
    usable = panel.last_seen[origins] >= panel.bounds[series]
    usable &= panel.last_seen[np.minimum(origins + horizon, panel.last_cells[series])] > origins
    if not usable.any() or np.isnan(panel.values[panel.cells[is_trained]]).all():
        raise _too_short(panel, horizon, n_origins, skip)
    scored = np.unique(series[usable])
    most = max(_MAX_ROWS // (horizon * n_origins), 1)
    scored = np.random.default_rng(0).permutation(scored)[:most]
    usable &= np.isin(series, scored)
    remedy = "Ask for fewer origins."
    limits.require_within(usable.sum() * horizon, limits.MAX_FORECAST_ROWS, "rows", remedy)
    notes = []
    if len(scored) < len(panel):
        notes.append(f"{len(scored):,} of the {len(panel):,} series are scored.")
    fitted = fit(panel.take(is_trained))
    return _scored(
        panel, fitted, origins[usable], numbers[usable], n_origins, is_trained, notes, n_threads
    )


def _scored(
    panel: Panel,
    fitted: PanelModel,
    origins: Ints,
    numbers: Ints,
    n_origins: int,
    is_trained: np.ndarray,
    notes: list[str],
    n_threads: int,
) -> Backtest:
    columns = panel.columns
    ahead = np.tile(np.arange(1, fitted.reader.horizon + 1), (len(origins), 1))
    windows, steps = np.nonzero(np.isfinite(panel.outcomes(origins, ahead)))
    at, origin_rows = panel.rows_at(origins[windows] + steps + 1), panel.rows_at(origins[windows])
    per = np.ones(len(at))
    if columns.per is not None:
        per = panel.per.to_numpy()[at if columns.per in columns.known else origin_rows]
    grid, kept = fitted.covariates.on(panel, None, None), windows * ahead.shape[1] + steps
    (distribution, point), *simple = fitted.predict(
        grid, origins, ahead, n_threads, [*fitted.baselines.values()]
    )
    distribution = distribution[kept].scaled(per)
    baselines = {
        name: own[kept].scaled(per) for name, (own, _) in zip(fitted.baselines, simple, strict=True)
    }
    series, times = panel.row_series[at], panel.rows[columns.time]
    rows = {
        "series": panel.ids.gather(series),
        "origin": times.gather(origin_rows),
        "time": times.gather(at),
        "step": steps + 1,
        "actual": panel.rows[columns.target].gather(at),
        "scale": _scales(panel, is_trained)[series],
    }
    return Backtest(
        rows=pl.DataFrame(rows),
        distribution=distribution,
        point=distribution.mean() if point is None else point[kept] * per,
        baselines=baselines,
        clusters=series,
        origins=numbers[windows],
        n_origins=n_origins,
        curves=fitted.model.curves,
        notes=notes,
    )


def _ends(panel: Panel) -> Ints:
    """Return the cell at which each series' backtest ends.

    Where most series end together, all are cut at the same times, so that no series' future
    trains the forecast of another. Series that cover different periods count from their own ends.
    """
    ticks, counts = np.unique(panel.last_ticks, return_counts=True)
    ends = panel.last_cells
    if 2 * counts.max() > len(panel):
        ends = ends + (ticks[counts.argmax()] - panel.last_ticks) // panel.frequency.size
    # Last periods that are empty for every series have nothing to score.
    seen = panel.last_seen[panel.last_cells]
    return ends - max((ends - seen)[seen >= panel.bounds[:-1]].min(initial=ends.max()), 0)


def _default_origins(lengths: Ints, horizon: int) -> int:
    wanted = np.clip(_ENOUGH_WINDOWS // len(lengths), *_ORIGINS)
    return int(np.clip(_HELD_SHARE * np.quantile(lengths, 0.75) // horizon, 1, wanted))


def _scales(panel: Panel, is_trained: np.ndarray) -> Floats:
    """Return each series' mean size in training. One that was absent or zero gets the median."""
    y = np.abs(panel.rows[panel.columns.target].to_numpy())
    is_counted = is_trained & ~np.isnan(y)
    series = panel.row_series[is_counted]
    totals = np.bincount(series, y[is_counted], len(panel))
    sizes = totals / np.maximum(np.bincount(series, minlength=len(panel)), 1)
    return np.where(sizes > 0, sizes, np.median(sizes[sizes > 0]) if sizes.any() else 1.0)


def _too_short(panel: Panel, horizon: int, n_origins: int, skip: int) -> TooShortError:
    return TooShortError(
        f"A backtest of {n_origins} x {horizon} steps needs a series with values both in its last "
        f"{n_origins * horizon + skip} steps and in {_MIN_TRAINING_STEPS} or more before them, and "
        f"the longest has {panel.lengths.max()} in all. Use a shorter horizon or fewer origins."
    )
