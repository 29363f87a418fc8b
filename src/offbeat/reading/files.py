"""Read a source from end to end: find its tables, type them, take the right one and tidy it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.choice import Parts, choose
from offbeat.reading.columns import Typed, slashed_dates, type_table
from offbeat.reading.formats import tables_in
from offbeat.reading.numbers import whole_if_possible
from offbeat.reading.sources import Source, find_files, source_name, unpack
from offbeat.reading.table import Options, Reading, Table, is_text, quoted
from offbeat.reading.times import dates_if_possible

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
    options = Options(tuple(value), time, tuple(labels), dayfirst, decimal, compact)
    name = source_name(source)
    found, in_folder, notes = _find_tables(source, name, options)
    elsewhere = " ".join([name, *(slashed_dates(each.cells) for each in found[:400] if len(found) > 1)])
    typed = [type_table(each, options, elsewhere) for each in found]
    parts, choices = choose(typed, None if table is None else str(table), options, in_folder)
    for part in parts:
        part.check()
    notes += choices + list(dict.fromkeys(note for part in parts for note in part.notes))[:_MOST_NOTES]
    with _reading(name):
        return Reading(_tidy(parts), parts[0].time, tuple(notes), name)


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


def _find_tables(source: Source, name: str, options: Options) -> tuple[list[Table], bool, list[str]]:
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
                    tables += tables_in(file, options)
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


def _tidy(parts: Parts) -> pl.DataFrame:
    """The parts as one table, without their totals and in time order."""
    frames = [_without_extra_rows(part) for part in parts]
    frame = frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed", rechunk=False)
    if frame.is_empty():
        raise InputError("The table has a header and totals but no data rows. Export it again.")
    if (time := parts[0].time) is None:
        return frame
    place, times = frame.get_column_index(time), dates_if_possible(frame[time])
    frame = frame.clone().replace_column(place, times)
    return frame if times.is_sorted() else frame.sort(pl.nth(place), maintain_order=True)


def _without_extra_rows(part: Typed) -> pl.DataFrame:
    if not part.extra:
        return part.frame
    frame = part.frame.filter(pl.repeat(True, part.frame.height, eager=True).scatter(part.extra, False))
    # An average under a column of counts may have been its only fraction.
    written = {column.name for column in part.source.cells if is_text(column)}
    return pl.DataFrame({c.name: whole_if_possible(c) if c.name in written else c for c in frame})
