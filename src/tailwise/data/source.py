"""From a path or standard input to blocks of UTF-8."""

import codecs
import gzip
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from bs4 import UnicodeDammit

from tailwise import limits
from tailwise.atomic import recover
from tailwise.errors import DataError

Source = str | os.PathLike[str]

FIRST_BLOCK_BYTES = 2**21
BLOCK_BYTES = 2**23
_ZIP, _GZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"PAR1"
_END_OF_FILE = b"\x1a"  # As DOS programs mark it.
# What the standard library raises on a damaged, encrypted or unknown archive.
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


@contextmanager
def as_file(source: Source) -> Iterator[Path]:
    """Give a file that can be read twice: a copy, for standard input ("-") or a pipe."""
    path = Path(source).expanduser()
    piped = str(source) == "-"
    recover(path)
    if not piped and path.is_file():
        yield path
    elif piped or path.is_fifo():
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "input")
            with copy.open("wb") as handle, sys.stdin.buffer if piped else path.open("rb") as pipe:
                shutil.copyfileobj(pipe, handle)
            yield copy
    else:
        raise DataError(f"{path} is not a file." if path.exists() else f"There is no file {path}.")


def file_format(path: Path) -> Literal["text", "workbook", "parquet"]:
    """Tell a file's format by its content, since extensions lie."""
    magic = _magic(path)
    if magic == _ZIP:
        with _refusing_damage(path), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        return "workbook" if {"[Content_Types].xml", "mimetype"} & set(names) else "text"
    return "parquet" if magic == _PARQUET else "workbook" if magic == _OLD_EXCEL else "text"


def check_unpacked(n_unpacked: int, n_packed: int) -> None:
    """Refuse an archive that unpacks to far more than any table would."""
    in_proportion = max(limits.FREE_UNPACKED_BYTES, limits.MAX_UNPACK_RATIO * n_packed)
    limit = min(in_proportion, limits.MAX_UNPACKED_BYTES)
    limits.require_within(n_unpacked, limit, "bytes once unpacked", "Pass it as a plain CSV file.")


class TextBlocks:
    """A text file as blocks of UTF-8 that end with a line. ``encoding`` is what they were in."""

    def __init__(self, path: Path, encoding: str | None, otherwise: str | None = None) -> None:
        self.path, self.given, self.otherwise = path, encoding, otherwise or "cp1252"
        self.encoding, self.n_bytes = encoding or "utf-8", path.stat().st_size

    def __iter__(self) -> Iterator[bytes]:
        with _refusing_damage(self.path), self.path.open("rb") as raw, _unpack(raw) as stream:
            # UTF-16 cannot be cut at line ends as bytes, so it is converted as it streams.
            marked = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            stream.seek(0)
            if known := self.given or ("utf-16" if marked else None):
                self.encoding = known
            text = _recoded(stream, known) if known else stream
            size, rest = FIRST_BLOCK_BYTES, b""
            while block := text.read(size):
                if stream is not raw:
                    check_unpacked(stream.tell(), raw.tell())
                    self.n_bytes = stream.tell()
                # A last "\r" may be half of a line end.
                end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
                if end and len(block) >= size:
                    size, block, rest = BLOCK_BYTES, rest + memoryview(block)[:end], block[end:]
                    yield self._as_utf8(block)
                else:
                    rest += block
                limits.require_within(
                    len(rest), limits.MAX_LINE_BYTES, "bytes in one line", "Is this a table?"
                )
            if rest := rest.removesuffix(_END_OF_FILE):
                yield self._as_utf8(rest)

    def _as_utf8(self, block: bytes) -> bytes:
        # Fixed-width exports pad a few cells with NUL. Many more mean that this is no text.
        if b"\0" in block and 4 * block.count(b"\0") < len(block):
            block = block.replace(b"\0", b"")
        if block.isascii():
            return block
        decoded = UnicodeDammit(block, user_encodings=["utf-8", self.otherwise, "latin-1"])
        if decoded.original_encoding == "utf-8":
            return block.replace(codecs.BOM_UTF8, b"")  # Joined files have one each.
        self.encoding = str(decoded.original_encoding)
        return str(decoded.unicode_markup).encode()


def _magic(path: Path) -> bytes:
    with path.open("rb") as handle:
        return handle.read(4)


def _unpack(raw: IO[bytes]) -> IO[bytes]:
    magic = raw.read(4)
    raw.seek(0)
    if magic.startswith(_GZIP):
        return gzip.GzipFile(fileobj=raw)  # type: ignore[return-value]
    if magic != _ZIP:
        return raw
    archive = zipfile.ZipFile(raw)
    members = [m for m in archive.infolist() if m.file_size and "__MACOSX" not in m.filename]
    if len(members) != 1:
        raise DataError(f"The zip archive holds {len(members)} files. Unpack it, and pass one.")
    return archive.open(members[0])


def _recoded(stream: IO[bytes], encoding: str) -> codecs.StreamRecoder:
    try:
        "".encode(encoding)
    except LookupError:
        raise DataError(f"--encoding {encoding!r} is not known. Try cp1250 or utf-16-le.") from None
    return codecs.EncodedFile(stream, "utf-8", encoding)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except ARCHIVE_ERRORS as error:
        raise DataError(f"{path} cannot be unpacked ({error}). Copy it again.") from error
    except UnicodeError as error:
        raise DataError(f"{path} is cut short, or needs another --encoding ({error}).") from error
