"""Flags that choose a model and say where it trains."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter


@Parameter(name="*", group="The model")
@dataclass(frozen=True)
class ModelFlags:
    """Arguments of an estimator. A command takes them as ``choice: ModelFlags = DEFAULT_MODEL``.

    Parameters
    ----------
    preset
        "best" takes more time for more accuracy.
    model
        A classic recipe (mlp, xgboost, hybrid, regimes, glm), or constant for the baseline.
    loss
        A recipe's loss: mse, mae, huber, log_cosh, quantile, stretched_mse, density_weighted or
        balanced_mse.
    delta
        Where Huber or log-cosh turns linear, in the target's units. By default, learned.
    quantile
        The level that the quantile loss aims at.
    loss_arg
        Any other argument of the loss, as in --loss-arg.prob_weight 3.
    random_state
        The seed.
    n_jobs
        The number of threads. By default, one for each core.
    device
        cpu, cuda or auto.
    """

    preset: str = "default"
    model: str | None = None
    loss: str | None = None
    delta: float | None = None
    quantile: float | None = None
    loss_arg: dict[str, float] | None = None
    random_state: Annotated[int, Parameter(alias="--seed")] = 0
    n_jobs: int | None = None
    device: str | None = None

    def arguments(self) -> dict[str, Any]:
        """Return the flags that were given, which leaves the rest at the estimator's defaults."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if own := given.pop("loss_arg", None):
            given["loss"] = {"name": self.loss or "mse", **own}
        return given


DEFAULT_MODEL = ModelFlags()
