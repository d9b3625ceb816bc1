"""Flags that say where work runs and who is told about it."""

from typing import Annotated, Literal

from cyclopts import Parameter

Track = Annotated[
    tuple[Literal["tensorboard", "wandb"], ...],
    Parameter(
        help="Log settings, training curves and scores, inside the output folder. Repeat for both.",
        negative=(),
        show_default=False,
    ),
]
Ray = Annotated[
    str | None,
    Parameter(help="Run on Ray: 'local' for this machine, or a cluster's address."),
]
Cores = Annotated[
    int | None, Parameter(help="The cores of this machine to use. By default, all of them.")
]
Retry = Annotated[
    bool, Parameter(help="Run again the stored trials that failed.", show_default=False)
]
