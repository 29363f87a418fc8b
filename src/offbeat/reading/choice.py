"""Which table to take from each export, and what to call the others."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TypeVar

from offbeat.errors import InputError
from offbeat.reading.cells import Hints, RawTable, Typed, is_text
from offbeat.reading.names import (
    POSITION_SUMS,
    date_part,
    distinct_names,
    listing,
    metric_columns,
    no_column,
    time_unit,
)
from offbeat.reading.period_tags import both_periods
from offbeat.reading.sources import is_side_file

Item = TypeVar("Item")


def choose(tables: list[Typed], hints: Hints) -> tuple[list[Typed], dict[str, list[Typed]]]:
    """One table from each export, and the best table of those that give none, by the reason for it.

    An export is a file with all its sheets and tables, or an archive or folder that holds one report in several files.
    """
    exports, unused = _exports(tables), {}
    if hints.table is None:
        exports = [part for export in exports for part in _by_sheets(export, hints)]
    else:
        named = set(map(id, _matching(tables, hints.table)))
        picked = [[table for table in export if id(table) in named] for export in exports]
        lacking = [export for export, own in zip(exports, picked, strict=True) if not own]
        exports, unused[f"no table {hints.table!r}"] = list(filter(None, picked)), list(map(_named_whole, lacking))
    chosen = [_taken(export, hints) for export in exports]
    lacking_value = [table for table in chosen if not _holds(table, hints.value)]
    if len(lacking_value) == len(chosen):
        raise _lacking([table for export in exports for table in export], hints.value)
    unused[f"no column {listing(hints.value)}"] = lacking_value
    chosen = [table for table in chosen if _holds(table, hints.value)]
    usable = [table for table in chosen if is_usable(table)] or chosen
    used = set(map(id, usable))
    unused["no table of dates or numbers"] = [table for table in chosen if id(table) not in used]
    return usable, {why: files for why, files in unused.items() if files}


def grouped_by(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _exports(tables: list[Typed]) -> list[list[Typed]]:
    def container(table: Typed) -> tuple[str | None, str]:
        source = table.source
        return source.archive, str(PurePosixPath(source.file).parent) if source.archive is None else ""

    exports = []
    for held in grouped_by(tables, container):
        files = grouped_by(held, lambda table: table.source.file)
        exports += [held] if len(files) == 1 or _are_one_export(files) else files
    return exports


def _by_sheets(tables: list[Typed], hints: Hints) -> list[list[Typed]]:
    """Sheets with the same dated columns, as for each month or each client, are as good as separate files."""
    best = max(tables, key=lambda table: _rank(table, hints))

    def is_alike(table: Typed) -> bool:
        source, is_same = table.source, table.frame.columns == best.frame.columns
        return is_same and _is_series(table) and source.file == best.source.file and not source.is_hidden

    sheets = {table.source.member: table for table in reversed(tables) if is_alike(table)}
    if len(sheets) < 2 or not is_alike(best):
        return [tables]
    parts = [[replace(sheet, source=replace(sheet.source, file=name))] for name, sheet in reversed(sheets.items())]
    parts[0] += [table for table in tables if not is_alike(table)]
    return parts


def _are_one_export(files: list[list[Typed]]) -> bool:
    """Whether the files of an archive or folder show one site from several sides, as those of Search Console do."""
    main = [max(tables, key=lambda table: _rank(table, Hints())) for tables in files]
    dated = [table for table in main if _is_series(table)]
    if len({frozenset(table.frame.columns) for table in dated}) < len(dated) or any(t.source.is_part for t in main):
        return False
    if main[0].source.archive is not None:
        return bool(dated) or len({frozenset(table.frame.columns) for table in main}) > 1
    # In a folder, it takes one series, lists of the same metrics, and no other dated table but breakdowns of them.
    plain = [table for table in dated if not any(map(is_text, table.frame))] or dated
    if len(plain) != 1:
        return False
    metrics = set(metric_columns(plain[0].frame))
    related = [_is_series(table) for table in main if metrics & set(metric_columns(table.frame))]
    return related.count(True) == len(dated) and False in related


def _named_whole(tables: list[Typed]) -> Typed:
    """An export's best table, under the name of the whole export."""
    best = max(tables, key=lambda table: _rank(table, Hints()))
    source = best.source
    is_one_file = all(table.source.file == source.file for table in tables)
    name = source.file if is_one_file else source.archive or str(PurePosixPath(source.file).parent)
    return replace(best, source=replace(source, file=name))


