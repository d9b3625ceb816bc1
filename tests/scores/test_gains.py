import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from tailwise import DataError, scores
from tailwise.scores.gains import margin

N_RUNS, N_UNITS, N_TIMES = 300, 30, 40
CLUSTERS, TIME = np.divmod(np.arange(N_UNITS * N_TIMES), N_TIMES)


def share_holding_the_truth(shared_by, **dependence):
    """Simulate scores whose true gain is 20%, with noise that clusters or near times share."""
    rng = np.random.default_rng(0)
    held = 0
    for _ in range(N_RUNS):
        drift = signal.lfilter([0.85], [1, -0.5], rng.normal(size=(2, N_TIMES)))
        noise = rng.normal(size=(2, len(TIME)))
        noise += ("clusters" in shared_by) * rng.normal(size=(2, N_UNITS))[:, CLUSTERS]
        noise += ("time" in shared_by) * drift[:, TIME]
        model, baseline = np.exp(0.3 * noise)
        found = scores.gain(0.8 * model, baseline, **dependence)
        held += found.low <= 0.2 <= found.high
    return held / N_RUNS


@pytest.mark.parametrize(
    "dependence",
    [{}, {"clusters": CLUSTERS}, {"time": TIME}, {"clusters": CLUSTERS, "time": TIME}],
    ids=lambda dependence: "+".join(dependence) or "rows",
)
def test_the_interval_holds_the_true_gain_as_often_as_it_says(dependence):
    # 300 runs measure 95% to within about 4 points.
    assert 0.9 <= share_holding_the_truth(dependence, **dependence) <= 0.99


@pytest.mark.parametrize("shared_by", ["clusters", "time"])
def test_ignoring_the_dependence_would_not(shared_by):
    assert share_holding_the_truth([shared_by]) < 0.6


def test_a_variance_that_four_rows_make_has_eight_degrees_of_freedom():
    influence = np.r_[1.0, 1, -1, -1, np.zeros(99_996)]
    found = margin(influence, np.ones(100_000), heavy_tailed=True)
    # Four squares that count as a Poisson number: 2 * 4^2 / 4 degrees, on a standard error of 2.
    assert found == pytest.approx(2 * stats.t.ppf(0.975, 8), rel=1e-4)


def test_the_margin_of_a_mean_is_students():
    x = np.random.default_rng(0).normal(size=12)
    low, high = stats.ttest_1samp(x, 0).confidence_interval()
    assert_allclose(margin((x - x.mean()) / 12, np.ones(12)), (high - low) / 2)


def test_copies_of_a_row_in_its_own_cluster_add_no_evidence():
    model, baseline = np.random.default_rng(0).exponential(size=(2, 20))
    once = scores.gain(model, baseline)
    copied = scores.gain(model.repeat(5), baseline.repeat(5), clusters=np.arange(20).repeat(5))
    assert_allclose([copied.low, copied.high], [once.low, once.high])


def test_one_row_or_one_cluster_proves_nothing():
    assert scores.gain([1], [2]) == scores.Gain(0.5, -np.inf, 1)
    assert not scores.gain([1, 1, 1], [2, 3, 4], clusters=["a"] * 3).is_better


def test_exact_predictions_give_finite_gains():
    assert scores.gain([0, 0, 0], [0, 0, 0]) == scores.Gain(0, 0, 0)
    assert scores.gain([0, 0, 0], [1, 2, 3]) == scores.Gain(1, 1, 1)


def test_rounding_is_no_gain():
    assert not scores.gain(np.full(50, 0.3), np.full(50, 0.1 + 0.2)).is_better


def test_negative_scores_are_refused():
    with pytest.raises(DataError, match="negative"):
        scores.gain([-1, 1], [1, 1])
