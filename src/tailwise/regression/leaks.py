"""How closely features follow the target, and which follow it too closely to be true."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from tailwise.arrays import Floats, Floats32
from tailwise.engine.dataset import Dataset
from tailwise.engine.target_encoding import TargetEncoding
from tailwise.notes import Note

_LEAK_CORRELATION = 0.985
_LEAK_FIT = 0.999  # The share of the variance that two columns explain.
_MIN_ROWS, _MAX_ROWS = 20, 2000
_MAX_PAIRED_COLUMNS = 40
_ADVICE = "If it is not known when you predict, it is a leak: drop it."


class Associations:
    """Each feature's absolute Spearman ``correlations`` with the target, where it is known."""

    def __init__(self, data: Dataset) -> None:
        self._data = some = data[:: -(-len(data) // _MAX_ROWS)]
        ranks = stats.rankdata(some.y)
        _, self._x = TargetEncoding.fit(
            some.rows.x, some.n_categories, ranks, some.weights, some.folds
        )
        self.correlations = np.array([_spearman(column, some.y) for column in self._x.T])

    def leaks(self, slots: Mapping[str, Sequence[int]]) -> list[Note]:
        """Name the columns that give the target away: alone, by being blank, or in a pair."""
        names = {slot: name for name, own in slots.items() for slot in own}
        found = {
            name: f"Column {name!r} nearly gives the target away (rank correlation {closest:.3f})."
            for name, own in slots.items()
            if (closest := self.correlations[own].max()) > _LEAK_CORRELATION
        }
        if not found and (pair := self._formula()):
            first, second = (names[slot] for slot in pair)
            found[first] = f"Column {first!r}, together with {second!r}, gives the target away."
        values, counts = np.unique(self._data.y, return_counts=True)
        if min(counts.max(), len(self._data) - counts.max()) >= _MIN_ROWS:
            commonest = values[counts.argmax()]
            for name, own in slots.items():
                if self._marks(own[0], self._data.y == commonest):
                    found.setdefault(
                        name, f"Column {name!r} tells exactly where the target is {commonest:g}."
                    )
        return [Note(f"{text} {_ADVICE}", "leak") for text in found.values()]

    def _marks(self, slot: int, is_commonest: np.ndarray) -> bool:
        """Say whether those rows are just the ones with a blank, or one value, in this column."""
        column = self._data.rows.x[:, slot]
        usual = np.sort(column[is_commonest])[is_commonest.sum() // 2]
        is_usual = np.isnan(column) if np.isnan(usual) else column == usual
        return _spearman(1.0 * is_usual, 1.0 * is_commonest) > _LEAK_CORRELATION

    def _formula(self) -> tuple[int, int] | None:
        """Return two columns whose sum, product or ratio is the target, if there are such."""
        data = self._data
        numeric = np.flatnonzero(np.array(data.n_categories) == 0)
        slots = numeric[np.argsort(-self.correlations[numeric])[:_MAX_PAIRED_COLUMNS]]
        plain = np.column_stack([data.rows.x[:, slots], data.y])
        for values in (plain, np.log(np.where(plain > 0, plain, np.nan))):
            fits = _pair_fits(values)
            if fits.size and fits.max() > _LEAK_FIT:
                first, second = np.unravel_index(fits.argmax(), fits.shape)
                return slots[max(first, second)], slots[min(first, second)]
        return None


def _spearman(column: Floats32 | Floats, y: Floats) -> float:
    known = ~np.isnan(column)
    if known.sum() < _MIN_ROWS or not (np.ptp(column[known]) and np.ptp(y[known])):
        return 0.0
    return abs(np.corrcoef(stats.rankdata(column[known]), stats.rankdata(y[known]))[0, 1])


def _pair_fits(values: Floats) -> Floats:
    """Return the R squared of the last column on each pair of the others, (d, d)."""
    values = values[~np.isnan(values[:, -1])]
    is_whole = np.isnan(values).sum(axis=0) < len(values) / 10
    values = np.where(is_whole, values, 0)[~np.isnan(values[:, is_whole]).any(axis=1)]
    if len(values) < _MIN_ROWS:
        return np.zeros((0, 0))
    centred = values - values.mean(axis=0)
    centred /= np.abs(centred).max(axis=0).clip(np.finfo(float).tiny)
    centred /= np.linalg.norm(centred, axis=0).clip(1)
    r = centred.T @ centred
    own, between = r[-1, :-1], r[:-1, :-1]
    explained = own[:, None] ** 2 + own**2 - 2 * np.outer(own, own) * between
    return np.divide(
        explained, 1 - between**2, out=np.zeros_like(between), where=between**2 < 0.9999
    )
