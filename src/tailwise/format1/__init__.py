"""Models that 0.1.0 saved. Only the loader imports this package.

A file of format 1 names Python classes. Most of them convert to today's. The rest live on here,
for prediction only, under tags of their own, so that such a model can be saved again.
"""

from typing import Any

from tailwise.format1 import files, panels, tables
from tailwise.storage.codec import Fields

_CLASSES = files.CLASSES | tables.CLASSES | panels.CLASSES


def build(name: str, arguments: Fields, learned: Fields) -> Any:
    """Make what stands today for the class that format 1 calls ``name``."""
    if (convert := _CLASSES.get(name.removeprefix("tailwise."))) is None:
        raise ValueError(f"it names an unknown class, {name!r}")
    return convert(**arguments, **learned)
