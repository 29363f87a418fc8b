"""What "now" is for a dataset, and which of its periods are not over."""

from dataclasses import replace
from typing import Any

import numpy as np

from offbeat.data.clock import DAY, weekday
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.timeline import Mask, Timeline
from offbeat.errors import InputError


def as_of(dataset: Dataset, moment: Any) -> Dataset:
    """The dataset as it stood at a moment, or else with the present as its `now`."""
    clock = dataset.clock
    if moment is None:
        return dataset if dataset.now is not None else dataset.but(now=clock.now())
    if not clock.is_dated:
        raise InputError("`as_of=` needs dates, and the data has none. Name the date column with `time=`.")
    now = clock.tick_of(moment)
    earlier = clock.ticks(slice(None)) <= now
    if not earlier.any():
        raise InputError(f"The data starts after {clock.text(now)}. Choose a later date with `as_of=`.")
    return replace(dataset if earlier.all() else dataset.part(np.flatnonzero(earlier)), now=now)


def unfinished(dataset: Dataset, timeline: Timeline, values: Floats) -> Mask:
    """Periods that have not ended, and a first or last one that the export cuts short."""
    found = np.zeros(timeline.rows.shape, bool)
    if timeline.step.seconds is None or (now := dataset.now) is None:
        return found
    lines, last = np.arange(len(timeline.series)), timeline.lengths - 1
    start, stop = timeline.ticks(lines, last), timeline.ticks(lines, last + 1)
    if (stop > now).any():
        starts, stops = timeline.bounds()
        # A stamp may be its period's end, or come from a zone that is ahead. Values beyond that are no real traffic.
        is_invented = ((starts - (stops - starts) >= now) & (np.abs(values) > 0)).any(axis=1, keepdims=True)
        found = (stops > now) & ~is_invented & (starts[:, :1] < now)
    if timeline.step.size > DAY:
        found[:, 0] |= (timeline.rows[:, 0] >= 0) & (
            timeline.clock.ticks(timeline.rows[:, 0]) >= timeline.origins + DAY
        )
    if dataset.covers:
        opening, closing = (timeline.clock.tick_of(day) for day in dataset.covers)
        found[:, 0] |= (timeline.origins < opening) & (opening < timeline.ticks(lines, np.ones_like(last)))
        found[lines, last] |= (start < closing + DAY) & (closing + DAY < stop)
    return found


def closed_weekend(timeline: Timeline, values: Floats) -> Mask:
    """The empty weekend of a history too short to hold another. It is more likely a closed office than an outage."""
    size = timeline.step.size
    is_short = timeline.lengths * size < 14 * DAY
    if not (timeline.step.seconds and 0 < size <= DAY and is_short.any()):
        return np.zeros((1, 1), bool)
    at_weekend = (weekday(timeline.bounds()[0]) >= 5) & ~np.isnan(values)
    count, is_empty = at_weekend.sum(axis=1), ~(at_weekend & (values != 0)).any(axis=1)
    return at_weekend & (is_short & is_empty & (count > 1) & (count * size <= 2 * DAY))[:, None]
