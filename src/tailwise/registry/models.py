"""The models. A new one is its own file, and one line of ``MODELS``."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Job = Literal["table", "panel"]
#: A "recipe" learns one point under a loss. The others take no loss.
Role = Literal["default", "baseline", "recipe"]

OWN_LOSS = "a loss of your own"
#: ``fit_panel`` fits these itself, since the default blends the baselines.
BUILT_IN = "built in"


@dataclass(frozen=True)
class ModelEntry:
    """For each job that a model does, ``"module:function"`` of what fits it, or ``BUILT_IN``."""

    role: Role
    table: str | None = None
    panel: str | None = None
    refuses: Mapping[str, str] = field(default_factory=dict)  # Losses, each with the reason.
    refuses_on_panels: Mapping[str, str] = field(default_factory=dict)

    def function(self, job: Job) -> Any:
        """Import what fits the model."""
        return pkgutil.resolve_name(f"tailwise.{getattr(self, job)}")

    def refusals(self, job: Job) -> dict[str, str]:
        """Return the losses that the model cannot learn with, each with the reason."""
        return {**self.refuses, **(self.refuses_on_panels if job == "panel" else {})}


_FLAT = {"balanced_mse": "it is flat around rare targets, where a tree's step has no right size"}
_AVERAGED = "an average of the experts' best points is not the best point for that loss"
_XGBOOST, _REGIMES = "recipes.boosted:learn_xgboost", "recipes.regimes:learn_regimes"

MODELS = {
    "default": ModelEntry("default", "engine.presets:fit_default", BUILT_IN),
    "constant": ModelEntry("baseline", table="engine.constant:fit_constant"),
    "glm": ModelEntry("baseline", table="recipes.glm:fit_glm"),
    "last_value": ModelEntry("baseline", panel=BUILT_IN),
    "past_mean": ModelEntry("baseline", panel=BUILT_IN),
    "seasonal_naive": ModelEntry("baseline", panel=BUILT_IN),
    "seasonal_growth": ModelEntry("baseline", panel=BUILT_IN),
    "mlp": ModelEntry("recipe", table="recipes.mlp:learn_mlp"),
    "lstm": ModelEntry("recipe", panel="forecasting.recipes.sequences:learn_lstm"),
    "transformer": ModelEntry("recipe", panel="forecasting.recipes.sequences:learn_transformer"),
    "xgboost": ModelEntry(
        "recipe",
        _XGBOOST,
        _XGBOOST,
        _FLAT,
        {OWN_LOSS: "its trees see each window only on its own scale"},
    ),
    "hybrid": ModelEntry(
        "recipe", "recipes.mlp:learn_hybrid", "forecasting.recipes.sequences:learn_hybrid"
    ),
    "regimes": ModelEntry(
        "recipe", _REGIMES, _REGIMES, {**_FLAT, "quantile": _AVERAGED, OWN_LOSS: _AVERAGED}
    ),
}


def model_names(job: Job, role: Role | None = None) -> list[str]:
    """Return the models that do ``job``: all, or those of one ``role``.

    Examples
    --------
    >>> model_names("table", "baseline")
    ['constant', 'glm']
    """
    return [n for n, entry in MODELS.items() if getattr(entry, job) and role in (None, entry.role)]
