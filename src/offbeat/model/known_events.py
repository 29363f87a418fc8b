"""Which known event, if any, accounts for an incident."""

import numpy as np

from offbeat.data.calendar import Calendar
from offbeat.methods.arrays import Flags, Floats, Integers
from offbeat.model.fitted import FittedModel
from offbeat.model.incidents import DROP, MISSING, OUTAGE, SHIFT_DOWN, SHIFT_UP

EVENT_REACH = 3
"""A shift that starts within this many periods of the user's own event is put down to it."""


def accounting_events(model: FittedModel, calendar: Calendar) -> Integers:
    """For each incident, the event that covers at least half of its judged periods and can have caused it, or -1."""
    found, block, timeline = model.incidents, model.block, model.block.timeline
    events = np.full(len(found.start), -1)
    if block.events is None:
        return events
    place = np.nonzero((model.incident >= 0) & block.judge)
    number, during = model.incident[place], block.events[place]

    def add(terms: Floats | Flags) -> Floats:
        return np.bincount(number, terms, len(events)).astype(float)

    events[number[during >= 0][::-1]] = during[during >= 0][::-1]
    events[add(during >= 0) < add(during < 0)] = -1
    # An event can take away no more than the time that it lasts: one holiday is no reason to lose most of a week.
    covered = calendar.covers(during, timeline.ticks(*place), timeline.ticks(place[0], place[1] + 1))
    least = add(np.nan_to_num(model.lower[place]) * (1 - covered))
    events[np.isin(found.kind, (DROP, OUTAGE)) & (add(np.nan_to_num(block.values[place])) < least) & (least > 0)] = -1

    shifts = np.isin(found.kind, (SHIFT_UP, SHIFT_DOWN))
    near = np.clip(found.start[shifts, None] + np.arange(-EVENT_REACH, EVENT_REACH + 1), 0, block.events.shape[1] - 1)
    nearby = block.events[found.series[shifts, None], near]
    events[shifts] = np.where(nearby < calendar.own, nearby, -1).max(axis=1)
    lasted = timeline.ticks(found.series, found.end + 1) - timeline.ticks(found.series, found.start)
    return np.where(~np.isin(found.kind, (OUTAGE, MISSING)) | calendar.excuses_outage(events, lasted), events, -1)
