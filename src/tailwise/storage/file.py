"""A model as one safetensors file: a JSON document, its arrays and their checksum."""

import hashlib
import json
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors
import safetensors.numpy

from tailwise.atomic import recover, write_file
from tailwise.errors import DataError
from tailwise.forking import fork_safe
from tailwise.storage.codec import Arrays, build_tagged, decode, encode

FORMAT_VERSION = 2
MODEL_FILE = "model.tailwise"  # In the folder that a command writes.


def save(model: object, path: str | PathLike[str]) -> None:
    """Write ``model`` to ``path``. An earlier file stays whole unless the new one is."""
    arrays: Arrays = {}
    document = json.dumps(encode(model, arrays))
    arrays["document"] = np.frombuffer(document.encode(), np.uint8)
    header = json.dumps({"format_version": FORMAT_VERSION, "sha256": _checksum(arrays)})
    with write_file(Path(path)) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, {"tailwise": header}))


@fork_safe
def load(path: str | PathLike[str]) -> Any:
    """Read the ``TailRegressor`` or ``TailForecaster`` that ``save`` wrote to ``path``.

    ``path`` may also be the folder that ``tailwise fit`` or ``tailwise forecast`` wrote.

    Raises
    ------
    DataError
        If the file is absent, damaged, not a model, or from a newer Tailwise.
    """
    recover(Path(path))
    if Path(path).is_dir():
        path = Path(path) / MODEL_FILE
    if not Path(path).is_file():
        raise DataError(f"There is no model file at {path}.")
    try:
        version, arrays = _read_arrays(path)
        build = import_module("tailwise.format1").build if version == 1 else build_tagged
        return decode(json.loads(arrays["document"].tobytes()), arrays, build)
    except (DataError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # Bad bytes can fail in any of three parsers, and each failure means the same to the user.
        raise DataError(
            f"{path} is damaged, or is not a Tailwise model ({error}). "
            "Copy it again, or fit the model again."
        ) from error


def _read_arrays(path: str | PathLike[str]) -> tuple[int, Arrays]:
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
    return header["format_version"], arrays


def _checksum(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
