"""Regression and forecasting where the extremes matter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tailwise.errors import DataError

if TYPE_CHECKING:
    from tailwise.data import read_table
    from tailwise.distribution import Distribution
    from tailwise.evaluation import audit, check, evaluate, evaluate_forecast
    from tailwise.experiments import compare, experiment
    from tailwise.forecasting import Forecast, TailForecaster
    from tailwise.regression import TailRegressor
    from tailwise.storage import load

__all__ = [
    "DataError",
    "Distribution",
    "Forecast",
    "TailForecaster",
    "TailRegressor",
    "audit",
    "check",
    "compare",
    "evaluate",
    "evaluate_forecast",
    "experiment",
    "load",
    "read_table",
]

# Names are imported on first use, so that the command line starts without torch.
_HOMES = {
    "Distribution": "distribution",
    "Forecast": "forecasting",
    "TailForecaster": "forecasting",
    "TailRegressor": "regression",
    "audit": "evaluation",
    "check": "evaluation",
    "compare": "experiments",
    "evaluate": "evaluation",
    "evaluate_forecast": "evaluation",
    "experiment": "experiments",
    "load": "storage",
    "read_table": "data",
}
_PUBLIC_MODULES = ("datasets", "losses", "scores")


def __getattr__(name: str) -> Any:
    if name in _PUBLIC_MODULES:
        return import_module(f"tailwise.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("tailwise")
    if name in _HOMES:
        return getattr(import_module(f"tailwise.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tailwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES]
