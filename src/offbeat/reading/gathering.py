"""From a source to its typed tables, in groups that fit together, with an account of the files that gave none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.cells import Hints, RawTable, Typed, masked, quoted, renamed
from offbeat.reading.choice import choose, is_usable
from offbeat.reading.columns import slashed_dates, type_table
from offbeat.reading.date_ranges import with_ranges
from offbeat.reading.formats import tables_in
from offbeat.reading.names import date_part
from offbeat.reading.numbers import whole_if_possible
from offbeat.reading.sources import (
    File,
    as_path,
    find_files,
    is_connection,
    is_side_file,
    is_url,
    source_name,
    unpack,
)
from offbeat.reading.wide import unpivoted


@dataclass
class Gathered:
    """The tables of a source, in groups that fit together, and the files that gave none."""

    name: str
    hints: Hints
    groups: list[list[Typed]] = field(default_factory=list)
    unused: dict[str, list[str]] = field(default_factory=dict)
    """By the reason for it, the files that were not used."""
    damaged: dict[str, InputError] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)
    """The exports that lack a table or column that the user named, each with a sentence that says so."""
    empty: list[str] = field(default_factory=list)


def gathered(source: Any, hints: Hints) -> Gathered:
    source = as_path(source)
    found = Gathered("database" if is_connection(source) else source_name(source), hints.renamed(masked))
    raw, hints = _find_tables(source, hints, found), found.hints
    raw = with_ranges([replace(each, cells=renamed(each.cells, masked)) for each in raw], hints)
    raw = [unpivoted(each, hints) for each in raw]
    dates = " ".join(slashed_dates(each.cells) for each in raw[:400] if len(raw) > 1)
    chosen, passed_over = choose([type_table(each, hints, found.name, dates) for each in raw], hints)
    for why, tables in passed_over.items():
        found.unused[why] = [table.source.file for table in tables]
        found.lacking |= {
            each.source.archive or each.source.file: f"It has {why}." for each in filter(is_usable, tables)
        }
    sound = []
    for table in chosen:
        with _sparing_others(table.source.archive or table.source.file, found):
            table.check()
            sound.append(without_extra_rows(table))
    if not sound:
        raise next(iter(found.damaged.values()))
    found.groups = [sound]
    if len(sound) > 1:
        from offbeat.reading.grouping import fitted_together

        with naming_faults(found.name):
            found.groups = fitted_together(sound, is_dated=hints.is_dated)
    return found


@contextmanager
def _sparing_others(file: str, found: Gathered) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        found.damaged[file] = error


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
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


def _find_tables(source: Any, hints: Hints, found: Gathered) -> list[RawTable]:
    """The tables that have rows. Files that give none are added to `found`."""
    name = found.name
    if is_url(source) or is_connection(source):
        from offbeat.reading.connections import queried_table

        with naming_faults(name):
            return [queried_table(source, hints.sql)]
    with naming_faults("" if isinstance(source, list | tuple) else name):
        given = find_files(source)
    tables, has_header = [], False
    for packed in given:
        with _sparing_others(packed.name, found):
            own = _tables_of(packed, hints, len(given), found)
            has_header |= bool(own)
            tables += (filled := [table for table in own if not table.cells.is_empty()])
            # A list with no rows, such as Search Console's appearances, is a normal part of an export.
            is_series = not own or any(date_part(column) for table in own for column in table.cells.columns)
            if not filled and is_series and packed.is_data and not is_side_file(packed.name):
                found.empty.append(packed.name)
    if not tables and found.damaged:
        raise next(iter(found.damaged.values()))
    what = repr(name) if name and name != "standard input" else "The input"
    if not tables and has_header:
        raise InputError(f"{what} has a header but no data rows. Export it again with a range of dates that has data.")
    if not tables:
        raise InputError(f"{what} is empty: it holds no table. Export the data again.")
    return tables


def _tables_of(packed: File, hints: Hints, among: int, found: Gathered) -> list[RawTable]:
    """The tables in one file or archive, with or without rows."""
    with naming_faults(packed.name or found.name):
        files = unpack(packed) if packed.is_data else [packed]
    tables = []
    for file in files:
        own, why = [], "no rows" if file.is_data else "not named like a data file"
        try:
            with naming_faults(file.name or found.name):
                own = tables_in(file, hints, among) if file.is_data else []
        except InputError:
            # A read-me or an error log may lie beside the data; a broken data file must not go unnoticed.
            if not is_side_file(file.name) or file.starts_like_data():
                raise
            why = "not a table"
        tables += own
        if all(table.cells.is_empty() for table in own):
            found.unused.setdefault(why, []).append(file.name)
    return tables


def without_extra_rows(typed: Typed) -> Typed:
    if not typed.extra:
        return typed
    kept = typed.filtered(pl.repeat(True, typed.frame.height, eager=True).scatter(typed.extra, False))
    if kept.frame.is_empty():
        raise InputError("The table has a header and totals but no data rows. Export it again.")
    # An average under a column of counts may have been its only fraction.
    frame = kept.frame if typed.source.has_types else pl.DataFrame({c.name: whole_if_possible(c) for c in kept.frame})
    return replace(kept, frame=frame)
