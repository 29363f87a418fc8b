"""Where a command's results go: a terminal, a pipe or a file."""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from glob import iglob
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from offbeat import parallel
from offbeat.cli import discard
from offbeat.errors import InputError
from offbeat.reading.sources import as_path
from offbeat.report import export
from offbeat.report.saving import replacing
from offbeat.report.views import View

PATIENCE_SECONDS = 0.7
_SUFFIXES = {".csv": "csv", ".json": "json", ".txt": "table", ".parquet": "parquet"}


def check_destinations(options: argparse.Namespace) -> None:
    """Refuse, before any work is done, to write over an input or twice to one file."""
    given = vars(options)
    if "-" in (given.get("html"), given.get("plot")):
        raise InputError("--html and --plot each take a file's name; standard output is for the table.")
    taken = [
        Path(name).expanduser() for name in (*map(as_path, options.files), given.get("events")) if name and name != "-"
    ]
    for path in (Path(given[name]).expanduser() for name in ("output", "html", "plot") if given.get(name)):
        is_input = any(_same(path, other) or (path.is_file() and _gathers(other, path)) for other in taken)
        if is_input or ("-" in options.files and path.is_file() and os.path.samestat(path.stat(), os.fstat(0))):
            raise InputError(
                f"Writing to {str(path)!r} would overwrite an input or another output. Choose another name."
            )
        taken.append(path)
    if (
        options.output
        and not options.format
        and Path(options.output).suffix.lower() in (".xlsx", ".xls", ".html", ".zip", ".gz", ".tsv")
    ):
        raise InputError(
            f"--output writes .csv, .json, .parquet or .txt, not {options.output!r}. For a report, use --html."
        )


def _same(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.is_file() and other.exists() else path.resolve() == other.resolve()


def _gathers(source: Path, path: Path) -> bool:
    """Whether a folder or glob takes in this file."""
    matches = iglob(str(source), recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    return source.resolve() in path.resolve().parents or any(_same(path, Path(match)) for match in matches)


def _is_on_terminal(options: argparse.Namespace) -> bool:
    if options.output not in (None, "-"):
        return False
    if sys.stdout is None:
        raise InputError("Standard output is closed. Name a file with --output.")
    return sys.stdout.isatty()


def form_of(options: argparse.Namespace) -> str:
    # A cleaned table that goes to a file or pipe is data, and must not be rounded or cut short.
    is_data = options.output not in (None, "-") or (options.verb == "clean" and not _is_on_terminal(options))
    return options.format or _SUFFIXES.get(Path(options.output or "").suffix.lower(), "csv" if is_data else "table")


def write(
    options: argparse.Namespace, tables: dict[str, pl.DataFrame], notes: Sequence[str], view: View | str | None
) -> None:
    """Write the first table, or all of them as JSON, or for people the `view` of them, which may be finished text."""
    table, form, on_terminal = next(iter(tables.values()), pl.DataFrame()), form_of(options), _is_on_terminal(options)
    to_file = options.output not in (None, "-")
    with replacing(options.output) if to_file else _standard_output() as stream:
        if form == "csv":
            export.write_csv(table, stream)
        elif form == "json":
            export.write_json(tables, notes, stream)
        elif form == "parquet":
            table.write_parquet(stream)
        else:
            from offbeat.report import terminal

            width = max(shutil.get_terminal_size().columns, 40) if on_terminal else 80
            if isinstance(view, str):
                text = view
            elif view:
                text = terminal.render(view, width=width, color=on_terminal and not os.environ.get("NO_COLOR"))
            else:
                text = terminal.table(table, width=width, limit=20 if on_terminal and not options.all else None)
            stream.write(f"{text}\n".encode("utf-8" if to_file else sys.stdout.encoding, "replace"))


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    try:
        yield sys.stdout.buffer
        sys.stdout.flush()
    except OSError as error:
        discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


@contextmanager
def progress() -> Iterator[None]:
    """On a terminal, draw a bar for work that turns out to take a while."""
    token = parallel.watcher.set(_with_bar if sys.stderr.isatty() else parallel.watcher.get())
    try:
        yield
    finally:
        parallel.watcher.reset(token)


def _with_bar(results: Iterable[Any], total: int) -> Iterator[Any]:
    began, rest = time.monotonic(), iter(results)
    for done, result in enumerate(rest, 1):
        yield result
        if time.monotonic() - began > PATIENCE_SECONDS and done < total:
            from rich.console import Console
            from rich.progress import track

            yield from track(rest, "Working", total, done, console=Console(stderr=True), transient=True)
