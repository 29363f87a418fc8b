"""What the calendar says about a grid's periods: which are not over, which hold an event, and how long each is."""

from dataclasses import replace

import numpy as np

from offbeat.data.calendar import Calendar
from offbeat.data.clock import DAY, SECOND, weekday
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.groups import Integers
from offbeat.data.timeline import MONTH_SECONDS, Mask, Timeline
from offbeat.model import Detection

FEWEST_STRETCHED = 50
"""Below this count, chance moves a period's total by more than its length does."""


def unfinished(table: Dataset, grid: Timeline, values: Floats, now: int) -> Mask:
    """Periods that have not ended, and a first or last one that the export cuts short."""
    found = np.zeros(grid.rows.shape, bool)
    if grid.step.seconds is None:
        return found
    lines, last = np.arange(len(grid.series)), grid.lengths - 1
    start, stop = grid.ticks(lines, last), grid.ticks(lines, last + 1)
    if (stop > now).any():
        starts, stops = grid.bounds()
        # A stamp may be its period's end, or come from a zone that is ahead. Values beyond that are no real traffic.
        is_invented = ((starts - (stops - starts) >= now) & (np.abs(values) > 0)).any(axis=1, keepdims=True)
        found = (stops > now) & ~is_invented & (starts[:, :1] < now)
    if grid.step.size > DAY:
        found[:, 0] |= (grid.rows[:, 0] >= 0) & (grid.clock.ticks(grid.rows[:, 0]) >= grid.origins + DAY)
    if table.covers:
        opening, closing = (grid.clock.tick_of(day) for day in table.covers)
        found[:, 0] |= (grid.origins < opening) & (opening < grid.ticks(lines, np.ones_like(last)))
        found[lines, last] |= (start < closing + DAY) & (closing + DAY < stop)
    return found


def closed_weekend(grid: Timeline, values: Floats) -> Mask:
    """The empty weekend of a history too short to hold another. It is more likely a closed office than an outage."""
    size = grid.step.size
    is_short = grid.lengths * size < 14 * DAY
    if not (grid.step.seconds and 0 < size <= DAY and is_short.any()):
        return np.zeros((1, 1), bool)
    at_weekend = (weekday(grid.bounds()[0]) >= 5) & ~np.isnan(values)
    count, is_empty = at_weekend.sum(axis=1), ~(at_weekend & (values != 0)).any(axis=1)
    return at_weekend & (is_short & is_empty & (count > 1) & (count * size <= 2 * DAY))[:, None]


def known_events(grid: Timeline, calendar: Calendar) -> Integers | None:
    """The event in each period, or -1."""
    if not calendar.names:
        return None
    # Series mostly share their dates, so look up each distinct line once.
    distinct = grid.origins if grid.step.size else grid.series
    _, firsts, copies = np.unique(distinct, return_index=True, return_inverse=True)
    events = calendar.during(*grid.bounds(firsts))[copies]
    # Nearly every month has a holiday, so there they are part of the normal.
    return np.where(events < calendar.own, events, -1) if grid.step.size < 0 else events


def stretches(grid: Timeline, values: Floats, held_out: Mask | None, extents: Floats | None) -> Floats | None:
    """How much more than usual each period holds, by its `extents` if it was summed here, or else as a month.

    That counts only for the series whose baseline values it makes smoother: totals, but not levels.
    """
    if extents is None and grid.step.size == -1:
        starts, stops = grid.bounds()
        extents = (stops - starts) / (MONTH_SECONDS * SECOND)
    if extents is None or not (np.abs(extents - 1) > 0).any():
        return None
    learnt = np.isfinite(values) if held_out is None else np.isfinite(values) & ~held_out
    extents, known = np.nan_to_num(extents, nan=1), np.where(learnt, values, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        plain, even = (np.nansum(np.abs(np.diff(v, axis=1)), axis=1) for v in (known, known / extents))
    is_large = (np.abs(known) >= FEWEST_STRETCHED).sum(axis=1) > (np.abs(known) < FEWEST_STRETCHED).sum(axis=1)
    return np.where((is_large & (even < plain))[:, None], extents, 1.0)


def stretched(fit: Detection, values: Floats, stretch: Floats) -> Detection:
    """A detection on `values / stretch`, back in the units of `values`."""
    found, cells = fit.incidents, np.arange(values.shape[1])
    within = (found.start[:, None] <= cells) & (cells <= found.end[:, None]) & ~np.isnan(values[found.series])
    mean = (stretch[found.series] * within).sum(axis=1) / within.sum(axis=1)
    found = replace(found, actual=np.where(within, values[found.series], 0).sum(axis=1), expected=found.expected * mean)
    scaled = {name: getattr(fit, name) * stretch for name in ("expected", "lower", "upper")}
    return replace(fit, incidents=found, season=scaled["expected"] - fit.trend, **scaled)
