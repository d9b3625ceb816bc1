"""Rows that repeat one another must not check each other."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import coverage, fit, holds, real_table, seeds

from tailwise.preprocessing import splits
from tailwise.preprocessing.copies import find_copies


def sales(n, rng):
    x = pl.DataFrame(rng.normal(size=(n, 4)).round(3)).with_columns(town=rng.integers(5, size=n))
    return x, np.exp(0.3 * x[:, 0].to_numpy() + 0.3 * rng.normal(size=n))


COPIES = {
    "exact": lambda x, y, rng: (x, y),
    "new id": lambda x, y, rng: (x.with_columns(id=x["id"] + 0.5), y),
    "resold": lambda x, y, rng: (
        x.with_columns(id=x["id"].shuffle(1)),
        y * rng.choice([0.93, 1.07], len(y)),
    ),
    "jittered": lambda x, y, rng: (
        x.with_columns(c + 0.005 * c.std() * rng.normal(size=len(y)) for c in x.drop("town")),
        y * rng.normal(1, 0.003, len(y)),
    ),
}


@seeds
@pytest.mark.parametrize("kind", COPIES)
def test_bands_hold_where_every_row_is_there_twice(kind, seed):
    rng = np.random.default_rng(seed)
    x, y = sales(5000, rng)
    x = x.with_columns(id=rng.permutation(5000).astype(float))
    again, y_again = COPIES[kind](x[:1200], y[:1200], rng)
    model = fit(pl.concat([x[:1200], again]), np.r_[y[:1200], y_again])
    assert holds(model.predict_distribution(x[1200:]), y[1200:])
    (note,) = model.notes_
    assert 1150 <= int(note.split()[0].replace(",", "")) <= 1210


@seeds
def test_rows_that_agree_by_chance_are_not_copies(seed):
    rng = np.random.default_rng(seed)
    few = pl.DataFrame(rng.integers(6, size=(5000, 4)))
    assert find_copies(few, (rng.random(5000) < 0.1) * rng.integers(1, 4, 5000) * 1.0) is None
    assert find_copies(*sales(5000, rng)) is None


def test_a_shop_with_many_days_is_not_a_set_of_copies():
    rng = np.random.default_rng(0)
    shops, _ = sales(100, rng)
    days = shops.join(pl.DataFrame({"day": range(30)}), how="cross")
    assert find_copies(days, rng.random(3000)) is None


@given(st.integers(0, 2**31), st.integers(2, 6))
def test_no_set_of_copies_is_split(seed, n_copies):
    rng = np.random.default_rng(seed)
    x, y = sales(100, rng)
    source = rng.permutation(np.r_[np.arange(100), np.repeat(np.arange(30), n_copies - 1)])
    codes = find_copies(x[source], y[source]).codes
    train, test = splits.hold_out(len(source), 0.3, copies=codes)
    assert not set(source[train]) & set(source[test])
    folds = splits.assign_folds(y[source], codes, rng)
    assert len(set(zip(source, folds, strict=True))) == 100


@pytest.mark.slow
def test_houses_sold_again_on_another_date_do_not_narrow_the_bands(shared_data):
    x, y = real_table(shared_data, "king_county")
    rng = np.random.default_rng(0)
    own, new = np.split(rng.permutation(len(y))[:12_000], [6000])
    again = x[own].with_columns(pl.col("date").shuffle(0))
    model = fit(pl.concat([x[own], again]), np.r_[y[own], y[own] * rng.choice([0.93, 1.07], 6000)])
    assert 0.86 <= coverage(model.predict_distribution(x[new]), y[new]) <= 0.94
