"""Read a source from end to end: find its tables, type them, take the right one and tidy it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.columns import Typed, type_table
from offbeat.reading.formats import tables_in
from offbeat.reading.layout import distinct_names
from offbeat.reading.names import date_part, metric_columns
from offbeat.reading.sources import Source, find_files, source_name, unpack
from offbeat.reading.table import Options, Reading, Table, quoted, sample
from offbeat.reading.times import dates_if_possible

Parts = list[Typed]
"""One table, which a folder may hold in several files."""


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
    context = " ".join([name, *(_slashed_dates(table) for table in found[:400] if len(found) > 1)])
    candidates = _named(_grouped([type_table(table, options, context) for table in found], in_folder))
    taken = _choose(candidates if table is None else _matching(candidates, str(table)), options)
    parts = candidates[taken]
    for part in parts:
        part.check()
    if len(parts) > 1:
        notes.append(f"Read {len(parts):,} files as one table.")
    if table is None and (
        others := [label for label, parts in candidates.items() if label != taken and _has_metric(parts)]
    ):
        notes.append(f"Took the table {taken!r}. Pick another with `table=`: {_listed(others)}.")
    notes += list(dict.fromkeys(note for part in parts for note in part.notes))[:10]
    return Reading(_tidy(parts), parts[0].time, tuple(notes), name)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Name the file in whatever goes wrong with it. Each format's library has its own errors for damaged bytes."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if name in str(error) else f"Cannot read {name!r}. {error}") from error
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


def _slashed_dates(table: Table) -> str:
    """A few of a table's dates such as 25/3/2024, which show the order of day and month in the other tables."""
    cells = (cell for column in table.cells[:, :5] if column.dtype == pl.String for cell in sample(column).drop_nulls())
    return " ".join({cell for cell in cells if re.match(r"\d\d?/\d\d?/\d", cell)})


def _grouped(tables: list[Typed], in_folder: bool) -> list[Parts]:
    """Put together the files of a folder that have the same columns, give or take a metric added later."""
    if not in_folder:
        return [[table] for table in tables]
    groups: list[Parts] = []
    for table in tables:
        group = next((group for group in groups if _continues(group[-1], table)), None)
        if group is None:
            groups.append([table])
        else:
            group.append(table)
    return groups


def _continues(earlier: Typed, later: Typed) -> bool:
    narrow, wide = sorted((earlier.frame, later.frame), key=lambda frame: frame.width)
    added = set(wide.columns) - set(narrow.columns)
    nested = len(added) == wide.width - narrow.width and added <= set(metric_columns(wide))
    return nested and earlier.source.member != later.source.member


def _titles(table: Table) -> list[str]:
    """What a table can be called, from the likeliest name to the least."""
    above = [line.strip("#-=* ") for line in reversed(table.above)]
    titles = [line for line in above if re.search(r"[^\W\d]", line) and ":" not in line]
    member = PurePosixPath(table.member)
    return [
        name
        for name in (table.member, *titles[:1], ",".join(table.cells.columns), member.name, member.stem, *above)
        if name
    ]


def _named(groups: list[Parts]) -> dict[str, Parts]:
    """Give each table the first of its names that no other table has."""
    names = [_titles(group[0].source) for group in groups]
    uses = Counter(name for own in names for name in set(own))
    labels = [next((name for name in own[:3] if uses[name] == 1), own[0]) for own in names]
    return dict(zip(distinct_names(labels), groups, strict=True))


def _matching(candidates: dict[str, Parts], wanted: str) -> dict[str, Parts]:
    """The tables that `table=` names exactly, or else in part."""
    if wanted in candidates and len(candidates[wanted]) == 1:
        return {wanted: candidates[wanted]}
    key = " ".join(wanted.casefold().split())
    for fits in (key.__eq__, lambda name: key in name):
        for label, parts in list(candidates.items()):
            candidates[label] = parts
        matches = {
            label: fitting
            for label, parts in candidates.items()
            if (
                fitting := [
                    part
                    for part in parts
                    if any(fits(" ".join(name.casefold().split())) for name in _titles(part.source))
                ]
            )
        }
        if matches:
            candidates.update(matches)
            return matches
    raise InputError(f"There is no table {wanted!r}. With `table=`, pick one of: {_listed(list(candidates))}.")


def _choose(candidates: dict[str, Parts], options: Options) -> str:
    """The first dated table that holds the columns named."""

    def holds(parts: Parts, names: Sequence[str | None]) -> bool:
        columns = {name.casefold() for part in parts for name in part.frame.columns}
        return all(name is None or str(name).casefold() in columns for name in names)

    def rank(label: str) -> tuple[bool, ...]:
        parts = candidates[label]
        frame, time = parts[0].frame, parts[0].time
        return (
            holds(parts, (options.time, *options.labels)),
            _has_metric(parts),
            len(parts) > 1 or frame.height > 1,
            time is not None,
            # A list of videos has dates too, of publication, but is not a series.
            time is not None and (time == frame.columns[0] or date_part(time) is not None),
        )

    fitting = [label for label, parts in candidates.items() if holds(parts, options.value)]
    if not fitting:
        columns = list(dict.fromkeys(name for parts in candidates.values() for name in parts[0].frame.columns))
        if absent := [name for name in options.value if name not in columns]:
            raise InputError(f"There is no column {absent[0]!r}. The columns are {_listed(columns, 40)}.")
        raise InputError(f"No one table holds {_listed(options.value)}. Name the columns of one table with `value=`.")
    best = max(fitting, key=rank)
    # A table with the same metrics and fewer labels has the true totals, where a breakdown may list only the top few.
    frame = candidates[best][0].frame
    for label in fitting:
        other = candidates[label][0].frame
        same = rank(label) == rank(best) and metric_columns(other) == metric_columns(frame)
        if same and set(other.columns) < set(frame.columns):
            return label
    return best


def _has_metric(parts: Parts) -> bool:
    return bool(metric_columns(parts[0].frame))


def _listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def _tidy(parts: Parts) -> pl.DataFrame:
    frames = [
        part.frame.filter(pl.repeat(True, part.frame.height, eager=True).scatter(part.extra, False))
        if len(part.extra)
        else part.frame
        for part in parts
    ]
    with _reading("the files as one table"):
        frame = frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed", rechunk=False)
    if frame.is_empty():
        raise InputError("The table has a header and totals but no data rows. Export it again.")
    if (time := parts[0].time) is None:
        return frame
    frame = frame.with_columns(dates_if_possible(frame[time]))
    return frame if frame[time].is_sorted() else frame.sort(pl.nth(frame.columns.index(time)), maintain_order=True)
