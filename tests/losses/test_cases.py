"""Inputs on which the losses in tutorials go wrong, and the arguments that we refuse."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tailwise import DataError
from tailwise.losses import (
    BalancedMSELoss,
    DensityWeightedLoss,
    HuberLoss,
    LogCoshLoss,
    MSELoss,
    MultiQuantileLoss,
    QuantileLoss,
    StretchedMSELoss,
)

PREDICTION, TARGET = torch.tensor([50.0, 100, 500]), torch.tensor([52.0, 95, 350])


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (MSELoss(), 7509.667),
        (HuberLoss(delta=10), 488.1667),
        (LogCoshLoss(), 51.64625),
        (QuantileLoss(quantile=0.5), 26.16667),
        (QuantileLoss(quantile=0.9), 5.766667),
    ],
)
def test_the_worked_example(loss, expected):
    assert loss(PREDICTION, TARGET).item() == pytest.approx(expected, rel=1e-6)


def test_the_worked_example_of_stretched_mse():
    loss = StretchedMSELoss()(PREDICTION, TARGET, torch.tensor([0, 0.5, 1]))
    assert loss.item() == pytest.approx(91256.1, rel=1e-6)


@pytest.mark.parametrize(("error", "value", "slope"), [(100, 99.30685, 1), (1e-4, 5e-9, 1e-4)])
def test_log_cosh_neither_overflows_nor_vanishes(error, value, slope):
    p = torch.tensor([float(error)], requires_grad=True)
    loss = LogCoshLoss()(p, torch.zeros(1))
    loss.backward()
    assert [loss.item(), p.grad.item()] == pytest.approx([value, slope], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("loss", "value", "slope"),
    [(HuberLoss(), 119_999.5, 1), (LogCoshLoss(), 119_999.307, 1), (QuantileLoss(), 60_000, 0.5)],
)
def test_an_error_too_large_for_half_precision(loss, value, slope):
    p = torch.tensor([60_000], dtype=torch.float16, requires_grad=True)
    found = loss(p, -p.detach())
    found.backward()
    assert [found.item(), p.grad.item()] == pytest.approx([value, slope], rel=1e-6)


@pytest.mark.parametrize(("target", "expected"), [([-1, 1], 2), ([-10, 8], 164), ([0, 0], 0)])
def test_stretched_mse_on_targets_around_zero(target, expected):
    assert StretchedMSELoss()(torch.zeros(2), torch.tensor(target)) == pytest.approx(expected)


def test_stretched_mse_keeps_the_digits_of_a_narrow_band():
    steps = torch.tensor([0.0, 1, 2, 5], dtype=torch.float64)
    # The stretch adds 0.2 of each step from the mean step, 2.
    expected = (0.2 * (steps - 2)).square().mean()
    assert_close(StretchedMSELoss()(1e15 + steps, 1e15 + steps), expected, rtol=1e-12, atol=0)


def test_the_stretch_undoes_the_shrinking_that_the_loss_teaches():
    loss = StretchedMSELoss(prediction_mean=100)
    p = torch.zeros(3, requires_grad=True)
    optimiser = torch.optim.LBFGS([p], max_iter=100)
    optimiser.step(lambda: (optimiser.zero_grad(), (v := loss(p, TARGET)).backward(), v)[-1])
    assert_close(p, 100 + (TARGET - 100) / 1.2, rtol=1e-4, atol=0)
    assert_close(loss.stretch(p), TARGET, rtol=1e-4, atol=0)


def test_stretched_mse_tells_its_weights():
    # The targets have a mean of -1 and a mean size of 9, and each lies 9 from the mean.
    weights = StretchedMSELoss().weigh(torch.tensor([-10.0, 8]), torch.tensor([0, 0.5]))
    assert_close(weights, torch.tensor([2.0, 4]))


def test_wide_tensors_take_one_weight_for_each_row():
    p, t = torch.tensor([[1.0, 3], [5, 5]]), torch.zeros(2, 2)
    assert MSELoss()(p, t, torch.tensor([3.0, 1])) == pytest.approx((3 * 10 + 50) / 8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HuberLoss(delta=0), "delta must be a finite number above 0, but got 0"),
        (lambda: HuberLoss(delta=np.inf), "delta"),
        (lambda: HuberLoss(delta="1"), "delta"),
        (lambda: LogCoshLoss(delta=-1), "delta"),
        (lambda: QuantileLoss(quantile=90), "above 0 and below 1, but got 90"),
        (lambda: QuantileLoss(quantile=np.nan), "quantile"),
        (lambda: MultiQuantileLoss([]), "levels must be a list"),
        (lambda: MultiQuantileLoss(0.5), "levels must be a list"),
        (lambda: MultiQuantileLoss([0.5, 1]), "Each level"),
        (lambda: MSELoss(reduction="average"), "reduction"),
        (lambda: StretchedMSELoss(base_weight=-1), "base_weight"),
        (lambda: StretchedMSELoss(0, 0), "both be 0"),
        (lambda: StretchedMSELoss(stretch_factor=0), "stretch_factor"),
        (lambda: StretchedMSELoss(target_mean=1), "both target_mean and target_size"),
        (lambda: StretchedMSELoss().stretch(PREDICTION), "fixed prediction_mean"),
        (lambda: StretchedMSELoss()(PREDICTION, TARGET, -TARGET), "temporal_weights"),
        (lambda: DensityWeightedLoss([1, np.nan]), "all finite"),
        (lambda: DensityWeightedLoss([1, 2], power=-1), "power"),
        (lambda: BalancedMSELoss(noise=0), "noise"),
        (lambda: BalancedMSELoss()(torch.zeros(9000), torch.zeros(9000)), "up to 8,192 rows"),
        (lambda: BalancedMSELoss()(torch.zeros(4, 2), torch.zeros(4, 2)), "one column"),
        (lambda: MSELoss()(PREDICTION, TARGET.numpy()), "two tensors or two NumPy arrays"),
        (lambda: MSELoss()(PREDICTION.numpy(), TARGET), "two tensors or two NumPy arrays"),
        (lambda: MSELoss()(PREDICTION * 1j, TARGET), "real numbers"),
    ],
)
def test_a_bad_argument_is_refused(make, message):
    with pytest.raises(DataError, match=message):
        make()


def test_the_losses_import_only_torch_and_numpy():
    code = (
        "import sys, numpy.typing, torch; known = set(sys.modules); import tailwise.losses;"
        "print({name.split('.')[0] for name in set(sys.modules) - known} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'tailwise'}\n"
