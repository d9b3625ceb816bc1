"""Fit any of the registry's models to a table, and predict with it."""

from tailwise.checks import require_choice
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Dataset, Fitted, Model, Rows, Settings
from tailwise.engine.presets import PRESETS
from tailwise.parallel import count_threads, map_blocks, torch_threads
from tailwise.recipes.choice import check_model
from tailwise.recipes.recipe import fit_recipe
from tailwise.recipes.task import Task
from tailwise.registry.models import MODELS

_ROWS_PER_TASK = 2048


def check(settings: Settings) -> None:
    """Refuse settings that no model takes, before any work is done."""
    require_choice(settings.preset, "preset", PRESETS)
    check_model(settings, "table")


def fit(data: Dataset, settings: Settings) -> Fitted:
    """Fit the model that ``settings`` names."""
    entry = MODELS[settings.model or "default"]
    if entry.role == "recipe":
        return fit_recipe(entry.function("table"), data, Task.of(data, settings))
    return entry.function("table")(data, settings)


def predict(model: Model, rows: Rows, n_jobs: int | None) -> Distribution:
    """Predict blocks of rows on separate cores."""
    if len(rows) <= _ROWS_PER_TASK:
        with torch_threads(1):
            return model.predict(rows)
    blocks = [rows[start : start + _ROWS_PER_TASK] for start in range(0, len(rows), _ROWS_PER_TASK)]
    return Distribution.concatenate(map_blocks(model.predict, blocks, count_threads(n_jobs)))
