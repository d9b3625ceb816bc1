"""Target encoding: each category's mean target, shrunk by how little is known of it.

scikit-learn's ``TargetEncoder`` takes no row weights, and cannot keep a cluster within one fold.
"""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Floats, Floats32, Ints
from tailwise.storage import stored

# With this many rows to a category, one row's own target barely moves its mean.
_ROWS_TO_DROWN_A_LEAK = 200


@stored("target-encoding")
@dataclass(frozen=True)
class TargetEncoding:
    """For each categorical column, a value for each code; the last is for an unknown one."""

    tables: dict[int, Floats32]

    @classmethod
    def fit(
        cls, x: Floats32, n_categories: tuple[int, ...], y: Floats, weights: Floats, folds: Ints
    ) -> tuple["TargetEncoding", Floats32]:
        """Also return ``x`` encoded so that no row's value comes from its own fold's targets."""
        tables, encoded = {}, x.copy() if any(n_categories) else x
        errors, n_folds = y - np.average(y, weights=weights), int(folds.max()) + 1
        for column, n_codes in enumerate(n_categories):
            if not n_codes:
                continue
            codes = as_codes(x[:, column], n_codes)
            cells, shape = codes * n_folds + folds, (n_codes + 1, n_folds)
            mass, total = (
                np.bincount(cells, values, np.prod(shape)).reshape(shape)
                for values in (weights, weights * errors)
            )
            all_mass, all_total = mass.sum(axis=1), total.sum(axis=1)
            prior = _prior_mass(all_mass, all_total, np.average(errors**2, weights=weights))
            tables[column] = (all_total / (all_mass + prior)).astype(np.float32)
            if len(y) >= _ROWS_TO_DROWN_A_LEAK * n_codes or n_codes <= 8:
                encoded[:, column] = tables[column][codes]
            else:
                others = (all_total[:, None] - total) / (all_mass[:, None] - mass + prior)
                encoded[:, column] = others.ravel()[cells]
        return cls(tables), encoded

    def encode(self, x: Floats32) -> Floats32:
        encoded = x.copy() if self.tables else x
        for column, table in self.tables.items():
            encoded[:, column] = table[as_codes(x[:, column], len(table) - 1)]
        return encoded


def as_codes(column: Floats32, n_codes: int) -> Ints:
    """Return integer codes, with ``n_codes`` for a missing one."""
    return np.fmin(column, n_codes).astype(np.int64)


def _prior_mass(mass: Floats, total: Floats, variance: float) -> float:
    """Return the variance within categories over that between them, by a one-way analysis."""
    seen = mass > 0
    explained = (total[seen] ** 2 / mass[seen]).sum() - (seen.sum() - 1) * variance
    between = explained / mass.sum()
    return float(np.clip(variance / between - 1, 1, 100)) if between > 0 else 100.0
