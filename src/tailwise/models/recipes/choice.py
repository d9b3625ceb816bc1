"""Which loss the user asked for, and which models can learn with it."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tailwise import losses
from tailwise.errors import DataError
from tailwise.models.base import Settings
from tailwise.models.recipes.own_loss import check_own_loss
from tailwise.storage import stored

LOSSES: dict[str, type[losses.Loss]] = {
    "mse": losses.MSELoss,
    "mae": losses.MAELoss,
    "huber": losses.HuberLoss,
    "log_cosh": losses.LogCoshLoss,
    "quantile": losses.QuantileLoss,
    "stretched_mse": losses.StretchedMSELoss,
    "density_weighted": losses.DensityWeightedLoss,
    "balanced_mse": losses.BalancedMSELoss,
}
OWN = "a loss of your own"
# Marked here, since the losses themselves import only torch and NumPy.
_NAMES = {stored(cls): name for name, cls in LOSSES.items()}
_TAKEN_BY = {"delta": ("huber", "log_cosh"), "quantile": ("quantile",)}

# For each model, the losses that it cannot learn with, and why.
Refusals = Mapping[str, Mapping[str, str]]
_TREES = {"balanced_mse": "it is flat around rare targets, where a tree's step has no right size"}
_AVERAGED = "an average of the experts' best points is not the best point for that loss"
TREE_REFUSALS: Refusals = {
    "xgboost": _TREES,
    "regimes": {**_TREES, "quantile": _AVERAGED, OWN: _AVERAGED},
}


@dataclass(frozen=True)
class Choice:
    """A loss by name, with the arguments that the user fixed."""

    name: str  # A key of LOSSES, or OWN.
    arguments: Mapping[str, Any] = field(default_factory=dict)  # In the target's units.
    own: Any = None

    @classmethod
    def of(cls, settings: Settings) -> "Choice":
        """Read ``loss``, ``delta`` and ``quantile``, and refuse those that make no sense."""
        loss: Any = "mse" if settings.loss is None else settings.loss
        if isinstance(loss, Mapping):
            arguments = dict(loss)
            name = _name(str(arguments.pop("name", None)))
        else:
            name = _name(loss)
            arguments = loss.get_params() if type(loss) in _NAMES else {}
        for argument, takers in _TAKEN_BY.items():
            if (value := getattr(settings, argument)) is None:
                continue
            if name not in takers:
                raise DataError(
                    f"{argument} belongs to the loss {' or '.join(takers)}, but the loss is {name}."
                )
            if argument in arguments:
                raise DataError(f"The loss already has a {argument}: give it only once.")
            arguments[argument] = value
        return cls(OWN, own=loss) if name == OWN else cls(name, _checked(name, arguments))

    @property
    def delta(self) -> float | None:
        """The loss's scale, if the user fixed it."""
        return self.arguments.get("delta", self.arguments.get("noise"))

    @property
    def level(self) -> float:
        return self.arguments.get("quantile", 0.5)

    @property
    def is_squared(self) -> bool:
        """Whether it is the squared error, perhaps with weights that depend on the target."""
        return self.name in ("mse", "stretched_mse", "density_weighted")

    @property
    def has_delta(self) -> bool:
        return self.name in ("huber", "log_cosh", "balanced_mse")


def check_pair(settings: Settings, models: Sequence[str], refusals: Refusals) -> None:
    """Refuse a loss that ``settings.model``, one of ``models``, cannot learn with."""
    choice = Choice.of(settings)
    refused = refusals.get(str(settings.model), {})
    if choice.name in refused:
        takes = [name for name in (*LOSSES, OWN) if name not in refused]
        takers = [model for model in models if choice.name not in refusals.get(model, {})]
        raise DataError(
            f"The {settings.model} model cannot learn with {choice.name}: {refused[choice.name]}. "
            f"It takes {', '.join(takes)}. The models that take {choice.name} are "
            f"{', '.join(takers)}."
        )
    if choice.name == OWN:
        check_own_loss(choice.own)


def _name(loss: Any) -> str:
    if isinstance(loss, str) and loss in LOSSES:
        return loss
    if isinstance(loss, losses.MultiQuantileLoss):
        raise DataError(
            "A recipe predicts one point, so it cannot learn with MultiQuantileLoss. Use the loss "
            "quantile, or read any quantiles from the model's distribution."
        )
    if isinstance(loss, type) or not callable(loss):
        raise DataError(
            f"loss must be one of {', '.join(LOSSES)}, or a loss object such as "
            f"HuberLoss(delta=10), not {loss!r}."
        )
    return _NAMES.get(type(loss), OWN)


def _checked(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``arguments`` as the loss's constructor reads them."""
    known = inspect.signature(LOSSES[name]).parameters
    if unknown := [key for key in arguments if key not in known]:
        raise DataError(
            f"The loss {name} has no argument {unknown[0]!r}. It takes {', '.join(known)}."
        )
    stand_in: dict[str, Any] = {"targets": [0.0]} if name == "density_weighted" else {}
    read = LOSSES[name](**{**stand_in, **arguments}).get_params()
    return {key: read[key] for key in arguments if read[key] is not None}
