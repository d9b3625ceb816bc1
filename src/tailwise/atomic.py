"""Writes that happen whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from tailwise.errors import DataError

PathLike = str | os.PathLike[str]

# Lists the files of a folder's last run, so that the next can tell them from the user's own.
RUN_LIST = ".tailwise-run"
_STAGE_PREFIX = ".tailwise-partial-"
_LOCK = ".tailwise-lock"
# The name that a stage has while its files are being switched in. It is the undo log.
_SWITCH = ".tailwise-switch"


@contextmanager
def write_file(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Give a temporary path, which replaces ``path`` if the block ends well.

    ``path`` must be none of the ``inputs``.
    """
    path = Path(path)
    recover(path)
    refuse_overwrite(path, inputs)
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        yield path  # A device or a pipe must not be replaced.
        return
    target = path.resolve()
    with _stage(target.parent) as stage:
        draft = stage / path.name
        yield draft
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def write_folder(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Give an empty folder, whose files together replace the last run's in ``path``.

    Other files in ``path`` are left alone, and none of the ``inputs`` is replaced. Enter the
    block before long work, so that a folder that cannot be written is refused at once.
    """
    folder, inputs = Path(path).resolve(), list(inputs)
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{path} is a file. Name a folder to write into.")
    recover(folder)
    with _stage(folder) as stage:
        new = stage / "new"
        new.mkdir()
        yield new
        written = sorted(file.name for file in new.iterdir())
        (new / RUN_LIST).write_text("\n".join(written), encoding="utf-8")
        for file in new.iterdir():
            _flush(file)
        with _lock(folder):
            _roll_back(folder)
            names = [*written, *_left_over(folder, written), RUN_LIST]
            for name in names:
                refuse_overwrite(folder / name, inputs)
                if (folder / name).is_dir():
                    raise DataError(f"{folder / name} is a folder. Move it, or write elsewhere.")
            try:
                _switch(folder, stage, names)
            finally:
                _roll_back(folder)


def recover(path: PathLike) -> None:
    """Bring back a run's earlier files, if a later run was killed while it replaced them.

    ``path`` is the run's folder, or a file in it. Call this before reading either.
    """
    folder = Path(path) if Path(path).is_dir() else Path(path).parent
    if (folder / _SWITCH).exists():
        with _lock(folder):
            _roll_back(folder)


def refuse_overwrite(path: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise a ``DataError`` if ``path`` is one of the ``inputs``, under any name."""
    for source in inputs:
        with suppress(FileNotFoundError, NotADirectoryError):
            if source is not None and Path(path).samefile(source):
                raise DataError(f"Writing {path} would overwrite an input. Choose another --out.")


@contextmanager
def _stage(folder: Path) -> Iterator[Path]:
    """Give a scratch folder inside ``folder``. On failure, remove what was made for it."""
    made = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=_STAGE_PREFIX, dir=folder))
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        with suppress(OSError):
            for parent in made:
                parent.rmdir()


def _left_over(folder: Path, written: list[str]) -> list[str]:
    """Return the last run's files that this run does not write again."""
    if not (folder / RUN_LIST).exists():
        return []
    earlier = (folder / RUN_LIST).read_text(encoding="utf-8").splitlines()
    files = [f for f in folder.iterdir() if f.name in earlier and f.name not in written]
    for file in files:
        if file.suffix == ".tailwise" and file.exists():
            raise DataError(f"{folder} holds another run's {file.name}. Choose another --out.")
    return [file.name for file in files]


def _lock(folder: Path) -> AbstractContextManager[object]:
    """Keep other runs from switching files in ``folder``. A kill releases the lock."""
    from filelock import FileLock  # It imports asyncio, which --help can do without.

    return FileLock(folder / _LOCK)


def _switch(folder: Path, stage: Path, names: list[str]) -> None:
    """Move all the earlier files aside, and only then move the new ones in.

    The folder never holds files of both runs. Each step is one rename, and the last one commits.
    """
    (stage / "leaving").mkdir()
    (stage / "names").write_text("\n".join(names), encoding="utf-8")
    _flush(stage / "names")
    log = stage.rename(folder / _SWITCH)
    for name in names:
        if os.path.lexists(folder / name):
            (folder / name).rename(log / "leaving" / name)
    (log / "leaving").rename(log / "left")
    for file in list((log / "new").iterdir()):
        file.rename(folder / file.name)
    log.rename(stage)


def _roll_back(folder: Path) -> None:
    """Undo a switch that did not commit. If this is killed in turn, it can be run again."""
    log = folder / _SWITCH
    if not log.exists():
        return
    if (log / "left").exists():  # So the folder's files by these names are new.
        for name in (log / "names").read_text(encoding="utf-8").splitlines():
            (folder / Path(name).name).unlink(missing_ok=True)
        (log / "left").rename(log / "leaving")
    for file in list(log.glob("leaving/*")):
        file.replace(folder / file.name)
    shutil.rmtree(log)


def _flush(file: Path) -> None:
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())
