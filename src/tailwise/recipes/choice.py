"""Which loss the user asked for, and which models can learn with it."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tailwise import losses
from tailwise.arrays import Floats
from tailwise.checks import require_choice
from tailwise.engine.dataset import Settings
from tailwise.errors import DataError
from tailwise.recipes.own_loss import check_own_loss
from tailwise.registry.losses import DEFAULT_LOSS, ESTIMATOR_ARGUMENTS, LOSSES, losses_with
from tailwise.registry.models import MODELS, OWN_LOSS, Job, model_names
from tailwise.storage import stored

# Tagged here, since the losses themselves import only torch and NumPy.
_NAMES = {stored(f"loss/{name}")(entry.load()): name for name, entry in LOSSES.items()}
_ANY_TARGETS = np.zeros(1)


@dataclass(frozen=True)
class Choice:
    """A loss by name, with the arguments that the user fixed."""

    name: str  # A key of LOSSES, or OWN_LOSS.
    arguments: Mapping[str, Any] = field(default_factory=dict)  # In the target's units.
    own: Any = None

    @classmethod
    def of(cls, settings: Settings) -> "Choice":
        """Read ``loss``, ``delta`` and ``quantile``, and refuse those that make no sense."""
        loss: Any = DEFAULT_LOSS if settings.loss is None else settings.loss
        if isinstance(loss, Mapping):
            arguments = dict(loss)
            name = _name(str(arguments.pop("name", None)))
        else:
            name = _name(loss)
            arguments = loss.get_params() if type(loss) in _NAMES else {}
        for argument in ESTIMATOR_ARGUMENTS:
            if (value := getattr(settings, argument)) is None:
                continue
            if name not in (takers := losses_with(argument)):
                raise DataError(
                    f"{argument} belongs to the loss {' or '.join(takers)}, but the loss is {name}."
                )
            if argument in arguments:
                raise DataError(f"The loss already has a {argument}: give it only once.")
            arguments[argument] = value
        return cls(OWN_LOSS, own=loss) if name == OWN_LOSS else cls(name, _checked(name, arguments))

    @property
    def kind(self) -> type[losses.Loss]:
        """The loss's class. That of a user's own loss claims nothing about it."""
        return losses.Loss if self.name == OWN_LOSS else LOSSES[self.name].load()

    @property
    def delta(self) -> float | None:
        """The loss's scale, if the user fixed it."""
        return self.arguments.get(self.kind.scale_argument or "")

    @property
    def level(self) -> float | None:
        """The level of the quantile that the loss aims at, if it aims at one."""
        return _make(self.kind, self.arguments, _ANY_TARGETS).level

    @property
    def is_squared(self) -> bool:
        return self.kind.is_squared

    @property
    def has_delta(self) -> bool:
        return self.kind.scale_argument is not None

    def standard(self, delta: float, targets: Floats) -> losses.Loss:
        """Return the loss for a standard target, without the weights of its ``emphasis``."""
        if self.is_squared:
            return losses.MSELoss()
        arguments = {k: v for k, v in self.arguments.items() if k not in ("reduction", "targets")}
        if self.kind.scale_argument:
            arguments[self.kind.scale_argument] = delta
        return _make(self.kind, arguments, targets)


def aims_at_the_mean(loss: Any) -> bool:
    """Whether a point learned with ``loss`` is to be judged as a mean, and not as a quantile."""
    name = loss.get("name") if isinstance(loss, Mapping) else loss or DEFAULT_LOSS
    return Choice(_name(name)).level is None


def check_model(settings: Settings, job: Job) -> None:
    """Refuse a model that ``job`` lacks, or a loss that the model cannot learn with."""
    model, recipes = settings.model or "default", model_names(job, "recipe")
    require_choice(model, "model", model_names(job))
    if model not in recipes:
        if given := [n for n in ("loss", *ESTIMATOR_ARGUMENTS) if getattr(settings, n) is not None]:
            raise DataError(
                f"The {model} model takes no {given[0]}: it gives the whole distribution, and "
                "best_point gives the point for any loss. To train with a loss, choose a model "
                f"among {', '.join(recipes)}."
            )
        return
    choice, refused = Choice.of(settings), MODELS[model].refusals(job)
    if choice.name in refused:
        takes = [name for name in (*LOSSES, OWN_LOSS) if name not in refused]
        takers = [name for name in recipes if choice.name not in MODELS[name].refusals(job)]
        raise DataError(
            f"The {settings.model} model cannot learn with {choice.name}: {refused[choice.name]}. "
            f"It takes {', '.join(takes)}. The models that take {choice.name} are "
            f"{', '.join(takers)}."
        )
    if choice.name == OWN_LOSS:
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
    return _NAMES.get(type(loss), OWN_LOSS)


def _make(kind: Any, arguments: Mapping[str, Any], targets: Floats) -> losses.Loss:
    """Construct a loss. One that reads the training ``targets`` gets these, unless it has some."""
    takes_targets = "targets" in inspect.signature(kind).parameters
    return kind(**{"targets": targets, **arguments} if takes_targets else arguments)


def _checked(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``arguments`` as the loss's constructor reads them."""
    kind = LOSSES[name].load()
    known = inspect.signature(kind).parameters
    if unknown := [key for key in arguments if key not in known]:
        raise DataError(
            f"The loss {name} has no argument {unknown[0]!r}. It takes {', '.join(known)}."
        )
    read = _make(kind, arguments, _ANY_TARGETS).get_params()
    return {key: read[key] for key in arguments if read[key] is not None}
