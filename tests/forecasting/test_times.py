"""Frequencies, seasons, and the times that follow a history."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import fit, noise, panel, steps

from tailwise import DataError
from tailwise.preprocessing.panel_building import build_panel
from tailwise.preprocessing.roles import Columns

COLUMNS = Columns("unique_id", "ds", "y")
FREQUENCIES = [
    "s",
    "min",
    "15min",
    "h",
    "6h",
    "D",
    "B",
    "W-SUN",
    "2W-WED",
    "MS",
    "ME",
    "BME",
    "QS",
    "QE",
    "YS",
    "YE",
]


@given(
    st.sampled_from(FREQUENCIES),
    st.dates(date(1950, 1, 1), date(2100, 1, 1)),
    st.sets(st.integers(1, 38), max_size=5),
    st.sampled_from([None, "America/New_York"]),
)
def test_coming_times_are_those_that_pandas_counts(freq, start, absent, zone):
    zone = None if freq == "6h" else zone  # That one may be read on the clock, or in elapsed time.
    times = pl.from_pandas(pd.date_range(start, periods=45, freq=freq, tz=zone, unit="us"))
    history = panel(np.arange(40), times[:40]).filter(~pl.col("y").is_in(list(map(float, absent))))
    built = build_panel(history.reverse(), COLUMNS)
    assert built.future(5)[0].to_list() == times[40:].to_list()
    assert np.flatnonzero(np.isnan(built.values)).tolist() == sorted(absent)


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ([2019, 2020, 2022], 2023),
        ([0, 5, 10], 15),
        ([202510, 202511, 202512], date(2026, 1, 1)),
        (["2025-10", "2025-11", "2025-12"], date(2026, 1, 1)),
        (["29/12/2025", "30/12/2025", "31/12/2025"], date(2026, 1, 1)),
    ],
)
def test_times_may_be_whole_numbers_or_text(times, following):
    history = pl.DataFrame({"ds": times, "y": [1, 2, 3]})
    assert fit(history, 1).predict().times.to_list() == [following]


@pytest.mark.parametrize(
    ("every", "season"), [("15m", 96), ("1h", 24), ("1d", 7), ("1w", 52), ("1mo", 12), ("1y", 1)]
)
def test_the_season_follows_from_the_calendar(every, season):
    history = panel(noise(1, 30), steps(30, every, datetime(2000, 1, 1)))
    assert fit(history, 1, model="last_value").season_ == season


def test_a_cycle_that_no_calendar_has_is_found_in_the_values():
    values = np.tile([1, 5, 2, 9, 4, 4, 7, 1, 3, 8, 2], 9) + 0.3 * noise(1, 99)
    assert fit(panel(values, pl.Series(range(99))), 1, model="last_value").season_ == 11


def test_a_time_between_steps_is_named_unless_freq_moves_it():
    times = steps(30, "1h", datetime(2026, 1, 1)).scatter(7, datetime(2026, 1, 1, 7, 2))
    with pytest.raises(DataError, match=r"in 's000' at 2026-01-01 07:02:00 lies between"):
        fit(panel(np.arange(30), times))
    model = fit(panel(np.arange(30), times), 1, freq="h", model="last_value")
    assert model.predict().times.to_list() == [datetime(2026, 1, 2, 6)]


def test_events_can_be_summed_into_periods():
    history = panel(np.ones(59), steps(59, "1d"))
    forecast = fit(history, 1, freq="mo", duplicates="sum", model="last_value").predict()
    assert (forecast.times[0], round(forecast.point[0])) == (date(2023, 3, 1), 28)


def test_a_mistyped_year_is_named():
    times = steps(30, "1d").scatter(29, date(2203, 1, 30))
    with pytest.raises(DataError, match=r"gap of .* in 's000' at 2023-01-29, up to 2203-01-30"):
        fit(panel(np.arange(30), times))


def test_a_forecast_starts_after_the_last_row_even_if_that_is_empty():
    forecast = fit(panel([5, 6, 7, np.nan, np.nan]), 1).predict()
    assert forecast.times.to_list() == [date(2023, 6, 1)]
