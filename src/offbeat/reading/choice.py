"""Which of a source's tables to take, and what to call the others."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from offbeat.errors import InputError
from offbeat.reading.cells import Hints, RawTable, is_text
from offbeat.reading.columns import Typed
from offbeat.reading.names import date_part, distinct_names, listing, metric_columns, no_column

Parts = list[Typed]
"""One table, which a folder may hold in several files."""


def choose(tables: list[Typed], wanted: str | None, hints: Hints, in_folder: bool) -> tuple[Parts, list[str]]:
    """The table to read, and notes that say which it is."""
    # A few lines with no header beside real tables are a title with its values, such as "Followers,5120".
    tables = [table for table in tables if table.frame.height > 5 or "column_1" not in table.frame] or tables
    if wanted is not None:
        tables = _matching(tables, wanted)
    groups = _grouped(tables) if in_folder else [[table] for table in tables]
    candidates = dict(zip(_labels([parts[0] for parts in groups]), groups, strict=True))
    taken = _best(candidates, hints)
    notes = [f"Read {len(candidates[taken]):,} files as one table."] if len(candidates[taken]) > 1 else []
    others = [label for label, parts in candidates.items() if label != taken and metric_columns(parts[0].frame)]
    if others:
        notes.append(f"Took the table {taken!r}. Pick another with `table=`: {listing(others, 12)}.")
    return candidates[taken], notes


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


def _grouped(tables: list[Typed]) -> list[Parts]:
    """Put together the files of a folder that have the same columns, give or take a metric added later."""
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
    nested = len(added) == wide.width - narrow.width and (not added or added <= set(metric_columns(wide)))
    return nested and earlier.source.member != later.source.member


def _best(candidates: dict[str, Parts], hints: Hints) -> str:
    """The first dated table that holds the columns named."""

    def holds(parts: Parts, names: Sequence[str | None]) -> bool:
        columns = {name.casefold() for part in parts for name in part.frame.columns}
        return all(name is None or name.casefold() in columns for name in names)

    def rank(label: str) -> tuple[bool, ...]:
        parts = candidates[label]
        frame, time = parts[0].frame, parts[0].time
        return (
            holds(parts, (hints.time, *hints.labels)),
            # A table that cannot be typed is still the one meant, and its problem is what the user needs to hear.
            bool(metric_columns(frame) or parts[0].problem),
            len(parts) > 1 or frame.height > 1,
            time is not None,
            # A list of videos has dates too, of publication, but is not a series.
            time is not None and (time == frame.columns[0] or date_part(time) is not None),
        )

    fitting = [label for label, parts in candidates.items() if holds(parts, hints.value)]
    if not fitting:
        columns = list(dict.fromkeys(name for parts in candidates.values() for name in parts[0].frame.columns))
        if absent := [name for name in hints.value if name not in columns]:
            raise no_column(absent[0], columns)
        raise InputError(f"No one table holds {listing(hints.value)}. Name the columns of one table with `value=`.")
    ranks = {label: rank(label) for label in fitting}
    first = max(fitting, key=ranks.__getitem__)
    # Of a breakdown and the same metric's plain series, the series is the whole: a breakdown may list only the top few.
    metrics = set(metric_columns(candidates[first][0].frame))
    plain = (
        label
        for label in fitting
        if ranks[label] == ranks[first]
        and not any(map(is_text, frame := candidates[label][0].frame))
        and metrics & set(metric_columns(frame))
    )
    return next(plain, first) if candidates[first][0].time else first
