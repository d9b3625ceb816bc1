"""Compare, tune and track models, on local cores or on Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tailwise.experiments.comparison import compare
    from tailwise.experiments.results import Results
    from tailwise.experiments.running import experiment

__all__ = ["Results", "compare", "experiment"]

# Imported on first use: the runners and the trackers serve other commands, which need none of it.
_HOMES = {"Results": "results", "compare": "comparison", "experiment": "running"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
