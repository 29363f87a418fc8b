"""Known events and public holidays, as named spans of time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.clock import DAY
from offbeat.data.dataset import Floats
from offbeat.data.frames import bare, matching
from offbeat.data.groups import Integers

Scope = tuple[tuple[str, str], ...]
"""Pairs of a column and a label, in which `*` stands for any text. An event applies to the series that match all."""
Labels = Mapping[str, pl.Series | str]
"""For each key, `metric` and `source`, the label of each series, or one that they all have."""


class Event(NamedTuple):
    """It lasts from its `start` up to, but not including, its `stop`."""

    start: int
    stop: int
    name: str
    scope: Scope = ()


@dataclass(frozen=True)
class Calendar:
    events: tuple[Event, ...] = ()
    own: int = 0
    """How many are the user's own. They come first, and then the holidays."""
    named_count: int = 0
    """How many can account for an incident. The rest are the weekends and bridging days beside holidays."""
    day: int = DAY
    """The ticks in a day: 1 for a counter."""

    @cached_property
    def spans(self) -> Integers:
        """The starts and the stops, with an empty span last for the number -1."""
        return np.array([*(event[:2] for event in self.events), (0, 0)], np.int64).T

    def during(self, starts: Integers, stops: Integers, labels: Labels) -> Integers:
        """The first event that touches each period, or -1. Each line of periods is one series."""
        none, scopes = len(self.events), defaultdict(list)
        found = np.full(starts.shape, none)
        for number, event in enumerate(self.events):
            scopes[event.scope].append(number)
        for scope, numbers in scopes.items():
            lines = _within(scope, labels, len(starts))
            found[lines] = np.minimum(found[lines], self._first(numbers, starts[lines], stops[lines]))
        return np.where(found == none, -1, found)

    def _first(self, numbers: list[int], starts: Integers, stops: Integers) -> Integers:
        edges = np.unique(self.spans[:, numbers])
        # Between two edges nothing changes, so each stretch has one first event.
        first = np.full(len(edges) + 2, len(self.events))
        for number in reversed(numbers):
            first[slice(*np.searchsorted(edges, self.spans[:, number], side="right"))] = number
        low, high = np.searchsorted(edges, starts, side="right"), np.searchsorted(edges, stops, side="left")
        found = first[low]
        for offset in range(1, int((high - low).max(initial=0)) + 1):
            found = np.minimum(found, first[np.minimum(low + offset, np.maximum(high, low))])
        return found

    def occasions(self, events: Integers, starts: Integers, stops: Integers) -> Integers:
        """A number for each period that says which event it is in, by name, and how far into it; -1 for none."""
        names = np.unique([event.name.casefold() for event in self.events], return_inverse=True)[1]
        inside = events >= 0
        into = (stops[inside] - 1 - self.spans[0, events[inside]]) // np.median(
            stops[inside] - starts[inside] if inside.any() else 1
        )
        found = np.full(events.shape, -1)
        found[inside] = np.unique(into * len(self.events) + names[events[inside]], return_inverse=True)[1]
        return found

    def covers(self, events: Integers, starts: Integers, stops: Integers) -> Floats:
        """The share of each period that its event takes up. Holidays that fall in one period count together."""
        first, stop = self.spans[:, events]
        days = np.sort(self.spans[0, self.own : self.named_count])
        holidays = (np.searchsorted(days, stops) - np.searchsorted(days, starts)) * self.day * (events >= self.own)
        overlap = np.maximum(np.minimum(stop, stops) - np.maximum(first, starts), holidays)
        return np.clip(overlap / (stops - starts), 0, 1) * (events >= 0)

    def can_cause_outage(self, events: Integers, lasted: Integers) -> NDArray[np.bool_]:
        """Whether these events can be the cause of outages so long: a day of maintenance can, a month's sale cannot."""
        first, stop = self.spans[:, events]
        return (events < self.own) & (stop - first <= np.maximum(2 * lasted, self.day))

    def named(self, events: Integers) -> pl.Series:
        return pl.Series("event", [*(event.name for event in self.events), None], pl.String)[events]


def _within(scope: Scope, labels: Labels, count: int) -> NDArray[np.bool_]:
    """Which of `count` series lie inside a scope. Letter case is forgiven."""
    inside = np.ones(count, bool)
    for column, pattern in scope:
        own = labels[column]
        texts = pl.Series([own] * count) if isinstance(own, str) else bare(own).cast(pl.String)
        # A file may be named with or without its ending.
        wanted = [pattern, f"{pattern}.*"] if column == "source" else [pattern]
        inside &= np.any([matching(texts.str.to_lowercase(), text.lower()) for text in wanted], axis=0)
    return inside
