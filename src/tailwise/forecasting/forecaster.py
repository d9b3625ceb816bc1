"""``TailForecaster``: a history in, and a calibrated distribution out for each series and step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from tailwise import limits, storage
from tailwise.checks import as_count, as_list, as_seed, require_choice
from tailwise.data import Reading
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Settings, TrainingCurve
from tailwise.forecasting import arguments
from tailwise.forecasting.backtest import Backtest, run_backtest
from tailwise.forecasting.components import Coming, Decomposer
from tailwise.forecasting.forecast import Forecast
from tailwise.forecasting.panel_model import PanelSettings, fit_panel
from tailwise.forecasting.paths import Kept, SeriesPaths
from tailwise.forecasting.pretrained import Chronos
from tailwise.forking import fork_safe
from tailwise.parallel import choose_device, count_threads, torch_threads
from tailwise.preprocessing.future import match_future
from tailwise.preprocessing.panel import Panel
from tailwise.preprocessing.panel_building import build_panel, require_values
from tailwise.preprocessing.roles import DEFAULT_ID, Columns, as_frame
from tailwise.values.names import listed


@storage.stored("forecaster")
class TailForecaster(BaseEstimator):
    """Forecast one series or many, each step as a whole distribution with a real tail.

    A history is a long pandas or polars frame, with one row for each series and time, in any
    order. Gaps and missing values are fine. Other columns are covariates: static if they are
    constant within each series, known ahead if in ``known_cols``, and past-only otherwise.

    Parameters
    ----------
    horizon : int
        Steps to forecast.
    id_col, time_col, target_col : str
        A single series needs no id column.
    freq : str, optional
        The step, such as "15min", "h", "d", "b" (business days), "w", "mo", "q" or "y". By
        default it is inferred. If it is given, times between steps move onto them.
    season : int, optional
        Steps in one cycle; 1 for none. By default it is inferred.
    windows : list of int, optional
        Lengths, in steps, of the rolling means, peaks, minima and spreads.
    known_cols : list of str, optional
        Covariates whose coming values ``predict`` is given.
    per_col : str, optional
        Learn the target's ratio to this column, and answer in the target's own units.
    duplicates : {"error", "sum", "mean"}
        What to do with rows that share a series and a time.
    model : str, optional
        In place of the default blend, a baseline ("last_value", "past_mean", "seasonal_naive",
        "seasonal_growth") or a classic recipe ("lstm", "transformer", "xgboost", "hybrid",
        "regimes").
    loss, delta, quantile : optional
        A recipe's loss and its argument, as for ``TailRegressor``.
    weight_col : str, optional
        The temporal weights of ``loss="stretched_mse"``. By default, recent steps weigh more.
    pretrained : str, optional
        A Chronos-2 model, by hub name or folder, to add to the blend.
    random_state : int, optional
    n_jobs : int, optional
        Cores to use. By default, as many as PyTorch would.
    device : {"auto", "cpu", "cuda"}
        Where to train. Prediction runs on the CPU.
    progress : callable, optional
        Is given a line of text as each stage ends.

    Attributes
    ----------
    freq_ : str
    season_ : int
    weights_ : dict of str to float
        Each member's share of the blend.
    short_series_ : list
        The ids with so few values that their forecasts lean on the other series.
    notes_ : list of str
        What the user should know about the history.
    curves_ : list of TrainingCurve

    Examples
    --------
    >>> from tailwise.datasets import make_usage
    >>> usage = make_usage(n_series=20, random_state=0)
    >>> forecast = TailForecaster(horizon=6, random_state=0).fit(usage).predict()
    >>> forecast.group("region").peak().to_frame(levels=[0.95]).columns
    ['region', 'ds', 'mean', 'q0.95']
    """

    # How the command line read the history, so that it reads newer files the same way.
    reading_: Reading
    empty_end_: str | None

    def __init__(
        self,
        horizon: int,
        *,
        id_col: str | None = DEFAULT_ID,
        time_col: str = "ds",
        target_col: str = "y",
        freq: str | int | None = None,
        season: int | None = None,
        windows: Sequence[int] | None = None,
        known_cols: Sequence[str] | None = None,
        per_col: str | None = None,
        duplicates: str = "error",
        model: str | None = None,
        loss: Any = None,
        delta: float | None = None,
        quantile: float | None = None,
        weight_col: str | None = None,
        pretrained: str | None = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self.horizon = horizon
        self.id_col = id_col
        self.time_col = time_col
        self.target_col = target_col
        self.freq = freq
        self.season = season
        self.windows = windows
        self.known_cols = known_cols
        self.per_col = per_col
        self.duplicates = duplicates
        self.model = model
        self.loss = loss
        self.delta = delta
        self.quantile = quantile
        self.weight_col = weight_col
        self.pretrained = pretrained
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.progress = progress

    @fork_safe
    def fit(self, history: Any) -> Self:
        """Learn from ``history``, and keep it for ``predict``."""
        settings, own = self._settings(), self._panel_settings()
        panel = self._panel(history)
        require_values(panel)
        with torch_threads(1):
            self.model_, self.as_pandas_ = fit_panel(panel, own, settings), _is_pandas(history)
        self.freq_, self.season_ = str(panel.frequency), self.model_.reader.seasons[0]
        self.weights_ = self.model_.model.weights or {str(self.model): 1.0}
        self.short_series_ = panel.ids.filter(panel.is_short).to_list()
        own_notes = self.model_.model.describe()
        self.notes_ = [*self.model_.covariates.notes, *_notes(panel), *own_notes]
        return self

    @fork_safe
    def predict(self, history: Any = None, future: Any = None) -> Forecast:
        """Forecast the steps after each series' last row, whether or not its target is empty.

        Parameters
        ----------
        history : frame, optional
            Newer history, which may hold new series. By default, the one that ``fit`` was given.
        future : frame, optional
            The id, the time and ``known_cols``, for every step. Without the id column, its rows
            serve every series.
        """
        check_is_fitted(self)
        fitted, panel = self.model_, self._newer_panel(history)
        horizon = fitted.reader.horizon
        _require_size(panel, horizon)
        times, ahead = panel.future(horizon)
        known = match_future(panel, times, None if future is None else as_frame(future))
        grid = fitted.covariates.on(panel, known, ahead)
        n_threads = count_threads(self.n_jobs)
        distribution, point = fitted.predict(grid, panel.last_cells, ahead, n_threads)[0]
        per = None if panel.columns.per is None else panel.per_ahead(known, horizon)
        if per is not None:
            distribution, point = distribution.scaled(per), None if point is None else point * per
        paths = SeriesPaths(distribution, panel.ids, panel.labels, fitted.dependence, n_threads)
        return Forecast(
            keys=panel.last_rows.select(panel.columns.keys[:-1]),
            times=times,
            n_steps=horizon,
            labels=panel.labels,
            panel=panel,
            paths=Kept(paths, len(panel), horizon),
            summarise=partial(_given, distribution),
            recall=panel.history,
            seed=fitted.seed,
            as_pandas=self.as_pandas_ if history is None else _is_pandas(history),
            point=point,
            notes=_notes(panel),
            decomposer=Decomposer(fitted.reader.structure, grid, Coming(times, ahead, per)),
        )

    @fork_safe
    def components(self, history: Any = None, future: Any = None) -> pl.DataFrame:
        """Take each series apart, past and ahead. The arguments are those of ``predict``.

        Without the ``future`` that ``known_cols`` need, only the past is given.

        Returns
        -------
        polars.DataFrame
            The id, the time, ``trend``, ``cycles``, ``calendar``, ``covariates``, ``remainder``
            and ``ahead``. The five parts are in the target's units. They add up to each past
            value, and to the mean of each step ahead. A past row's parts are as they were known
            at its time.
        """
        check_is_fitted(self)
        fitted = self.model_
        if future is not None or not fitted.panel.columns.known:
            return self.predict(history, future).components()
        panel = self._newer_panel(history)
        decomposer = Decomposer(
            fitted.reader.structure, fitted.covariates.on(panel, None, None), None
        )
        return decomposer.table(np.arange(len(panel)), None)

    @fork_safe
    def backtest(self, history: Any, n_origins: int | None = None, skip: int = 0) -> Backtest:
        """Score forecasts from rolling origins, beside the baselines. This model is unchanged.

        A copy is fitted on what came before the first origin. Origins are one horizon apart.

        Parameters
        ----------
        n_origins : int, optional
            By default, as many as hold out up to a quarter of the history, and at least one.
        skip : int
            Steps at the end to leave out altogether, such as a test set while tuning.
        """
        settings, own = self._settings(), self._panel_settings()
        own = replace(own, with_baselines=True)
        n_origins = None if n_origins is None else as_count(n_origins, "n_origins")
        skip = as_count(skip, "skip", 0, limits.MAX_GRID_CELLS)
        panel = self._panel(history)
        with torch_threads(1):
            return run_backtest(
                panel,
                own.horizon,
                n_origins,
                skip,
                settings.n_jobs,
                lambda part: fit_panel(part, own, settings),
            )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, with its history, to one file that ``tailwise.load`` reads."""
        check_is_fitted(self)
        self.model_.dependence()
        storage.save(self, path)

    @property
    def curves_(self) -> list[TrainingCurve]:
        return self.model_.model.curves

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _settings(self) -> Settings:
        as_count(self.horizon, "horizon")
        require_choice(self.duplicates, "duplicates", arguments.DUPLICATES)
        settings = Settings(
            model=self.model,
            loss=self.loss,
            delta=self.delta,
            quantile=self.quantile,
            seed=as_seed(self.random_state),
            n_jobs=count_threads(self.n_jobs),
            device=choose_device(self.device),
        )
        arguments.check_model(settings, self.pretrained, self.weight_col)
        return replace(settings, progress=self.progress) if self.progress else settings

    def _panel(self, history: Any) -> Panel:
        frame, known = as_frame(history), tuple(map(str, as_list(self.known_cols)))
        roles = self.id_col, self.time_col, self.target_col, self.per_col, self.weight_col
        columns = Columns(*roles, known).matched(frame)
        panel = build_panel(frame, columns, self.freq, self.duplicates, self.freq is not None)
        _require_size(panel, self.horizon)
        return panel

    def _newer_panel(self, history: Any) -> Panel:
        own = self.model_.panel
        if history is None:
            return own
        frame = own.columns.adopt(as_frame(history))
        columns = replace(own.columns, weight=None).with_ids_of(frame)
        panel = build_panel(frame, columns, own.frequency, self.duplicates, self.freq is not None)
        require_values(panel)
        return panel

    def _panel_settings(self) -> PanelSettings:
        season = None if self.season is None else as_count(self.season, "season")
        windows = [as_count(length, "Each of windows") for length in as_list(self.windows)]
        pretrained = None if self.pretrained is None else Chronos.named(str(self.pretrained))
        return PanelSettings(int(self.horizon), season, windows, pretrained)


def _given(distribution: Distribution, forecast: Forecast) -> Distribution:
    return distribution


def _is_pandas(history: Any) -> bool:
    return is_pandas_dataframe(history) or is_pandas_series(history)


def _require_size(panel: Panel, horizon: int) -> None:
    remedy = "Use a shorter horizon, or forecast fewer series at a time."
    limits.require_within(len(panel) * horizon, limits.MAX_FORECAST_ROWS, "forecast rows", remedy)


def _notes(panel: Panel) -> list[str]:
    notes = []
    if n_missing := panel.n_missing:
        notes.append(f"Steps without a value: {n_missing:,}. They count as missing, not as zero.")
    if panel.is_short.any():
        notes.append(
            "Series with too few values for more than a rough forecast: "
            f"{listed(panel.ids.filter(panel.is_short))}."
        )
    return notes
