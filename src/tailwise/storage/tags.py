"""The tags under which classes go into model files.

A tag names no class or module, so either can be renamed or moved. What a released tag predicts from
its fields never changes: new behaviour is a new tag, or a new field whose default is the old one.
"""

import pkgutil
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
# The packages that hold stored classes, in the order in which they are searched for a tag.
_PACKAGES = ("regression", "forecasting", "data", "engine", "recipes", "format1")


def stored(tag: str) -> Callable[[_Class], _Class]:
    """Let a dataclass or an estimator go into model files as ``tag``.

    A dataclass is stored by its fields. An estimator is stored by its constructor's arguments and
    the attributes that end in an underscore.
    """

    def mark(cls: _Class) -> _Class:
        taken = _CLASSES.get(tag, cls)
        if (taken.__module__, taken.__name__) != (cls.__module__, cls.__name__):
            raise TypeError(f"The tag {tag!r} belongs to {taken.__name__}.")
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return mark


def tag_of(value: object) -> str | None:
    """Return the tag of a value's class, or None if it has none."""
    return _TAGS.get(type(value))


def class_of(tag: str) -> type:
    """Return the class of ``tag``. Modules are imported only until one of them has marked it."""
    modules = _modules()
    while tag not in _CLASSES:
        if (module := next(modules, None)) is None:
            raise ValueError(f"it holds an unknown tag, {tag!r}")
        import_module(module)
    return _CLASSES[tag]


def all_tags() -> set[str]:
    """Return every tag that this version can read."""
    for module in _modules():
        import_module(module)
    return set(_CLASSES)


def _modules() -> Iterator[str]:
    names = [f"tailwise.{package}" for package in _PACKAGES]
    yield from names[:-1]  # Each imports what its default model needs.
    for name in names:
        found = pkgutil.walk_packages(import_module(name).__path__, f"{name}.")
        yield from (module.name for module in found)
