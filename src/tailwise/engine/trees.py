"""Boosted trees on each fold, which give a held-out prediction for every training row."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import xgboost as xgb
from scipy import special

from tailwise.arrays import Bools, Floats, Floats32
from tailwise.engine.dataset import Dataset, Settings
from tailwise.engine.target_encoding import TargetEncoding
from tailwise.storage import stored

_INNER_FOLDS = 5
_ROUNDS_PER_CHECK = 8
_MAX_PENALTY_SHARE = 0.05  # Of the rows: the penalty before any signal has shown.
_MAX_SKETCHED_ROWS = 8000
_BINS_IN_ALL, _MIN_BINS = 6400, 24


@dataclass(frozen=True)
class Boosting:
    """How trees are grown. They stop once ``patience`` checks gain under ``tolerance`` a check."""

    rate: float = 0.1
    depth: int = 6
    min_leaf: float = 8.0
    penalty: float = 5.0
    column_share: float = 0.4
    row_share: float = 1.0
    n_bins: int = 128
    max_rounds: int = 600
    patience: int = 2
    tolerance: float = 0.001
    # If set, the penalty follows the signal, as if each tree could explain this share of it.
    signal_share: float | None = None
    ridge_share: float = 0.0  # Of a ridge regression, which the trees start from.
    known_signal: float = 0.0  # The share of the loss that a simpler model has already removed.
    parameters: dict[str, Any] = field(default_factory=dict)  # Further ones for XGBoost.


@dataclass(frozen=True)
class Objective:
    """What the trees minimise: XGBoost's name for it or its derivatives, and its row losses."""

    xgboost: str | Callable[[Floats32, xgb.DMatrix], tuple[Floats, Floats]]
    losses: Callable[[Floats, Floats], Floats]  # Of (prediction, target).
    start: Callable[[Floats, Floats], float]  # The best constant, of (target, weights).
    curvature: Callable[[Floats], float] = lambda y: 1.0  # The mean Hessian there, of the target.


def _mean(y: Floats, weights: Floats) -> float:
    return float(np.average(y, weights=weights))


SQUARED = Objective("reg:squarederror", lambda prediction, y: (prediction - y) ** 2, _mean)
LOGISTIC = Objective(
    "binary:logistic",
    lambda logit, y: np.logaddexp(0, logit) - y * logit,
    # Half a row on each side keeps the logit finite where a fold holds one class.
    lambda y, weights: float(special.logit((y @ weights + 0.5) / (weights.sum() + 1))),
    lambda y: float(y.var()),
)
POISSON = Objective(
    "count:poisson",
    lambda log_mean, y: special.kl_div(y, np.exp(log_mean)),
    lambda y, weights: 0.0,  # The caller's margin holds the level.
    lambda y: float(y.mean()),
)
# The base scores that XGBoost turns into a margin of zero.
_BASE_SCORES = {"binary:logistic": 0.5, "count:poisson": 1.0}


@stored("trees/fold")
@dataclass(frozen=True)
class FoldTrees:
    """The trees grown without one fold."""

    start: float
    categories: TargetEncoding
    raw: bytes  # XGBoost's own format; empty where no tree helped.

    @cached_property
    def booster(self) -> xgb.Booster:
        with xgb.config_context(nthread=1):  # OpenMP threads would not survive a fork.
            booster = xgb.Booster(model_file=bytearray(self.raw))
        booster.set_param({"nthread": 1, "device": "cpu"})  # Callers share out the rows.
        return booster

    def predict(self, x: Floats32) -> Floats:
        if not self.raw:
            return np.full(len(x), self.start)
        return self.start + _margin(self.booster, self.categories.encode(x))


