"""Kinds of column that several simulators share."""

import numpy as np


def category(
    rng: np.random.Generator, n_rows: int, prefix: str, n_levels: int, skew: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw names whose frequencies follow Zipf's law, and return them with their codes."""
    shares = np.arange(1, n_levels + 1) ** -skew
    codes = rng.choice(n_levels, n_rows, p=shares / shares.sum())
    return np.char.add(f"{prefix}_", codes.astype(str)), codes


def effects(seed: int, n_levels: int, size: float) -> np.ndarray:
    """Return one effect for each level, the same in every draw of a table."""
    return np.random.default_rng(seed).normal(0, size, n_levels)


def with_gaps(rng: np.random.Generator, values: np.ndarray, share: float) -> np.ndarray:
    return np.where(rng.random(len(values)) < share, np.nan, values)


def correlated(rng: np.random.Generator, n_rows: int, n_columns: int, rho: float) -> np.ndarray:
    """Draw standard normal columns with correlation ``rho``, of shape (n_columns, n_rows)."""
    shared, own = rng.normal(size=n_rows), rng.normal(size=(n_columns, n_rows))
    return np.sqrt(rho) * shared + np.sqrt(1 - rho) * own
