"""What "now" is for a dataset, and which of its periods are not over."""

from datetime import date, timedelta

import numpy as np

from offbeat.data.clock import DAY, weekday
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.stamps import with_stamps
from offbeat.data.timeline import Mask, Timeline
from offbeat.errors import InputError


def as_of(dataset: Dataset, moment: date | None, delay: timedelta | None) -> Dataset:
    """The dataset as it stood at a moment, or else with the present as its `now`."""
    clock = dataset.clock
    if not clock.is_dated and (moment or delay):
        option = "as_of" if moment else "delay"
        raise InputError(f"`{option}=` needs dates, and the data has none. Name the date column with `time=`.")
    now = clock.tick_of(moment) if moment else clock.now() if dataset.now is None else dataset.now
    dataset = with_stamps(dataset.but(now=now, delay=(delay or timedelta()) // timedelta(microseconds=1)))
    if moment is None:
        return dataset
    earlier = clock.ticks(slice(None)) <= now
    if not earlier.any():
        raise InputError(f"The data starts after {clock.text(now)}. Choose a later date with `as_of=`.")
    return dataset if earlier.all() else dataset.part(np.flatnonzero(earlier))


def unfinished(dataset: Dataset, timeline: Timeline, values: Floats) -> Mask:
    """Periods that have not ended, or whose data has not settled since."""
    found = np.zeros(timeline.rows.shape, bool)
    if timeline.step.seconds is None or (now := dataset.now) is None:
        return found
    if (timeline.ticks(np.arange(len(timeline.series)), timeline.lengths) <= now - dataset.delay).all():
        return found
    starts, stops = timeline.bounds()
    # A stamp may come from a zone that is ahead. Values beyond that are no real traffic.
    is_invented = ((starts - (stops - starts) >= now) & (np.abs(values) > 0)).any(axis=1, keepdims=True)
    return (stops > now - dataset.delay) & ~is_invented & (starts[:, :1] < now)


def closed_weekend(timeline: Timeline, values: Floats) -> Mask:
    """The empty weekend of a history too short to hold another. It is more likely a closed office than an outage."""
    size = timeline.step.size
    is_short = timeline.lengths * size < 14 * DAY
    if not (timeline.step.seconds and 0 < size <= DAY and is_short.any()):
        return np.zeros((1, 1), bool)
    at_weekend = (weekday(timeline.bounds()[0]) >= 5) & ~np.isnan(values)
    count, is_empty = at_weekend.sum(axis=1), ~(at_weekend & (values != 0)).any(axis=1)
    return at_weekend & (is_short & is_empty & (count > 1) & (count * size <= 2 * DAY))[:, None]
