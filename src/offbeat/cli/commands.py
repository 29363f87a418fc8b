"""A parsed command, carried out by the library."""

import argparse
import sys
from dataclasses import fields
from typing import Any

import offbeat
from offbeat.cli.arguments import COMMANDS
from offbeat.cli.output import check_destinations, progress, write
from offbeat.errors import as_flags
from offbeat.report.terminal import plain
from offbeat.verbs.loading import reading
from offbeat.verbs.options import ReadOptions


def run(options: argparse.Namespace) -> int:
    verb, given = options.verb, vars(options)
    check_destinations(options)
    keywords, *more = ({each.name: given[each.name] for each in fields(some)} for some in COMMANDS[verb].declared)
    result = view = None
    with progress():
        if verb == "read":
            found = reading(options.file, ReadOptions(**keywords))
            tables, notes = {"rows": found.table}, found.notes
        else:
            result = getattr(offbeat, "scan" if verb == "clean" else verb)(options.file, **keywords)
            if verb == "clean":
                tables = {"rows": result.clean(**more[0])}
            elif given.get("all"):
                tables = {"points": result.points}
            else:
                tables, view = result.tables, result.view
            notes = result.notes
        _draw(result, options)
    notes = tuple(map(as_flags, notes))
    for note in notes:
        print(f"Note: {plain(note)}", file=sys.stderr)
    write(options, tables, notes, view)
    return int(verb == "check" and result is not None and not result.passed)


def _draw(result: Any, options: argparse.Namespace) -> None:
    if getattr(options, "plot", None):
        from offbeat.report.charts import save

        save(result.plot(), options.plot)
    if getattr(options, "html", None):
        result.to_html(options.html)
