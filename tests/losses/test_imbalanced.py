"""The two losses that pull towards rare targets do so, by the amount that theory gives."""

import numpy as np
import pytest
import torch
from scipy import optimize, stats

from tailwise.losses import BalancedMSELoss, DensityWeightedLoss

NORMAL = stats.norm.ppf(np.linspace(0, 1, 20_002)[1:-1])


def test_weights_are_the_inverse_density_up_to_the_cap():
    points = np.array([0.0, -1, 1.5, 2, 1e9])
    weights = DensityWeightedLoss(NORMAL, max_ratio=15).weigh(torch.tensor(points)).numpy()
    expected = np.minimum(np.exp(np.minimum(points, 10) ** 2 / 2), 15)
    # The window smooths the density, and weights are tabulated at a few hundred targets.
    np.testing.assert_allclose(weights / weights[0], expected, rtol=0.06)


@pytest.mark.parametrize(
    "targets", [NORMAL, np.exp(3 * NORMAL), np.maximum(NORMAL - 1.5, 0), np.full(5, 7.0), [2.0]]
)
def test_weights_average_one_and_favour_the_largest_target(targets):
    weights = DensityWeightedLoss(targets).weigh(torch.tensor(targets, dtype=torch.float64))
    assert weights.mean().item() == pytest.approx(1)
    assert weights[-1] == weights.max()


def test_weights_do_not_depend_on_the_unit():
    small, large = (
        DensityWeightedLoss(k * NORMAL).weigh(torch.tensor(k * NORMAL)) for k in (1, 1024)
    )
    torch.testing.assert_close(small, large)


def test_balanced_mse_undoes_the_pull_of_the_common_targets():
    # With a N(0, 1) prior and noise 0.5, an input that points to 1 has targets around 0.8.
    outcomes = 0.8 + np.sqrt(0.2) * NORMAL[50::100]
    loss = BalancedMSELoss(noise=0.5, targets=NORMAL)
    best = optimize.minimize_scalar(
        lambda p: loss(np.full_like(outcomes, p), outcomes).mean(), bounds=(0, 2)
    )
    assert best.x == pytest.approx(1, abs=0.03)
