"""``TailRegressor``: a table in, and a calibrated distribution out for each row."""

from collections.abc import Callable, Sequence
from dataclasses import replace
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
from tailwise.checks import as_seed
from tailwise.data import Reading
from tailwise.distribution import Distribution
from tailwise.distribution.tail import MAX_XI
from tailwise.engine.dataset import Dataset, Fitted, Rows, Settings, TrainingCurve
from tailwise.engine.tail import TailFit
from tailwise.errors import DataError
from tailwise.notes import Note
from tailwise.parallel import choose_device, count_threads
from tailwise.preprocessing import splits
from tailwise.preprocessing.features import Features, Unseen
from tailwise.preprocessing.frames import has_names, is_pandas_dataframe, to_polars
from tailwise.preprocessing.labels import label_codes
from tailwise.regression import arguments, drift, leaks, models, totals
from tailwise.regression.explain import Explainer, Explanation
from tailwise.regression.extremes import Extremes
from tailwise.regression.shared_error import SharedError
from tailwise.values.names import match_column, match_columns

Point = Literal["mean", "median", "extremes"]

_MIN_ROWS = 4
_MAX_ROWS = 2_000_000  # Past this, a weighted sample that keeps both tails stands in for all.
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
        The column that orders the rows in time. Bands and totals then allow for drift.
    split_col : str, optional
        Rows with the same value in this column (a customer) stay on one side of each split.
    categorical : list of str, optional
        Columns of numbers that are really labels, such as postcodes.
    random_state : int, optional
    n_jobs : int, optional
        Cores to use. By default, as many as PyTorch would.
    device : {"auto", "cpu", "cuda"}
        Where to train. "auto" takes CUDA where there is one. Prediction runs on the CPU.
    progress : callable, optional
        Is given a line of text as each stage ends.

    Attributes
    ----------
    importances_ : dict of str to float
        Each column's share in the predictions, largest first.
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
    reading_: Reading | None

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

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows of ``X`` and their targets ``y``, none of which may be missing."""
        settings = self._settings()
        table = to_polars(X)
        frame, y, weights = _training_rows(table, y, sample_weight, settings)
        exposure, time, split = self._special_columns(frame)
        categorical = [self.categorical] if isinstance(self.categorical, str) else self.categorical
        features = Features.fit(
            frame.drop({column.name for column in (exposure, split) if column is not None}),
            match_columns(map(str, categorical or ()), frame.columns),
        )
        times = None if time is None else splits.as_times(time)
        clusters = None if split is None else label_codes(split)
        folds = splits.assign_folds(y, clusters, settings.rng())
        if not folds.any():
            raise DataError(f"No rows can be held out: all have the same {self.split_col!r}.")
        rows = Rows(
            features.encode(frame), None if exposure is None else arguments.as_exposure(exposure)
        )
        recency = None if times is None else (times - times.min()) / (np.ptp(times) or 1)
        sample = Dataset(rows, y, weights, folds, features.n_categories, recency)

        forward = None if time is None else drift.validate_forward(sample, time, settings)
        fitted = models.fit(sample, settings)
        validated = forward.fitted if forward else fitted
        self.n_features_in_ = table.width
        self.__dict__.pop("feature_names_in_", None)
        if has_names(X):
            self.feature_names_in_ = np.array(table.columns, dtype=object)
        self.features_, self.model_, self.seed_ = features, fitted.model, settings.seed
        self.widening_ = forward.widening if forward else 1.0
        self.extremes_ = Extremes.fit(y, weights, validated.held_out, validated.rows)
        self.shared_error_ = SharedError.fit(sample, validated, times, clusters)
        self.explainer_ = Explainer.fit(sample, fitted)
        self._describe(sample, fitted)
        return self

    def predict(self, X: Any, point: Point | None = None) -> Floats:
        """Return one number for each row: by default the mean, or a recipe's own prediction.

        ``point="extremes"`` minimises the percentage error with extra weight on the largest 15% of
        outcomes. It is biased upwards on purpose, and needs a positive target.
        """
        rows = self._rows(self._frame(X))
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

    def predict_distribution(self, X: Any) -> Distribution:
        """Return the distribution of the target for each row."""
        return self._distribution(self._rows(self._frame(X)))

    def predict_total(self, X: Any, by: Any = None) -> totals.Totals:
        """Return the distribution of the sum over all rows, or over each group.

        ``by`` is a column's name, a list of names, or one label for each row. The result's
        ``groups`` holds the labels, sorted. Sums include the error that rows share.
        """
        frame = self._frame(X)
        rows = self._rows(frame)
        time, split = (
            _column(frame, name, needed=False) for name in (self.time_col, self.split_col)
        )
        times = (
            None if time is None else splits.as_times(time, self.features_.date_format(time.name))
        )
        clusters = None if split is None else label_codes(split)
        portfolio = totals.Portfolio(self._distribution(rows), rows.x, times, clusters)
        rng = np.random.default_rng(self.seed_)
        return totals.predict_total(
            portfolio, totals.group_keys(frame, by), self.shared_error_, rng
        )

    def explain(self, X: Any) -> Explanation:
        """Return what drives each row's centre, and what drives its tail apart from that."""
        rows = self._rows(self._frame(X))
        places = {} if self.exposure_col is None else {self.exposure_col: [rows.x.shape[1]]}
        places |= {name: self.features_.slots[name] for name in self.importances_}
        return self.explainer_.explain(self._distribution, rows, places, is_pandas_dataframe(X))

    def count_unseen(self, X: Any) -> Unseen:
        """Count the rows with a category, or a missing value, that training never saw."""
        frame = self._frame(X)
        return self.features_.count_unseen(frame)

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

    def _special_columns(self, frame: pl.DataFrame) -> list[pl.Series | None]:
        return [_column(frame, name) for name in (self.exposure_col, self.time_col, self.split_col)]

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
        names = [f"x{index}" for index in range(frame.width)] if names is None else names
        return pl.DataFrame(dict(zip(names, frame.get_columns(), strict=True)))

    def _rows(self, frame: pl.DataFrame) -> Rows:
        exposure = _column(frame, self.exposure_col)
        x = self.features_.encode(frame)
        return Rows(x, None if exposure is None else arguments.as_exposure(exposure))

    def _distribution(self, rows: Rows) -> Distribution:
        return drift.widen(models.predict(self.model_, rows, self.n_jobs), self.widening_)

    def _describe(self, sample: Dataset, fitted: Fitted) -> None:
        slots, correlations = self.features_.slots, leaks.rank_correlations(sample)
        gains = correlations**2 if self.model_.importances is None else self.model_.importances
        shares = {name: float(gains[at].sum() / (gains.sum() or 1)) for name, at in slots.items()}
        self.importances_ = dict(sorted(shares.items(), key=lambda item: -item[1]))
        self.notes_ = [*self.features_.notes, *self.model_.describe()]
        self.notes_ += [
            Note(
                f"Column {name!r} nearly gives the target away (rank correlation {closest:.3f}). "
                "If it is not known when you predict, it is a leak: drop it.",
                "leak",
            )
            for name, at in slots.items()
            if (closest := correlations[at].max()) > leaks.LEAK_CORRELATION
        ]
        if self.tail_ and self.tail_.shape > MAX_XI:
            self.notes_.append(
                f"The tail is so heavy that its Pareto shape is held at {MAX_XI} past the 99.98% "
                "quantile, which keeps the mean finite. "
                "Means and totals may be too low, and the variance is infinite."
            )
        if self.widening_ > 1:
            self.notes_.append(
                f"The latest rows drifted from what earlier ones predicted, so bands are "
                f"{self.widening_:.2f} times as wide."
            )


