"""Losses that stand in for ``torch.nn.MSELoss``. They import only torch and NumPy."""

from tailwise.losses.base import Loss
from tailwise.losses.classic import (
    HuberLoss,
    LogCoshLoss,
    MAELoss,
    MSELoss,
    MultiQuantileLoss,
    QuantileLoss,
)
from tailwise.losses.imbalanced import BalancedMSELoss, DensityWeightedLoss
from tailwise.losses.stretched import StretchedMSELoss

__all__ = [
    "BalancedMSELoss",
    "DensityWeightedLoss",
    "HuberLoss",
    "LogCoshLoss",
    "Loss",
    "MAELoss",
    "MSELoss",
    "MultiQuantileLoss",
    "QuantileLoss",
    "StretchedMSELoss",
]
