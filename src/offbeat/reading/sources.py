"""From what the user points at (a file, folder, pattern or stream) to the files in it, unpacked."""

import glob
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

from offbeat.errors import InputError

Source = str | os.PathLike[str] | IO[Any]

MAX_UNPACKED = 10**9
_MAX_NESTING = 3
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\xfd7zXZ": "lzma"}
_DATA_FILE = r"(?i)\.(csv|tsv|tab|txt|parquet|pq|json|jsonl|ndjson|xlsx|xlsm|xls|gz|bz2|xz|zip)$|^part-[^.]*$"


@dataclass(frozen=True)
class File:
    """One file's content, or its path so that a large one is never held in memory."""

    name: str
    data: bytes | Path
    partition: dict[str, str | None] = field(default_factory=dict)
    """The columns that folders such as `country=IE` stand for."""

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open("rb")

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    @property
    def size(self) -> int:
        return len(self.data) if isinstance(self.data, bytes) else self.data.stat().st_size


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else Path(source).name or os.fspath(source)
    name = getattr(source, "name", "")
    return Path(name).name if isinstance(name, str) else ""


def find_files(source: Source) -> list[File]:
    """The files that a source stands for. Those in a folder or pattern have names; a single one has none."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        stream = sys.stdin if isinstance(source, str) else source
        if stream is None:
            raise InputError("Standard input is closed. Name a file instead.")
        content = (getattr(stream, "buffer", stream) if stream is sys.stdin else stream).read()
        # Text is already decoded, and the byte-order mark keeps it from being guessed at again.
        return [File("", content.encode("utf-8-sig") if isinstance(content, str) else bytes(content))]
    text = os.fspath(source)
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", text):
        raise InputError(f"{text!r} is a URL, and offbeat never uses the network. Download the file and name the copy.")
    path = Path(text) if Path(text).exists() else Path(os.path.expanduser(text))  # noqa: PTH111 (never raises)
    if text and path.is_dir():
        root, paths = path, _data_files(path)
    elif text and path.exists():
        # A pipe can be read only once.
        return [File("", path.absolute() if path.is_file() else path.read_bytes())]
    else:
        root = next((parent for parent in path.parents if parent.is_dir()), Path())
        pattern = os.fspath(path.relative_to(root))
        paths = [root / found for found in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        if not paths:
            raise InputError(f"There is no file {text!r}. Check the name and the folder.")
        # As in a shell's logs/*, which also matches Spark's _SUCCESS and the folders of a partitioned table.
        paths = [file for found in paths for file in (_data_files(found) if found.is_dir() else [found])]
        paths = [found for found in paths if _is_data(found.name)] or paths
    names = {found.relative_to(root).as_posix(): found for found in sorted(paths) if found.is_file()}
    if not names:
        raise InputError(f"There are no CSV, Parquet, JSON or Excel files in {text!r}.")
    return [File(name, found.absolute(), _partition(name)) for name, found in names.items()]


def unpack(file: File) -> list[File]:
    """The files inside an archive or a compressed file; any other file, a workbook included, as it is."""
    room = MAX_UNPACKED

    def claim(size: int) -> None:
        nonlocal room
        room -= size
        if room < 0:
            raise InputError("It unpacks to more than 1 GB. If that is right, unpack it first and name the result.")

    def opened(file: File, depth: int) -> Iterator[File]:
        head = file.read(10)
        module = next((module for magic, module in _COMPRESSIONS.items() if re.match(magic, head)), None)
        if not module and not head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield file
        elif depth == _MAX_NESTING:
            raise InputError("It holds archives inside archives. Unpack it first and name the result.")
        elif module:
            with file.open() as packed, import_module(module).open(packed) as stream:
                # Measured before it is kept, since no size that the file states can be trusted.
                while chunk := stream.read(2**22):
                    claim(len(chunk))
                stream.seek(0)
                yield from opened(replace(file, data=stream.read()), depth + 1)
        else:
            with file.open() as packed, zipfile.ZipFile(packed) as archive:
                claim(sum(entry.file_size for entry in archive.infolist()))
                if "[Content_Types].xml" in archive.namelist():
                    yield file
                    return
                for entry in filter(lambda entry: _is_data(entry.filename), archive.infolist()):
                    name = f"{file.name}/{entry.filename}".lstrip("/")
                    yield from opened(File(name, read_entry(archive, entry), _partition(name)), depth + 1)

    return list(opened(file, 0))


def read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """An entry's content. One that is longer than the archive claims fails its checksum before it fills memory."""
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)


def _data_files(folder: Path) -> list[Path]:
    return [found for found in folder.rglob("*") if _is_data(found.relative_to(folder).as_posix())]


def _is_data(name: str) -> bool:
    """Whether a file is worth reading: not a picture, a checksum, Spark's _SUCCESS or Excel's ~$ lock."""
    path = PurePosixPath(name)
    hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)
    return not hidden and re.search(_DATA_FILE, path.name) is not None


def _partition(name: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in PurePosixPath(name).parent.parts if "=" in folder[1:])
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}
