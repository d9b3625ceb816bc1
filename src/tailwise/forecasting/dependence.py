"""How forecast errors go together, across steps and across series.

An error is measured as the normal score of the outcome's rank in its own forecast. Across steps,
whole paths of such scores are resampled, so spells of calm and of spikes keep their shape. Across
series, shared factors carry what the backtest shows beyond chance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import optimize, special

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.distribution import Distribution, rowwise
from tailwise.preprocessing.labels import label_codes
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

Backtester = Callable[[Ints, Ints], Distribution]

_MAX_SERIES = 1200
_MAX_WINDOWS = 16_000
_MAX_ORIGINS = 400
_STEPS_PER_ORIGIN = 3
_MAX_FACTORS = 12
_MAX_LABELS = 6
_MAX_PATHS, _MAX_PATH_CELLS = 3000, 100_000
_BANK_SIZES, _BANK_CELLS = (1024, 16_384), 2_000_000
_MAX_SCORE = 4.0
# Until a backtest says otherwise, steps share this much of their error. It counts as a few paths.
_PRIOR_SHARE, _PRIOR_PATHS = 0.3, 3
_SMOOTHING = 0.25


@stored("panel/dependence")
@dataclass(frozen=True)
class Dependence:
    """A series' path of scores is a sum of draws from ``bank``: shared ones, and one of its own."""

    bank: Floats32  # (steps, paths), exactly normal at each step. Paths are a power of two.
    ids: pl.Series  # As text.
    loadings: Floats  # (ids + 1, factors). The last row serves every other series.
    shares: dict[str, float]  # Of the variance, among series with the same label in a column.

    def loadings_of(self, ids: pl.Series) -> Floats:
        rows = np.arange(len(self.ids))
        found = ids.cast(pl.String).replace_strict(self.ids, rows, default=len(rows))
        return self.loadings[found.to_numpy()]


def learn_dependence(
    panel: Panel, horizon: int, backtest: Backtester, rng: np.random.Generator
) -> Dependence:
    """Learn from ``backtest(origins, ahead)``, which forecasts from earlier origins."""

    def scores(origins: Ints, ahead: Ints) -> Floats:
        """Return the outcomes' scores, (n, S), with NaN where there is no outcome."""
        found = np.full(ahead.shape, np.nan)
        y = panel.outcomes(origins, ahead)
        rows = np.flatnonzero(np.isfinite(y).any(axis=1))
        rows = rows[panel.last_seen[origins[rows]] >= panel.starts_of(origins[rows])]
        for block in rowwise.blocks(len(rows), 8 * ahead.shape[1]) if len(rows) else ():
            at = rows[block]
            ranked = backtest(origins[at], ahead[at]).scores_of(np.nan_to_num(y[at]).ravel(), rng)
            found[at] = np.clip(ranked, -_MAX_SCORE, _MAX_SCORE).reshape(len(at), -1)
        return np.where(np.isfinite(y), found, np.nan)

    bank = _bank(*_step_paths(panel, horizon, scores, rng), rng)
    series = np.sort(rng.permutation(len(panel))[:_MAX_SERIES])
    loadings, shares = np.zeros((len(series), 1)), {}
    if len(series) > 1:
        z, is_paired = _aligned_scores(panel, series, horizon, scores, rng)
        # Factors of a sample of the series would say nothing about the others.
        factors = _factors(z, rng) if len(series) == len(panel) else loadings[:, :0]
        shares = _label_shares(z, is_paired, factors, panel.labels[series])
        loadings = np.column_stack([np.full(len(series), np.sqrt(shares.pop(""))), factors])
    ids = panel.ids.gather(series).cast(pl.String)
    return Dependence(bank, ids, np.vstack([loadings, loadings.mean(axis=0)]), shares)


