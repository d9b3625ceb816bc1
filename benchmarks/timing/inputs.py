"""Simulated inputs of any size. Tables have the target ``price``, and panels ``y``."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from tailwise.datasets import make_prices, make_usage


def houses(n_rows: int, n_columns: int = 20) -> pl.DataFrame:
    """Return house sales, filled up with columns of noise."""
    sales, rng = make_prices(n_rows, random_state=0), np.random.default_rng(0)
    noise = {f"x{i}": rng.normal(size=n_rows).round(3) for i in range(n_columns - sales.X.width)}
    return sales.X.with_columns(**noise, price=sales.y.round())


def houses_in_streets(n_streets: int) -> pl.DataFrame:
    """Return four sales in each street, whose name moves the price."""
    rng = np.random.default_rng(1)
    street = rng.permutation(4 * n_streets) // 4
    return houses(len(street), 7).with_columns(
        street="street " + pl.Series(street).cast(pl.String),
        price=pl.col("price") * rng.lognormal(0, 0.2, n_streets)[street],
    )


def accounts(n_series: int) -> pl.DataFrame:
    return make_usage(n_series, random_state=0)


def hourly_series(n_steps: int) -> pl.DataFrame:
    """Return one series with a daily cycle and spikes."""
    rng, start = np.random.default_rng(0), datetime(2000, 1, 1)
    cycle = 3 + np.sin(np.arange(n_steps) * 2 * np.pi / 24)
    hours = pl.datetime_range(start, start + timedelta(hours=n_steps - 1), "1h", eager=True)
    return pl.DataFrame({"ds": hours, "y": cycle * (1 + rng.pareto(4, n_steps))})
