"""Small panels and shortcuts for the forecasting tests."""

from datetime import date

import numpy as np
import polars as pl

from tailwise import TailForecaster


def steps(n, every="1mo", start=date(2023, 1, 1)):
    """Return ``n`` times, ``every`` apart."""
    count, unit = int(every.rstrip("abcdefghijklmnopqrstuvwxyz")), every.lstrip("0123456789")
    offsets = pl.Series([f"{count * i}{unit}" for i in range(n)])
    return pl.select(ds=pl.lit(start).dt.offset_by(offsets)).to_series()


def panel(values, times=None, **columns):
    """Return a long frame of ``values``, (series, steps). Other columns are broadcast to that."""
    values = np.atleast_2d(np.asarray(values, float))
    n_series, n_steps = values.shape
    times = steps(n_steps) if times is None else times
    return pl.DataFrame(
        {
            "unique_id": np.repeat([f"s{i:03}" for i in range(n_series)], n_steps),
            "ds": pl.concat([times] * n_series),
            "y": values.ravel(),
            **{name: np.broadcast_to(x, values.shape).ravel() for name, x in columns.items()},
        }
    )


def noise(n_series, n_steps, seed=0):
    return np.random.default_rng(seed).standard_normal((n_series, n_steps))


def fit(history, horizon=6, **arguments):
    return TailForecaster(horizon, random_state=0, **arguments).fit(history)


def medians(forecast):
    """Return the medians as (series, steps)."""
    return forecast.distribution.median().reshape(-1, forecast.n_steps)
