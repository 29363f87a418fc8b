"""From whatever the user passed to datasets, by way of the reader."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any, TypeVar

import polars as pl

from offbeat.data.dataset import Dataset
from offbeat.data.frames import is_pandas, to_polars, ungrouped
from offbeat.data.keys import Repeats
from offbeat.data.present import as_of
from offbeat.data.resampling import period_for, summed
from offbeat.data.roles import ROWS, Roles, settle
from offbeat.data.running import as_increments
from offbeat.data.segments import with_plain_means
from offbeat.data.strays import without_strays
from offbeat.data.subtotals import without_subtotals
from offbeat.data.top_rows import with_cutoffs
from offbeat.data.unstacking import unstacked
from offbeat.errors import InputError
from offbeat.notes import Routine
from offbeat.reading import Reading, is_source, listing, read_apart, read_file, type_frame
from offbeat.reading.cells import Part
from offbeat.verbs.apart import Sources
from offbeat.verbs.options import CheckOptions, Options, ReadOptions, TableOptions

Found = TypeVar("Found")


def reading(data: Any, options: ReadOptions) -> Reading:
    """The typed table in a source or a frame. Separate tables come one under another."""
    if is_source(data, options.sql):
        return read_file(data, value=options.value, **_on_cells(options), **_on_files(options))
    return type_frame(to_polars(data), value=options.value, **_on_cells(options))


def judged_apart(
    data: Any, options: TableOptions, judge: Callable[[Dataset], Found], part: Part | None = None
) -> tuple[list[Found], Sources]:
    """What `judge` finds in each separate table of the data. One that it refuses does not cost the user the others."""
    data, groups = ungrouped(data)
    roles = _roles(options, groups)
    hints = {"value": roles.numbers, "time": roles.time, "labels": roles.labels, **_on_cells(options)}
    if not is_source(data, options.sql):
        given = to_polars(data)
        dataset = _settled(type_frame(given, **hints), roles, options)
        # A plain sequence has no types of its own to keep.
        is_table = given.width > 1 or not isinstance(data, list | tuple)
        pandas, is_column = data.copy(deep=False) if is_pandas(data) else None, isinstance(data, pl.Series)
        return [judge(dataset.but(given=given if is_table else None, pandas=pandas, is_column=is_column))], Sources()
    name, readings, refused, notes = read_apart(data, compact=True, part=part, **hints, **_on_files(options))
    found: list[Found] = []
    while readings:  # The text of each file is let go before the file is judged.
        own = readings[0].name
        try:
            found.append(judge(_settled(readings.pop(0), roles, options)))
        except InputError as error:
            if not (found or readings or refused):
                raise
            refused[own] = str(error)
    if not found:
        first, reason = next(iter(refused.items()))
        raise InputError(f"None of the {len(refused):,} sources can be judged. In {first!r}: {reason}")
    return found, Sources(name, refused, tuple(notes), is_several=len(found) + len(refused) > 1)


def load(data: Any, options: TableOptions, part: Part | None = None) -> Dataset:
    """Read data that has to be one table, or a `part` of it, and settle the role of each column."""
    datasets, sources = judged_apart(data, options, lambda dataset: dataset, part)
    if sources.is_several:
        names = listing([*(dataset.name for dataset in datasets), *sources.refused], 6)
        raise InputError(f"The files are separate sources ({names}), and this takes one at a time. Name one of them.")
    return datasets[0].but(notes=(*sources.notes, *datasets[0].notes))


def _on_cells(options: ReadOptions) -> dict[str, Any]:
    today = datetime.now(getattr(options, "timezone", None)).date()
    return {"dayfirst": options.dayfirst, "decimal": options.decimal, "today": today}


def _on_files(options: ReadOptions) -> dict[str, Any]:
    return {"table": options.table, "sql": options.sql, "encoding": options.encoding}


def _roles(options: TableOptions, groups: tuple[str, ...]) -> Roles:
    roles = Roles(options.value, options.time, groups + options.by)
    if not isinstance(options, Options):
        return roles
    roles = replace(roles, segments=options.segments, per=options.per, distinct=options.distinct)
    counts_rows = options.value == (ROWS,)
    return replace(roles, value=() if counts_rows else roles.value, counts_rows=counts_rows, treat=dict(options.treat))


def _settled(found: Reading, roles: Roles, options: TableOptions) -> Dataset:
    if not isinstance(options, Options):
        return settle(found, roles, "by")
    repeats: Repeats = "sum" if options.every or options.distinct else "segments"
    dataset = settle(found, roles, repeats)
    used = {dataset.time, *(name for metric in dataset.metrics for name in (metric.name, metric.top, metric.per))}
    written = {
        name: text for name in found.table.columns if name not in used and (text := found.written(name)) is not None
    }
    zone = options.timezone if isinstance(options.timezone, tzinfo) else _written_zone(found, dataset.time)
    return replace(dataset, timezone=zone, written=written)


def _written_zone(found: Reading, time: str | None) -> tzinfo | None:
    """Midnights with an offset from UTC are read as dates, but their offset still says when a day ends."""
    if time and found.table.schema.get(time) == pl.Date and (text := found.written(time)) is not None:
        with suppress(ValueError, TypeError):
            return datetime.fromisoformat(text[-1]).tzinfo
    return None


def in_periods(dataset: Dataset, options: Options) -> Dataset:
    """The dataset as the model takes it: up to the present, with each value once and one row for each period."""
    if dataset.segments and dataset.time is None:
        raise InputError("Segments are followed over time, and the data has none. Name the date column with `time=`.")
    treat, moment, delay = dict(options.treat), options.as_of, options.delay
    assert not isinstance(moment, str) and not isinstance(delay, str | float)
    dataset = as_of(without_strays(unstacked(dataset, treat)), moment, delay)
    every = period_for(dataset, options.every)
    if dataset.time and (dataset.segments or every) and not dataset.is_events:
        dataset = without_subtotals(dataset)
    dataset = with_cutoffs(as_increments(dataset, treat))
    return summed(with_plain_means(dataset.noting(*_on_weights(dataset))), every, isinstance(options, CheckOptions))


def _on_weights(dataset: Dataset) -> list[str]:
    rates = (
        Routine(f"{m.title!r} is judged as a rate, given how large {m.per!r} is.", f"{m.name} per {m.per}")
        for m in dataset.metrics
        if m.top
    )
    means = (
        Routine(f"{m.name!r} is an average, weighted by {m.per!r}.", f"{m.name} weighted by {m.per}")
        for m in dataset.metrics
        if m.per and not m.top
    )
    return [*rates, *means]


def require_two_seasons(longest: int, period: int | None) -> None:
    if period and longest < 2 * period:
        raise InputError(
            f"{longest} values do not cover two periods of {period}. Leave out `period=`, or use a method that needs "
            "no seasons, as compare does."
        )
