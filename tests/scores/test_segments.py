from dataclasses import astuple

import numpy as np
from numpy.testing import assert_allclose
from sklearn import metrics

from tailwise import datasets, scores


def test_errors_match_scikit_learn():
    y, point, weights = np.random.default_rng(0).lognormal(size=(3, 100))
    found = scores.point_errors(y, point, weights)
    oracles = (
        metrics.mean_absolute_percentage_error,
        metrics.mean_absolute_error,
        metrics.root_mean_squared_error,
    )
    expected = [oracle(y, point, sample_weight=weights) for oracle in oracles]
    assert_allclose([found.mape, found.mae, found.rmse], expected)


def test_a_weight_counts_as_repeated_rows():
    rng = np.random.default_rng(1)
    (y, point), repeats = rng.lognormal(size=(2, 100)), rng.integers(1, 4, 100)
    weighted = scores.segment_errors(y, point, repeats)
    repeated = scores.segment_errors(y.repeat(repeats), point.repeat(repeats))
    assert_allclose(astuple(weighted.extreme)[1:], astuple(repeated.extreme)[1:])


def test_the_true_mean_looks_biased_only_when_split_by_the_outcome():
    sales = datasets.make_prices(20_000, random_state=0)
    by_actual = scores.segment_errors(sales.y, sales.mean)
    by_predicted = scores.segment_errors(sales.y, sales.mean, by="predicted")
    assert by_actual.extreme.n_rows == by_predicted.extreme.n_rows == 3000
    assert by_actual.extreme.bias < -0.08
    assert abs(by_predicted.extreme.bias) < 0.02


def test_zeros_are_left_out_of_mape_and_an_empty_segment_has_no_figures():
    found = scores.segment_errors([0, 10], [5, 5], threshold=10)
    assert (found.normal.mape, found.normal.mae, found.extreme.n_rows) == (0.5, 5, 0)
    assert np.isnan(found.extreme.mae)
