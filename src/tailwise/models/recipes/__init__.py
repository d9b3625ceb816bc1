"""The classic recipes: a model that learns one point under a loss, with bands around it."""

from collections.abc import Callable
from functools import partial

from tailwise.errors import DataError
from tailwise.models.base import Fitted, Sample, Settings
from tailwise.models.recipes.boosted import learn_xgboost
from tailwise.models.recipes.choice import TREE_REFUSALS, check_pair
from tailwise.models.recipes.glm import fit_glm
from tailwise.models.recipes.mlp import learn_hybrid, learn_mlp
from tailwise.models.recipes.recipe import Learner, fit_recipe
from tailwise.models.recipes.regimes import learn_regimes
from tailwise.models.recipes.task import Task

__all__ = ["RECIPES", "check_recipe"]

LEARNERS: dict[str, Learner] = {
    "mlp": learn_mlp,
    "xgboost": learn_xgboost,
    "hybrid": learn_hybrid,
    "regimes": learn_regimes,
}


def _fit(learn: Learner, sample: Sample, settings: Settings) -> Fitted:
    return fit_recipe(learn, sample, Task.of(sample, settings))


RECIPES: dict[str, Callable[[Sample, Settings], Fitted]] = {
    **{name: partial(_fit, learn) for name, learn in LEARNERS.items()},
    "glm": fit_glm,
}


def check_recipe(settings: Settings) -> None:
    """Refuse a loss, or an argument of a loss, that the recipe cannot use."""
    if settings.model != "glm":
        check_pair(settings, list(LEARNERS), TREE_REFUSALS)
    elif any(given is not None for given in (settings.loss, settings.delta, settings.quantile)):
        raise DataError(
            "The glm model takes no loss, delta or quantile: its family follows the target. "
            f"To train with a loss, choose a model among {', '.join(LEARNERS)}."
        )
