"""What calamine, which reads workbooks for us, does not tell of a sheet in an .xlsx file."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import numpy as np
import polars as pl

from tailwise.arrays import Ints

_CHUNK_BYTES = 2**23
# A tag may have a namespace's prefix.
_FILLED_CELL = r"""<(?:\w+:)?c [^>]*[^>/]><[^/][^>]*>[0-9]*"""
_REFERENCE = r"""\br=["'](?<column>[A-Z]{1,3})(?<row>[0-9]{1,9})["']"""
_SHARED_STRING = r"""\bt=["']s["'].*>([0-9]{1,9})$"""
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):[A-Z]+(?!\2")([0-9]{1,7})"')
_NEWER_ERROR = re.compile(
    rb"(?<=v>)#(?!DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)[A-Z_]+[!?]?(?=</)"
)


@dataclass
class SheetSurvey:
    """Where a sheet's values are. Rows and columns count from 1."""

    n_bytes: int = 0  # Of its XML.
    n_shared_bytes: int = 0  # Of the shared strings, once for each cell that holds one.
    first_column: int = 16_384
    last_column: int = 0
    last_row: int = 0
    last_letters: str = ""  # Of the last column.
    merged_down: list[tuple[int, int, int]] = field(default_factory=list)  # Column, top, bottom.
    has_newer_errors: bool = False

    @property
    def n_cells(self) -> int:
        """The size of the rectangle that calamine allocates."""
        return self.last_row * max(self.last_column - self.first_column + 1, 0)


def survey(path: Path, sheet: str) -> SheetSurvey | None:
    """Scan a sheet a piece at a time. Return None for a workbook of another format."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if (member := _member(archive, sheet)) is None:
            return None
        found, lengths = SheetSurvey(member.file_size), _shared_lengths(archive)
        for xml in _pieces(archive, member):
            cells = pl.Series([xml.decode()]).str.extract_all(_FILLED_CELL)[0]
            places = cells.str.extract_groups(_REFERENCE).struct.unnest().drop_nulls()
            columns = {_column(letters.encode()): letters for letters in places["column"].unique()}
            found.first_column = min([found.first_column, *columns])
            found.last_column = max([found.last_column, *columns])
            found.last_letters = columns.get(found.last_column, found.last_letters)
            rows = places["row"].cast(pl.Int64).to_numpy()
            found.last_row = int(rows.max(initial=found.last_row))
            shared = cells.str.extract(_SHARED_STRING).drop_nulls().cast(pl.Int64).to_numpy()
            found.n_shared_bytes += int(lengths.take(shared, mode="clip").sum())
            merged = _MERGED_DOWN.findall(xml)
            found.merged_down += [(_column(c), int(top), int(end)) for c, top, end in merged]
            found.has_newer_errors |= b"v>#" in xml and bool(_NEWER_ERROR.search(xml))
    return found


def with_known_errors(path: Path) -> bytes:
    """Return the workbook with #N/A for each error, such as #SPILL!, at which calamine stops."""
    mended = BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(mended, "w") as new:
        for member in old.infolist():
            with new.open(member.filename, "w", force_zip64=member.file_size > 2**30) as copy:
                copy.writelines(_NEWER_ERROR.sub(b"#N/A", xml) for xml in _pieces(old, member))
    return mended.getvalue()


def _member(archive: zipfile.ZipFile, sheet: str) -> zipfile.ZipInfo | None:
    if "xl/workbook.xml" not in archive.namelist():
        return None
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for entry in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        if entry.get("name") == sheet:
            id = next((value for key, value in entry.items() if key.endswith("}id")), None)
            target = targets[id].removeprefix("/").removeprefix("xl/")
            return archive.getinfo(str(PurePosixPath("xl", target)))
    return None


def _shared_lengths(archive: zipfile.ZipFile) -> Ints:
    """Return the bytes that each shared string takes in the file, and a last 0."""
    if "xl/sharedStrings.xml" not in archive.namelist():
        return np.zeros(1, np.int64)
    starts, offset = [], 0
    for xml in _pieces(archive, archive.getinfo("xl/sharedStrings.xml")):
        found = (match.start() for match in re.finditer(rb"<(?:\w+:)?si[ />]", xml))
        starts.append(offset + np.fromiter(found, np.int64))
        offset += len(xml)
    return np.diff(np.concatenate([*starts, [offset, offset]]))


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a file in pieces that end with a cell or a shared string."""
    rest = b""
    with archive.open(member) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            xml = rest + chunk
            end = max(xml.rfind(b"</c>"), xml.rfind(b":c>"), xml.rfind(b"</si>"), 0)
            end = end or max(xml.rfind(b"<"), 0)
            yield xml[:end]
            rest = xml[end:]
    yield rest


def _column(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
