"""The evidence for a forecast: its backtest, and what it says about the steps ahead."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tailwise.evaluation.context import Context
from tailwise.evaluation.evaluation import Evaluation
from tailwise.evaluation.labels import as_groups
from tailwise.evaluation.report import Section
from tailwise.evaluation.sections import backtests, details, outlook
from tailwise.verdicts.formats import counted
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.outcomes import Outcomes
from tailwise.verdicts.text import Verdict

if TYPE_CHECKING:
    from tailwise.forecasting import Backtest, Forecast

_MOST_STEPS = 60


def evaluate_forecast(
    backtest: "Backtest | None",
    forecast: "Forecast | None" = None,
    *,
    target: str = "value",
    cap: ArrayLike | None = None,
    group: ArrayLike | None = None,
    group_forecast: "Forecast | None" = None,
    notes: Sequence[str] = (),
) -> Evaluation:
    """Judge a forecaster by its backtest, and show its forecast.

    Parameters
    ----------
    backtest : Backtest or None
        None where the history is too short for one. The report then says that nothing is known.
    forecast : Forecast, optional
        Adds fan charts. ``cap`` and ``group`` need it.
    target : str
        The name of what is forecast.
    cap : float, or array with one for each of ``forecast.ids``
        Lists the series most likely to pass it.
    group : array with one label for each of ``forecast.ids``
        Each group gets figures of its own.
    group_forecast : Forecast, optional
        The result of ``forecast.group(...)``, for fan charts of the sums.
    notes : sequence of str
        What else the reader should know, such as the forecaster's ``notes_``.
    """

    def ahead(metrics: Metrics) -> Iterator[Section]:
        if forecast is not None:
            yield outlook.series_section(forecast, target, cap)
            if forecast.has_components:
                yield outlook.components_section(forecast, target, cap)
        if group_forecast is not None:
            yield outlook.groups_section(group_forecast, target)

    context = Context(target, "Forecast", noun="backtest forecast", notes=notes)
    if backtest is None:
        return _Untested(Outcomes(np.empty(0), None), replace(context, extra_sections=ahead))

    def sections(metrics: Metrics) -> Iterator[Section]:
        yield from ahead(metrics)
        yield backtests.steps_section(metrics, backtest)

    rows, outcomes = backtest.rows, outcomes_of_backtest(backtest)
    if group is not None and forecast is not None and forecast.ids is not None:
        labels = as_groups(group, len(forecast.ids))["groups"]
        of_row = rows["series"].replace_strict(forecast.ids, labels, default=None)
        outcomes = replace(outcomes, parts={**outcomes.parts, "groups": of_row})
    named = ["series", "time", "step"] if rows["series"].n_unique() > 1 else ["time", "step"]
    context = replace(
        context,
        baseline=f"the best baseline ({backtests.baseline_name(backtest.best_baseline)})",
        method=_method(backtest),
        unit="times the series' mean",
        row_names=rows.select(named).rename(str.capitalize),
        curves=backtest.curves,
        notes=list(dict.fromkeys([*notes, *backtest.notes])),
        extra_sections=sections,
    )
    return Evaluation(outcomes, context)


def outcomes_of_backtest(backtest: "Backtest") -> Outcomes:
    """Return a backtest's rows beside its best baseline, with figures for each step."""
    steps = backtest.rows["step"].cast(pl.Int64)
    # A long horizon is cut into ranges, each named by its first step.
    width = 1 + (steps.to_numpy().max() - 1) // _MOST_STEPS
    return replace(backtest.outcomes, parts={"steps": (steps - 1) // width * width + 1})


class _Untested(Evaluation):
    """A forecast with no backtest behind it."""

    @cached_property
    def metrics(self) -> Metrics:
        return {"beats_baseline": False, "gain": np.nan, "n_rows": 0}

    @cached_property
    def verdict(self) -> Verdict:
        detail = "The history is too short for a backtest, so the bands have not been tested."
        return Verdict("No gain over a baseline can be shown.", detail)

    def summary(self) -> str:
        return self.verdict.as_text()

    def _sections(self) -> Iterator[Section]:
        yield from self.context.extra_sections(self.metrics)
        yield details.notes_section(self.context)


def _method(backtest: "Backtest") -> str:
    n_series, n_origins = backtest.rows["series"].n_unique(), len(np.unique(backtest.origins))
    method = (
        f"A model was fitted on earlier history alone. It then forecast {n_series:,} series from "
        f"{counted(n_origins, 'starting point')}, and each step was scored against what followed. "
        "Scores are in units of each series' own mean size, so that large series do not drown "
        "small ones."
    )
    if n_origins < 2:
        method += " One starting point cannot show how the gain varies over time."
    return method
