"""From what the user points at (a file, folder, pattern or stream) to the files in it, unpacked."""

import glob
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Any
from unicodedata import normalize
from urllib.parse import unquote

from offbeat.errors import InputError
from offbeat.reading.redaction import hide_secrets

MAX_UNPACKED = 10**9
_MAX_NESTING = 3
_UTF8_NAME = 0x800
"""The flag of a zip entry whose name is in UTF-8."""
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\xfd7zXZ": "lzma"}
_ENDING = r"\.(csv|tsv|tab|txt|parquet|pq|json|jsonl|ndjson|xlsx|xlsm|xls|gz|bz2|xz|zip|sqlite3?|db|duckdb)"
_LOG = r"[._-]log([-._][\d_-]+)?"
"""As in access.log, access_log, access.log.2 and access.log-20250106."""
_DATA_FILE = rf"(?i)({_ENDING}|{_LOG})$|^part-[^.]*$"
_SYSTEM_FILE = r"(?i)thumbs\.db|desktop\.ini|.*\.(crc|wal)|.*-(wal|shm|journal)"


@dataclass(frozen=True)
class File:
    """One file's content, or its path so that a large one is never held in memory."""

    name: str
    data: bytes | Path
    partition: dict[str, str | None] = field(default_factory=dict)
    """The columns that folders such as `country=IE` stand for."""
    archive: str | None = None
    """The name of the zip file that holds it."""
    is_data: bool = True
    """False for a picture or the like, which is named in a note and not read."""
    encoding: str | None = None
    """Set for an open file that gave text, which is already decoded."""

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open("rb")

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def starts_like_data(self) -> bool:
        """Whether its first lines hold dates or numbers between separators."""
        return len(re.findall(rb"(?m)\d\"?[,;\t]\"?\d", self.read(2000).replace(b"\0", b""))) > 2

    @property
    def size(self) -> int:
        return len(self.data) if isinstance(self.data, bytes) else self.data.stat().st_size


def is_file(source: object) -> bool:
    """Whether this is a path or an open file."""
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def is_url(source: object) -> bool:
    return isinstance(source, str) and re.match(r"[a-zA-Z][\w+.:-]+://", source) is not None


def is_connection(source: object) -> bool:
    """Whether this is a connection of a DB-API driver or DuckDB, or SQLAlchemy's engine, connection or session."""
    # Asked of the class, because a dataframe has an attribute for each of its columns.
    return any(hasattr(type(source), method) for method in ("cursor", "raw_connection", "exec_driver_sql", "get_bind"))


def as_path(source: Any) -> Any:
    """The file that a URL such as sqlite:///shop.db names; any other source as it is."""
    found = isinstance(source, str) and re.fullmatch(r"(?:sqlite|duckdb)(?:\+pysqlite)?:///([^?]+)(?:\?.*)?", source)
    return unquote(found[1]) if found else source


def may_be_path(item: object) -> bool:
    """Whether an item of a list is a file, exists, or is written like the name of a data file or a pattern."""
    if not isinstance(item, str):
        return True
    return bool(re.search(_DATA_FILE + r"|\*", item)) or (bool(item.strip("./")) and os.path.exists(item))  # noqa: PTH110


def is_side_file(name: str) -> bool:
    """Whether one of several files may well be no table, as a read-me, a picture or an error log."""
    is_text = re.search(rf"(?i)(\.txt|{_LOG})({_ENDING})?$", name) is not None
    return (is_text and "access" not in name.lower()) or (bool(PurePosixPath(name).suffix) and not _is_data(name))


def without_endings(name: str) -> str:
    """A path with no .zip, .csv.gz or .log.2 at the end of its parts."""
    return re.sub(rf"(?i)(?<=[^/])({_ENDING}|{_LOG})+(?=/|$)", "", name)


def source_name(source: Any) -> str:
    if isinstance(source, list | tuple):
        names = [name or f"file {place}" for place, name in enumerate(map(source_name, source), 1)]
        return ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1:,} more"
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source)
        if "://" in text:
            return hide_secrets(text)
        return "standard input" if source == "-" else Path(_shown(text)).name or text
    name = getattr(source, "name", "")
    return Path(name).name if isinstance(name, str) else ""


