"""Send settings, training curves and final scores to TensorBoard and Weights & Biases."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from tailwise.errors import DataError
from tailwise.experiments.environment import environment
from tailwise.extras import require

_ERROR_REPORTS = "WANDB_ERROR_REPORTING"


class _Run(NamedTuple):
    name: str
    settings: dict[str, bool | int | float | str]
    curves: dict[str, Sequence[float]]
    scores: dict[str, float]


class Tracker:
    """Logs finished runs under ``folder``, with each of the named trackers.

    Parameters
    ----------
    names : sequence of {"tensorboard", "wandb"}
        With none, nothing is imported or written. Weights & Biases stays offline unless
        ``WANDB_MODE`` says otherwise.
    folder : path
        Each tracker writes to a subfolder of its own name.
    """

    def __init__(self, names: Sequence[str], folder: str | Path) -> None:
        self.names = as_names(names)
        self._folder = Path(folder)
        for name in self.names:
            if name not in _WRITERS:
                raise DataError(f"track must be one of {list(_WRITERS)}, but got {name!r}.")
            require(name, extra=name)

    def log(
        self,
        name: str,
        settings: Mapping[str, Any],
        curves: Sequence[Any],
        scores: Mapping[str, Any],
    ) -> None:
        """Log one run: its arguments, its training curves and the numbers in ``scores``."""
        run = _Run(
            name,
            {key: _plain(value) for key, value in settings.items() if value is not None},
            {
                f"{curve.name}/{field}": values
                for curve in curves
                for field in ("train_loss", "held_out_loss", "grad_norm")
                if len(values := getattr(curve, field))
            },
            dict(_numbers(scores, "scores")),
        )
        for tracker in self.names:
            _WRITERS[tracker](run, self._folder)


def as_names(track: Sequence[str]) -> list[str]:
    """Return the distinct trackers in one name, or in a list of them."""
    return list(dict.fromkeys([track] if isinstance(track, str) else track))


def _plain(value: Any) -> bool | int | float | str:
    return value if isinstance(value, bool | int | float) else str(value)


def _numbers(scores: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, float]]:
    """Yield the top-level figures. Nested tables hold users' ids and categories, and stay here."""
    for key, value in scores.items():
        if isinstance(value, int | float):
            yield f"{prefix}/{key}", float(value)


def _write_tensorboard(run: _Run, folder: Path) -> None:
    from torch.utils.tensorboard import SummaryWriter

    # TensorBoard would draw the events of an earlier run of this name into the same curves.
    folder = folder / "tensorboard" / run.name
    shutil.rmtree(folder, ignore_errors=True)
    with SummaryWriter(str(folder)) as writer:
        for tag, values in run.curves.items():
            for epoch, value in enumerate(values, start=1):
                writer.add_scalar(tag, value, epoch)
        writer.add_hparams(run.settings, run.scores, run_name=".")


def _write_wandb(run: _Run, folder: Path) -> None:
    import wandb

    # Send what was asked for, and nothing about the machine, its code or its console.
    settings = wandb.Settings(
        # Once wandb.login or any other call has started the library, it reads no variable again.
        mode=cast(Any, os.environ.get("WANDB_MODE") or "offline"),
        project=os.environ.get("WANDB_PROJECT") or "tailwise",
        host="",
        console="off",
        disable_code=True,
        disable_git=True,
        silent=True,
        x_disable_machine_info=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_save_requirements=False,
    )
    folder.mkdir(parents=True, exist_ok=True)
    with (
        environment({_ERROR_REPORTS: os.environ.get(_ERROR_REPORTS, "false")}),
        wandb.init(
            dir=folder, name=run.name, config=run.settings, reinit="create_new", settings=settings
        ) as session,
    ):
        for index in range(max(map(len, run.curves.values()), default=0)):
            row = {tag: values[index] for tag, values in run.curves.items() if index < len(values)}
            session.log(row, step=index + 1)
        session.summary.update(run.scores)


_WRITERS: dict[str, Callable[[_Run, Path], None]] = {
    "tensorboard": _write_tensorboard,
    "wandb": _write_wandb,
}
