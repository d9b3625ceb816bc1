import json
import pickle
from dataclasses import dataclass, make_dataclass

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from tailwise import DataError, load, storage
from tailwise.notes import Note, kind_of
from tailwise.storage import tags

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
        patch.setitem(tags._TAGS, Stranger, "stranger")
        storage.save(Stranger("a"), path)
    with pytest.raises(DataError, match="unknown tag"):
        load(path)


def test_a_renamed_class_opens_the_files_of_its_tag(path, monkeypatch):
    monkeypatch.setattr(tags, "_TAGS", dict(tags._TAGS))
    with monkeypatch.context() as patch:
        patch.setattr(tags, "_CLASSES", {})
        before = storage.stored("tag")(make_dataclass("Before", ["size"]))
        storage.save(before(3), path)
    monkeypatch.setattr(tags, "_CLASSES", {})
    after = storage.stored("tag")(make_dataclass("After", ["size"]))
    assert load(path) == after(3)
    assert b"Before" not in path.read_bytes()


def test_a_note_keeps_its_kind(path):
    storage.save([Note("Drop it.", "leak"), "A leak"], path)
    for notes in (load(path), pickle.loads(pickle.dumps(load(path)))):
        assert [kind_of(note) for note in notes] == ["leak", "info"]
