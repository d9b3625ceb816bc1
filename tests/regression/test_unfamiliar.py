"""Rows unlike any in training, absurd rows in training, and what a file gives away."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from tables import coverage, fit, holds, real_table, seeds

from tailwise import DataError
from tailwise.notes import kind_of


def widths(predicted):
    low, high = predicted.interval(0.9)
    return np.log(high / low)


def towns(rng, n, first):
    town, age = rng.integers(200, size=n), rng.uniform(18, 80, n)
    y = np.exp(rng.normal(0, 0.4, 200)[town] + 0.01 * age + rng.normal(0, 0.15, n))
    return pl.DataFrame({"town": (first + town).astype(str), "age": age}), y


@seeds
def test_new_labels_and_far_numbers_are_marked_and_get_wider_bands(seed):
    rng = np.random.default_rng(seed)
    x, y = towns(rng, 4000, 0)
    model = fit(x, y, categorical=["town"])
    new, y_new = towns(rng, 4000, 200)
    # 200 new towns fix the share to about 2 points.
    assert 0.84 < coverage(model.predict_distribution(new), y_new) < 0.96
    odd = pl.DataFrame({"town": ["7", "7", "Oz", "Oz"], "age": [50, 400, 50, -90]})
    assert model.unfamiliar(odd) == [[], ["age"], ["town"], ["age", "town"]]
    assert model.count_unseen(odd) == (3, {"age": 2, "town": 2})
    usual, *others = widths(model.predict_distribution(odd))
    assert min(others) > 2 * usual


@pytest.mark.slow
def test_suburbs_first_seen_a_year_later_get_wider_bands_that_hold(shared_data):
    x, y = real_table(shared_data, "melbourne")
    is_early = x["Date"].cast(pl.String).str.contains("2016").to_numpy()
    later, y_later = x.filter(~is_early), y[~is_early]
    predicted = fit(x.filter(is_early), y[is_early]).predict_distribution(later)
    is_new = ~later["Suburb"].is_in(x.filter(is_early)["Suburb"].implode()).to_numpy()
    assert np.median(widths(predicted[is_new])) > np.median(widths(predicted[~is_new]))
    assert holds(predicted[is_new], y_later[is_new])


@seeds
@pytest.mark.parametrize("absurd", [999_999, -999_999, 1e12, 15_000])
def test_one_absurd_target_barely_moves_the_other_rows(absurd, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(1000, 2))
    truth = 150 + 20 * x[:, 0]
    y = np.where(np.arange(1000) == 41, absurd, truth + rng.normal(0, 10, 1000))
    model = fit(x, y)
    assert np.abs(model.predict(x) - truth).mean() < 2.5  # A quarter of the noise.
    assert holds(model.predict_distribution(x), truth + rng.normal(0, 10, 1000))
    assert any("Row 42 " in note for note in model.notes_) == (abs(absurd) > 1e5)


@seeds
def test_one_heavy_weight_is_refused_by_its_row_or_leaves_the_bands_right(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(6000, 2)), rng.normal(size=6000)
    is_heavy = np.arange(2000) == 6
    for weight in (900, 1e6):
        with pytest.raises(DataError, match="Row 7 has a weight of"):
            fit(x[:2000], y[:2000], np.where(is_heavy, weight, 1))
    assert holds(
        fit(x[:2000], y[:2000], np.where(is_heavy, 44, 1)).predict_distribution(x[2000:]), y[2000:]
    )


@pytest.fixture(scope="module")
def on_a_map():
    rng = np.random.default_rng(0)
    x = pl.DataFrame({name: rng.random(2000) for name in ("north", "area", "noise", "east")})
    y = np.sin(20 * x["north"].to_numpy()) * np.sin(20 * x["east"].to_numpy()) + rng.normal(
        0, 0.2, 2000
    )
    return x, y, fit(x, y)


def test_the_order_of_columns_changes_nothing(on_a_map):
    x, y, model = on_a_map
    assert set(list(model.importances_)[:2]) == {"north", "east"}
    assert_array_equal(
        fit(x.select("east", "north", "noise", "area"), y).predict(x), model.predict(x)
    )
    assert_array_equal(
        fit(x.to_numpy()[:, ::-1], y).predict(x.to_numpy()[:, ::-1]), model.predict(x)
    )


def test_a_map_is_kept_only_as_means_of_five_rows(on_a_map):
    x, _, model = on_a_map
    stacked = model.model_.model.members.location.stacked
    neighbours, inputs = stacked.neighbours, stacked.inputs.encode(model.features_.encode(x))
    cells = neighbours.points
    assert 0 < len(cells) <= 3 * len(x) / 5  # There are three partitions.
    assert not set(map(tuple, cells.tolist())) & set(
        map(tuple, inputs[:, neighbours.columns].tolist())
    )


def test_a_file_holds_no_label_that_few_rows_have(tmp_path):
    rng = np.random.default_rng(0)
    mail = [f"person{min(i, 380)}@example.org" for i in range(400)]
    fit(pl.DataFrame({"mail": mail, "x": rng.random(400)}), rng.random(400)).save(tmp_path / "m")
    content = (tmp_path / "m").read_bytes()
    assert [i for i in range(381) if f"person{i}@".encode() in content] == [380]


def leaks(x, y):
    return [note for note in fit(x, y, model="constant").notes_ if kind_of(note) == "leak"]


@seeds
def test_a_date_that_only_claims_have_and_a_price_per_area_are_named_as_leaks(seed):
    rng = np.random.default_rng(seed)
    area, claimed = rng.lognormal(7, 0.4, 1000).round(), rng.random(1000) < 0.3
    price = (area * rng.lognormal(5, 0.4, 1000)).round()
    x = pl.DataFrame({"area": area, "rooms": rng.integers(9, size=1000)})
    assert not leaks(x, price)
    (note,) = leaks(x.with_columns(per_foot=(price / area).round(1)), price)
    assert "'per_foot'" in note
    days = pl.Series(np.datetime64("2024-01-01") + rng.integers(365, size=1000).astype("m8[D]"))
    (note,) = leaks(
        x.with_columns(claimed_on=pl.when(pl.Series(claimed)).then(days)), claimed * price
    )
    assert "'claimed_on'" in note
