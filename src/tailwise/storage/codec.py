"""Between Python values and a JSON document with its arrays."""

import dataclasses
from collections.abc import Callable, Collection
from datetime import date, datetime, timedelta
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from tailwise.errors import DataError
from tailwise.notes import Note
from tailwise.storage.tags import class_of, tag_of

Arrays = dict[str, np.ndarray]
Fields = dict[str, Any]
#: Makes an object from its tag, its constructor's arguments and what it learned afterwards.
Builder = Callable[[str, Fields, Fields], Any]


def encode(value: Any, arrays: Arrays) -> Any:
    """Return a JSON scalar, or a list of a tag and its contents. Arrays go to ``arrays``."""
    match value:
        case np.generic():
            return value.item()
        case Note():
            return ["note", str(value), value.kind]
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype.kind in "OU":
            return ["texts", value.tolist()]
        case np.ndarray():
            key = str(len(arrays))
            arrays[key] = np.asarray(value, order="C")
            return ["array", key]
        case bytes() | bytearray():
            return ["bytes", encode(np.frombuffer(value, np.uint8), arrays)]
        case pl.DataFrame():
            return ["frame", encode(value.write_ipc(None).getvalue(), arrays)]
        case pl.Series():
            return ["series", encode(value.to_frame(), arrays)]
        case date():
            return ["datetime" if isinstance(value, datetime) else "date", value.isoformat()]
        case timedelta():
            return ["timedelta", value.days, value.seconds, value.microseconds]
        case PathLike():
            return str(value)
        case list() | tuple() | range():
            tag = "list" if isinstance(value, list) else "tuple"
            return [tag, *(encode(item, arrays) for item in value)]
        case dict():
            return ["dict", *(encode(pair, arrays) for pair in value.items())]
    if (own := tag_of(value)) is None:
        raise DataError(f"A model file cannot hold a {type(value).__name__}.")
    return ["object", own, *(encode(part, arrays) for part in _state(value))]


def _state(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return an object's constructor arguments, and what it learned afterwards."""
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value) if field.init]
        return {name: getattr(value, name) for name in fields}, {}
    learned = {name: item for name, item in vars(value).items() if name.endswith("_")}
    arguments = value.get_params(deep=False)
    # A user's own loss is code, which no prediction needs. Its description stays.
    if callable(loss := arguments.get("loss")) and tag_of(loss) is None:
        arguments["loss"] = repr(loss)
    # A generator's state and a progress callback belong to the running program, not to the model.
    if not isinstance(arguments.get("random_state"), Integral):
        arguments.pop("random_state", None)
    if "device" in arguments:
        arguments["device"] = str(arguments["device"])
    arguments.pop("progress", None)
    return {name: _plain(item) for name, item in arguments.items()}, learned


def _plain(argument: Any) -> Any:
    """Return a pandas index, a set or the like as a list."""
    is_known = isinstance(argument, str | bytes | list | tuple | dict | np.ndarray | pl.Series)
    return list(argument) if isinstance(argument, Collection) and not is_known else argument


def decode(node: Any, arrays: Arrays, build: Builder) -> Any:
    """Undo ``encode``."""
    if not isinstance(node, list):
        return node
    match node:
        case ["texts", texts]:
            return np.array(texts, dtype=object)
        case ["array", key]:
            return arrays[key]
    match [node[0], *(decode(item, arrays, build) for item in node[1:])]:
        case ["object", str(tag), dict(arguments), dict(learned)]:
            return build(tag, arguments, learned)
        case ["note", text, kind]:
            return Note(text, kind)
        case ["bytes", array]:
            return array.tobytes()
        case ["frame", bytes(data)]:
            return pl.read_ipc(data)
        case ["series", frame]:
            return frame.to_series()
        case ["datetime", text]:
            return datetime.fromisoformat(text)
        case ["date", text]:
            return date.fromisoformat(text)
        case ["timedelta", *parts]:
            return timedelta(*parts)
        case ["list", *items]:
            return items
        case ["tuple", *items]:
            return tuple(items)
        case ["dict", *pairs]:
            return dict(pairs)
    raise ValueError(f"it holds an unknown kind of value, {node[0]!r}")


def build_tagged(tag: str, arguments: Fields, learned: Fields) -> Any:
    """Make the object of a tag."""
    value = class_of(tag)(**arguments)
    vars(value).update(learned)
    return value
