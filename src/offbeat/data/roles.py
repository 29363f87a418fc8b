"""From a typed table to a `Dataset`: which column is the time, which are metrics, which name series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from offbeat.data import bulk_export
from offbeat.data.axis import with_time
from offbeat.data.dataset import Dataset, result_names
from offbeat.data.describing import describe
from offbeat.data.frames import bare
from offbeat.data.keys import Repeats, find_codes, label_columns, with_keys
from offbeat.data.metrics import Metric
from offbeat.errors import InputError
from offbeat.notes import Routine
from offbeat.reading import Reading, listing, metric_columns, no_column
from offbeat.reading.period_tags import both_periods

ROWS = "rows"
"""The metric that counts the rows of a log of events."""
SERIES_ID = "unique_id"
"""The column that separates series in the tables of Nixtla's forecasting libraries."""


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named."""

    value: tuple[str, ...] = ()
    time: str | Literal[False] | None = None
    by: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    per: str | None = None
    counts_rows: bool = False
    distinct: str | None = None
    treat: Mapping[str, str] = field(default_factory=dict)

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns whose cells are names, even where they look like numbers."""
        return (*self.by, *self.segments, *filter(None, [self.distinct]))

    @property
    def numbers(self) -> tuple[str, ...]:
        """The columns that have to hold numbers, if the metrics are named."""
        return (*self.value, self.per) if self.value and self.per else self.value


def settle(reading: Reading, roles: Roles, repeats: Repeats) -> Dataset:
    """Give every column its role. `repeats` says what to make of a time that appears in several rows."""
    if reading.table.is_empty():
        raise InputError("The table is empty, so there is nothing to judge.")
    sums = bulk_export.position_sums(reading.table)
    roles = _as_spelled(roles, [*reading.table.columns, *([bulk_export.POSITION] if sums else [])])
    named = [*roles.value, *roles.by, *roles.segments, *filter(None, [roles.per, roles.time or None, roles.distinct])]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"Column {twice[0]!r} is named twice. Give each column one role.")
    if not roles.by and SERIES_ID in reading.table.columns and SERIES_ID not in named:
        roles, named = replace(roles, by=(SERIES_ID,)), [*named, SERIES_ID]

    table = with_time(reading, roles.time, named, is_series=repeats == "sum" or bool(roles.by + roles.segments))
    is_bulk = bulk_export.is_bulk_export(table)
    table = replace(table, by=roles.by, segments=roles.segments, is_events=reading.is_log or is_bulk)
    if sums and (not roles.value or bulk_export.POSITION in roles.value):
        table = bulk_export.with_position(table, sums)
    spare = [name for name in metric_columns(table.frame) if name not in named and name != table.time]
    codes = find_codes(table, spare, named, repeats) if len(spare) + len(roles.value) > (repeats != "sum") else []
    quantities = {*spare, *roles.value, roles.per} - {*codes}
    numeric = [name for name in table.frame.columns if name in quantities]
    names = roles.value or [name for name in numeric if name not in (roles.per, sums)]

    is_log = table.time and repeats != "by" and (reading.is_log or (repeats == "sum" and not names))
    if not roles.value and (roles.counts_rows or roles.distinct or is_log):
        return _counting(table, roles)
    table = _checked(table, names, roles)
    if not (table.is_events and table.time):
        naming = [name for name in label_columns(table, numeric) if name != roles.distinct]
        table = with_keys(table, naming, names, repeats)
    elif is_bulk and repeats != "by" and not roles.by + roles.segments:
        table = bulk_export.with_dimensions(table)
    if table.stacked is None and (unknown := [name for name in roles.treat if name not in table.frame.columns]):
        raise no_column(unknown[0], table.frame.columns)
    is_panel = bool(table.by or table.segments or not table.time)
    metrics = describe(
        table.frame, names, numeric, per=roles.per, treat=roles.treat, units=reading.units, is_panel=is_panel
    )
    return table.but(metrics=metrics + _distinct(roles))


def _as_spelled(roles: Roles, columns: Sequence[str]) -> Roles:
    """The roles with the table's own names of its columns."""

    def one(name: str | None) -> str | None:
        return None if name is None else _found(columns, [name])[0]

    spelled = {column.casefold(): column for column in columns}
    metrics = [column for name in roles.value for column in both_periods(columns, name) or [name]]
    return replace(
        roles,
        value=_found(columns, [ROWS] if roles.counts_rows and ROWS in spelled else metrics),
        by=_found(columns, roles.by),
        segments=_found(columns, roles.segments),
        per=one(roles.per),
        time=False if roles.time is False else one(roles.time),
        distinct=one(roles.distinct),
        treat={
            name if name in columns else spelled.get(name.casefold(), name): how for name, how in roles.treat.items()
        },
    )


def _found(columns: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """The columns that these names mean, forgiving letter case where that leaves no doubt."""
    found = []
    for name in names:
        alike = [name] if name in columns else [c for c in columns if c.casefold() == name.casefold()]
        if len(alike) != 1:
            raise no_column(name, columns)
        found += alike
    return tuple(found)


def _distinct(roles: Roles) -> tuple[Metric, ...]:
    return () if roles.distinct is None else (Metric(roles.distinct, counts_distinct=True),)


def _counting(table: Dataset, roles: Roles) -> Dataset:
    """A log of events, whose metric is the number of its rows or of the different values of one column."""
    if roles.per:
        raise InputError("`per=` divides a column by another. Name that column with `value=`.")
    if roles.distinct and not roles.counts_rows:
        return replace(table, metrics=_distinct(roles), is_events=True)
    (name,) = result_names([ROWS], table.frame.columns)
    ones = pl.repeat(1, table.frame.height, dtype=pl.Int8, eager=True)
    metrics = (Metric(name, counts_rows=True), *_distinct(roles))
    return table.having({name: ones}, metrics=metrics, is_events=True).noting(
        Routine("Each row counts as one event.", "each row as one event")
    )


def _checked(table: Dataset, names: Sequence[str], roles: Roles) -> Dataset:
    """Refuse metrics that cannot be judged, and note those that the user did not name."""
    frame = table.frame
    for name in [*names, *([roles.per] if roles.per else [])]:
        dtype = frame[name].dtype
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise InputError(
                f"Column {name!r} does not hold numbers; those that do are {listing(metric_columns(frame))}."
            )
    if not names and all(column.null_count() == frame.height for column in frame):
        raise InputError(f"There are no usable values: all {frame.height:,} are missing.")
    if not names:
        log = " If each row is one event, scan counts them with `every=`." if table.time else ""
        raise InputError(f"There is no numeric column to judge among {listing(frame.columns)}.{log}")
    if all(_is_blank(bare(frame[name])) for name in names):
        raise InputError(f"There are no usable values in {listing(names)}: all {frame.height:,} are missing.")
    if roles.value or frame.width == 1:
        return table
    return table.noting(Routine(f"The metric{'s are' if len(names) > 1 else ' is'} {listing(names, 12)}."))


def _is_blank(column: pl.Series) -> bool:
    return all(np.isnan(part.cast(pl.Float64).to_numpy()).all() for part in (column.head(9), column))
