"""The losses that have a name. A new one is its own class, and one line of ``LOSSES``."""

import pkgutil
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LossEntry:
    """``"module:Class"`` within ``tailwise.losses``, and the arguments that a plan may vary."""

    home: str
    arguments: tuple[str, ...] = ()

    def load(self) -> Any:
        """Import the class."""
        return pkgutil.resolve_name(f"tailwise.losses.{self.home}")


LOSSES = {
    "mse": LossEntry("classic:MSELoss"),
    "mae": LossEntry("classic:MAELoss"),
    "huber": LossEntry("classic:HuberLoss", ("delta",)),
    "log_cosh": LossEntry("classic:LogCoshLoss", ("delta",)),
    "quantile": LossEntry("classic:QuantileLoss", ("quantile",)),
    "stretched_mse": LossEntry(
        "stretched:StretchedMSELoss", ("base_weight", "prob_weight", "stretch_factor")
    ),
    "density_weighted": LossEntry("imbalanced:DensityWeightedLoss", ("power", "max_ratio")),
    "balanced_mse": LossEntry("imbalanced:BalancedMSELoss", ("noise",)),
}
DEFAULT_LOSS = "mse"
LOSS_ARGUMENTS = {name for entry in LOSSES.values() for name in entry.arguments}
#: The arguments of a loss that the estimators take themselves. The others go in ``loss={...}``.
ESTIMATOR_ARGUMENTS = ("delta", "quantile")
#: For each job, the recipes that ``compare`` tries under several losses. The others run once.
COMPARED: dict[str, dict[str, tuple[str, ...]]] = {
    "table": {"mlp": tuple(LOSSES), "xgboost": ("mse", "huber")},
    "panel": {"lstm": ("mse", "huber", "stretched_mse", "quantile")},
}


def losses_with(argument: str) -> list[str]:
    """Return the losses that take ``argument``.

    Examples
    --------
    >>> losses_with("delta")
    ['huber', 'log_cosh']
    """
    return [name for name, entry in LOSSES.items() if argument in entry.arguments]