@stored("trees")
@dataclass(frozen=True)
class Trees:
    """The average of the folds' trees."""

    folds: list[FoldTrees]
    gains: Floats  # The loss that splits on each column removed.

    @classmethod
    def fit(
        cls,
        data: Dataset,
        boosting: Boosting,
        settings: Settings,
        objective: Objective = SQUARED,
        learn_from: Bools | None = None,
        margin: Floats | None = None,
    ) -> tuple["Trees", Floats]:
        """Learn ``data.y``, and also return each row's prediction by trees that never saw it.

        Only the rows in ``learn_from`` are trained on and judged. ``margin`` is a known part of
        the prediction, which the trees' own predictions leave out.
        """
        used = np.ones(len(data), bool) if learn_from is None else learn_from
        n_workers = min(settings.n_jobs, data.n_folds) if settings.device == "cpu" else 1
        # On macOS, XGBoost's OpenMP threads are reported to crash beside torch's (pytorch#191933).
        n_threads = 1 if sys.platform == "darwin" else settings.n_jobs // n_workers
        parameters = _parameters(boosting, objective, settings, n_threads)

        # In a wide table, searching the bins of every column would take most of the time.
        parameters["max_bin"] = max(
            min(boosting.n_bins, _BINS_IN_ALL // len(data.n_categories)), _MIN_BINS
        )

        curvature = objective.curvature(data.y[used])

        def begin(fold: int) -> _Growth:
            return _Growth(data, fold, used, margin, objective, parameters, settings)

        # Whole folds on separate threads beat XGBoost's own threads, which meet at every node.
        with ThreadPoolExecutor(n_workers) as pool:
            growths = list(pool.map(begin, range(data.n_folds)))
            losses = [sum(growth.loss() for growth in growths)]
            while not _has_stalled(losses, boosting):
                penalty = _penalty(losses, boosting, curvature, used.sum())
                losses.append(sum(pool.map(partial(_Growth.grow, penalty=penalty), growths)))
                if losses[-1] < min(losses[:-1]):
                    for growth in growths:
                        growth.keep()
        held_out = np.empty(len(data))
        for fold, growth in enumerate(growths):
            held_out[data.folds == fold] = growth.kept_prediction
        folds = [growth.finish() for growth in growths]
        return cls(folds, np.sum([growth.gains() for growth in growths], axis=0)), held_out

    @property
    def start(self) -> float:
        """The prediction before any tree."""
        return sum(fold.start for fold in self.folds) / len(self.folds)

    def predict(self, x: Floats32, fold: int | None = None) -> Floats:
        """Predict with the mean of all folds' trees, or with those of one."""
        folds = self.folds if fold is None else [self.folds[fold]]
        return np.mean([trees.predict(x) for trees in folds], axis=0)


def _margin(booster: xgb.Booster, x: Floats32, rounds: tuple[int, int] = (0, 0)) -> Floats:
    margin = booster.inplace_predict(
        x, iteration_range=rounds, predict_type="margin", validate_features=False
    )
    return margin.astype(float)


def _parameters(
    boosting: Boosting, objective: Objective, settings: Settings, n_threads: int
) -> dict[str, Any]:
    named = objective.xgboost if isinstance(objective.xgboost, str) else "reg:squarederror"
    return {
        "objective": named,
        "base_score": _BASE_SCORES.get(named, 0.0),
        "eta": boosting.rate,
        "max_depth": boosting.depth,
        "min_child_weight": boosting.min_leaf,
        "lambda": boosting.penalty,
        "colsample_bynode": boosting.column_share,
        "subsample": boosting.row_share,
        "device": settings.device,
        "nthread": n_threads,
        # Reseeding each round makes the trees the same whichever thread grows them.
        "seed_per_iteration": True,
        "verbosity": 0,
        **boosting.parameters,
    }


def _penalty(losses: Sequence[float], boosting: Boosting, curvature: float, n_rows: int) -> float:
    """Return the ridge penalty on the next leaves.

    Under a normal prior it is the noise's variance over a leaf's. The share of the held-out loss
    that the trees have removed so far tells how these compare.
    """
    if boosting.signal_share is None:
        return boosting.penalty
    left = min(*losses, losses[0] * (1 - boosting.known_signal))
    explained = boosting.signal_share * (losses[0] - left)
    in_rows = left / explained if explained > 0 else np.inf
    return max(curvature * min(in_rows, _MAX_PENALTY_SHARE * n_rows), boosting.penalty)


def _has_stalled(losses: Sequence[float], boosting: Boosting) -> bool:
    if (len(losses) - 1) * _ROUNDS_PER_CHECK >= boosting.max_rounds:
        return True
    before, lately = losses[: -boosting.patience], losses[-boosting.patience :]
    wanted = boosting.tolerance * boosting.patience
    return bool(before) and min(lately) >= min(before) * (1 - wanted)


class _Growth:
    """One fold's booster while it grows. All folds stop together, so none picks its own end."""

    def __init__(
        self,
        data: Dataset,
        fold: int,
        used: Bools,
        margin: Floats | None,
        objective: Objective,
        parameters: dict[str, Any],
        settings: Settings,
    ) -> None:
        rng, held = settings.rng(100 + fold), data.folds == fold
        train = used & ~held if (used & ~held).any() else used
        y, weights = data.y[train], data.weights[train]
        known = np.zeros(len(data)) if margin is None else margin
        # Folds share their start, or a row's prediction would tell which fold it is in.
        self._objective, self._start = (
            objective,
            objective.start(data.y[used], data.weights[used]),
        )
        clusters = np.arange(len(y)) if data.clusters is None else data.clusters[train]
        inner_folds = rng.integers(_INNER_FOLDS, size=clusters.max() + 1)[clusters]
        self._categories, x = TargetEncoding.fit(
            data.rows.x[train], data.n_categories, y, weights, inner_folds
        )
        options = {"max_bin": parameters["max_bin"], "nthread": parameters["nthread"]}
        # Finding the bins takes most of the time that building a matrix does.
        stride = len(x) // _MAX_SKETCHED_ROWS
        self._data = xgb.QuantileDMatrix(
            x,
            y,
            ref=xgb.QuantileDMatrix(x[::stride], **options) if stride > 1 else None,
            weight=weights if np.ptp(weights) else None,
            base_margin=self._start + known[train],
            **options,
        )
        self._booster = xgb.Booster({**parameters, "seed": rng.integers(2**31)}, [self._data])
        self._held_x = self._categories.encode(data.rows.x[held])
        self._held_y, self._held_known = data.y[held], known[held]
        self._held_weights = data.weights[held] * used[held]
        self._prediction = self.kept_prediction = np.full(held.sum(), self._start)
        self._n_rounds = self._n_kept = 0

    def grow(self, penalty: float) -> float:
        """Add some trees, and return the held-out loss."""
        first, self._n_rounds = self._n_rounds, self._n_rounds + _ROUNDS_PER_CHECK
        derivatives = None if isinstance(self._objective.xgboost, str) else self._objective.xgboost
        self._booster.set_param({"lambda": penalty})
        for index in range(first, self._n_rounds):
            self._booster.update(self._data, index, derivatives)
        added = _margin(self._booster, self._held_x, (first, self._n_rounds))
        self._prediction = self._prediction + added
        return self.loss()

    def loss(self) -> float:
        losses = self._objective.losses(self._prediction + self._held_known, self._held_y)
        return float(losses @ self._held_weights)

    def keep(self) -> None:
        self._n_kept, self.kept_prediction = self._n_rounds, self._prediction

    def finish(self) -> FoldTrees:
        if self._n_kept:
            self._booster = self._booster[: self._n_kept]
            # Only margins are read. This objective has no parameters, whose form varies by version.
            self._booster.set_param({"objective": "reg:absoluteerror", "base_score": 0.0})
        raw = bytes(self._booster.save_raw()) if self._n_kept else b""
        return FoldTrees(self._start, self._categories, raw)

    def gains(self) -> Floats:
        gains = np.zeros(self._held_x.shape[1])
        if self._n_kept:
            for name, gain in self._booster.get_score(importance_type="total_gain").items():
                gains[int(name[1:])] = gain
        return gains
