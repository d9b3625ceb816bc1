"""Model files: a JSON document and its arrays, in one safetensors file.

Loading builds only classes marked ``@stored``, and runs no code from the file.
"""

import dataclasses
import hashlib
import json
import re
from datetime import date, datetime, timedelta
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import safetensors
import safetensors.numpy

from tailwise.atomic import write_file
from tailwise.errors import DataError

FORMAT_VERSION = 1
MODEL_FILE = "model.tailwise"  # In the folder that a command writes.

_Class = TypeVar("_Class", bound=type)
_Arrays = dict[str, np.ndarray]
_CLASSES: dict[str, type] = {}
_CLASS_NAME = re.compile(r"(tailwise(?:\.[a-z]\w*)+):\w+")


def stored(cls: _Class) -> _Class:
    """Let a dataclass or an estimator go into model files.

    A dataclass is stored by its fields. An estimator is stored by its constructor's arguments and
    the attributes that end in an underscore.
    """
    _CLASSES[_name_of(cls)] = cls
    return cls


def save(model: object, path: str | PathLike[str]) -> None:
    """Write ``model`` to ``path``. An earlier file stays whole unless the new one is."""
    arrays: _Arrays = {}
    document = json.dumps(_encode(model, arrays))
    arrays["document"] = np.frombuffer(document.encode(), np.uint8)
    header = json.dumps({"format_version": FORMAT_VERSION, "sha256": _checksum(arrays)})
    with write_file(Path(path)) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, {"tailwise": header}))


def load(path: str | PathLike[str]) -> Any:
    """Read the ``TailRegressor`` or ``TailForecaster`` that ``save`` wrote to ``path``.

    ``path`` may also be the folder that ``tailwise fit`` or ``tailwise forecast`` wrote.

    Raises
    ------
    DataError
        If the file is absent, damaged, not a model, or from a newer Tailwise.
    """
    if Path(path).is_dir():
        path = Path(path) / MODEL_FILE
    if not Path(path).is_file():
        raise DataError(f"There is no model file at {path}.")
    try:
        arrays = _read_arrays(path)
        return _decode(json.loads(arrays["document"].tobytes()), arrays)
    except (DataError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # Bad bytes can fail in any of three parsers, and each failure means the same to the user.
        raise DataError(
            f"{path} is damaged, or is not a Tailwise model ({error}). "
            "Copy it again, or fit the model again."
        ) from error


def _read_arrays(path: str | PathLike[str]) -> _Arrays:
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads((file.metadata() or {})["tailwise"])
        if header["format_version"] > FORMAT_VERSION:
            raise DataError(
                f"{path} is from a newer Tailwise: it has format {header['format_version']}, "
                f"and this version reads up to {FORMAT_VERSION}. Upgrade Tailwise to open it."
            )
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    if _checksum(arrays) != header["sha256"]:
        raise ValueError("its checksum does not match")
    return arrays


def _checksum(arrays: _Arrays) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__name__}"


def _encode(value: Any, arrays: _Arrays) -> Any:
    """Return a JSON scalar, or a list of a tag and its contents. Arrays go to ``arrays``."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype.kind in "OU":
            return ["texts", value.tolist()]
        case np.ndarray():
            key = str(len(arrays))
            arrays[key] = np.asarray(value, order="C")
            return ["array", key]
        case bytes() | bytearray():
            return ["bytes", _encode(np.frombuffer(value, np.uint8), arrays)]
        case pl.DataFrame():
            return ["frame", _encode(value.write_ipc(None).getvalue(), arrays)]
        case pl.Series():
            return ["series", _encode(value.to_frame(), arrays)]
        case date():
            return ["datetime" if isinstance(value, datetime) else "date", value.isoformat()]
        case timedelta():
            return ["timedelta", value.days, value.seconds, value.microseconds]
        case PathLike():
            return str(value)
        case list() | tuple() | range():
            tag = "list" if isinstance(value, list) else "tuple"
            return [tag, *(_encode(item, arrays) for item in value)]
        case dict():
            return ["dict", *(_encode(pair, arrays) for pair in value.items())]
    if _name_of(type(value)) not in _CLASSES:
        raise DataError(f"A model file cannot hold a {type(value).__name__}.")
    return ["object", _name_of(type(value)), *(_encode(part, arrays) for part in _state(value))]


def _state(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return an object's constructor arguments, and what it learned afterwards."""
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value) if field.init]
        return {name: getattr(value, name) for name in fields}, {}
    learned = {name: item for name, item in vars(value).items() if name.endswith("_")}
    arguments = value.get_params(deep=False)
    # A user's own loss is code, which no prediction needs. Its description stays.
    if callable(loss := arguments.get("loss")) and _name_of(type(loss)) not in _CLASSES:
        arguments["loss"] = repr(loss)
    # A progress callback belongs to the running program, and not to the model.
    return {name: item for name, item in arguments.items() if name != "progress"}, learned


def _decode(node: Any, arrays: _Arrays) -> Any:
    if not isinstance(node, list):
        return node
    match node:
        case ["texts", texts]:
            return np.array(texts, dtype=object)
        case ["array", key]:
            return arrays[key]
        case ["object", name, arguments, learned]:
            cls = _find_class(name)  # First, since its module registers the classes of its parts.
            value = cls(**_decode(arguments, arrays))
            vars(value).update(_decode(learned, arrays))
            return value
    match [node[0], *(_decode(item, arrays) for item in node[1:])]:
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


def _find_class(name: str) -> type:
    if ours := _CLASS_NAME.fullmatch(name):
        import_module(ours[1])  # Registers the module's classes.
    if name not in _CLASSES:
        raise ValueError(f"it names an unknown class, {name!r}")
    return _CLASSES[name]
