"""A simulated panel of monthly data usage."""

import numpy as np
import polars as pl
from scipy import signal

_REGIONS = np.array(["north", "south", "east", "west"])
_ALLOWANCES = np.array([100.0, 250.0, 500.0])


def make_usage(
    n_series: int = 200, n_periods: int = 24, random_state: int | None = None
) -> pl.DataFrame:
    """Simulate accounts whose usage sits in a tight range, with rare spikes at random times.

    Accounts differ in level and in how often they spike. Usage rises a little each December,
    and the accounts of one region share a slow swing, so their errors do not cancel in a sum.

    Returns
    -------
    polars.DataFrame
        One row for each account and month from January 2023: ``unique_id``, ``ds``, ``y``
        (gigabytes), and the account's ``region`` and ``allowance``.

    Examples
    --------
    >>> make_usage(n_series=3, random_state=0).shape
    (72, 5)
    """
    rng = np.random.default_rng(random_state)
    shape = (n_series, n_periods)
    region = rng.integers(len(_REGIONS), size=n_series)
    allowance = rng.choice(_ALLOWANCES, n_series, p=[0.5, 0.35, 0.15])
    level = allowance * rng.beta(6, 6, n_series)
    months = np.datetime64("2023-01") + np.arange(n_periods).astype("timedelta64[M]")

    def swings(n_rows: int, size: float) -> np.ndarray:
        return signal.lfilter([1], [1, -0.6], rng.normal(0, size, (n_rows, n_periods)))

    december = np.arange(n_periods) % 12 == 11
    log_swing = swings(len(_REGIONS), 0.025)[region] + swings(n_series, 0.06) + 0.12 * december
    spiked = rng.random(shape) < rng.beta(0.8, 16, (n_series, 1))
    spike = spiked * (0.5 + 2 * rng.pareto(3, shape))
    usage = level[:, None] * (np.exp(log_swing) + spike)

    series = np.repeat(np.arange(n_series), n_periods)
    ids = pl.Series([f"account_{i:0{len(str(n_series))}}" for i in range(n_series)])
    return pl.DataFrame(
        {
            "unique_id": ids.gather(series),
            "ds": np.tile(months.astype("datetime64[D]"), n_series),
            "y": usage.ravel().round(2),
            "region": pl.Series(_REGIONS).gather(region[series]),
            "allowance": allowance[series],
        }
    )
