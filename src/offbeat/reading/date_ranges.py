"""Lists that Google Analytics exports for two ranges of dates, as one table with a column that names the range."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from offbeat.reading.cells import Hints, RawTable, with_columns
from offbeat.reading.choice import grouped_by
from offbeat.reading.dates.days import days_in
from offbeat.reading.names import distinct_names
from offbeat.reading.period_tags import is_change, oldest_first
from offbeat.reading.wide import is_numbers, is_time

RANGE = "Date range"
_GLANCE, _MOST_LABELS = 30, 6


def with_ranges(tables: Sequence[RawTable], hints: Hints) -> list[RawTable]:
    """The tables with such blocks joined, unless `table=` names one by its date, and with no rows of "% change"."""
    joined: dict[int, list[RawTable]] = {}
    for same in grouped_by(tables, lambda table: (table.file, table.member, *table.cells.columns)):
        if len(same) == 2 and not re.search(r"\d{4}", hints.table or "") and (both := _joined(same)):
            joined |= {id(same[0]): [both], id(same[1]): []}
    return [_without_changes(each, hints) for table in tables for each in joined.get(id(table), [table])]


def _joined(blocks: list[RawTable]) -> RawTable | None:
    first, days = blocks[0], [days_in(block.context) for block in blocks]
    ranges = [f"{min(own)} - {max(own)}" for own in days if own]
    if len(set(ranges)) < 2 or all(map(is_numbers, first.cells)) or any(map(is_time, first.cells, range(_MOST_LABELS))):
        return None
    name = distinct_names([*first.cells.columns, RANGE])[-1]
    parts = (block.cells.with_columns(pl.lit(own).alias(name)) for block, own in zip(blocks, ranges, strict=True))
    return replace(
        first,
        cells=pl.concat(parts, how="vertical_relaxed"),
        pieces=tuple(blocks),
        codes=(name,),
        problem=first.problem or blocks[1].problem,
    )


def _without_changes(table: RawTable, hints: Hints) -> RawTable:
    """Each thing has three rows: one for either range, and the change. Its name may stand only on the first."""
    texts = [column for column in table.cells[:, :_MOST_LABELS] if column.dtype in (pl.String, pl.Categorical)]
    for place, column in enumerate(texts):
        seen = set(column.head(_GLANCE).to_list()) - {None}
        changes = list(filter(is_change, seen)) if len(seen) == 3 else []
        if len(changes) == 1 and oldest_first(sorted(seen - {*changes}), hints.dayfirst):
            kept = (column != changes[0]).fill_null(False)
            labels = {each.name: each.forward_fill() for each in texts[:place] if 2 * each.null_count() > len(each)}
            cells, note = with_columns(table.cells, labels).filter(kept), f"Left out the rows of {changes[0]!r}."
            lines = None if table.lines is None else pl.Series(table.lines).filter(kept)
            return replace(table, cells=cells, lines=lines, codes=(column.name,), notes=(*table.notes, note))
    return table