def find_files(source: Any) -> list[File]:
    """The files that a source stands for. Those in a list, folder or pattern have names; a single one has none."""
    if not isinstance(source, list | tuple):
        return _files_of(source)
    if len(source) < 2:
        if not source:
            raise InputError("The list of files is empty. Name at least one.")
        return _files_of(source[0])
    # A shell that expands a pattern hands over its matches one by one, and they are to be read as the pattern is.
    files = list(
        {
            id(file) if isinstance(file.data, bytes) else file.data: file for each in source for file in _files_of(each)
        }.values()
    )
    paths = [file.data.parent for file in files if isinstance(file.data, Path)]
    root = Path(os.path.commonpath(paths)) if len({path.anchor for path in paths}) == 1 else Path()
    named = []
    for place, file in enumerate(files, 1):
        is_inside = isinstance(file.data, Path) and file.data.is_relative_to(root)
        name = Path(str(file.data)).relative_to(root).as_posix() if is_inside else f"file {place}"
        named.append(replace(file, name=name, partition=_partition(name) | file.partition))
    return named


def _shown(text: str) -> str:
    """A name as messages give it. What is no file may be a database's address, mistyped."""
    return text if os.path.exists(text) else hide_secrets(text)  # noqa: PTH110 (never raises)


def _files_of(source: Any) -> list[File]:
    if not is_file(source):
        raise InputError(f"A {type(source).__name__} is not a file or a database. Name one, or leave out `sql=`.")
    if not isinstance(source, str | os.PathLike) or source == "-":
        stream = sys.stdin if isinstance(source, str) else source
        if stream is None:
            raise InputError("Standard input is closed. Name a file instead.")
        content = (getattr(stream, "buffer", stream) if stream is sys.stdin else stream).read()
        return [File("", content.encode(), encoding="utf-8") if isinstance(content, str) else File("", bytes(content))]
    text = os.fspath(source)
    path = Path(text) if os.path.exists(text) else Path(os.path.expanduser(text))  # noqa: PTH110, PTH111 (never raise)
    if text and path.is_dir():
        root, paths = path, _visible_files(path)
    elif text and path.exists():
        # A pipe can be read only once.
        return [File("", path.absolute() if path.is_file() else path.read_bytes())]
    else:
        root = next((parent for parent in path.parents if parent.is_dir()), Path())
        pattern = os.fspath(path.relative_to(root))
        paths = [root / found for found in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        if not paths:
            raise InputError(f"There is no file {_shown(text)!r}. Check the name and the folder.")
        # As in a shell's logs/*, which also matches Spark's _SUCCESS and the folders of a partitioned table.
        paths = [file for found in paths for file in (_visible_files(found) if found.is_dir() else [found])]
        paths = [found for found in paths if not _is_hidden(found.name)] or paths
    names = {found.relative_to(root).as_posix(): found for found in sorted(paths) if not found.is_dir()}
    data = {name for name in names if _is_data(name)} or ({*names} if not path.is_dir() else set())
    if not data:
        raise InputError(f"There are no CSV, Parquet, JSON, Excel, log or database files in {text!r}.")
    return [
        File(name, found.absolute(), _partition(name), is_data=name in data and not found.is_fifo())
        for name, found in names.items()
    ]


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
                for entry in archive.infolist():
                    name = f"{file.name}/{_entry_name(entry)}".lstrip("/")
                    if entry.is_dir() or _is_hidden(entry.filename):
                        continue
                    content = read_entry(archive, entry) if _is_data(name) else b""
                    yield from opened(File(name, content, _partition(name), file.name, _is_data(name)), depth + 1)

    return list(opened(file, 0))


def read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """An entry's content. One that is longer than the archive claims fails its checksum before it fills memory."""
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)


def _entry_name(entry: zipfile.ZipInfo) -> str:
    """Many programs write names in UTF-8 without saying so, and Python then reads them as code page 437."""
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return normalize("NFC", name)


def _visible_files(folder: Path) -> list[Path]:
    return [found for found in folder.rglob("*") if not _is_hidden(found.relative_to(folder).as_posix())]


def _is_hidden(name: str) -> bool:
    """Whether a file is a program's own, as checksums, Spark's _SUCCESS and Excel's ~$ locks are."""
    path = PurePosixPath(name)
    is_own = any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)
    is_users = path.name.startswith("_") and _is_data(name) and not re.search(r"(^|/)[._][^/]*/", name)
    return (is_own and not is_users) or re.fullmatch(_SYSTEM_FILE, path.name) is not None


def _is_data(name: str) -> bool:
    return re.search(_DATA_FILE, PurePosixPath(name).name) is not None


def _partition(name: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in PurePosixPath(name).parent.parts if "=" in folder[1:])
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}
