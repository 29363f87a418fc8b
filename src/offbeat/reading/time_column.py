"""Which column of a typed table is its time."""

import re

import numpy as np
import polars as pl

from offbeat.reading import names
from offbeat.reading.cells import Hints, Typed, is_text, quoted, sample, with_columns
from offbeat.reading.dates.numeric import from_parts, with_clock

_STEADY = 0.6
"""The times of a series keep a pace: at least this share of their steps is within `_SLACK` of the usual one."""
_SLACK = 0.15


def find_time(typed: Typed, hints: Hints) -> None:
    """Set the table's time, putting it together from several columns if need be."""
    frame, first = typed.frame, next(iter(typed.frame.columns), None)
    columns = {column.name: column for column in frame if column.name not in (*hints.labels, *hints.value)}
    dated = [
        column
        for name, column in columns.items()
        if column.dtype in (pl.Date, pl.Datetime) and hints.time in (None, name) and column.count()
        if 2 * column.count() >= len(column) or name in (hints.time, first) or names.date_part(name)
    ]
    if len(dated) > 1 and names.metric_columns(frame):
        # Not the day of the export, which is the same on every row, nor a day of publication beside a plain "Date".
        dated.sort(
            key=lambda column: (
                sample(column).drop_nulls().n_unique() < 2,
                not names.date_part(column.name),
                "(" in column.name,
            )
        )
    if dated:
        times = dated[0]
    elif (parts := from_parts(columns, typed.source.context)) and hints.time in (None, *parts[1]):
        parsed, used = parts
        times, typed.ends = parsed.values.alias(used[0]), parsed.ends
        if len(used) > 1:
            times = times.alias(hints.time or names.distinct_names([*frame.columns, "date"])[-1])
            typed.notes.append(f"Column {times.name!r} was put together from {names.listing(used)}.")
        typed.notes += filter(None, [parsed.note])
    else:
        for name, column in columns.items():
            is_period = names.date_part(name) in ("date", "day", "week", "month")
            if is_period and is_text(column) and re.search(r"\d", str(column.last())):
                typed.notes.append(f"Column {name!r} was kept as text: {quoted(column.last())} is not a whole date.")
        return
    if times.has_nulls() and times.name in frame:
        typed.is_list = hints.time is None and _is_list(frame, times)
        times = times if typed.is_list else _filled_down(times, typed)
    if clocked := with_clock(times, columns):
        times = clocked[0].alias(times.name)
        typed.notes.append(f"The time of day in {clocked[1]!r} was added to {times.name!r}.")
    typed.frame, typed.time = with_columns(frame, {times.name: times}), times.name


def _is_list(frame: pl.DataFrame, times: pl.Series) -> bool:
    """Whether the rows are things that may have a date, such as keywords, as opposed to the periods of a series."""
    steps = np.diff(times.drop_nulls().unique().sort().to_physical().to_numpy())
    if len(steps) < 2 or not names.metric_columns(frame):
        return False
    is_steady = np.mean(np.abs(steps - np.median(steps)) <= _SLACK * np.median(steps)) >= _STEADY
    is_named = times.name == frame.columns[0] or names.date_part(times.name) is not None
    is_ordered = any(times.drop_nulls().is_sorted(descending=way) for way in (False, True))
    if is_named and is_steady and is_ordered and len(steps) + 1 == times.count():
        return False
    labels = (column.drop_nulls() for column in frame if is_text(column))
    names_each_row = any(len(label) > times.count() and label.n_unique() == len(label) for label in labels)
    return names_each_row or not (is_named or is_steady)


def _filled_down(times: pl.Series, typed: Typed) -> pl.Series:
    """A pivot table writes each date once, beside the first of its labels."""
    labels = [column.is_not_null() for column in typed.frame if is_text(column)]
    if not labels or times.is_null()[0] or not names.metric_columns(typed.frame):
        return times
    below = typed.source.cells[times.name].is_null() & pl.select(pl.any_horizontal(labels)).to_series()
    # Totals with labels and no date stand together at the end; these follow most of the dates.
    if 2 * (times.is_not_null() & below.shift(-1)).sum() <= times.count() or times.count() < 2:
        return times
    typed.notes.append(f"Empty cells of {times.name!r} were given the date above them.")
    return times.forward_fill().zip_with(below, times)
