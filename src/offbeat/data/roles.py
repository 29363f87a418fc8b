"""From a typed table to a `Dataset`: which column is the time, which are metrics, which name series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from offbeat.data.axis import with_time
from offbeat.data.dataset import Dataset
from offbeat.data.frames import bare, pick
from offbeat.data.metrics import Metric, describe
from offbeat.errors import InputError
from offbeat.reading import Reading, listing, metric_columns, no_column

ROWS = "rows"
"""The metric that counts the rows of a log of events."""
SERIES_ID = "unique_id"
"""The column that separates series in the tables of Nixtla's forecasting libraries."""


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named."""

    value: tuple[str, ...] = ()
    time: str | None = None
    by: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    per: str | None = None
    counts_rows: bool = False

    @property
    def numbers(self) -> tuple[str, ...]:
        """The columns that have to hold numbers, if the metrics are named."""
        return (*self.value, self.per) if self.value and self.per else self.value


def settle(reading: Reading, roles: Roles, repeats: Literal["by", "segments", "sum"]) -> Dataset:
    """Give every column its role. `repeats` says what to make of a time that appears in several rows."""
    frame = reading.table
    if frame.is_empty():
        raise InputError("The table is empty, so there is nothing to judge.")
    values = (ROWS,) if roles.counts_rows and ROWS in frame.columns else roles.value
    given = values, roles.by, roles.segments, [roles.per], [roles.time]
    values, by, segments, pers, times = (_found(frame, [name for name in names if name is not None]) for names in given)
    named = [*values, *by, *segments, *pers, *times]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"Column {twice[0]!r} is named twice. Give each column one role.")
    if not by and SERIES_ID in frame.columns and SERIES_ID not in named:
        by, named = (SERIES_ID,), [*named, SERIES_ID]

    found = with_time(reading, times[0] if times else None, named, is_series=repeats == "sum" or bool(by + segments))
    found = replace(found, by=by, segments=segments)
    has_numbers = any(name not in named and name != found.time for name in metric_columns(found.frame))
    is_counted = repeats == "sum" and found.time and not values and (roles.counts_rows or not has_numbers)
    found = _counting_rows(found) if is_counted else _with_metrics(found, values, pers[0] if pers else None)
    return _with_keys(found, repeats)


def _found(frame: pl.DataFrame, names: Sequence[str]) -> tuple[str, ...]:
    """The columns that these names mean, forgiving letter case where that leaves no doubt."""
    found = []
    for name in names:
        alike = [name] if name in frame.columns else [c for c in frame.columns if c.casefold() == name.casefold()]
        if len(alike) != 1:
            raise no_column(name, frame.columns)
        found += alike
    return tuple(found)


def _counting_rows(table: Dataset) -> Dataset:
    name = ROWS + "_" * (ROWS in table.frame.columns)
    frame = table.frame.hstack([pl.repeat(1, table.frame.height, dtype=pl.Int8, eager=True).alias(name)])
    notes = (*table.notes, "Each row counts as one event.")
    return replace(table, frame=frame, metrics=(Metric(name, counts_rows=True),), notes=notes)


def _with_metrics(table: Dataset, names: Sequence[str], per: str | None) -> Dataset:
    frame, notes = table.frame, list(table.notes)
    for name in [*names, *([per] if per else [])]:
        dtype = frame[name].dtype
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise InputError(
                f"Column {name!r} does not hold numbers; those that do are {listing(metric_columns(frame))}."
            )
    numeric = [name for name in metric_columns(frame) if name not in (table.time, *table.by, *table.segments)]
    if not names:
        names = [name for name in numeric if name != per]
        if not names and all(column.null_count() == frame.height for column in frame):
            raise InputError(f"There are no usable values: all {frame.height:,} are missing.")
        if not names:
            log = " If each row is one event, scan counts them with `every=`." if table.time else ""
            raise InputError(f"There is no numeric column to judge among {listing(frame.columns)}.{log}")
        if frame.width > 1:
            notes.append(f"The metric{'s are' if len(names) > 1 else ' is'} {listing(names, 12)}.")
    if all(_is_blank(bare(frame[name])) for name in names):
        raise InputError(f"There are no usable values in {listing(names)}: all {frame.height:,} are missing.")
    return replace(table, metrics=tuple(describe(frame, names, numeric, per)), notes=tuple(notes))


def _is_blank(column: pl.Series) -> bool:
    return all(part.cast(pl.Float64).fill_nan(None).null_count() == len(part) for part in (column.head(9), column))


def _with_keys(table: Dataset, repeats: str) -> Dataset:
    frame, numeric = table.frame, metric_columns(table.frame)
    used = {table.time, *table.by, *table.segments, *(name for m in table.metrics for name in (m.name, m.per))}
    naming = [
        column.name
        for column in frame
        if column.name not in used
        and column.name not in numeric
        and not (column.dtype.is_temporal() or column.dtype.is_nested() or column.dtype.is_float())
        and column.dtype not in (pl.Object, pl.Binary, pl.Null)
    ]
    if table.time is None:
        return replace(table, labels=tuple(naming))
    if table.by or table.segments or not naming:
        return table
    times = _distinct(frame, [table.time])
    # In a log, times collide now and then by chance. In a table of several series, most of them repeat.
    if times == frame.height or (repeats == "sum" and times > frame.height / 1.2):
        return table
    # Text is tried before ids and date parts, and a column that the others make needless is left out.
    keys = sorted(naming, key=lambda name: frame[name].dtype.is_numeric())
    most = _distinct(frame, [table.time, *keys])
    for name in reversed(keys):
        if _distinct(frame, [table.time, *(key for key in keys if key != name)]) == most:
            keys = [key for key in keys if key != name]
    # Labels that hardly ever recur name single events, not series.
    is_ambiguous = most < 0.999 * frame.height
    if not keys or 2 * _distinct(frame, keys) > frame.height or (repeats == "sum" and is_ambiguous):
        return table
    # As separate series, the rows that these keys do not tell apart are refused by name and not summed.
    if repeats == "by" or is_ambiguous or any(_overlaps(bare(frame[key])) for key in keys):
        note = f"Times repeat, so each {' and '.join(map(repr, keys))} is a series of its own."
        return replace(table, by=tuple(keys), notes=(*table.notes, note))
    note = f"Times repeat, so the values of {listing(keys)} are segments of one total. To judge each alone, use `by=`."
    return replace(table, segments=tuple(keys), notes=(*table.notes, note))


def _overlaps(labels: pl.Series) -> bool:
    """Whether a label such as "All Users" or "% change" shows that the others are no parts of one total."""
    return (
        labels.unique()
        .cast(pl.String)
        .str.contains(r"(?i)^(all( (users|sessions|visits|traffic))?|total|% ?change)$")
        .any()
    )


def _distinct(frame: pl.DataFrame, names: Sequence[str]) -> int:
    return pick(frame, names).hash_rows().n_unique()
