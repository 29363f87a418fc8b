"""A parsed command, carried out by the library."""

import argparse
import sys
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import offbeat
from offbeat.cli import FAILED, INCIDENT
from offbeat.cli.arguments import COMMANDS
from offbeat.cli.output import check_destinations, form_of, progress, write
from offbeat.errors import InputError, as_flags
from offbeat.notes import condensed
from offbeat.reading.sources import is_url
from offbeat.report.wording import plain
from offbeat.verbs.loading import reading
from offbeat.verbs.options import CleanOptions, Options, ReadOptions, WatchOptions

_STATUSES = {True: 0, False: INCIDENT, None: FAILED}
"""By a result's `passed`."""


def run(options: argparse.Namespace) -> int:
    verb, given, source = options.verb, vars(options), _source(options.files)
    check_destinations(options)
    keywords, *more = ({each.name: given[each.name] for each in fields(some)} for some in COMMANDS[verb].declared)
    result = view = None
    with progress():
        if verb == "read":
            found = reading(source, ReadOptions(**keywords))
            tables, notes = {"rows": found.table}, found.notes
        else:
            if verb == "scan" and keywords["by"] and not given.get("all"):
                from offbeat.verbs.passes import scan_in_passes

                result = scan_in_passes(source, Options(**keywords))
            result = result or getattr(offbeat, "scan" if verb == "clean" else verb)(source, **keywords)
            if verb == "clean":
                tables = {"rows": result._cleaned(CleanOptions(**more[0]), as_written=form_of(options) == "csv")}
            elif given.get("all"):
                tables = {"points": result.points}
            else:
                form = form_of(options)
                tables, view = (
                    ({}, result.view) if form == "table" else (result.tables(None if form == "json" else 1), None)
                )
            notes = result.notes
        _draw(result, options)
    write(options, tables, tuple(map(as_flags, notes)), view)
    doubts, routine = condensed(notes)
    with suppress(OSError):  # The answer matters more than the notes on it.
        for note in filter(None, [*doubts, routine]):
            print(f"Note: {plain(as_flags(note))}", file=sys.stderr)
    return _STATUSES[result.passed] if verb == "check" and result is not None else 0


def run_watch(options: argparse.Namespace) -> int:
    from offbeat.watch.state import state_path

    if len(options.files) > 1:
        raise InputError("watch takes one file, which may list many monitors.")
    (file,) = options.files
    check_destinations(argparse.Namespace(**vars(options) | {"files": [file, str(state_path(Path(file)))]}))
    result = offbeat.watch(file, **{each.name: vars(options)[each.name] for each in fields(WatchOptions)})
    notes = tuple(map(as_flags, result.notes))
    write(options, result.tables(), notes, repr(result))
    with suppress(OSError):
        for line in [*(f"Note: {note}" for note in notes), *(f"offbeat: {each}" for each in result.failures)]:
            print(plain(line), file=sys.stderr)
    return _STATUSES[result.passed]


def _source(files: list[str]) -> str | list[Path]:
    if len(files) == 1:
        return files[0]
    if any(file == "-" or is_url(file) for file in files):
        raise InputError("Standard input or a database's URL cannot be one of several files. Give it alone.")
    return list(map(Path, files))


def _draw(result: Any, options: argparse.Namespace) -> None:
    if getattr(options, "plot", None):
        from offbeat.report.charts import save

        save(result.plot(), options.plot)
    if getattr(options, "html", None):
        from offbeat.report.page import page
        from offbeat.report.saving import write_text

        write_text(options.html, page(result.view, as_flags))
