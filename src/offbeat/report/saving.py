"""Output files, written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from offbeat.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` once the block ends well. Otherwise `path` is left as it was.

    A link is followed. A device or pipe cannot be replaced, so it is written directly.
    """
    target = Path(path).expanduser()
    try:
        with target.open("wb") if target.exists() and not target.is_file() else _drafting(target) as stream:
            yield stream
    except BrokenPipeError:
        raise  # The reader has seen enough, which is no fault in the input.
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {os.fspath(path)!r}: {cause}. Choose another place for the file.") from error


def write_text(path: FilePath, text: str) -> None:
    """Write `text` as UTF-8, whole or not at all."""
    with replacing(path) as stream:
        stream.write(text.encode("utf-8", errors="replace"))


@contextmanager
def _drafting(path: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    # Not `tempfile`, whose files are private to their owner whatever the umask says.
    draft = target.with_name(f".offbeat-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                target.open("ab").close()  # Renaming alone would get round a read-only file.
                shutil.copymode(target, draft)
            yield stream
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
