"""What the stamp of a week or a month stands for: its first day or its last, and the whole period or a part."""

from dataclasses import replace

import numpy as np

from offbeat.data.clock import DAY, MONTH_SECONDS, SECOND, month_number, weekday
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.frames import spread_rows
from offbeat.data.groups import Integers
from offbeat.data.timeline import Timeline

WEEK = 7 * DAY
WHOLE = 0.955
"""A day that is an hour short, or a month that is a day short, is still judged, by what it does hold."""
_GLANCE, _NEIGHBOURS = 500, 6
_LATE_DAYS, _QUIET_DAY, _BUSY_DAY = 2, 0.45, 1.2
"""A part week may lack its last two days, and each of the others may hold this much of an average day."""
_COLLAPSE = ([1, 7], [0.15, 0.7])
"""A part of so many days has collapsed below this share of its due. A day or two may be a quiet weekend."""
_CHANCE = 4
"""It must also lie this many standard deviations of a count below that."""


def with_stamps(table: Dataset) -> Dataset:
    """The table, knowing whether its weeks or months are stamped with their last day."""
    if table.stamps_end or table.days is not None or table.now is None or not table.clock.is_dated:
        return table
    seen = np.unique(table.clock.ticks(spread_rows(table.frame.height, _GLANCE)))
    if len(seen) < 3 or np.diff(seen).min() < WEEK or (seen % DAY).any():
        return table
    ticks, period = np.unique(table.clock.ticks(slice(None)), return_inverse=True)
    if (month_number(ticks + DAY) > month_number(ticks)).all():
        return replace(table, stamps_end=True)
    amount = next((metric.per or metric.name for metric in table.metrics if metric.adds_up or metric.per), None)
    # No calendar ends its weeks on Monday.
    if amount is None or np.median(np.diff(ticks)) != WEEK or weekday(ticks[-1]) == 0:
        return table
    if not _are_week_ends(ticks, np.bincount(period, np.nan_to_num(table.numbers(amount))), table.now):
        return table
    note = "The dates were taken as the last days of their weeks, since the newest week cannot have begun on its date."
    return replace(table, stamps_end=True).noting(note)


def _are_week_ends(ticks: Integers, sums: Floats, now: int) -> bool:
    """Whether a week has data before its date, or the newest holds too much or too little to be under way."""
    today = now // DAY * DAY
    if today < ticks[-1] < today + WEEK and sums[-1]:
        return True
    past = sums[ticks < today]
    if len(past) < 3 or (usual := np.median(past[-1 - _NEIGHBOURS : -1]) / 7) <= 0:
        return False
    days = (today - ticks[len(past) - 1]) // DAY
    return bool(days < 7 and not _QUIET_DAY * max(days - _LATE_DAYS, 1) <= past[-1] / usual <= _BUSY_DAY * (days + 1))


def has_split_weeks(table: Dataset) -> bool:
    """Whether a week is cut in two rows at New Year, as in Google Analytics."""
    if (days := table.days) is None or np.fmax.reduce(days) != 7:
        return False
    ticks, is_short = table.clock.ticks(slice(None)), days < 7
    return bool(np.isin(ticks[is_short] + days[is_short].astype(np.int64) * DAY, ticks[is_short]).any())


def part_extents(
    table: Dataset, timeline: Timeline, days: Floats | None, amounts: Floats | None, extents: Floats | None
) -> Floats | None:
    """A block's `extents`, allowing for weeks and months that the export cuts short.

    Those get NaN, and so no verdict, unless their `amounts` have collapsed. `days` is how many each cell covers.
    """
    step = timeline.step
    if not step.is_long:
        return extents
    starts, stops = timeline.bounds()
    first, stop = starts.copy(), stops
    if timeline.rows.shape[1] > 1 and not table.stamps_end:
        stamps = timeline.clock.ticks(timeline.rows[:, :2]) // DAY * DAY
        is_late = (timeline.rows[:, :2] >= 0).all(axis=1) & (stamps[:, 1] == starts[:, 1])
        first[:, 0] = np.where(is_late, np.maximum(stamps[:, 0], starts[:, 0]), starts[:, 0])
    if table.covers:
        opening, closing = (timeline.clock.tick_of(day) for day in table.covers)
        first = np.where(opening < stops, np.maximum(first, opening), first)
        stop = np.where(closing >= starts, np.minimum(stops, closing + DAY), stops)
    covered = (stop - first).astype(float) if days is None else np.fmin(stop - first, days * DAY)
    is_short = timeline.inside & (covered < stops - starts)
    if not is_short.any():
        return extents
    is_part = is_short & (covered < WHOLE * (stops - starts))
    if extents is not None:
        return np.where(is_part, np.nan, extents)
    extents = covered / (step.size if step.size > 0 else MONTH_SECONDS * SECOND if step.size == -1 else stops - starts)
    if amounts is not None:
        lines, cells = np.nonzero(is_part)
        whole = np.pad(
            np.where(is_part, np.nan, amounts / extents), ((0, 0), (_NEIGHBOURS,) * 2), constant_values=np.nan
        )
        least = np.fmin.reduce(whole[lines[:, None], cells[:, None] + np.arange(2 * _NEIGHBOURS + 1)], axis=1)
        due = least * extents[lines, cells] * np.interp(covered[lines, cells] / DAY, *_COLLAPSE)
        is_part[lines, cells] = ~(amounts[lines, cells] < due - _CHANCE * np.sqrt(np.abs(due)))
    return np.where(is_part, np.nan, extents)
