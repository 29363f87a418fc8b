"""Read a source from end to end: find its tables, type them, put together those that fit, and tidy them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal, TypedDict, Unpack

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.cells import Hints, RawTable, Reading, Typed, masked, quoted, renamed
from offbeat.reading.choice import choose
from offbeat.reading.columns import slashed_dates, type_table
from offbeat.reading.dates.days import days_in
from offbeat.reading.dates.times import dates_if_possible
from offbeat.reading.formats import tables_in
from offbeat.reading.layout import is_value
from offbeat.reading.merging import merged, side_by_side
from offbeat.reading.names import listing
from offbeat.reading.numbers import whole_if_possible
from offbeat.reading.sources import (
    as_path,
    find_files,
    is_connection,
    is_file,
    is_side_file,
    is_url,
    may_be_path,
    source_name,
    unpack,
)
from offbeat.reading.wide import unpivoted

_MOST_NOTES = 10
_MOST_PATHS_ASKED = 100
Unused = dict[str, list[str]]
"""By the reason for it, the files that were not used."""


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


@dataclass(frozen=True)
class _Table:
    typed: Typed
    name: str
    notes: list[str]
    covers: tuple[date, date] | None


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
    with _reading(name):
        whole = side_by_side([table.typed for table in tables], names)
    notes = [f"The files are {len(names):,} separate tables, named in {whole.frame.columns[0]!r}: {listing(names)}."]
    notes += dict.fromkeys(note for table in tables for note in table.notes)
    covers = {table.covers for table in tables}
    return _as_reading(_Table(whole, name, notes, covers.pop() if len(covers) == 1 else None))


def _read(source: Any, keywords: Keywords) -> tuple[str, list[_Table]]:
    hints, source = Hints.of(**keywords), as_path(source)
    name = "database" if is_connection(source) else source_name(source)
    unused: Unused = {}
    found, hints = _find_tables(source, name, hints, unused), hints.renamed(masked)
    found = [unpivoted(replace(each, cells=renamed(each.cells, masked)), hints) for each in found]
    dates = " ".join(slashed_dates(each.cells) for each in found[:400] if len(found) > 1)
    chosen, passed_over = choose([type_table(each, hints, name, dates) for each in found], hints)
    for table in chosen:
        table.check()
    groups, names = [list(map(_without_extra_rows, chosen))], [name]
    if len(chosen) > 1:
        from offbeat.reading.grouping import fitted_together, short_names

        with _reading(name):
            groups = fitted_together(groups[0], is_dated=hints.is_dated)
        names = short_names(groups) if len(groups) > 1 else names
    tables = [_whole(parts, own, hints) for parts, own in zip(groups, names, strict=True)]
    tables[0].notes[:0] = [f"Did not use {listing(files)}: {why}." for why, files in (unused | passed_over).items()]
    return name, tables


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Name the file in whatever goes wrong with it. Each format's library has its own errors for damaged bytes."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if name in str(error) else f"Cannot read {name!r}. {error}") from None
    except (Exception, pl.exceptions.PanicException) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name or 'the file'!r}: {error.strerror}.") from error
        raise InputError(
            f"Cannot read {name or 'the file'!r}: it is damaged, cut off or not a table ({quoted(error)}). "
            "Export or download it again."
        ) from error


def _find_tables(source: Any, name: str, hints: Hints, unused: Unused) -> list[RawTable]:
    """The tables that have rows. Files that have none are added to `unused`."""
    if is_url(source) or is_connection(source):
        from offbeat.reading.connections import queried_table

        with _reading(name):
            return [queried_table(source, hints.sql)]
    with _reading("" if isinstance(source, list | tuple) else name):
        given = find_files(source)
    tables, has_header = [], False
    for packed in given:
        with _reading(packed.name or name):
            files = unpack(packed) if packed.is_data else [packed]
        for file in files:
            found, why = [], "no rows" if file.is_data else "not named like a data file"
            try:
                with _reading(file.name or name):
                    found = tables_in(file, hints, len(given)) if file.is_data else []
            except InputError:
                # A read-me or an error log may lie beside the data; a broken data file must not go unnoticed.
                if not is_side_file(file.name) or file.starts_like_data():
                    raise
                why = "not a table"
            has_header |= bool(found)
            tables += (filled := [table for table in found if not table.cells.is_empty()])
            if not filled:
                unused.setdefault(why, []).append(file.name)
    what = repr(name) if name and name != "standard input" else "The input"
    if not tables and has_header:
        raise InputError(f"{what} has a header but no data rows. Export it again with a range of dates that has data.")
    if not tables:
        raise InputError(f"{what} is empty: it holds no table. Export the data again.")
    return tables


def _whole(parts: list[Typed], name: str, hints: Hints) -> _Table:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    whole = parts[0]
    if len(parts) > 1:
        with _reading(name):
            whole = merged(parts, hints)
        whole.check()
        files = listing([part.source.file for part in parts], 3)
        overlap = sum(part.repeated for part in parts)
        twice = f" {overlap:,} rows that are in more than one were taken from the newest." if overlap else ""
        notes = [f"Read {len(parts):,} files as one table: {files}.{twice}", *dict.fromkeys(notes + whole.notes)]
    ranges = [days_in(part.source.context) for part in parts]
    covers = (min(map(min, ranges)), max(map(max, ranges))) if all(len(days) > 1 for days in ranges) else None
    more = [f"There are {len(notes) - _MOST_NOTES:,} more notes like these."] * (len(notes) > _MOST_NOTES)
    return _Table(_without_extra_rows(whole), name, notes[:_MOST_NOTES] + more, covers)


def _without_extra_rows(typed: Typed) -> Typed:
    if not typed.extra:
        return typed
    kept = typed.filtered(pl.repeat(True, typed.frame.height, eager=True).scatter(typed.extra, False))
    if kept.frame.is_empty():
        raise InputError("The table has a header and totals but no data rows. Export it again.")
    # An average under a column of counts may have been its only fraction.
    frame = kept.frame if typed.source.has_types else pl.DataFrame({c.name: whole_if_possible(c) for c in kept.frame})
    return replace(kept, frame=frame)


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
    return replace(
        typed.as_reading(frame, ends),
        notes=tuple(table.notes),
        name=table.name,
        where=lambda row: source.where(row if order is None else order[row]),
        covers=table.covers,
    )
