"""The settings that a trial may have, and which of them a given model and loss take.

The names are listed here, and a test holds them to the real signatures, so that a plan can be
checked, and a finished one read back, without importing torch.
"""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from tailwise.errors import DataError
from tailwise.experiments.trials import Settings

LOSS_ARGUMENTS = {
    "mse": (),
    "mae": (),
    "huber": ("delta",),
    "log_cosh": ("delta",),
    "quantile": ("quantile",),
    "stretched_mse": ("base_weight", "prob_weight", "stretch_factor"),
    "density_weighted": ("power", "max_ratio"),
    "balanced_mse": ("noise",),
}
OF_A_LOSS = {name for names in LOSS_ARGUMENTS.values() for name in names}
_OF_BOTH = {"target", "model", "loss", "time_col", "weight_col", "random_state", "n_jobs", "device"}
OF_A_TABLE = _OF_BOTH | OF_A_LOSS | {"preset", "exposure_col", "split_col", "categorical"}
OF_A_PANEL = (
    _OF_BOTH
    | OF_A_LOSS
    | {"horizon", "id_col", "freq", "season", "windows", "known_cols", "per_col", "duplicates"}
    | {"pretrained"}
)
# Trials that differ in one of these may be scored on different values, and so on different scales.
OF_THE_TASK = {"target", "weight_col", "per_col", "duplicates"}
# These decide which rows are held out.
OF_THE_SPLIT = {"horizon", "freq", "id_col", "time_col", "split_col"}

TABLE_MODELS = ("mlp", "xgboost", "hybrid", "regimes")
PANEL_MODELS = ("lstm", "transformer", "xgboost", "hybrid", "regimes")
TABLE_BASELINES = ("constant", "glm")
PANEL_BASELINES = ("last_value", "past_mean", "seasonal_naive")
_WITHOUT_A_LOSS = ("default", *TABLE_BASELINES, *PANEL_BASELINES)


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


def applicable(settings: Settings) -> Settings:
    """Leave out the settings that this model, or its loss, would refuse.

    Examples
    --------
    >>> applicable({"model": "mlp", "loss": "mse", "delta": 2})
    {'model': 'mlp', 'loss': 'mse'}
    """
    model = settings.get("model") or "default"
    loss = None if model in _WITHOUT_A_LOSS else str(settings.get("loss"))
    unused = OF_A_LOSS - set(LOSS_ARGUMENTS.get(loss or "", ()))
    if loss is None:
        unused.add("loss")
    if model != "default":
        unused.add("pretrained")
    if "horizon" in settings and loss != "stretched_mse":
        unused.add("weight_col")
    return {name: value for name, value in settings.items() if name not in unused}


def require_used(names: Iterable[str], candidates: Iterable[Settings]) -> None:
    """Refuse a setting that would be left out of every one of the ``candidates``."""
    used = {name for settings in candidates for name in applicable(settings)}
    for name in names:
        if name not in used:
            raise DataError(f"No trial would use {name!r}. It needs {_needed_by(name)}.")


def _needed_by(name: str) -> str:
    if name == "pretrained":
        return "the default model"
    losses = [repr(loss) for loss, own in LOSS_ARGUMENTS.items() if name in own]
    with_loss = " or ".join(["'stretched_mse'"] if name == "weight_col" else losses)
    return f"a classic recipe as its model{f', with the loss {with_loss}' if with_loss else ''}"
