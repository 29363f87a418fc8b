"""Whether an incident is an alert's event seen again, perhaps under another name, or an event of its own."""

from functools import cache, cached_property
from typing import Literal

import numpy as np
import polars as pl

from offbeat.data.segments import SegmentSeries
from offbeat.data.series import SeparateSeries
from offbeat.verbs.stories import SAME_START
from offbeat.watch.memory import Alert, Member, SeriesName

Relation = Literal["same", "inside", "around", "across", "apart"]

WORSE, FAR_WORSE, LEAST_FURTHER = 0.75, 0.5, 0.15
"""A change is worse, or far worse, if it leaves only these shares of what another left, and takes this much more."""
SLIGHT = 0.75
"""An alert that leaves this share may have been a false alarm, so what comes right after it need not be part of it."""
SAME_SIZE = 2.0
"""An incident that costs up to this many times what an alert does may be the same loss, counted in a wider segment."""


def likeness(actual: float, expected: float) -> float:
    """The smaller over the larger: 1 for no change, and 0 for an outage or a change of sign."""
    small, large = sorted((abs(actual), abs(expected)))
    return 1.0 if large == 0 else small / large * (actual * expected > 0)


def is_worse(now: float, before: float, is_young: bool, share: float = WORSE) -> bool:
    """Of two values of `likeness`. An outage often takes part of its first day, so a young alert may deepen."""
    if is_young:
        return before >= SLIGHT and now <= FAR_WORSE * before
    return now <= share * before and before - now >= LEAST_FURTHER


class Catalogue:
    """A run's series by their labels, which unlike their numbers are the same in the next run."""

    def __init__(self, series: SeparateSeries | SegmentSeries) -> None:
        self._series, self._sites = series, len(series.dataset.by)
        self._leaves = cache(series.tree.leaves) if isinstance(series, SegmentSeries) else None

    @cached_property
    def _rows(self) -> list[tuple[str | None, ...]]:
        texts = [key.cast(pl.String) for key in self._series.keys]
        return list(zip(*texts, strict=True)) if texts else [()]

    @cached_property
    def _numbers(self) -> dict[tuple[str | None, ...], int]:
        return {row: number for number, row in enumerate(self._rows)}

    def labels(self, series: int) -> SeriesName:
        return list(self._rows[series])

    def number(self, labels: SeriesName) -> int | None:
        return self._numbers.get(tuple(labels))

    def site(self, labels: SeriesName) -> tuple[str | None, ...]:
        """The labels of `by`. Series of different sites have nothing to do with each other."""
        return tuple(labels[: self._sites])

    def relation(self, one: SeriesName, other: SeriesName) -> Relation:
        """Where one series lies, seen from the other."""
        if one == other:
            return "same"
        if not self._leaves or self.site(one) != self.site(other):
            return "apart"
        if (first := self.number(one)) is None or (second := self.number(other)) is None:
            return "apart"
        own, theirs = self._leaves(first), self._leaves(second)
        shared = len(np.intersect1d(own, theirs, assume_unique=True))
        return (
            "inside" if shared == len(own) else "around" if shared == len(theirs) else "across" if shared else "apart"
        )


def belongs(incident: Member, alert: Alert, catalogue: Catalogue, period: int) -> bool:
    """Whether an alert accounts for an incident. `period` is the length of one, in ticks."""
    if incident.last < alert.first - period * (alert.ending is None):
        return False
    if alert.ending and incident.first > alert.last + period * (alert.ending == "new_level"):
        return False
    related = [(m, how) for m in alert.members if (how := catalogue.relation(incident.labels, m.labels)) != "apart"]
    if any(m.metric == incident.metric and m.way != incident.way and not m.is_fault for m, _ in related):
        return False
    if alert.ending == "recovered":
        # It is judged again because it was restated, and is news only if it is far worse than was told.
        left = likeness(incident.actual, incident.expected)
        is_told = any(not is_worse(left, likeness(m.actual, m.expected), is_young=True) for m, _ in related)
        return is_told and incident.last <= alert.followed
    if incident.first <= alert.first:
        return bool(related)
    is_young = round((incident.first - alert.first) / period) <= SAME_START
    pace = sum(member.pace for member in alert.members if member.metric == incident.metric)
    return any(_goes_on(incident, member, how, is_young, incident.pace <= SAME_SIZE * pace) for member, how in related)


def _goes_on(incident: Member, member: Member, how: Relation, is_young: bool, is_no_larger: bool) -> bool:
    """For an incident that starts later than the member's alert."""
    if incident.way != member.way and not (is_young and incident.metric != member.metric):
        return False
    if how in ("around", "across"):
        return is_no_larger and (is_young or how == "around")
    if how == "same" and incident.metric == member.metric and not incident.is_fault:
        return True  # Whether it has got worse is told from the member's own track.
    if incident.kind == "stuck" and member.kind != "stuck":
        return is_young and incident.is_of(member)
    left, before = (likeness(each.actual, each.expected) for each in (incident, member))
    return (how == "inside" and is_young and is_no_larger) or not is_worse(left, before, is_young, FAR_WORSE)
