from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tailwise import DataError
from tailwise.preprocessing.encoders import Categories, learn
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


@pytest.mark.parametrize(
    "pair", [("mW", "MW"), ("aB3", "Ab3"), ("250.0", "250.00"), ("1.1", "1.10")]
)
@pytest.mark.parametrize("categorical", [[], ["a"]])
def test_common_spellings_are_labels_of_their_own(pair, categorical):
    frame = pl.DataFrame({"a": [pair[0]] * 30 + [pair[1]] * 70})
    codes = Features.fit(frame, categorical).encode(frame)[:, 0]
    assert sorted(np.unique(codes, return_counts=True)[1]) == [30, 70]
    assert np.isfinite(codes).all()


def test_stray_spellings_merge_unless_the_column_is_named_categorical():
    series = pl.Series("a", ["Paris"] * 30 + ["PARIS"] * 8 + ["MW"] * 30 + ["mw"])
    column, note = learn(series)
    assert list(column.keys) == ["MW", "Paris"]
    assert "'PARIS' as 'Paris'" in note or "'mw' as 'MW'" in note
    assert_array_equal(column.encode(pl.Series(["mw", "paris", "Paris."]))[:, 0], [0, 1, 1])
    exact = learn(series, categorical=True)[0]
    assert list(exact.keys) == ["MW", "mw", "PARIS", "Paris"]
    kept = exact.keeping(np.array([True, False, True, True]))
    assert list(kept.keys) == ["MW", "PARIS", "Paris"]
    assert_array_equal(kept.encode(pl.Series(["mw", "Paris "]))[:, 0], [np.nan, 2])


def test_a_spelling_between_two_labels_is_unseen_and_numbers_match_their_text():
    column = learn(pl.Series("a", ["mW", "MW", "7"] * 9), categorical=False)[0]
    assert np.isnan(column.encode(pl.Series(["mw"]))).all()
    exact = learn(pl.Series("a", ["7", "8"] * 9), categorical=True)[0]
    assert_array_equal(exact.encode(pl.Series([8.0, 7.0]))[:, 0], [1, 0])


def test_the_labels_of_a_first_release_model_are_encoded_as_they_were():
    column = Categories("a", np.array(["", "1", "250", "mw"], dtype=object))
    labels = pl.Series(["MW", " mW", "250.00", "250.0", "TRUE", None, "mw."])
    assert_array_equal(column.encode(labels)[:, 0], [3, 3, 2, 2, 1, 0, np.nan])


def test_fiscal_years_in_a_frame_are_years():
    years = [f"{year}-{year - 1999:02}" for year in range(2003, 2012)]
    assert encoded(years, ["2004-05"])[0, 0] == 365


def test_missing_values_in_arrays_are_missing():
    expected = [(1.5, "a"), (None, None)]
    assert to_polars(np.array([[1.5, "a"], [pd.NA, pd.NA]], object)).rows() == expected
    masked = np.ma.masked_array([[1, 2], [3, 4]], [[0, 1], [0, 0]])
    assert to_polars(masked).rows() == [(1, None), (3, 4)]
    assert to_polars({"a": masked[0], "b": list(masked[0])}).rows() == [(1, 1), (None, None)]


def test_periods_are_their_first_moments_and_wide_integers_are_numbers():
    months = pd.period_range("2024-01", periods=2, freq="M")
    for column in (months, pd.Series(months), list(months), pd.Series(months, dtype=object)):
        assert to_polars({"a": column})["a"].to_list() == [
            datetime(2024, 1, 1),
            datetime(2024, 2, 1),
        ]
    wide = pl.DataFrame({"a": pl.Series([1, None, 4], dtype=pl.Int128)})
    assert_array_equal(Features.fit(wide).encode(wide)[:, 0], [1, np.nan, 4])


@pytest.mark.parametrize("hours", [0, 2, 5.5, -9.5])
def test_times_at_a_fixed_offset_are_read_on_their_own_clock(hours):
    stamps = pd.date_range("2024-03-29 18:00", periods=3, tz=timezone(timedelta(hours=hours)))
    for column in (pd.Series(stamps), list(stamps.to_pydatetime())):
        assert to_polars({"a": column})["a"].dt.hour().to_list() == [18] * 3
