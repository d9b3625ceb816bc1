from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tailwise import DataError
from tailwise.preprocessing.features import Features
from tailwise.preprocessing.frames import to_pandas, to_polars


def encoded(values, new=None):
    features = Features.fit(frame := to_polars(pd.DataFrame({"a": values})))
    return features.encode(frame if new is None else to_polars(pd.DataFrame({"a": new})))


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, unique=True))
def test_numbers_stay_finite_and_in_order(values):
    column = encoded(sorted(values))[:, 0]
    assert np.isfinite(column).all()
    assert (np.diff(column) >= 0).all()
    assert column[0] < column[-1]


@pytest.mark.parametrize(
    "values",
    [
        [Decimal("1.5"), None, Decimal("4")],
        ["1.5", "", " 4 "],
        [1.5, pd.NA, "4"],
        pd.array([1.5, None, 4], dtype="Float64"),
        [timedelta(seconds=1.5), None, timedelta(seconds=4)],
        [time(0, 0, 1, 500_000), None, time(0, 0, 4)],
    ],
)
def test_numbers_of_any_type_are_numbers(values):
    assert_array_equal(encoded(values)[:, 0], [1.5, np.nan, 4])


def test_categories_ignore_case_and_padding_and_keep_missing_apart():
    codes = encoded(["Ely", "Rye", None], ["ely ", "RYE", None, "", "Wye"])[:, 0]
    assert_array_equal(codes, [1, 2, 0, 0, np.nan])
    assert_array_equal(encoded([True, False], ["TRUE", "0"]), encoded([True, False]))


def test_dates_are_the_same_as_text_and_give_the_weekday():
    days = [date(2024, 1, 1) + timedelta(37 * step) for step in range(30)]
    x = encoded(days)
    assert_array_equal(x[:, 0], 37 * np.arange(30))
    assert_array_equal(x[:, 2], [day.weekday() for day in days])
    assert_array_equal(encoded([f"{day:%d/%m/%Y}" for day in days]), x)
    assert_array_equal(encoded(days, [day.isoformat() for day in days]), x)


def test_training_settles_a_date_that_is_ambiguous_at_prediction():
    assert_allclose(encoded(["01/01/2024", "25/03/2024"], ["02/01/2024"])[0, 0], 1)


def test_times_are_read_on_their_own_clock():
    stamps = pd.date_range(datetime(2024, 3, 29, 18), periods=4, freq="D", tz="Europe/London")
    assert_allclose(
        encoded(stamps.append(stamps[:1] - timedelta(hours=6)))[:, 1], [0.75] * 4 + [0.5]
    )


def test_ids_are_left_out_with_a_note():
    features = Features.fit(pl.DataFrame({"id": [f"P{n}" for n in range(99)], "n": range(99)}))
    assert features.used == ["n"]
    assert "'id'" in features.notes[0]


def test_nested_cells_and_repeated_names_are_refused():
    with pytest.raises(DataError, match="'a' holds List"):
        Features.fit(pl.DataFrame({"a": [[1], [2]]}))
    with pytest.raises(DataError, match="Two columns are named 'a'"):
        to_polars(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_pandas_frames_come_back_as_they_went_in():
    stamps = pd.date_range("2024-03-30", periods=3, tz="Europe/London", unit="us")
    frame = pd.DataFrame({"n": [1.0, np.nan, 3], "text": ["a", None, "c"], "time": stamps})
    pd.testing.assert_frame_equal(to_pandas(to_polars(frame)), frame)
