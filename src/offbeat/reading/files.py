"""Read a source from end to end: find its tables, type them, take the right one and tidy it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.cells import Hints, RawTable, Reading, is_text, masked, quoted, renamed, unmasked
from offbeat.reading.choice import Parts, choose
from offbeat.reading.columns import Typed, slashed_dates, type_table
from offbeat.reading.dates.days import days_in
from offbeat.reading.dates.times import dates_if_possible
from offbeat.reading.formats import tables_in
from offbeat.reading.numbers import whole_if_possible
from offbeat.reading.sources import Source, find_files, source_name, unpack

_MOST_NOTES = 10


def read_file(
    source: Source,
    *,
    table: str | None = None,
    value: Sequence[str] = (),
    time: str | None = None,
    labels: Sequence[str] = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    compact: bool = False,
) -> Reading:
    """Read a path, a pattern, "-" for standard input or an open file: typed, in time order and without totals.

    `value`, `time` and `labels` are the columns that the user named for those roles. With `compact`, the text of a
    large file may come back as Categorical. Empty cells, dashes and the like are null.

    >>> import io
    >>> reading = read_file(io.StringIO("Datum;Klicks\\n14.02.2024;1.057\\n13.02.2024;994\\nSumme;2.051\\n"))
    >>> reading.table.rows()
    [(datetime.date(2024, 2, 13), 994), (datetime.date(2024, 2, 14), 1057)]
    """
    hints = Hints(tuple(value), time, tuple(labels), dayfirst, decimal, compact)
    name = source_name(source)
    found, in_folder, notes = _find_tables(source, name, hints)
    found, hints = [replace(each, cells=renamed(each.cells, masked)) for each in found], hints.renamed(masked)
    elsewhere = " ".join([name, *(slashed_dates(each.cells) for each in found[:400] if len(found) > 1)])
    typed = [type_table(each, hints, elsewhere) for each in found]
    parts, choices = choose(typed, None if table is None else str(table), hints, in_folder)
    with _reading(name):
        whole = parts[0] if len(parts) == 1 else _merged(list(map(_without_extra_rows, parts)), hints)
    for part in (*parts, whole):
        part.check()
    notes += choices + list(dict.fromkeys(note for part in (*parts, whole) for note in part.notes))[:_MOST_NOTES]
    rows, days = _without_extra_rows(whole), days_in(whole.source.context)

    def where(row: int) -> str:
        times = rows.frame[rows.time] if rows.time else pl.int_range(rows.frame.height, eager=True)
        return rows.source.where(times.to_frame("time").with_row_index().sort("time", maintain_order=True)[row, 0])

    return Reading(
        renamed(_in_time_order(rows), unmasked),
        whole.time and unmasked(whole.time),
        tuple(notes),
        name,
        where,
        (min(days), max(days)) if len(days) > 1 else None,
    )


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


def _find_tables(source: Source, name: str, hints: Hints) -> tuple[list[RawTable], bool, list[str]]:
    """The tables that have rows, whether they come from a folder, and notes on the files that were skipped."""
    with _reading(name):
        given = find_files(source)
    tables, notes = [], []
    for packed in given:
        with _reading(packed.name or name):
            files = unpack(packed)
        for file in files:
            try:
                with _reading(file.name or name):
                    tables += tables_in(file, hints, len(given))
            except InputError as error:
                # An archive may hold a read-me beside its data; a broken data file must not go unnoticed.
                if not file.name.lower().endswith(".txt"):
                    raise
                notes.append(str(error))
    what = repr(name) if name and name != "standard input" else "The input"
    if not tables:
        raise InputError(f"{what} is empty: it holds no table. Export the data again.")
    if all(table.cells.is_empty() for table in tables):
        raise InputError(f"{what} has a header but no data rows. Export it again with a range of dates that has data.")
    return [table for table in tables if not table.cells.is_empty()], bool(given[0].name), notes


def _merged(parts: Parts, hints: Hints) -> Typed:
    """A folder's files as one table. A column that they would type differently is typed again from all its cells."""
    kinds: dict[str, set[object]] = {}
    for column in (column for part in parts for column in part.frame if column.dtype != pl.Null):
        kind = "number" if column.dtype.is_numeric() else "text" if is_text(column) else column.dtype
        kinds.setdefault(column.name, set()).add(kind)
    disputed = [name for name, found in kinds.items() if len(found) > 1]
    compacted = {column.name for part in parts for column in part.frame if column.dtype == pl.Categorical}

    def cells(part: Typed, column: pl.Series) -> pl.Series:
        if column.name in disputed:
            column = part.source.cells.get_column(column.name, default=column)
            return column if part.source.has_types and not is_text(column) else column.cast(pl.String)
        return column.cast(pl.Categorical) if column.name in compacted else column

    frames = (pl.DataFrame({column.name: cells(part, column) for column in part.frame}) for part in parts)
    frame = pl.concat(frames, how="diagonal_relaxed", rechunk=False)
    source = RawTable(frame, has_types=parts[0].source.has_types, pieces=tuple(part.source for part in parts))
    return type_table(source, hints) if disputed else Typed(source, frame, parts[0].time)


def _without_extra_rows(typed: Typed) -> Typed:
    if not typed.extra:
        return typed
    source, kept = typed.source, pl.repeat(True, typed.frame.height, eager=True).scatter(typed.extra, False)
    if not kept.any():
        raise InputError("The table has a header and totals but no data rows. Export it again.")
    # An average under a column of counts may have been its only fraction.
    frame = pl.DataFrame({c.name: c if source.has_types else whole_if_possible(c) for c in typed.frame.filter(kept)})
    lines = None if source.lines is None else pl.Series(source.lines).filter(kept)
    return Typed(replace(source, cells=source.cells.filter(kept), lines=lines), frame, typed.time)


def _in_time_order(typed: Typed) -> pl.DataFrame:
    if typed.time is None:
        return typed.frame
    place, times = typed.frame.get_column_index(typed.time), dates_if_possible(typed.frame[typed.time])
    frame = typed.frame.clone().replace_column(place, times)
    return frame if times.is_sorted() else frame.sort(pl.nth(place), maintain_order=True)
