"""Features as a network wants them: complete, roughly normal and bounded."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.engine.dataset import Dataset
from tailwise.engine.target_encoding import TargetEncoding, as_codes
from tailwise.storage import stored

_MAX_ROWS_STUDIED = 1500
# Inputs approach this many deviations smoothly, however far out a value lies.
_BOUND = 5.0
_MIN_ROWS_FOR_A_FLAG = 10
_MAX_FLAGS_PER_COLUMN = 48
_MAX_FLAGS = 400
# A column gets an input for rarity if this share of its rows are in categories without a flag.
_MIN_RARE_SHARE = 0.01


@stored("inputs")
@dataclass(frozen=True)
class InputScaler:
    """One number for each column, flags for common categories and gaps, and each rarity."""

    categories: TargetEncoding
    sizes: Floats32  # Each column goes through arcsinh(x / size); infinite where it is left alone.
    means: Floats32
    stds: Floats32
    flag_columns: Ints
    flag_codes: Floats32  # NaN flags a missing value.
    flag_shares: Floats
    counts: dict[int, Ints]  # Training rows in each category, for columns with rare ones.

    @classmethod
    def fit(cls, data: Dataset) -> tuple["InputScaler", Floats32]:
        """Also return the training rows' own inputs. Categories are valued by ``data.y``."""
        raw = data.rows.x
        categories, x = TargetEncoding.fit(raw, data.n_categories, data.y, data.weights, data.folds)
        sizes = _choose_sizes(x[:: -(-len(x) // _MAX_ROWS_STUDIED)])
        sizes[list(categories.tables)] = np.inf
        means, stds = _moments(_squash(x, sizes))
        flags = _choose_flags(data)
        inputs = cls(categories, sizes, means, stds, *flags, _count_rare(data))
        return inputs, inputs._finish(raw, x, n_own=1)

    @property
    def width(self) -> int:
        return len(self.sources)

    @property
    def sources(self) -> Ints:
        """The column that each input comes from."""
        return np.r_[np.arange(len(self.sizes)), self.flag_columns, list(self.counts)].astype(int)

    @property
    def variances(self) -> Floats:
        of_flags = self.flag_shares * (1 - self.flag_shares)
        return np.r_[np.isfinite(self.stds), of_flags, np.zeros(len(self.counts))]

    def encode(self, x: Floats32) -> Floats32:
        """Return the inputs, of shape (n, width)."""
        return self._finish(x, self.categories.encode(x))

    def _finish(self, raw: Floats32, x: Floats32, n_own: int = 0) -> Floats32:
        # A column that was constant has an infinite deviation, and so is always zero.
        scores = np.nan_to_num(
            np.clip((_squash(x, self.sizes) - self.means) / self.stds, -1e3, 1e3)
        )
        flagged = raw[:, self.flag_columns]
        flags = np.where(np.isnan(self.flag_codes), np.isnan(flagged), flagged == self.flag_codes)
        # How few other rows a category's mean rests on, which tells a network to widen its bands.
        rarities = [
            2 / np.sqrt(1 - n_own + counts[as_codes(raw[:, column], len(counts) - 1)])
            for column, counts in self.counts.items()
        ]
        bounded = scores / np.sqrt(1 + (scores / _BOUND) ** 2)
        return np.hstack([bounded, flags, *(r[:, None] for r in rarities)], dtype=np.float32)


def _squash(x: Floats32, sizes: Floats32) -> Floats32:
    squashed, skewed = x.copy(), np.isfinite(sizes)
    squashed[:, skewed] = np.arcsinh(x[:, skewed] / sizes[skewed].astype(float))
    return squashed


def _centred(x: Floats32) -> tuple[Floats, Floats, Ints]:
    """Return the columns' means, the deviations from them (0 where missing), and their counts."""
    seen = ~np.isnan(x)
    counts = np.maximum(seen.sum(axis=0), 1)
    means = np.sum(x, axis=0, where=seen, dtype=float) / counts
    return means, np.where(seen, x - means, 0), counts


def _moments(x: Floats32) -> tuple[Floats32, Floats32]:
    means, deviations, counts = _centred(x)
    stds = np.sqrt(np.einsum("nd,nd->d", deviations, deviations) / counts)
    varies = stds > np.finfo(np.float32).eps * np.abs(means)
    return means.astype(np.float32), np.where(varies, stds, np.inf).astype(np.float32)


def _skew(x: Floats32) -> Floats:
    _, deviations, counts = _centred(x)
    squares = deviations**2
    second, third = squares.sum(axis=0) / counts, (squares * deviations).sum(axis=0) / counts
    return np.divide(np.abs(third), second**1.5, out=np.zeros_like(third), where=second**1.5 > 0)


def _choose_sizes(x: Floats32) -> Floats32:
    """Squash each column as mildly as will remove most of its skew."""
    ordered = np.sort(np.where(x == 0, np.nan, np.abs(x)), axis=0)
    middle = (~np.isnan(ordered)).sum(axis=0) // 2
    typical = np.nan_to_num(ordered[middle, np.arange(x.shape[1])], nan=1.0)
    options = np.array([np.inf, 2, 0.5, 0.1], np.float32)[:, None] * typical
    costs = [_skew(_squash(x, sizes)) + 0.1 * rank for rank, sizes in enumerate(options)]
    return options[np.argmin(costs, axis=0), np.arange(x.shape[1])]


def _count_rare(data: Dataset) -> dict[int, Ints]:
    every = {
        column: np.bincount(as_codes(data.rows.x[:, column], n_codes), minlength=n_codes + 1)
        for column, n_codes in enumerate(data.n_categories)
        if n_codes > 2
    }
    return {
        column: counts
        for column, counts in every.items()
        if counts[counts < _MIN_ROWS_FOR_A_FLAG].sum() > _MIN_RARE_SHARE * len(data)
    }


def _choose_flags(data: Dataset) -> tuple[Ints, Floats32, Floats]:
    """Return the columns, codes and shares of the commonest categories and gaps."""
    x = data.rows.x
    n_missing = np.isnan(x).sum(axis=0)
    flags = [(count, column, np.nan) for column, count in enumerate(n_missing) if count < len(x)]
    for column, n_codes in enumerate(data.n_categories):
        if n_codes > 2:  # The mean already tells two categories apart.
            codes = x[:, column]
            counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64))
            commonest = np.argsort(-counts, kind="stable")[:_MAX_FLAGS_PER_COLUMN]
            flags += [(counts[code], column, code) for code in commonest]
    flags = sorted(flags, key=lambda flag: -flag[0])[:_MAX_FLAGS]
    kept = np.array([flag for flag in flags if flag[0] >= _MIN_ROWS_FOR_A_FLAG]).reshape(-1, 3)
    return kept[:, 1].astype(np.int64), kept[:, 2].astype(np.float32), kept[:, 0] / len(x)


@stored("inputs/standard")
@dataclass(frozen=True)
class Standardiser:
    """For inputs that are already complete and tame: held to their training range, and centred.

    One that never varied in training then has no effect.
    """

    low: Floats32
    high: Floats32
    mean: Floats32
    gain: Floats32

    @classmethod
    def fit(cls, values: Floats32, least_std: float | None = None) -> "Standardiser":
        """With ``least_std``, also divide by the deviation, or by that if it is larger."""
        mean = values.mean(axis=0)
        std = np.ones_like(mean) if least_std is None else np.maximum(values.std(axis=0), least_std)
        return cls(values.min(axis=0), values.max(axis=0), mean, 1 / std)

    def apply(self, values: Floats32) -> Floats32:
        standard = np.clip(values, self.low, self.high)
        standard -= self.mean
        standard *= self.gain
        return standard
