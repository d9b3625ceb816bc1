"""Writes that happen whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tailwise.errors import DataError

PathLike = str | os.PathLike[str]

# Lists the files of a folder's last run, so that the next can tell them from the user's own.
RUN_LIST = ".tailwise-run"
_STAGE_PREFIX = ".tailwise-partial-"


@contextmanager
def write_file(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Give a temporary path, which replaces ``path`` if the block ends well.

    ``path`` must be none of the ``inputs``.
    """
    path = Path(path)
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
    with _stage(folder) as stage:
        new = stage / "new"
        new.mkdir()
        yield new
        written = sorted(file.name for file in new.iterdir())
        names = [*written, *_left_over(folder, written), RUN_LIST]
        for name in names:
            refuse_overwrite(folder / name, inputs)
            if (folder / name).is_dir():
                raise DataError(f"{folder / name} is a folder. Move it, or write elsewhere.")
        (new / RUN_LIST).write_text("\n".join(written), encoding="utf-8")
        for file in new.iterdir():
            _flush(file)
        _switch(folder, stage, names)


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
        if not (stage / "current").is_symlink():  # Otherwise the folder's files may point here.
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


def _switch(folder: Path, stage: Path, names: list[str]) -> None:
    """Replace several files in one step.

    No system call does that, so each name first becomes a link that leads, through the one
    link ``current``, to its old content. Turning ``current`` then switches them all.
    """
    old, current, link = stage / "old", stage / "current", stage / "link"
    old.mkdir()
    try:
        for name in names:
            if (folder / name).exists():
                (old / name).hardlink_to((folder / name).resolve())
        current.symlink_to("old")
    except OSError:
        # A disk without links: the set can be caught incomplete, but never mixed.
        for name in names:
            (folder / name).unlink(missing_ok=True)
        for file in list((stage / "new").iterdir()):
            file.replace(folder / file.name)
        return
    try:
        for name in names:
            link.symlink_to(Path(stage.name, "current", name))
            link.replace(folder / name)
        link.symlink_to("new")
        link.replace(current)
    finally:
        for name in names:
            if (current / name).exists():
                (current / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
        current.unlink()


def _flush(file: Path) -> None:
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())
