"""A kill, Ctrl-C or a full disk leaves the earlier output whole."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tailwise import DataError
from tailwise.atomic import recover, write_file, write_folder

NAMES = ("model.tailwise", "metrics.json", "report.html")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# For each n, forks a run that signals itself just before its n-th operation on a file.
STRUCK_RUNS = """
import itertools, os, shutil, sys
import filelock
from tailwise.atomic import recover, write_folder

job, start, signal, *names = sys.argv[1:]
EVENTS = ("open", "os.rename", "os.mkdir", "os.link", "os.symlink", "os.remove", "os.rmdir")

def strike(event, arguments):
    if event in EVENTS and next(counted) == n:
        os.kill(os.getpid(), int(signal))

for n in itertools.count():
    folder, counted = shutil.copytree(start, f"{start}-{n:03}"), itertools.count()
    if not os.fork():
        sys.addaudithook(strike)
        try:
            if job == "recover":
                recover(folder)
            else:
                with write_folder(folder) as stage:
                    for name in names:
                        (stage / name).write_text("new")
        finally:
            os._exit(next(counted) > n)
    if not os.wait()[1]:
        break
"""

FULL_DISK = """
import resource, sys
import polars as pl
from tailwise.data import write_table

resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for path in sys.argv[1:]:
    try:
        write_table(pl.DataFrame({"n": pl.int_range(50_000, eager=True).hash()}), path)
    except OSError:
        print("refused")
"""


def write_run(folder, text, names=NAMES):
    with write_folder(folder) as stage:
        for name in names:
            (stage / name).write_text(text)


def contents(folder):
    return {(folder / name).read_text() for name in NAMES}


def present(folder):
    return {name: (folder / name).read_text() for name in NAMES if (folder / name).exists()}


def struck(job, start, name, names=NAMES):
    """Return copies of ``start``, in each of which ``job`` got one step further."""
    arguments = [job, start, str(getattr(signal, name).value), *names]
    subprocess.run([sys.executable, "-c", STRUCK_RUNS, *arguments], check=True)
    return sorted(start.parent.glob(f"{start.name}-???"))


@posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_run_struck_at_any_step_is_never_mixed_and_opens_whole(tmp_path, name):
    write_run(tmp_path / "run", "old", [*NAMES, "groups.csv"])
    seen = []
    for folder in struck("write", tmp_path / "run", name, [*NAMES, "effects.csv"]):
        assert len(set(present(folder).values())) <= 1
        assert name == "SIGKILL" or len(present(folder)) == len(NAMES)
        recover(folder / "metrics.json")
        (found,) = contents(folder)
        extra = {"old": "groups.csv", "new": "effects.csv"}[found]
        assert [file.name for file in folder.glob("*.csv")] == [extra]
        seen.append(found)
        write_run(folder, "next")
        assert contents(folder) == {"next"}
    assert seen == sorted(seen, reverse=True)
    assert {*seen[:-1]} == {"old", "new"}


@pytest.fixture
def half_switched(tmp_path):
    write_run(tmp_path / "run", "old")
    folders = struck("write", tmp_path / "run", "SIGKILL")
    return next(folder for folder in folders if list(present(folder).values()) == ["new", "new"])


@posix
def test_a_recovery_killed_at_any_step_loses_nothing(half_switched):
    for folder in struck("recover", half_switched, "SIGKILL"):
        assert len(set(present(folder).values())) <= 1
        recover(folder)
        assert contents(folder) == {"old"}


@posix
def test_a_run_that_fails_after_a_kill_still_brings_the_earlier_files_back(half_switched):
    with pytest.raises(KeyError), write_folder(half_switched):
        raise KeyError
    assert contents(half_switched) == {"old"}


def test_two_runs_that_end_together_never_mix_their_files(tmp_path, monkeypatch):
    rename, together = os.rename, Barrier(2)

    def slowly(*paths):
        time.sleep(0.002)
        rename(*paths)

    def finish(text):
        with write_folder(tmp_path) as stage:
            for name in NAMES:
                (stage / name).write_text(text)
            together.wait()

    monkeypatch.setattr(os, "rename", slowly)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(5):
            list(pool.map(finish, "ab"))
            assert contents(tmp_path) in ({"a"}, {"b"})


def test_writing_needs_no_links(tmp_path, monkeypatch):
    for name in ("link", "symlink"):
        monkeypatch.delattr(os, name)
    write_run(tmp_path, "old")
    write_run(tmp_path, "new")
    assert contents(tmp_path) == {"new"}


@posix
def test_the_links_that_a_kill_left_in_a_folder_of_the_first_release_are_replaced(tmp_path):
    write_run(tmp_path / ".tailwise-partial-x" / "old", "old", NAMES[:2])
    (tmp_path / ".tailwise-partial-x" / "current").symlink_to("old")
    for name in NAMES:
        (tmp_path / name).symlink_to(f".tailwise-partial-x/current/{name}")
    recover(tmp_path)
    assert present(tmp_path) == dict.fromkeys(NAMES[:2], "old")
    write_run(tmp_path, "new")
    assert contents(tmp_path) == {"new"}
    assert not any(file.is_symlink() for file in tmp_path.iterdir())


@posix
def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    paths = [tmp_path / name for name in ("a.csv", "a.csv.gz", "a.parquet")]
    for path in paths:
        path.write_text("old")
    done = subprocess.run([sys.executable, "-B", "-c", FULL_DISK, *paths], capture_output=True)
    assert done.stdout.split() == [b"refused"] * 3, done.stderr
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), write_folder(tmp_path / "runs" / "first") as stage:
        (stage / "metrics.json").write_text(str(1 / 0))
    assert not list(tmp_path.iterdir())


def test_a_new_run_removes_the_last_runs_files_and_keeps_the_users(tmp_path):
    write_run(tmp_path, "old", [*NAMES, "groups.csv"])
    (tmp_path / "mine.txt").write_text("mine")
    write_run(tmp_path, "new")
    assert {file.name for file in tmp_path.glob("[a-z]*")} == {*NAMES, "mine.txt"}


def test_new_metrics_never_go_beside_an_older_model(tmp_path):
    write_run(tmp_path, "old")
    with pytest.raises(DataError, match=r"another run's model.tailwise"):
        write_run(tmp_path, "new", ["metrics.json"])
    assert contents(tmp_path) == {"old"}


@posix
def test_an_input_is_never_overwritten_under_any_name(tmp_path):
    source, alias = tmp_path / "forecast.csv", tmp_path / "alias.csv"
    source.write_text("input")
    alias.symlink_to(source)
    with pytest.raises(DataError, match="overwrite an input"), write_file(alias, [source]):
        pass
    with pytest.raises(DataError, match="overwrite"), write_folder(tmp_path, [source]) as stage:
        (stage / "forecast.csv").write_text("output")
    assert source.read_text() == "input"
