"""Read a source from end to end: find its tables, type them, put together those that fit, and tidy them."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import polars as pl

from offbeat.reading.cells import Hints, Part, Reading, Typed, is_text, masked
from offbeat.reading.dates.days import days_in
from offbeat.reading.dates.times import dates_if_possible
from offbeat.reading.gathering import Gathered, gathered, naming_faults, without_extra_rows
from offbeat.reading.layout import is_value
from offbeat.reading.merging import merged, side_by_side
from offbeat.reading.names import distinct_names, listing
from offbeat.reading.sources import (
    is_connection,
    is_file,
    may_be_path,
    without_endings,
)

_MOST_NOTES = 10
_MOST_PATHS_ASKED = 100


class Keywords(TypedDict, total=False):
    """What the user may say about a source."""

    table: str | None
    sql: str | None
    value: Sequence[str]
    time: str | Literal[False] | None
    labels: Sequence[str]
    dayfirst: bool | None
    decimal: str | None
    encoding: str | None
    today: date | None
    compact: bool
    part: Part | None


@dataclass(frozen=True)
class _Table:
    typed: Typed
    name: str
    notes: list[str]
    covers: tuple[date, date] | None


class Apart(NamedTuple):
    name: str
    readings: list[Reading]
    refused: dict[str, str]
    """By its short name, why a file gave no table though it should have."""
    notes: list[str]
    """On the other files that were not used."""


def is_source(data: Any, sql: str | None = None) -> bool:
    """Whether this is something that `read_files` takes, and not data that is in memory already.

    >>> is_source("visits.csv"), is_source(["a.csv", "b.csv"]), is_source(["1,200", "n/a"]), is_source([3, 4])
    (True, True, False, False)
    """
    if sql is not None or is_file(data) or is_connection(data):
        return True
    items = data[:_MOST_PATHS_ASKED] if isinstance(data, list | tuple) else ()
    if not items or not all(map(is_file, items)):
        return False
    # A list of text may as well be a column of numbers, one of which is a dot for a missing value.
    paths = list(map(may_be_path, items))
    return all(paths) or (any(paths) and not any(isinstance(item, str) and is_value(item) for item in items))


def read_files(source: Any, **keywords: Unpack[Keywords]) -> list[Reading]:
    """Each separate table of a source: typed, in time order and without totals. Files that fit together are one.

    `source` is a path, a folder, a pattern, "-" for standard input, an open file, or a list of those; with `sql`, a
    database's file, URL or open connection. `value`, `time` and `labels` are the columns that the user named for those
    roles, and `time=False` says that the rows are a list. Dates with no year are taken not to lie after `today`. With
    `compact`, the text of a large file may come back as Categorical. Empty cells, dashes and the like are null.

    A file that cannot be read is an error. The notes on files that were not used are those of the first table.
    """
    return list(map(_as_reading, _read(source, keywords)[1]))


def read_file(source: Any, **keywords: Unpack[Keywords]) -> Reading:
    """`read_files` as one table. If the source holds several, a first column `source` tells them apart.

    >>> import io
    >>> reading = read_file(io.StringIO("Datum;Klicks\\n14.02.2024;1.057\\n13.02.2024;994\\nSumme;2.051\\n"))
    >>> reading.table.rows()
    [(datetime.date(2024, 2, 13), 994), (datetime.date(2024, 2, 14), 1057)]
    """
    name, tables = _read(source, keywords)
    if len(tables) == 1:
        return _as_reading(tables[0])
    names = [table.name for table in tables]
    with naming_faults(name):
        whole = side_by_side([table.typed for table in tables], names)
    notes = [f"The files are {len(names):,} separate tables, named in {whole.frame.columns[0]!r}: {listing(names)}."]
    notes += dict.fromkeys(note for table in tables for note in table.notes)
    covers = {table.covers for table in tables}
    return _as_reading(_Table(whole, name, notes, covers.pop() if len(covers) == 1 else None))


def read_apart(source: Any, **keywords: Unpack[Keywords]) -> Apart:
    """`read_files`, where a file that is damaged, empty or lacks a column is refused alone and spares the others.

    A damaged file is still an error if the others are parts of one table, which would be wrong without it.
    """
    found = gathered(source, Hints.of(**keywords))
    is_joined = len(found.groups) == 1 and len(found.groups[0]) > 1
    if is_joined and found.damaged:
        raise next(iter(found.damaged.values()))
    refused = {file: str(error) for file, error in found.damaged.items()} | found.lacking
    refused |= dict.fromkeys([] if is_joined else found.empty, "It has no rows. Export it again.")
    names = _names(found)
    if refused and len(names) == 1:
        first = found.groups[0][0].source
        names = [without_endings(first.archive or first.file)]
    names = distinct_names([*names, *map(without_endings, refused)])
    readings = [_as_reading(_whole(parts, own, found.hints)) for parts, own in zip(found.groups, names, strict=False)]
    reasons = dict(zip(names[len(readings) :], refused.values(), strict=True))
    return Apart(found.name, readings, reasons, _on_unused(found.unused, refused))


def _read(source: Any, keywords: Keywords) -> tuple[str, list[_Table]]:
    found = gathered(source, Hints.of(**keywords))
    if found.damaged:
        raise next(iter(found.damaged.values()))
    tables = [_whole(parts, own, found.hints) for parts, own in zip(found.groups, _names(found), strict=True)]
    tables[0].notes[:0] = _on_unused(found.unused, ())
    return found.name, tables


def _names(found: Gathered) -> list[str]:
    if len(found.groups) == 1:
        return [found.name]
    from offbeat.reading.grouping import short_names

    return short_names(found.groups)


def _on_unused(unused: dict[str, list[str]], refused: Container[str]) -> list[str]:
    untold = {why: [file for file in files if file not in refused] for why, files in unused.items()}
    return [f"Did not use {listing(files)}: {why}." for why, files in untold.items() if files]


def _whole(parts: list[Typed], name: str, hints: Hints) -> _Table:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    whole = parts[0]
    if len(parts) > 1:
        with naming_faults(name):
            whole = merged(parts, hints)
        whole.check()
        files = listing([part.source.file for part in parts], 3)
        overlap = sum(part.repeated for part in parts)
        twice = f" {overlap:,} rows that are in more than one were taken from the newest." if overlap else ""
        notes = [f"Read {len(parts):,} files as one table: {files}.{twice}", *dict.fromkeys(notes + whole.notes)]
    ranges = [days_in(part.source.context) for part in parts]
    covers = (min(map(min, ranges)), max(map(max, ranges))) if all(len(days) > 1 for days in ranges) else None
    more = [f"There are {len(notes) - _MOST_NOTES:,} more notes like these."] * (len(notes) > _MOST_NOTES)
    return _Table(without_extra_rows(whole), name, notes[:_MOST_NOTES] + more, covers)


def _as_reading(table: _Table) -> Reading:
    """The table in time order. The rows of a list that have no date come last."""
    typed, order = table.typed, None
    frame, ends = typed.frame, typed.ends
    if typed.time is not None:
        place, times = frame.get_column_index(typed.time), dates_if_possible(frame[typed.time])
        frame = frame.clone().replace_column(place, times)
        if not times.is_sorted(nulls_last=True):
            positions = times.to_frame("time").with_row_index()
            order = positions.sort("time", maintain_order=True, nulls_last=True)["index"]
            frame, ends = frame[order], None if ends is None else ends[order]
    source = typed.source

    def written(name: str) -> pl.Series | None:
        cells = source.cells.get_column(masked(name), default=None)
        if cells is None or not is_text(cells) or is_text(frame[masked(name)]):
            return None
        return (cells if order is None else cells[order]).alias(name)

    return replace(
        typed.as_reading(frame, ends),
        notes=tuple(table.notes),
        name=table.name,
        where=lambda row: source.where(row if order is None else order[row]),
        covers=table.covers,
        written=written,
    )
