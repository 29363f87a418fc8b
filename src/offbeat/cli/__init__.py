"""The `offbeat` command. Exit status is 0, or 2 for any failure; `check` and `watch` give 1 for an incident."""

import atexit
import ctypes
import gc
import io
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import LazyLoader, find_spec, module_from_spec
from pathlib import Path
from typing import TextIO

from offbeat.cli.arguments import parse
from offbeat.errors import InputError, as_flags

INCIDENT, FAILED, INTERRUPTED = 1, 2, 130


def program() -> int:
    """`main` as a process of its own.

    Searching the imports for garbage, and taking them apart at the end, would take over a fifth of a short run.
    """

    def leave() -> None:
        with suppress(OSError, AttributeError):
            sys.stdout.flush()
        os._exit(status)

    gc.set_threshold(1_000_000)
    _fail_on_foreign_exit()
    status = FAILED
    atexit.register(leave)  # As the first to be registered, it runs after all the others.
    status = main()
    return status


def _fail_on_foreign_exit() -> None:
    """Short of memory, OpenBLAS calls C's `exit(1)`, which must not pass for an incident."""
    if os.name == "posix":
        libc = ctypes.CDLL(None)
        with suppress(AttributeError):
            libc.__cxa_atexit(libc._exit, ctypes.c_void_p(FAILED), None)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Whatever goes wrong, it returns: Python's own status for a crash is 1, as for an incident."""
    with _sure_standard_error():
        try:
            return _run(sys.argv[1:] if arguments is None else arguments)
        except SystemExit as stop:
            return FAILED if stop.code else 0
        except KeyboardInterrupt:
            return INTERRUPTED
        except BaseException as error:
            with suppress(BaseException):
                _report(error)
            return FAILED


def _run(arguments: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    options = parse(arguments)
    # These libraries size their own thread pools when they are first imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if (threads := getattr(options, "threads", None)) and threads > 0:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    if options.verb == "scan" and options.by and "polars" not in sys.modules:
        # With one arena, Polars' allocator gives each pass over a large file the memory that the last one freed.
        os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, ["narenas:1", os.environ.get("_RJEM_MALLOC_CONF")]))
    _put_off("numpy", "f2py", "testing")
    from offbeat.cli.commands import run, run_watch

    return run_watch(options) if options.verb == "watch" else run(options)


def _put_off(package: str, *modules: str) -> None:
    """Load some modules only if they are used. SciPy imports every part of NumPy, even its Fortran compiler."""
    for name in modules:
        if f"{package}.{name}" not in sys.modules and (spec := find_spec(f"{package}.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            spec.loader.exec_module(module := sys.modules.setdefault(spec.name, module_from_spec(spec)))
            setattr(sys.modules[package], name, module)


def _report(error: BaseException) -> None:
    if isinstance(error, InputError):
        from offbeat.report.wording import plain

        message = plain(as_flags(str(error)))
    elif isinstance(error, MemoryError):
        message = "Out of memory. Name fewer columns with --value, or split the file."
    else:
        traceback.print_exception(error)
        message = "This is a fault in offbeat, not in your data. Please report it."
    print(f"offbeat: {message}", file=sys.stderr)


@contextmanager
def _sure_standard_error() -> Iterator[None]:
    """Keep a standard error that is closed or full from changing the exit status. Its words are then lost."""
    if sys.stderr is None:  # `print` would write the notes to standard output instead.
        sys.stderr = Path(os.devnull).open("w", errors="replace")  # noqa: SIM115 (it stays open)
    try:
        yield
    finally:
        try:
            sys.stderr.flush()
        except OSError:
            discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send what a stream could not write nowhere, or Python fails on it again on its way out, with status 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
