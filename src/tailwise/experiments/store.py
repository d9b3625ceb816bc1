"""Finished trials on disk: one file each, named by its key."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from tailwise.atomic import write_file
from tailwise.experiments.trials import Result


class Store:
    """Keeps results in ``folder``, or only in memory without one."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._new = (
            [path for path in (folder, *folder.parents) if not path.exists()] if folder else []
        )
        self._results: dict[str, Result] = {}

    def get(self, key: str) -> Result | None:
        """Return the stored result. A damaged file counts as missing, so its trial runs again."""
        if key not in self._results and self._folder is not None:
            with suppress(FileNotFoundError, ValidationError):
                stored = (self._folder / f"{key}.json").read_bytes()
                self._results[key] = Result.model_validate_json(stored)
        return self._results.get(key)

    def put(self, key: str, result: Result) -> None:
        """Store a result, whole or not at all."""
        self._results[key] = result
        if self._folder is not None:
            with write_file(self._folder / f"{key}.json") as draft:
                draft.write_text(result.model_dump_json(), encoding="utf-8")

    def discard(self, key: str) -> None:
        """Forget a result, and remove the folders made for it if that leaves them empty."""
        self._results.pop(key, None)
        if self._folder is not None:
            (self._folder / f"{key}.json").unlink(missing_ok=True)
            with suppress(OSError):
                for folder in self._new:
                    folder.rmdir()
