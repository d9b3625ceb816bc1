"""How an estimator's argument is declared, and the arguments that both jobs have.

Each job lists its arguments once, in ``regressor_options`` or ``forecaster_options``. The flags of
``fit``, ``forecast`` and ``compare``, and the settings of a plan, are made from those lists.
"""

from dataclasses import dataclass
from typing import Any, Literal

from tailwise.registry.losses import LOSSES, losses_with
from tailwise.registry.models import Job, model_names


@dataclass(frozen=True)
class Option:
    """One argument. Its flag is its name, as in ``--per-col``; unless given, it is not passed on.

    Attributes
    ----------
    type
        What the flag takes, or None for no flag. ``list[str]`` is a flag that may be repeated, and
        ``list[int]`` takes numbers joined by commas.
    flags
        Other flags for it, which ``--help`` shows first.
    decides
        "rows" if it decides which rows are held out, so that a search cannot vary it. "values" if
        trials that differ in it may be scored on different values.
    model, loss
        The only model, or the only loss, that takes it. Other trials leave it out.
    """

    type: Any
    help: str
    flags: tuple[str, ...] = ()
    decides: Literal["rows", "values"] | None = None
    model: str | None = None
    loss: str | None = None


def shared_options(job: Job) -> dict[str, Option]:
    """Return the arguments that choose the model of ``job``, and say where it trains."""
    baselines, recipes = (", ".join(model_names(job, role)) for role in ("baseline", "recipe"))
    return {
        "model": Option(str, f"A baseline ({baselines}) or a classic recipe ({recipes})."),
        "loss": Option(str, f"A recipe's loss: {', '.join(LOSSES)}."),
        "delta": Option(
            float,
            f"Where {' or '.join(losses_with('delta'))} turns linear, in the target's units. "
            "By default, learned.",
        ),
        "quantile": Option(float, "The level that the quantile loss aims at."),
        "random_state": Option(int, "The seed. By default, 0.", ("--seed",)),
        "n_jobs": Option(int, "The number of threads. By default, one for each core."),
        "device": Option(str, "cpu, cuda or auto."),
    }
