"""Fit a recipe to the steps of windows, as to the rows of a table."""

from dataclasses import replace

import numpy as np

from tailwise.engine.dataset import Model, Settings
from tailwise.engine.support import Support
from tailwise.forecasting.examples import Examples
from tailwise.recipes.recipe import Learner, fit_recipe
from tailwise.recipes.task import Task


def fit_window_recipe(
    learn: Learner, examples: Examples, support: Support, settings: Settings
) -> Model:
    data, seen = examples.dataset(support), np.isfinite(examples.y)
    task = Task.of(data, settings, np.broadcast_to(examples.sizes, seen.shape)[seen])
    return fit_recipe(learn, data, replace(task, windows=examples)).model
