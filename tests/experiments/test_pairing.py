"""Intervals between trials."""

from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pytest

from tailwise import scores
from tailwise.experiments.leaderboard import Leaderboard
from tailwise.experiments.pairing import gain_over_best, pool
from tailwise.experiments.trials import Entry, Result


class Rows(SimpleNamespace):
    """The part of ``Scored`` that pooling reads."""

    def __init__(self, losses, weights, clusters=None, time=None):
        both = {"crps": losses, "tail_score": losses}
        super().__init__(y=weights, losses=both, weights=weights, clusters=clusters, time=time)

    def __len__(self):
        return len(self.y)


def board_of(losses):
    results = [
        Result(
            settings={},
            fingerprint="",
            metrics={"crps": row.mean(), "gain_crps": 0},
            units=pool(Rows(row, np.ones(len(row)))),
        )
        for row in losses
    ]
    return Leaderboard.of([Entry(str(n), result) for n, result in enumerate(results)], "crps")


@pytest.mark.parametrize("shared", [["clusters"], ["time"], ["clusters", "time"], []])
def test_pooled_scores_give_the_interval_of_the_rows_themselves(shared):
    rng = np.random.default_rng(0)
    n_rows = 20_000 if shared else 400
    labels = {name: rng.integers(40, size=n_rows) for name in shared}
    (first, second), weights = rng.exponential(size=(2, n_rows)), rng.integers(3, size=n_rows) * 1.0
    units = [pool(Rows(losses, weights, **labels)) for losses in (first, second)]
    expected = scores.gain(first, second, weights, **labels)
    assert astuple(gain_over_best(*units, "crps", n_trials=2)) == pytest.approx(astuple(expected))


def test_many_rows_pool_to_a_bounded_size_with_much_the_same_interval():
    (first, second), weights = np.random.default_rng(0).exponential(size=(2, 10**5)), np.ones(10**5)
    units = [pool(Rows(losses, weights)) for losses in (first, second)]
    found, expected = gain_over_best(*units, "crps", 2), scores.gain(first, second)
    assert len(units[0].weights) == 500
    # A deviation from 500 pools is itself uncertain by 3%.
    assert found.high - found.low == pytest.approx(expected.high - expected.low, rel=0.1)


def test_a_few_rows_tell_no_models_apart():
    assert board_of(np.array([[1.0] * 9, [2.0] * 9])).scored[1].standing == "tied"


def test_equal_models_are_seldom_called_worse_and_a_worse_one_is():
    rng, called = np.random.default_rng(0), []
    for _ in range(100):
        losses = rng.exponential(size=(12, 200))
        losses[-1] *= 2
        standings = {place.name: place.standing for place in board_of(losses).scored}
        assert standings.pop("11") == "worse"
        called += [standing == "worse" for standing in standings.values()]
    # Plain 95% intervals against the luckiest of eleven would give about 15%.
    assert np.mean(called) < 0.04
