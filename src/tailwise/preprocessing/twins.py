"""Copies whose numbers were all jittered or rounded, found by how much too near they lie.

About any point of independent rows, ``(d1 / dk) ** dimension`` for the nearest and the k-th nearest
row is the least of k - 1 uniform draws. The dimension is estimated from the rows that lie further
off (Levina and Bickel 2004).
"""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.spatial import KDTree

from tailwise.arrays import Floats, Ints

_N_PROBES = 64
_K, _N_NEAREST = 6, 24
_CHANCE = 1e-4  # Under which a row is too near.
_MAX_RATIO = 0.15  # Of d1 to dk. Tight clusters are not copies.
_MIN_SHARE = 0.1  # Of the probes. Real tables have a few such rows, from their mixed dimensions.
_MAX_COLUMNS = 16


def find_twins(frame: pl.DataFrame, y: Floats) -> Ints | None:
    """Number the sets of rows that are too near each other, or return None if few are."""
    floats = (
        frame[name].to_numpy() for name in sorted(frame.columns) if frame[name].dtype.is_float()
    )
    numeric = [values for values in floats if np.isfinite(values).all()]
    if not numeric or len(y) <= _N_PROBES:
        return None
    x = np.column_stack([*numeric[:_MAX_COLUMNS], y])
    some = x[:: -(-len(x) // 1000)]
    spreads = np.ptp(np.quantile(some, [0.1, 0.9], axis=0), axis=0)
    x = np.arcsinh((x - np.median(some, axis=0))[:, spreads > 0] / spreads[spreads > 0])
    squares, probes = np.square(x).sum(axis=1), np.linspace(0, len(x) - 1, _N_PROBES).astype(int)
    nearest = (
        np.partition(squares - x @ (2 * x[i]), _N_NEAREST)[: _N_NEAREST + 1] + squares[i]
        for i in probes
    )
    distances = np.sqrt(np.sort(list(nearest))[:, 1:].clip(0))
    distances = distances[distances[:, _K - 1] > 1e-6]  # Others lie among many equal rows.
    first, kth, last = distances[:, 0], distances[:, _K - 1], distances[:, -1]
    dimension = np.log((_N_NEAREST - 0.5) / (_K - 0.5)) / np.log(last / kth).clip(1e-9)
    is_twin = (first < _MAX_RATIO * kth) & ((_K - 1) * (first / kth) ** dimension < _CHANCE)
    is_twin &= first > 1e-6  # Equal rows are weighed against chance by their values.
    if is_twin.sum() < _MIN_SHARE * _N_PROBES:
        return None
    radius = 2 * np.quantile(first[is_twin], 0.75)
    found, mates = KDTree(x).query(x, _K, distance_upper_bound=radius)
    # Where even the k-th row is that near, the rows are dense, and not copies.
    rows, places = np.nonzero(np.isfinite(found) & np.isinf(found[:, -1:]))
    graph = sparse.coo_array((np.ones(len(rows), bool), (rows, mates[rows, places])), (len(x),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)
