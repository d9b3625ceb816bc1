"""Simulated tables whose true distribution is known for every row."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import special

from tailwise.arrays import Floats
from tailwise.errors import DataError

# Each district's log price level and share of the sales.
_DISTRICTS = {
    "Harbour": (0.45, 0.08),
    "Old Town": (0.25, 0.17),
    "Parkside": (0.10, 0.25),
    "Northfield": (-0.10, 0.30),
    "Mill End": (-0.30, 0.20),
}
# Each region's log claim rate and share of the policies.
_REGIONS = {"city": (0.35, 0.35), "suburb": (0.0, 0.45), "rural": (-0.35, 0.20)}


@dataclass(frozen=True)
class _Burr:
    """Zero, or with ``chance`` a Burr XII value, whose Pareto tail has shape ``spread / decay``."""

    chance: Floats
    scale: Floats
    spread: Floats
    decay: float

    def quantile(self, levels: Floats) -> Floats:
        """Map levels of shape (n, k) or (1, k) to values of shape (n, k)."""
        tail_prob = np.minimum((1 - levels) / self.chance[:, None], 1)
        odds = np.expm1(np.log(1 / tail_prob) / self.decay)
        return self.scale[:, None] * odds ** self.spread[:, None]

    def mean(self) -> Floats:
        moment = self.decay * special.beta(self.decay - self.spread, 1 + self.spread)
        return self.chance * self.scale * moment

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.quantile(rng.random((len(self.scale), 1)))[:, 0]


@dataclass(frozen=True)
class SimulatedTable:
    """Features, a target drawn from them, and the distribution it was drawn from.

    Attributes
    ----------
    X : polars.DataFrame
        The features.
    y : ndarray of shape (n,)
        The target as recorded.
    clean_y : ndarray of shape (n,)
        The target before any recording errors, which ``mean`` and ``quantile`` describe.
    """

    X: pl.DataFrame
    y: Floats
    clean_y: Floats
    _truth: _Burr

    @property
    def mean(self) -> Floats:
        """The true mean of each row, of shape (n,)."""
        return self._truth.mean()

    def quantile(self, levels: ArrayLike) -> Floats:
        """Return each row's true quantiles at ``levels`` in (0, 1), of shape (n, len(levels))."""
        levels = np.atleast_1d(np.asarray(levels, dtype=float))
        if not ((levels > 0) & (levels < 1)).all():
            raise DataError(f"Levels must lie strictly between 0 and 1, but got {levels}.")
        return self._truth.quantile(levels[None, :])


def make_prices(
    n_rows: int = 5000, random_state: int | None = None, *, error_rate: float = 0.0
) -> SimulatedTable:
    """Simulate house sales with a Pareto tail that is heaviest for old and waterfront houses.

    The columns are ``area``, ``rooms``, ``age`` (a tenth of it missing), ``district``,
    ``waterfront``, ``sold`` (a date) and ``door_number``, which has no effect.

    Parameters
    ----------
    n_rows : int
        The number of sales.
    random_state : int, optional
        The seed.
    error_rate : float in [0, 1]
        The share of prices recorded with one zero too many.

    Examples
    --------
    >>> sales = make_prices(500, random_state=0)
    >>> sales.X.shape, sales.y.shape, sales.quantile([0.5, 0.99]).shape
    ((500, 7), (500,), (500, 2))
    """
    if not 0 <= error_rate <= 1:
        raise DataError(f"error_rate must lie between 0 and 1, but got {error_rate}.")
    rng = np.random.default_rng(random_state)
    area = rng.lognormal(np.log(120), 0.4, n_rows).round()
    rooms = np.maximum(area / 35 + rng.normal(0, 0.7, n_rows), 1).round().astype(int)
    age = np.where(rng.random(n_rows) < 0.1, np.nan, rng.gamma(2, 20, n_rows).round())
    district, log_level = _draw_category(_DISTRICTS, n_rows, rng)
    waterfront = rng.random(n_rows) < np.where(district == "Harbour", 0.3, 0.02)
    day = rng.integers(730, size=n_rows)

    wear = np.minimum(np.nan_to_num(age, nan=40) / 80, 1)
    log_price = log_level + 0.03 * rooms - 0.25 * wear + 0.5 * waterfront + 0.04 * day / 365
    truth = _Burr(
        chance=np.ones(n_rows),
        scale=300_000 * (area / 120) ** 0.8 * np.exp(log_price),
        spread=0.05 + 0.05 * wear + 0.07 * waterfront,
        decay=0.5,
    )
    X = pl.DataFrame(
        {
            "area": area,
            "rooms": rooms,
            "age": age,
            "district": district,
            "waterfront": waterfront,
            "sold": np.datetime64("2023-01-01") + day.astype("timedelta64[D]"),
            "door_number": rng.integers(1, 200, n_rows),
        },
        nan_to_null=True,
    )
    price = truth.draw(rng)
    recorded = np.where(rng.random(n_rows) < error_rate, 10 * price, price)
    return SimulatedTable(X, recorded, price, truth)


def make_claims(n_rows: int = 20_000, random_state: int | None = None) -> SimulatedTable:
    """Simulate the claim cost of motor policies: about nine in ten are zero.

    The columns are ``driver_age``, ``vehicle_value``, ``vehicle_age``, ``region``,
    ``prior_claims`` and ``exposure``, in years. Exposure raises the chance of a claim and
    leaves its size alone. Sizes have a Pareto tail of shape 0.4.

    Examples
    --------
    >>> claims = make_claims(1000, random_state=0)
    >>> float(claims.quantile([0.5]).min())
    0.0
    """
    rng = np.random.default_rng(random_state)
    driver_age = rng.triangular(18, 35, 88, n_rows).astype(int)
    vehicle_age = rng.poisson(rng.gamma(3, 2, n_rows))
    vehicle_value = (rng.lognormal(np.log(28_000), 0.5, n_rows) * 0.9**vehicle_age).round()
    region, log_level = _draw_category(_REGIONS, n_rows, rng)
    prior_claims = np.minimum(rng.poisson(0.3, n_rows), 3)
    exposure = np.minimum(rng.uniform(0.05, 1.5, n_rows), 1).round(2)

    youth = np.exp((18 - driver_age) / 8)
    yearly_rate = 0.1 * np.exp(log_level + 1.3 * youth + 0.35 * prior_claims)
    truth = _Burr(
        chance=-np.expm1(-yearly_rate * exposure),
        scale=2000 * np.sqrt(vehicle_value / 15_000) * (1 + 0.6 * youth),
        spread=np.full(n_rows, 0.6),
        decay=1.5,
    )
    X = pl.DataFrame(
        {
            "driver_age": driver_age,
            "vehicle_value": vehicle_value,
            "vehicle_age": vehicle_age,
            "region": region,
            "prior_claims": prior_claims,
            "exposure": exposure,
        }
    )
    cost = truth.draw(rng)
    return SimulatedTable(X, cost, cost, truth)


def _draw_category(
    table: dict[str, tuple[float, float]], n_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, Floats]:
    """Draw names from a table of (effect, share), and return them with their effects."""
    effects, shares = np.array(list(table.values())).T
    codes = rng.choice(len(table), n_rows, p=shares)
    return np.array(list(table))[codes], effects[codes]
