"""The settings that a trial may have, and which of them a given model and loss take."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from tailwise.errors import DataError
from tailwise.experiments.trials import TrialSettings
from tailwise.registry.forecaster_options import FORECASTER_OPTIONS
from tailwise.registry.losses import LOSS_ARGUMENTS, LOSSES, losses_with
from tailwise.registry.models import MODELS
from tailwise.registry.options import Option
from tailwise.registry.regressor_options import REGRESSOR_OPTIONS

OF_A_TABLE = {"target", *REGRESSOR_OPTIONS, *LOSS_ARGUMENTS}
OF_A_PANEL = {"target", "horizon", *FORECASTER_OPTIONS, *LOSS_ARGUMENTS}
_OPTIONS = [*REGRESSOR_OPTIONS.items(), *FORECASTER_OPTIONS.items()]
# Trials that differ in one of these may be scored on different values, and so on different scales.
OF_THE_TASK = {"target", *(name for name, option in _OPTIONS if option.decides == "values")}
# These decide which rows are held out.
OF_THE_SPLIT = {"horizon", *(name for name, option in _OPTIONS if option.decides == "rows")}


def require_known(names: Iterable[str], known: Collection[str], where: str) -> None:
    """Refuse the first of ``names`` that is not ``known``, and suggest the nearest that is."""
    for name in names:
        if name not in known:
            nearest = get_close_matches(name, known, n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            raise DataError(f"{where} has no {name!r}.{hint} It takes {', '.join(sorted(known))}.")


def require_settings(names: Collection[str]) -> None:
    """Refuse a name that the estimator does not take. A ``horizon`` selects the forecaster."""
    if "horizon" in names:
        require_known(names, OF_A_PANEL, "A forecast")
    elif of_a_panel := sorted(set(names) & (OF_A_PANEL - OF_A_TABLE)):
        raise DataError(f"{of_a_panel[0]!r} is for forecasts. Give a horizon, or leave it out.")
    else:
        require_known(names, OF_A_TABLE, "A table's model")


def applicable(settings: TrialSettings) -> TrialSettings:
    """Leave out the settings that this model, or its loss, would refuse.

    Examples
    --------
    >>> applicable({"model": "mlp", "loss": "mse", "delta": 2})
    {'model': 'mlp', 'loss': 'mse'}
    """
    model = str(settings.get("model") or "default")
    # An unknown model or loss is left for the estimator to refuse.
    takes_loss = model not in MODELS or MODELS[model].role == "recipe"
    loss = str(settings.get("loss")) if takes_loss else None
    unused = LOSS_ARGUMENTS - set(LOSSES[loss].arguments if loss in LOSSES else ())
    if not takes_loss:
        unused.add("loss")
    for name, option in _options(settings).items():
        if option.model not in (None, model) or option.loss not in (None, loss):
            unused.add(name)
    return {name: value for name, value in settings.items() if name not in unused}


def require_used(names: Iterable[str], candidates: Iterable[TrialSettings]) -> None:
    """Refuse a setting that would be left out of every one of the ``candidates``."""
    candidates = list(candidates)
    used = {name for settings in candidates for name in applicable(settings)}
    for name in names:
        if name not in used:
            needed = _needed_by(name, _options(candidates[0]).get(name))
            raise DataError(f"No trial would use {name!r}. It needs {needed}.")


def _options(settings: TrialSettings) -> dict[str, Option]:
    return FORECASTER_OPTIONS if "horizon" in settings else REGRESSOR_OPTIONS


def _needed_by(name: str, option: Option | None) -> str:
    if option and option.model:
        return f"the {option.model} model"
    losses = " or ".join(map(repr, [option.loss] if option and option.loss else losses_with(name)))
    return f"a classic recipe as its model{f', with the loss {losses}' if losses else ''}"
