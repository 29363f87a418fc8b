"""Which known event, if any, accounts for an incident."""

import numpy as np

from offbeat.data.calendar import Calendar
from offbeat.methods.arrays import Flags, Floats, Integers
from offbeat.model.fitted import FittedModel
from offbeat.model.incidents import DROP, MISSING, NEARLY_NOTHING, OUTAGE, SHIFT_DOWN, SHIFT_UP

EVENT_REACH = 3
"""A shift that starts within this many periods of the user's own event, or rolls out during it, is put down to it."""
FEWEST_CLOSURES = 3
"""A series that was empty on most holidays, and on at least so many, is expected to be so on the next."""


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

    # An event that has happened before is expected to do what it did then, so it is no reason to fall short of that.
    is_fall, is_empty = np.isin(found.kind, (DROP, OUTAGE)), np.isin(found.kind, (OUTAGE, MISSING))
    if model.stages:
        precedented = model.stages.parts.precedented[place]
        events[is_fall & (add(precedented) > add(~precedented))] = -1
    lasted = timeline.ticks(found.series, found.end + 1) - timeline.ticks(found.series, found.start)
    is_closure = (events >= calendar.own) & _closes_on_holidays(model, calendar)[found.series]
    events[is_empty & ~calendar.can_cause_outage(events, lasted) & ~is_closure] = -1

    shifts = np.isin(found.kind, (SHIFT_UP, SHIFT_DOWN))
    reach = np.arange(-EVENT_REACH, EVENT_REACH + 1 + found.ramp.max(initial=0))
    near = found.start[shifts, None] + np.minimum(reach, EVENT_REACH + found.ramp[shifts, None])
    nearby = block.events[found.series[shifts, None], np.clip(near, 0, block.events.shape[1] - 1)]
    events[shifts] = np.where(nearby < calendar.own, nearby, -1).max(axis=1)
    return events


def _closes_on_holidays(model: FittedModel, calendar: Calendar) -> Flags:
    """The series that had nearly nothing on most holidays."""
    block = model.block
    assert block.events is not None
    is_holiday = (block.events >= calendar.own) & block.past & (model.trend > 0)
    closed = is_holiday & (block.absent | (block.values <= NEARLY_NOTHING * model.trend))
    return (closed.sum(axis=1) > is_holiday.sum(axis=1) / 2) & (closed.sum(axis=1) >= FEWEST_CLOSURES)