def _taken(tables: list[Typed], hints: Hints) -> Typed:
    """An export's best table, with a note that says which it is."""
    # A few lines with no header beside real tables are a title with its values, such as "Followers,5120".
    tables = [table for table in tables if table.frame.height > 5 or "column_1" not in table.frame] or tables
    candidates = dict(zip(_labels(tables), tables, strict=True))
    label = _best(candidates, hints)
    taken = candidates.pop(label)
    others = [
        other
        for other, table in candidates.items()
        if metric_columns(table.frame) or table.source.file != taken.source.file
    ]
    notes = [f"Took the table {label!r}. Pick another with `table=`: {listing(others, 12)}."] if others else []
    return replace(taken, notes=notes + taken.notes)


def is_usable(table: Typed) -> bool:
    """Whether a table has dates or numbers, and is no read-me."""
    if is_side_file(table.source.file):
        return table.source.is_log or bool(
            table.frame.height > 1 and (table.time or table.frame.height > 5) and metric_columns(table.frame)
        )
    return bool(table.time or table.problem or table.source.problem or metric_columns(table.frame))


def _names(table: RawTable) -> list[str]:
    """What a table can be called: its file or sheet, its title or its header, and then less likely names."""
    above = [line.strip("#-=* ") for line in reversed(table.above)]
    # The lines over GA4's first table are the whole report's; they end in a rule and "Start date: ...".
    titles = [line for line in above[:3] if re.search(r"[^\W\d]", line) and ":" not in line]
    member = PurePosixPath(table.member)
    names = (table.member, *titles[:1], ",".join(table.cells.columns), member.name, member.stem, *above)
    return [" ".join(name.split()) for name in names if name.strip()]


def _labels(tables: list[Typed]) -> list[str]:
    """Each table's first name that no other has, or else its first with a number."""
    names = [_names(table.source)[:3] or ["table"] for table in tables]
    uses = Counter(name for own in names for name in set(own))
    return distinct_names([next((name for name in own if uses[name] == 1), own[0]) for own in names])


def _matching(tables: list[Typed], wanted: str) -> list[Typed]:
    """The tables that `table=` names exactly, or else in part."""
    labels, key = _labels(tables), " ".join(wanted.casefold().split())
    names = [
        [name.casefold() for name in (label, *_names(table.source))]
        for label, table in zip(labels, tables, strict=True)
    ]
    for fits in (lambda name: key == name, lambda name: key in name):
        if matches := [table for table, own in zip(tables, names, strict=True) if any(map(fits, own))]:
            return matches
    raise InputError(f"There is no table {wanted!r}. With `table=`, pick one of: {listing(labels)}.")


def _holds(table: Typed, names: Sequence[str | None]) -> bool:
    columns = {name.casefold() for name in table.frame.columns}
    columns |= {"position"} if columns & {*POSITION_SUMS} else set()
    return all(name is None or name.casefold() in columns or both_periods(table.frame.columns, name) for name in names)


def _lacking(tables: list[Typed], value: Sequence[str]) -> InputError:
    columns = list(dict.fromkeys(name for table in tables for name in table.frame.columns))
    if absent := [name for name in value if name not in columns]:
        return no_column(absent[0], columns)
    return InputError(f"No one table holds {listing(value)}. Name the columns of one table with `value=`.")


def _is_series(table: Typed) -> bool:
    """A list of videos has dates too, of publication, but is not a series."""
    return table.time is not None and (table.time == table.frame.columns[0] or date_part(table.time) is not None)


def _is_cohorts(table: Typed) -> bool:
    return any(name.endswith(" 0") and time_unit(name) for name in table.frame.columns[:4])


def _rank(table: Typed, hints: Hints) -> tuple[bool, ...]:
    return (
        _holds(table, hints.value),
        _holds(table, (hints.time, *hints.labels)),
        # A table that cannot be typed is still the one meant, and its problem is what the user needs to hear.
        bool(metric_columns(table.frame) or table.problem),
        table.frame.height > 1,
        not table.source.is_hidden,
        # GA4's retention table has dates too: one row for each cohort, and columns from "Week 0" on.
        table.time is not None and not _is_cohorts(table),
        _is_series(table) and not _is_cohorts(table),
    )


def _best(candidates: dict[str, Typed], hints: Hints) -> str:
    """The first dated table that holds the columns named."""
    ranks = {label: _rank(table, hints) for label, table in candidates.items()}
    first = max(ranks, key=ranks.__getitem__)
    # Of a breakdown and the same metric's plain series, the series is the whole: a breakdown may list only the top few.
    metrics = set(metric_columns(candidates[first].frame))
    plain = (
        label
        for label, table in candidates.items()
        if ranks[label] == ranks[first]
        and not any(map(is_text, table.frame))
        and metrics & set(metric_columns(table.frame))
    )
    return next(plain, first) if candidates[first].time else first
