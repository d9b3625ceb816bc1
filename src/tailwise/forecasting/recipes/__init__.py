"""The classic recipes on windows. Losses, trees, training and bands are those of the tables."""

from collections.abc import Callable
from functools import partial

from tailwise.forecasting.examples import Examples, WindowModel
from tailwise.forecasting.recipes.sequences import learn_sequences
from tailwise.forecasting.recipes.window_recipe import WindowLearner, fit_window_recipe
from tailwise.models.base import Settings
from tailwise.models.recipes.boosted import learn_xgboost
from tailwise.models.recipes.choice import OWN, TREE_REFUSALS, check_pair
from tailwise.models.recipes.regimes import learn_regimes

__all__ = ["RECIPES", "check_recipe"]

_LEARNERS: dict[str, WindowLearner] = {
    "lstm": partial(learn_sequences, "LSTM", False),
    "transformer": partial(learn_sequences, "transformer", False),
    "xgboost": lambda examples, task: learn_xgboost(task),
    "hybrid": partial(learn_sequences, "LSTM", True),
    "regimes": lambda examples, task: learn_regimes(task),
}
RECIPES: dict[str, Callable[[Examples, Settings], WindowModel]] = {
    name: partial(fit_window_recipe, learn) for name, learn in _LEARNERS.items()
}
_REFUSALS = {
    **TREE_REFUSALS,
    "xgboost": {**TREE_REFUSALS["xgboost"], OWN: "its trees see each window only on its own scale"},
}


def check_recipe(settings: Settings) -> None:
    """Refuse a loss, or an argument of a loss, that the recipe cannot use."""
    check_pair(settings, list(RECIPES), _REFUSALS)