def _step_paths(
    panel: Panel, horizon: int, scores: Callable[[Ints, Ints], Floats], rng: np.random.Generator
) -> tuple[Floats, float]:
    """Return score paths over the whole horizon, and about how many are independent."""
    # The first third of a series has too little behind it to stand for the real origin.
    counts = np.maximum(panel.lengths - horizon - panel.lengths // 3, 0)
    n_paths = min(counts.sum(), _MAX_PATHS, max(_MAX_PATH_CELLS // horizon, 20))
    picks = np.sort(rng.choice(counts.sum(), n_paths, replace=False))
    series = np.searchsorted(np.cumsum(counts), picks, side="right")
    origins = panel.bounds[series + 1] - horizon - (np.cumsum(counts)[series] - picks)
    paths = scores(origins, np.tile(np.arange(1, horizon + 1), (n_paths, 1)))
    paths = paths[np.isnan(paths).mean(axis=1) <= 0.25]
    paths = np.where(np.isnan(paths), rng.standard_normal(paths.shape), paths)
    return paths, min(len(paths), float(np.ceil(counts / horizon).sum()))


def _bank(paths: Floats, n_independent: float, rng: np.random.Generator) -> Floats32:
    horizon = paths.shape[1]
    size = int(np.clip(2 ** int(np.log2(_BANK_CELLS // horizon)), *_BANK_SIZES))
    n_own = int(size * n_independent / (n_independent + _PRIOR_PATHS))
    shared, own = rng.standard_normal((size, 1)), rng.standard_normal((size, horizon))
    bank = np.sqrt(_PRIOR_SHARE) * shared + np.sqrt(1 - _PRIOR_SHARE) * own
    if n_own:
        first, second, third = paths[rng.integers(len(paths), size=(3, n_own))]
        # A difference of two paths blurs the first and keeps its correlations; few need more blur.
        blur = _SMOOTHING * (second - third) + bank[:n_own] / np.sqrt(n_independent)
        bank[:n_own] = (first + blur) / np.sqrt(1 + 2 * _SMOOTHING**2 + 1 / n_independent)
    normal = special.ndtri((np.arange(size) + 0.5) / size).astype(np.float32)
    ranked = np.empty((horizon, size), np.float32)
    np.put_along_axis(ranked, np.argsort(rng.permutation(bank).T, axis=1), normal, axis=1)
    return ranked


def _aligned_scores(
    panel: Panel,
    series: Ints,
    horizon: int,
    scores: Callable[[Ints, Ints], Floats],
    rng: np.random.Generator,
) -> tuple[Floats, np.ndarray]:
    """Return scores (series, cases) with one time in each column, and which pairs share times."""
    span = max(int(np.median(panel.lengths[series])) * 2 // 3, 1)
    n_origins = min(span, _MAX_ORIGINS, _MAX_WINDOWS // len(series))
    stride = min(span // n_origins, horizon + 1)
    last, late = np.divmod(panel.last_ticks[series, None] // panel.frequency.size - 1, stride)
    back = 1 + late + stride * ((last - np.arange(n_origins)) % n_origins)
    origins = panel.last_cells[series, None] - back
    ahead = rng.integers(1, horizon + 1, (n_origins, min(_STEPS_PER_ORIGIN, horizon)))
    inside = origins >= panel.bounds[series, None]
    z = np.full((*origins.shape, ahead.shape[1]), np.nan)
    z[inside] = scores(origins[inside], ahead[np.nonzero(inside)[1]])
    return z.reshape(len(series), -1), 2 * np.abs(last - last.T) < n_origins


def _unit_rows(z: Floats) -> Floats:
    filled = np.nan_to_num(z)
    norms = np.linalg.norm(filled, axis=1, keepdims=True)
    return filled / np.where(norms > 0, norms, 1)


def _factors(z: Floats, rng: np.random.Generator) -> Floats:
    """Return the principal components that stand out from those of series shifted in time."""
    x = _unit_rows(z)
    columns = np.arange(x.shape[1]) + rng.integers(x.shape[1], size=(len(x), 1))
    by_chance = np.linalg.norm(np.take_along_axis(x, columns % x.shape[1], axis=1), 2) ** 2
    vectors, sizes, _ = np.linalg.svd(x, full_matrices=False)
    variances = sizes[:_MAX_FACTORS] ** 2
    variances = variances[variances > by_chance]
    # What the other components hold, on average, is noise in these too.
    noise = (np.square(x).sum() - variances.sum()) / max(min(x.shape) - len(variances), 1)
    return vectors[:, : len(variances)] * np.sqrt(np.maximum(variances - noise, 0))


def _label_shares(
    z: Floats, is_paired: np.ndarray, factors: Floats, labels: pl.DataFrame
) -> dict[str, float]:
    """Share out what the factors leave: among all series (""), and among those of one label."""
    x = _unit_rows(z)
    rows, columns = np.nonzero(np.triu(is_paired, 1))
    left = (x @ x.T - factors @ factors.T)[rows, columns]
    repeated = [column for column in labels if 1 < column.n_unique() < len(column)][:_MAX_LABELS]
    codes = [np.zeros(len(x)), *(label_codes(c, missing_alike=True) for c in repeated)]
    same = np.array([code[rows] == code[columns] for code in codes], np.float32)
    # A label that few pairs share is held near zero, by as much as one pair for each series.
    root = np.linalg.cholesky((same @ same.T).astype(float) + len(x) / 10 * np.eye(len(same)))
    shares = optimize.nnls(root.T, np.linalg.solve(root, same @ left))[0]
    names = ["", *(column.name for column in repeated)]
    return {name: share for name, share in zip(names, shares, strict=True) if share or not name}
