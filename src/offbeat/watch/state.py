"""The state on disk: one JSON document in a SQLite file, which brings the lock and the writes that survive a kill."""

import glob
import json
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from offbeat.errors import InputError
from offbeat.watch.memory import State, state_from

VERSION = 1
"""Raise it with any change to the fields in `memory`, and go on reading every earlier version."""
APPLICATION = int.from_bytes(b"offb")
"""What SQLite's `application_id` holds in a file of ours."""
PATIENCE_SECONDS = 600
"""How long a run waits for another one to end."""


def state_path(monitors: Path) -> Path:
    return monitors.parent / (monitors.name.removesuffix(".toml") + ".state")


@contextmanager
def kept(path: Path) -> Iterator[tuple[State, Callable[[], None]]]:
    """The state, and a function that saves it. Until the block ends, any other run waits."""
    with _explained(path):
        if not path.exists():
            _create(path)
    with _locked(path, "exclusive") as (database, state):
        # The lock then outlasts each commit.
        database.execute("pragma locking_mode = exclusive")
        with suppress(OSError):  # A first run that was killed may have left its draft.
            for draft in path.parent.glob(glob.escape(_draft_prefix(path)) + "*"):
                draft.unlink()
        yield state, partial(_save, path, database, state)


def glanced(path: Path) -> State:
    """The state, for a run that changes nothing."""
    if not path.exists():
        return State()
    with _locked(path, "deferred") as (_, state):
        return state


def _draft_prefix(path: Path) -> str:
    return f".{path.name}-draft-"


def _create(path: Path) -> None:
    """The file appears whole, so an empty one is always a damaged one. Of two runs that start at once, one wins."""
    draft = path.with_name(f"{_draft_prefix(path)}{os.urandom(8).hex()}")
    try:
        with closing(sqlite3.connect(":memory:")) as database, draft.open("xb") as stream:
            database.executescript(
                f"pragma application_id = {APPLICATION};"
                "create table state (document text, checksum integer); insert into state values ('', 0);"
            )
            _save(path, database, State())
            stream.write(database.serialize())
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileExistsError, FileNotFoundError):  # The winner may have cleared this draft away.
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path, how: str) -> Iterator[tuple[sqlite3.Connection, State]]:
    with _explained(path):
        # SQLite's own wait cannot be interrupted, so it is short and repeated.
        database = sqlite3.connect(path, timeout=1, isolation_level=None)
    with closing(database):
        with _explained(path):
            deadline = time.monotonic() + PATIENCE_SECONDS
            while (state := _read_unless_busy(path, database, how)) is None:
                if time.monotonic() > deadline:
                    raise InputError(f"Another run is still using {str(path)!r}. Let it end, or stop it.")
        yield database, state


def _read_unless_busy(path: Path, database: sqlite3.Connection, how: str) -> State | None:
    try:
        if not database.in_transaction:
            database.execute(f"begin {how}")
        application, version = (
            database.execute(f"pragma {n}").fetchone()[0] for n in ("application_id", "user_version")
        )
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return None
        raise
    if application == APPLICATION and version > VERSION:
        raise InputError(
            f"The state {str(path)!r} has format {version}, from a newer offbeat; this one reads up to {VERSION}. "
            "It was left as it is. Upgrade offbeat."
        )
    with suppress(sqlite3.DatabaseError, ValueError, LookupError, TypeError):
        ((document, checksum),) = database.execute("select cast(document as blob), checksum from state").fetchall()
        is_sound = database.execute("pragma quick_check").fetchall() == [("ok",)] and zlib.crc32(document) == checksum
        if is_sound and application == APPLICATION and version > 0:
            return state_from(json.loads(document))
    raise _damaged(path)


def _save(path: Path, database: sqlite3.Connection, state: State) -> None:
    document = json.dumps(state, default=vars, separators=(",", ":"))
    with _explained(path):
        if not database.in_transaction:
            database.execute("begin")
        database.execute(f"pragma user_version = {VERSION}")
        database.execute("update state set document = ?, checksum = ?", (document, zlib.crc32(document.encode())))
        database.execute("commit")


def _damaged(path: Path) -> InputError:
    return InputError(
        f"The state {str(path)!r} is damaged, and was left as it is. Restore it from a backup, or move it away to "
        "start afresh: open alerts are then announced again."
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        fix = "offbeat must be able to write to that file and its folder."
        raise InputError(f"Cannot use the state {str(path)!r}: {cause}. {fix}") from None
    except sqlite3.DatabaseError:
        raise _damaged(path) from None
