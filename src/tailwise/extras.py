"""Optional dependencies, imported on use."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from tailwise.errors import DataError


def require(module: str, *, extra: str) -> ModuleType:
    """Import ``module``, or say how to install the extra that brings it."""
    package = module.partition(".")[0]
    if find_spec(package) is None:
        raise DataError(
            f"This needs {package}, which is not installed. "
            f"In your clone of Tailwise, run: pip install '.[{extra}]'"
        )
    return import_module(module)
