"""``TailRegressor``: a table in, and a calibrated distribution out for each row."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tailwise import storage
from tailwise.arrays import Floats
from tailwise.checks import as_list, as_seed
from tailwise.data import Reading
from tailwise.distribution import Distribution
from tailwise.distribution.tail import MAX_XI
from tailwise.engine.dataset import Rows, Settings, TrainingCurve
from tailwise.engine.tail import TailFit
from tailwise.errors import DataError
from tailwise.forking import fork_safe
from tailwise.parallel import choose_device, count_threads, torch_threads
from tailwise.preprocessing.features import Unseen
from tailwise.preprocessing.frames import has_names, is_pandas_dataframe, to_polars
from tailwise.preprocessing.labels import label_codes
from tailwise.regression import arguments, models, totals
from tailwise.regression.explain import Explainer, Explanation
from tailwise.regression.extrapolation import Extrapolating
from tailwise.regression.extremes import Extremes
from tailwise.regression.leaks import Associations
from tailwise.regression.preparing import TrainingRows, named_column, prepare
from tailwise.regression.shared_error import SharedError
from tailwise.values.names import match_columns

Point = Literal["mean", "median", "extremes"]

_ROWS_PER_CALL = 1 << 17


@storage.stored("regressor")
class TailRegressor(RegressorMixin, BaseEstimator):
    """Predict the whole distribution of a number, with a real tail, from a table.

    ``X`` is a pandas or polars frame or an array, as it comes: numbers, categories, booleans,
    dates (also as text) and missing values.

    Parameters
    ----------
    preset : {"default", "best"}
        "best" spends more time for more accuracy.
    model : {"mlp", "xgboost", "hybrid", "regimes", "glm", "constant"}, optional
        A classic recipe or a baseline, in place of the default model.
    loss : str or torch.nn.Module, optional
        What a recipe minimises: "mse", "mae", "huber", "log_cosh", "quantile", "stretched_mse",
        "density_weighted", "balanced_mse", or a loss object.
    delta, quantile : float, optional
        The loss's own argument. ``delta`` is in the target's units.
    exposure_col : str, optional
        The column of ``X`` that the mean is proportional to, such as years insured.
    time_col : str, optional
        The column that orders the rows in time. By default, each column of dates is tried. A
        trend along it is continued, and bands and totals allow for drift.
    split_col : str, optional
        Rows with the same value in this column (a customer) stay on one side of each split.
    categorical : list of str, optional
        Columns of numbers that are really labels, such as postcodes.
    random_state : int, optional
    n_jobs : int, optional
        Cores to use. By default, as many as PyTorch would.
    device : {"auto", "cpu", "cuda"}
        Where to train. "auto" is the CPU. Prediction runs on the CPU.
    progress : callable, optional
        Is given a line of text as each stage ends.

    Attributes
    ----------
    importances_ : dict of str to float
        Each column's share in the predictions, largest first.
    feature_importances_ : ndarray
        The same in the order of the columns of ``X``, as scikit-learn's selectors read it.
    trend_cols_ : list of str
        The columns along which the target's level moves in time.
    notes_ : list of str
        Columns left out, likely leaks, and anything else that the user should know.
    curves_ : list of TrainingCurve
        Each network's losses and gradient norms by epoch.
    tail_ : TailFit or None
        The Pareto ``shape`` of the upper tail, from ``shape_low`` to ``shape_high``, and its fit.
        None where the target is bounded above, or the rows are too few.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> area = rng.uniform(50, 200, (2000, 1))
    >>> price = 3000 * area[:, 0] * rng.lognormal(0, 0.2, 2000)
    >>> model = TailRegressor(random_state=0).fit(area, price)
    >>> model.predict_distribution([[100.0]]).quantile([0.5, 0.99]).round(-5)
    array([[300000., 500000.]])
    """

    # How the command line read the training file, so that it reads later ones the same way.
    reading_: Reading | None = None

    def __init__(
        self,
        *,
        preset: str = "default",
        model: str | None = None,
        loss: Any = None,
        delta: float | None = None,
        quantile: float | None = None,
        exposure_col: str | None = None,
        time_col: str | None = None,
        split_col: str | None = None,
        categorical: Sequence[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self.preset = preset
        self.model = model
        self.loss = loss
        self.delta = delta
        self.quantile = quantile
        self.exposure_col = exposure_col
        self.time_col = time_col
        self.split_col = split_col
        self.categorical = categorical
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.progress = progress

    @fork_safe
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows of ``X`` and their targets ``y``, none of which may be missing."""
        settings = self._settings()
        with torch_threads(1):
            return self._fit(X, y, sample_weight, settings)

    def _fit(self, X: Any, y: Any, sample_weight: Any, settings: Settings) -> Self:
        table = to_polars(X)
        rows = TrainingRows.of(table, y, sample_weight, self.exposure_col, settings)
        categorical = match_columns(map(str, as_list(self.categorical)), table.columns)
        prepared = prepare(rows, self.time_col, self.split_col, categorical, settings)
        data, features = prepared.data, prepared.features
        fitted = models.fit(data, settings)

        self.n_features_in_ = table.width
        self.__dict__.pop("feature_names_in_", None)
        if has_names(X):
            self.feature_names_in_ = np.array(table.columns, dtype=object)
        self.features_, self.model_, self.seed_ = features, fitted.model, settings.seed
        self.extremes_ = Extremes.fit(data, fitted)
        self.shared_error_ = SharedError.fit(data, fitted)
        self.explainer_ = Explainer.fit(data, fitted, prepared.times)
        associations, gains = Associations(data), fitted.model.importances
        gains = associations.correlations**2 if gains is None else gains
        gains = gains / (gains.sum() or 1)
        if self.model != "constant":
            self.model_ = Extrapolating.of(fitted.model, data, prepared.trends, gains)
        shares = {name: float(gains[at].sum()) for name, at in features.slots.items()}
        self.importances_ = dict(sorted(shares.items(), key=lambda item: (-item[1], item[0])))
        self.notes_ = [
            *associations.leaks(features.slots),
            *prepared.notes,
            *fitted.model.describe(),
        ]
        if self.tail_ and self.tail_.shape > MAX_XI:
            self.notes_.append(
                f"The tail is so heavy that its Pareto shape is held at {MAX_XI} past the 99.98% "
                "quantile, which keeps the mean finite. Means and totals may be too low, and the "
                "variance is infinite."
            )
        return self

    @fork_safe
    def predict(self, X: Any, point: Point | None = None) -> Floats:
        """Return one number for each row: by default the mean, or a recipe's own prediction.

        ``point="extremes"`` minimises the percentage error with extra weight on the largest 15% of
        outcomes. It is biased upwards on purpose, and needs a positive target.
        """
        rows = self._rows(self._frame(X))
        with torch_threads(1):
            own = self.model_.point(rows) if point is None else None
        if own is not None:
            return own
        starts = range(0, max(len(rows), 1), _ROWS_PER_CALL)
        parts = (self._distribution(rows[start : start + _ROWS_PER_CALL]) for start in starts)
        return np.concatenate([self.point_of(part, point or "mean") for part in parts])

    def point_of(self, predicted: Distribution, point: Point) -> Floats:
        """Return what ``predict`` would, from a distribution that is already at hand."""
        if point not in ("mean", "median", "extremes"):
            raise DataError(f"point must be 'mean', 'median' or 'extremes', not {point!r}.")
        if point != "extremes":
            return predicted.mean() if point == "mean" else predicted.median()
        if self.extremes_ is None:
            raise DataError(
                "point='extremes' minimises a percentage error, so every training target must be "
                "above zero. Use a high quantile instead."
            )
        return self.extremes_.point(predicted)

    @fork_safe
    def predict_distribution(self, X: Any) -> Distribution:
        """Return the distribution of the target for each row."""
        return self._distribution(self._rows(self._frame(X)))

    @fork_safe
    def predict_total(self, X: Any, by: Any = None) -> totals.Totals:
        """Return the distribution of the sum over all rows, or over each group.

        ``by`` is a column's name, a list of names, or one label for each row. The result's
        ``groups`` holds the labels, sorted. Sums include the error that rows share.
        """
        frame = self._frame(X)
        rows = self._rows(frame)
        split, predicted = (
            named_column(frame, self.split_col, needed=False),
            self._distribution(rows),
        )
        clusters = None if split is None else label_codes(split)
        portfolio = totals.Portfolio(
            predicted, rows.x, self.model_.drift(rows, predicted), clusters
        )
        rng = np.random.default_rng(self.seed_)
        return totals.predict_total(
            portfolio, totals.group_keys(frame, by), self.shared_error_, rng
        )

    @fork_safe
    def explain(self, X: Any) -> Explanation:
        """Return what drives each row's centre, and what drives its tail apart from that."""
        rows = self._rows(self._frame(X))
        places = {} if self.exposure_col is None else {self.exposure_col: [rows.x.shape[1]]}
        places |= {name: self.features_.slots[name] for name in self.importances_}
        for at, clock in enumerate(self.features_.clocks, start=len(self.features_.n_categories)):
            places[clock.name] = [*places.get(clock.name, []), at]
        return self.explainer_.explain(self._distribution, rows, places, is_pandas_dataframe(X))

    @fork_safe
    def unfamiliar(self, X: Any) -> list[list[str]]:
        """Return, for each row, the columns that lie outside what training saw.

        That is a label that under five training rows had, a number more than a tenth of the
        training range outside it, or a gap in a column that had none. Such rows get wider bands.
        """
        marks, names = self.features_.unfamiliar(self._frame(X)), self.features_.used
        return [sorted(compress(names, row)) for row in marks.tolist()]

    @fork_safe
    def count_unseen(self, X: Any) -> Unseen:
        """Count the rows that ``unfamiliar`` marks: in all, and for each column."""
        marks = self.features_.unfamiliar(self._frame(X))
        counts = zip(self.features_.used, marks.sum(axis=0).tolist(), strict=True)
        return Unseen(int(marks.any(axis=1).sum()), {name: n for name, n in sorted(counts) if n})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which ``tailwise.load`` reads."""
        check_is_fitted(self)
        storage.save(self, path)

    @property
    def curves_(self) -> list[TrainingCurve]:
        return self.model_.curves

    @property
    def tail_(self) -> TailFit | None:
        return self.model_.tail

    @property
    def trend_cols_(self) -> list[str]:
        return [clock.name for clock in self.features_.clocks]

    @property
    def feature_importances_(self) -> Floats:
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        return np.array([self.importances_.get(name, 0.0) for name in names])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _settings(self) -> Settings:
        settings = Settings(
            self.preset,
            self.model,
            self.loss,
            self.delta,
            self.quantile,
            as_seed(self.random_state),
            count_threads(self.n_jobs),
            choose_device(self.device),
        )
        models.check(settings)
        return replace(settings, progress=self.progress) if self.progress else settings

    def _frame(self, X: Any) -> pl.DataFrame:
        """Return ``X`` with the training names. Where either has no names, order decides."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        frame, names = to_polars(X), getattr(self, "feature_names_in_", None)
        if names is not None and has_names(X):
            return frame
        if frame.width != self.n_features_in_:
            raise DataError(
                f"X has {frame.width} features, but TailRegressor is expecting "
                f"{self.n_features_in_} features as input."
            )
        if names is not None:
            warnings.warn(
                "X does not have valid feature names, but TailRegressor was fitted with "
                "feature names",
                UserWarning,
                stacklevel=4,
            )
        names = [f"x{index}" for index in range(frame.width)] if names is None else names
        return pl.DataFrame(dict(zip(names, frame.get_columns(), strict=True)))

    def _rows(self, frame: pl.DataFrame) -> Rows:
        x, exposure = self.features_.encode(frame), named_column(frame, self.exposure_col)
        x = np.hstack([x, self.features_.times(frame)]) if self.features_.clocks else x
        return Rows(x, None if exposure is None else arguments.as_exposure(exposure))

    def _distribution(self, rows: Rows) -> Distribution:
        return models.predict(self.model_, rows, self.n_jobs)
