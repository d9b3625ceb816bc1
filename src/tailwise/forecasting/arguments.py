"""Checks on a forecaster's arguments."""

from typing import Any

from tailwise.engine.dataset import Settings
from tailwise.errors import DataError
from tailwise.recipes import choice

DUPLICATES = ("error", "sum", "mean")


def check_model(settings: Settings, pretrained: Any, weight_col: Any) -> None:
    """Refuse arguments that the chosen model would ignore."""
    model = settings.model or "default"
    choice.check_model(settings, "panel")
    if pretrained is not None and model != "default":
        raise DataError(f"pretrained joins the default blend, so it cannot go with {model=}.")
    if weight_col is not None and choice.Choice.of(settings).name != "stretched_mse":
        raise DataError("weight_col gives the temporal weights of loss='stretched_mse' only.")
