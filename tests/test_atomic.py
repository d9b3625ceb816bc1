"""A kill, Ctrl-C or a full disk leaves the earlier output whole."""

import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from tailwise import DataError
from tailwise.atomic import write_file, write_folder

NAMES = ("model.tailwise", "metrics.json", "report.html")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# Signals itself just before its n-th operation on a file.
STRUCK_RUN = """
import os, sys
from tailwise.atomic import write_folder

folder, n, signal, *names = sys.argv[1:]
left = int(n)

def strike(event, arguments):
    global left
    if event in ("open", "os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), int(signal))

sys.addaudithook(strike)
with write_folder(folder) as stage:
    for name in names:
        (stage / name).write_text("new")
left = 0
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


@posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_run_struck_at_any_step_is_all_old_or_all_new(tmp_path, name):
    seen = []
    for step in count(1):
        folder = tmp_path / str(step)
        write_run(folder, "old")
        arguments = [folder, str(step), str(getattr(signal, name).value), *NAMES]
        done = subprocess.run([sys.executable, "-c", STRUCK_RUN, *arguments], capture_output=True)
        (found,) = contents(folder)
        seen.append(found)
        write_run(folder, "next")
        assert contents(folder) == {"next"}
        if done.returncode == 0:
            break
    assert seen == sorted(seen, reverse=True)
    assert {*seen[:-1]} == {"old", "new"}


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
