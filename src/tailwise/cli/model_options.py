"""The flags that set up an estimator, made from the registry's options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, TypeVar

from cyclopts import Parameter

from tailwise.cli.options import Values, parse_numbers
from tailwise.registry.forecaster_options import FORECASTER_OPTIONS
from tailwise.registry.losses import DEFAULT_LOSS
from tailwise.registry.options import Option
from tailwise.registry.regressor_options import REGRESSOR_OPTIONS

_Flags = TypeVar("_Flags", bound="EstimatorFlags")
_LOSS_ARG = {
    "loss_arg": Option(
        dict[str, float], "Any other argument of the loss, as in --loss-arg.prob_weight 3."
    )
}


class EstimatorFlags:
    """A command takes a subclass as one parameter, whose fields are flags."""

    options: ClassVar[Mapping[str, Option]]

    def given(self) -> dict[str, Any]:
        """Return the flags that were given, under the estimator's names for them."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name, value in given.items():
            if self.options[name].type == list[int]:
                # The estimator refuses a fraction, in its own words.
                numbers = parse_numbers(value, _flag(name))
                given[name] = [int(n) if n.is_integer() else n for n in numbers]
        if own := given.pop("loss_arg", None):
            given["loss"] = {"name": given.get("loss", DEFAULT_LOSS), **own}
        return given

    def arguments(self) -> dict[str, Any]:
        """Return the estimator's arguments. A command's runs are seeded, so that they repeat."""
        return {"random_state": 0} | self.given()


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _with_flags(
    groups: Mapping[str, Mapping[str, Option]],
) -> Callable[[type[_Flags]], type[_Flags]]:
    """Make a dataclass with a field for each option, listed by ``--help`` under its group."""

    def decorate(cls: type[_Flags]) -> type[_Flags]:
        cls.options = {name: o for options in groups.values() for name, o in options.items()}
        cls.__annotations__ = {}
        for group, options in groups.items():
            for name, option in options.items():
                if option.type is not None:
                    flag = Parameter(
                        name=[*option.flags, _flag(name)], help=option.help, group=group
                    )
                    parsed = Values if option.type == list[int] else option.type
                    cls.__annotations__[name] = Annotated[parsed | None, flag]
                    setattr(cls, name, None)
        return Parameter(name="*")(dataclass(frozen=True)(cls))

    return decorate


def _of_a_comparison() -> dict[str, dict[str, Option]]:
    """Return the options of both jobs, less those that ``compare`` sets for each trial."""
    table, panel = (
        {name: o for name, o in options.items() if name not in ("model", "loss", "n_jobs")}
        for options in (REGRESSOR_OPTIONS, FORECASTER_OPTIONS)
    )
    both = {}
    for name in [name for name in table if name in panel]:
        of_table, of_panel = table.pop(name), panel.pop(name)
        help = f"Tables: {of_table.help} Panels: {of_panel.help}"
        both[name] = of_panel if of_table == of_panel else replace(of_panel, help=help)
    return {"Each model": both, "Tables": table, "Panels": panel}


@_with_flags({"The model": REGRESSOR_OPTIONS | _LOSS_ARG})
class RegressorFlags(EstimatorFlags):
    """Arguments of ``TailRegressor``."""


@_with_flags({"The model": FORECASTER_OPTIONS | _LOSS_ARG})
class ForecasterFlags(EstimatorFlags):
    """Arguments of ``TailForecaster``."""


@_with_flags(_of_a_comparison())
class ComparisonFlags(EstimatorFlags):
    """Arguments for each trial that takes them."""


DEFAULT_REGRESSOR, DEFAULT_FORECASTER = RegressorFlags(), ForecasterFlags()
DEFAULT_COMPARISON = ComparisonFlags()
