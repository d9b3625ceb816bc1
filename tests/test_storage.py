import json
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from tailwise import DataError, load, storage

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    SCALARS | st.binary() | st.dates() | st.datetimes() | st.timedeltas(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(SCALARS, inner),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("storage") / "model.tailwise"


@given(VALUES)
def test_values_come_back_equal(path, value):
    storage.save(value, path)
    assert load(path) == value


@given(st.data())
def test_a_cut_or_altered_file_is_refused(path, data):
    storage.save({"weights": np.arange(50.0)}, path)
    content = bytearray(path.read_bytes())
    if data.draw(st.booleans()):
        del content[data.draw(st.integers(0, len(content) - 1)) :]
    else:
        content[-data.draw(st.integers(1, 400))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    with pytest.raises(DataError, match="damaged"):
        load(path)


def test_absurd_sizes_and_pickles_are_refused(path):
    header = json.dumps({"a": {"dtype": "F64", "shape": [2**50], "data_offsets": [0, 2**53]}})
    for content in (
        len(header).to_bytes(8, "little") + header.encode(),
        b"\xff" * 99,
        pickle.dumps(1),
    ):
        path.write_bytes(content)
        with pytest.raises(DataError, match="not a Tailwise model"):
            load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    header = json.dumps({"format_version": storage.FORMAT_VERSION + 1})
    safetensors.numpy.save_file({}, path, {"tailwise": header})
    with pytest.raises(DataError, match="Upgrade Tailwise"):
        load(path)


def test_only_stored_classes_are_written_or_built(path, monkeypatch):
    @dataclass
    class Stranger:
        name: str

    with pytest.raises(DataError, match="cannot hold a Stranger"):
        storage.save(Stranger("a"), path)
    with monkeypatch.context() as patch:
        patch.setitem(storage._CLASSES, storage._name_of(Stranger), Stranger)
        storage.save(Stranger("a"), path)
    with pytest.raises(DataError, match="unknown class"):
        load(path)
