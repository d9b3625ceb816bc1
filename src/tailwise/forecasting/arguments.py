"""Checks on a forecaster's arguments."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from tailwise import limits
from tailwise.errors import DataError
from tailwise.forecasting.recipes import RECIPES, check_recipe
from tailwise.forecasting.windows import BASELINES
from tailwise.models.base import Settings

MODELS = ("default", *BASELINES, *RECIPES)
DUPLICATES = ("error", "sum", "mean")


def as_count(value: Any, name: str, least: int = 1, most: int = limits.MAX_HORIZON) -> int:
    """Return ``value``, which must be a whole number of steps or origins."""
    if (
        not isinstance(value, Integral)
        or isinstance(value, bool)
        or not least <= int(value) <= most
    ):
        raise DataError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def as_list(values: Any) -> list[Any]:
    """Return none, one or several values as a list."""
    if values is None:
        return []
    return [values] if isinstance(values, str) or not hasattr(values, "__iter__") else list(values)


def require_choice(value: Any, name: str, known: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise DataError(f"{name} must be one of {', '.join(known)}, not {value!r}.")


def check_model(settings: Settings, pretrained: Any, weight_col: Any) -> None:
    """Refuse arguments that the chosen model would ignore."""
    model = settings.model or "default"
    require_choice(model, "model", MODELS)
    if pretrained is not None and model != "default":
        raise DataError(f"pretrained joins the default blend, so it cannot go with {model=}.")
    if weight_col is not None and "stretched" not in str(settings.loss).lower():
        raise DataError("weight_col gives the temporal weights of loss='stretched_mse' only.")
    if model in RECIPES:
        check_recipe(settings)
    elif given := [n for n in ("loss", "delta", "quantile") if getattr(settings, n) is not None]:
        raise DataError(
            f"The {model} model takes no {given[0]}: it gives the whole distribution, and "
            "best_point gives the point for any loss. To train with a loss, choose a model "
            f"among {', '.join(RECIPES)}."
        )
