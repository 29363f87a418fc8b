"""A parsed command, carried out by the library."""

import argparse
import re
import sys
from typing import Any

import offbeat
from offbeat.cli.arguments import CLEANING, COMMANDS, as_flags
from offbeat.cli.output import check_destinations, progress, write
from offbeat.report.terminal import plain

_TABLES = {"compare": "outliers", "scan": "incidents", "check": "incidents", "explain": "causes"}


def run(options: argparse.Namespace) -> int:
    verb, given = options.verb, vars(options)
    check_destinations(options)
    keywords = {name: _as_keyword(name, given[name]) for name in COMMANDS[verb].options if given[name] is not None}
    cleaning = {name: keywords.pop(name) for name in CLEANING if name in keywords}
    with progress():
        if verb == "read":
            from offbeat.verbs.read import reading

            found = reading(options.file, **keywords)
            result, name, table, notes = None, "rows", found.table, found.notes
        else:
            result = getattr(offbeat, "scan" if verb == "clean" else verb)(options.file, **keywords)
            name = "rows" if verb == "clean" else "points" if given.get("all") else _TABLES[verb]
            table, notes = result.clean(**cleaning) if verb == "clean" else getattr(result, name), result.notes
        _draw(result, options)
    notes = tuple(map(as_flags, notes))
    for note in notes:
        print(f"Note: {plain(note)}", file=sys.stderr)
    write(options, name, table, notes, result.view if result and name in _TABLES.values() else None)
    return int(verb == "check" and result is not None and result.incidents["event"].has_nulls())


def _as_keyword(name: str, given: Any) -> Any:
    if not isinstance(given, list):
        return given
    # A comma followed by a space is part of a column's name, as in "Revenue, net".
    parts = [
        part for text in given for part in re.split(r",(?! )" if name not in ("ids", "methods") else r",\s*", text)
    ]
    return [int(part) if name == "ids" and part.isdecimal() else part for part in parts]


def _draw(result: Any, options: argparse.Namespace) -> None:
    if getattr(options, "plot", None):
        from offbeat.report.charts import save

        save(result.plot(), options.plot)
    if getattr(options, "html", None):
        result.to_html(options.html)