def _column(frame: pl.DataFrame, name: str | None, needed: bool = True) -> pl.Series | None:
    if name is None or not (needed or name in frame.schema):
        return None
    return frame[match_column(str(name), frame.columns)]


def _training_rows(
    frame: pl.DataFrame, y: Any, sample_weight: Any, settings: Settings
) -> tuple[pl.DataFrame, Floats, Floats]:
    """Return the rows that carry weight, with their targets and weights of mean 1."""
    if not frame.width:
        raise DataError(
            "X has no columns: 0 feature(s) (shape=(0, 0)) while a minimum of 1 is required."
        )
    y = arguments.as_target(y, frame.height)
    weights = arguments.as_sample_weight(sample_weight, frame.height) if frame.height else y
    kept = np.flatnonzero(weights)
    if len(kept) < _MIN_ROWS:
        raise DataError(
            f"A model needs at least {_MIN_ROWS} rows, but X has {len(kept)} sample(s)."
        )
    weights = weights[kept]
    if len(kept) > _MAX_ROWS:
        drawn, undoing = splits.thin(y[kept], _MAX_ROWS, settings.rng(7))
        kept, weights = kept[drawn], weights[drawn] * undoing
    return frame if len(kept) == frame.height else frame[kept], y[kept], weights / weights.mean()
