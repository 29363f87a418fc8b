"""Which column is the time, if any is."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from offbeat.data.dataset import Dataset
from offbeat.data.frames import bare
from offbeat.errors import InputError
from offbeat.notes import Routine
from offbeat.reading import Reading, metric_columns

_COUNTER = re.compile(
    r"(nth[ _])?(t|time|step|period|minute|hour|day|week|month|quarter|year)([ _]?(index|number|no))?"
)
LONGEST_LIST = 100_000
"""A longer table is taken for a series or several without a look at whether each row has a name of its own."""


def with_time(reading: Reading, time: str | Literal[False] | None, taken: Sequence[str], is_series: bool) -> Dataset:
    """A table that has its time, and only the rows that have one.

    `taken` are the columns with another role, and `is_series` says that other options leave no doubt that it has one.
    """
    frame, notes = reading.table, list(reading.notes)
    if time is None:
        time = (reading.time if reading.time not in taken else None) or _counter(frame, taken)
        if time and not is_series and (name := _names_each_row(frame, time)):
            notes.append(f"Each row is one {name!r}, so {time!r} is not taken as the time. To use it, pass `time=`.")
            time = None
        elif time:
            notes.append(Routine(f"Column {time!r} is the time.", f"time {time!r}"))
    found = Dataset(frame, (), time or None, notes=tuple(notes), name=reading.name, covers=reading.covers)
    if not time:
        return found
    if time == reading.time and reading.stamps_end:
        found = replace(found, stamps_end=True)
    elif time == reading.time and reading.ends is not None:
        found = replace(found, days=(reading.ends - bare(frame[time])).dt.total_days().cast(pl.Float64).to_numpy() + 1)
    column = bare(frame[time])
    if column.dtype.is_float() and (column.fill_nan(None) % 1 == 0).all():
        column = column.cast(pl.Int64, strict=False)
        found = replace(found, frame=pl.DataFrame(frame.to_dict() | {time: column}))
    if not (column.dtype.is_integer() or column.dtype in (pl.Date, pl.Datetime)):
        raise InputError(f"Column {time!r} holds neither dates nor whole numbers. Name another with `time=`.")
    if not column.has_nulls():
        return found
    kept = column.is_not_null().arg_true().to_numpy()
    if not len(kept):
        raise InputError(f"Column {time!r} is empty. Name another with `time=`.")
    note = f"Rows with no {time!r} were left out: {column.null_count():,} of {frame.height:,}."
    return replace(found.part(kept), whole=frame, notes=(*notes, note))


def _counter(frame: pl.DataFrame, taken: Sequence[str]) -> str | None:
    """A column that counts periods: one named so, or a first column that runs 1, 2, 3 beside other numbers."""
    numeric = [column for column in frame if column.dtype.is_numeric()]
    for column in numeric if len(numeric) > 1 else []:
        named = _COUNTER.fullmatch(column.name.strip().lower())
        first = column.name == frame.columns[0] and len(numeric) == frame.width and column.name in metric_columns(frame)
        if column.name in taken or not column.dtype.is_integer() or not (named or first):
            continue
        values = bare(column).drop_nulls()
        distinct = values.unique().sort().cast(pl.Float64).to_numpy()
        count, reach = len(distinct), np.ptp(distinct) + 1 if len(distinct) else 0
        if (
            count > 2
            and (2 * count >= reach if named else count == reach == frame.height)
            and not _wraps(values, count)
        ):
            return column.name
    return None


def _wraps(counter: pl.Series, distinct: int) -> bool:
    """Whether a counter starts again part way, as weeks do at New Year. Sorting by it would shuffle the years."""
    if distinct < len(counter):
        return False
    steps = counter.cast(pl.Float64).diff()
    return bool((steps < 0).any() and (steps == 1).sum() > 0.8 * distinct)


def _names_each_row(frame: pl.DataFrame, time: str) -> str | None:
    """The text column of a list of things, such as pages with their days of publication, which keep no steady pace."""
    if not 9 < frame.height <= LONGEST_LIST:
        return None
    texts = {c.name: bare(c) for c in frame if c.dtype in (pl.String, pl.Categorical)}
    name = next((name for name, text in texts.items() if text.is_unique().all()), None)
    if name is None or not metric_columns(frame):
        return None
    return None if is_steady(bare(frame[time]).drop_nulls().sort().to_physical().to_numpy()) else name


def is_steady(times: np.ndarray) -> bool:
    """Whether most of these sorted times follow each other at one pace."""
    apart = np.diff(times)
    usual = np.median(apart) if len(apart) else 0
    return bool(usual > 0 and (np.abs(apart - usual) <= 0.15 * usual).mean() > 0.6)
