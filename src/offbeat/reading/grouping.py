"""Sort the tables of many files into those that fit together, and name each group."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from offbeat.reading.cells import Typed
from offbeat.reading.choice import grouped_by
from offbeat.reading.dates.days import days_in
from offbeat.reading.names import distinct_names, metric_columns
from offbeat.reading.overlaps import Piece, Relation, pieces_of, relation, superseded
from offbeat.reading.sources import without_endings

Parts = list[Typed]
"""One table, which may be held in several files."""

_MONTH = (
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
_VARYING = (
    r"(?<!\d)(\d\d?[-._]\d\d?[-._])?20\d\d([-._T ]?\d\d)*(?!\d)|\d{10,}|\(\d+\)"
    rf"|(?<![a-z])({_MONTH}|copy|q[1-4]|w(eek)?[-_ ]?\d\d?)(?![a-z])"
)
"""What differs between the names of downloads of one export: dates, months and the marks of a copy."""
_PART_FILE = r"(?i)(?<![a-z])(part|chunk|shard)[-_. ]?\d|(?<!\d)0000\d\d"


def fitted_together(tables: Sequence[Typed], *, is_dated: bool) -> list[Parts]:
    """The groups of tables that are one, in the order given. Rows that two downloads share are left in only one."""
    order = {table.source.member: place for place, table in enumerate(tables)}
    alike = [_dated_by_name(group) if is_dated else group for group in _by_columns(tables)]
    groups = list(chain(*map(_by_rows, alike)))
    groups = [sorted(group, key=lambda table: order[table.source.member]) for group in groups]
    return sorted(groups, key=lambda group: order[group[0].source.member])


def short_names(groups: Sequence[Parts]) -> list[str]:
    """What tells the groups' files apart: "alder" and "birch" for monday/alder.zip and monday/birch.zip."""
    paths = [[without_endings(part.source.file).split("/") for part in group] for group in groups]
    everywhere = set.intersection(*(set(path) for path in chain(*paths)))
    names = []
    for group, own in zip(groups, paths, strict=True):
        steps = set.intersection(*map(set, own)) - everywhere or set(chain(*own)) - everywhere
        stems = ["/".join(step for step in path if step in steps) or group[0].source.file for path in own]
        shared = os.path.commonprefix(stems)  # noqa: RUF071 (by letter, not by folder)
        shared = shared if shared in stems else re.sub(r"[\W\d_]*[^\W_]*$", "", shared, count=1)
        names.append(shared or f"{stems[0]} and {len(stems) - 1:,} more")
    return distinct_names(
        [name if names.count(name) == 1 else group[0].source.file for name, group in zip(names, groups, strict=True)]
    )


def _stem(file: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(_VARYING, "", without_endings(file).lower()))


def _by_columns(tables: Sequence[Typed]) -> list[Parts]:
    """Tables with the same columns, give or take a metric that was added later."""
    groups: list[Parts] = []
    for same in grouped_by(tables, lambda table: (frozenset(table.frame.columns), table.time)):
        group = next((group for group in groups if _continues(group[-1], same[0])), None)
        if group is None:
            groups.append(same)
        else:
            group += same
    return groups


def _continues(earlier: Typed, later: Typed) -> bool:
    narrow, wide = sorted((earlier.frame, later.frame), key=lambda frame: frame.width)
    added = set(wide.columns) - set(narrow.columns)
    is_nested = len(added) == wide.width - narrow.width and added <= set(metric_columns(wide))
    return is_nested and earlier.time == later.time and bool(metric_columns(narrow))


def _dated_by_name(tables: Parts) -> Parts:
    """Daily files that have their date in their name alone get it as a column."""
    if len(tables) < 2 or tables[0].time or "date" in tables[0].frame:
        return tables
    days = [set(days_in(table.source.file)) for table in tables]
    families = grouped_by(zip(tables, days, strict=True), lambda pair: _stem(pair[0].source.file))
    # Different sites' exports may be named by the day of the download.
    if any(len(own) != 1 for own in days) or any(len({min(own) for _, own in family}) < 2 for family in families):
        return tables
    note = "Each file's rows were given the date in its name."
    return [
        replace(
            table,
            frame=table.frame.clone().insert_column(0, pl.repeat(day, table.frame.height, eager=True).alias("date")),
            time="date",
            notes=[note, *table.notes],
        )
        for table, [day] in zip(tables, days, strict=True)
    ]


def _by_rows(tables: Parts) -> list[Parts]:
    """Tables with the same columns, in groups within which no two files are rivals."""
    files = [table.source.file for table in tables]
    if len(tables) == 1 or all(table.source.is_part for table in tables):
        return [tables]
    # The parts that a job writes may repeat each other's keys, and there may be thousands of them.
    if all(re.search(_PART_FILE, file) for file in files) and _are_one_job(files):
        return [tables]
    pieces = pieces_of(tables, list(map(_stem, files)))
    related = _relations(pieces)
    rivals: dict[Piece, set[Piece]] = {piece: set() for piece in pieces}
    group_of = {piece: [piece] for piece in pieces}

    def join(members: Iterable[Piece]) -> None:
        whole = list(chain(*{id(group_of[piece]): group_of[piece] for piece in members}.values()))
        group_of.update(dict.fromkeys(whole, whole))

    for pair, kind in related.items():
        if kind is Relation.SAME:
            join(pair)
    for (one, other), kind in related.items():
        if kind is Relation.RIVAL and group_of[one] is not group_of[other]:
            rivals[one].add(other)
            rivals[other].add(one)
    # Files that merely do not clash are joined where names vouch for it, and then if nothing at all clashes.
    for family in grouped_by(pieces, lambda piece: piece.stem):
        reached = {member for piece in family for member in group_of[piece]}
        join(piece for piece in family if not any(rivals[member] & reached for member in group_of[piece]))
    if not any(rivals.values()):
        join(pieces)

    dropped: dict[Piece, np.ndarray] = {}
    for one, other in related:
        if group_of[one] is group_of[other]:
            older, newer = sorted((one, other), key=lambda piece: (piece.reach, -pieces.index(piece)))
            for piece, rows in zip((older, newer), superseded(older, newer), strict=True):
                dropped[piece] = rows | dropped.get(piece, False)
    groups = grouped_by(pieces, lambda piece: id(group_of[piece]))
    return [[_without(piece.typed, dropped.get(piece)) for piece in group] for group in groups]


def _are_one_job(files: Sequence[str]) -> bool:
    """Whether part files lie in one folder under one name, and none is the copy of another."""
    starts = {re.sub(r"\d", "", re.split(_PART_FILE, file)[0]) for file in files}
    return len(starts) == 1 and not any(re.search(r"(?i)\(\d+\)|copy", file) for file in files)


def _relations(pieces: Sequence[Piece]) -> dict[tuple[Piece, Piece], Relation]:
    """The pairs that share rows or clash. Only files whose times overlap are compared."""
    related: dict[tuple[Piece, Piece], Relation] = {}
    ordered = sorted(pieces, key=lambda piece: piece.span)
    for place, one in enumerate(ordered, 1):
        for other in ordered[place:]:
            if other.span[0] > one.span[1]:
                break
            if (kind := relation(one, other)) is not Relation.APART:
                related[one, other] = kind
    return related


def _without(table: Typed, dropped: np.ndarray | None) -> Typed:
    if dropped is None or not dropped.any():
        return table
    return replace(table.filtered(pl.Series(~dropped)), repeated=int(dropped.sum()))
