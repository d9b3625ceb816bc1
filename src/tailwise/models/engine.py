"""The table of models, and the one call that fits any of them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tailwise.distribution import Distribution
from tailwise.errors import DataError
from tailwise.models.base import Fitted, Model, Rows, Sample, Settings
from tailwise.models.constant import fit_constant
from tailwise.models.machine import count_threads, torch_threads
from tailwise.models.presets import PRESETS
from tailwise.models.recipes import RECIPES, check_recipe
from tailwise.models.stacking import fit_stack

_ROWS_PER_TASK = 2048


def _fit_default(sample: Sample, settings: Settings) -> Fitted:
    return fit_stack(sample, settings, PRESETS[settings.preset])


_OWN_MODELS = {"default": _fit_default, "constant": fit_constant}
MODELS: dict[str, Callable[[Sample, Settings], Fitted]] = {**_OWN_MODELS, **RECIPES}


def check(settings: Settings) -> None:
    """Refuse settings that no model takes, before any work is done."""
    model = settings.model or "default"
    for name, value, known in (("preset", settings.preset, PRESETS), ("model", model, MODELS)):
        if not isinstance(value, str) or value not in known:
            raise DataError(f"{name} must be one of {', '.join(known)}, not {value!r}.")
    given = [name for name in ("loss", "delta", "quantile") if getattr(settings, name) is not None]
    if model in _OWN_MODELS and given:
        raise DataError(
            f"The {model} model takes no {given[0]}: it learns the whole distribution, and "
            "best_point gives the point for any loss. To train with a loss, choose a model "
            f"among {', '.join(name for name in RECIPES if name != 'glm')}."
        )
    if model in RECIPES:
        check_recipe(settings)


def fit(sample: Sample, settings: Settings) -> Fitted:
    """Fit the model that ``settings`` names."""
    check(settings)
    with torch_threads(settings.n_jobs):
        return MODELS[settings.model or "default"](sample, settings)


def predict(model: Model, rows: Rows, n_jobs: int | None) -> Distribution:
    """Predict blocks of rows on separate cores."""
    if len(rows) <= _ROWS_PER_TASK:
        return model.predict(rows)
    blocks = (rows[start : start + _ROWS_PER_TASK] for start in range(0, len(rows), _ROWS_PER_TASK))
    n_threads = count_threads(n_jobs)
    with torch_threads(1), ThreadPoolExecutor(n_threads) as pool:
        return Distribution.concatenate(list(pool.map(model.predict, blocks)))
