"""The `offbeat` command. Exit status is 0, or 2 for any failure; `check` gives 1 for an unexplained incident."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence

from offbeat.cli.arguments import parse
from offbeat.errors import InputError, as_flags

FAILED, INTERRUPTED = 2, 130


def program() -> int:
    """`main` as a process of its own. Searching the imports for garbage would take a fifth of a short run."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        # These libraries size their own thread pools when they are first imported.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if options.threads and options.threads > 0:
            os.environ["POLARS_MAX_THREADS"] = str(options.threads)
        from offbeat.cli.commands import run

        return run(options)
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except InputError as error:
        from offbeat.report.terminal import plain

        print(f"offbeat: {plain(as_flags(str(error)))}", file=sys.stderr)
    except MemoryError:
        print("offbeat: Out of memory. Name fewer columns with --value, or split the file.", file=sys.stderr)
    except BaseException:  # Python's own status for a crash is 1, which would pass for an incident.
        traceback.print_exc()
        print("offbeat: This is a fault in offbeat, not in your data. Please report it.", file=sys.stderr)
    return FAILED
