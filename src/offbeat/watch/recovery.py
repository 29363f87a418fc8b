"""How a series has gone since its alert began, beside what the time before the alert led one to expect.

A check cannot tell that an incident is over, since it comes to take any lasting change for normal. So everything from
the alert's start is held out, and each period is weighed: is it more like what was expected, or like the incident?
The evidence adds up as in Page's (1954) CUSUM.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.dataset import Floats
from offbeat.data.groups import Integers
from offbeat.data.timeline import Mask
from offbeat.model import FittedModel
from offbeat.model.incidents import NEARLY_NOTHING
from offbeat.verbs.stories import SAME_START
from offbeat.watch.matching import is_worse, likeness
from offbeat.watch.memory import Alert, Member

HALVING, DEEPEST = math.log(2), (3.0, 4.0)
"""An incident counts as no deeper than a halving, which is taken to be between so many deviations. A period speaks
for a recovery only within half of that, so half the way back from an outage is none."""
EVIDENCE = 2.0
"""A recovery takes a log likelihood ratio of this times log(1 + periods): a long incident is less likely to end."""
UNKNOWN_DEVIATION = 0.15
"""The noise that is assumed, as a share of the level, where the time before the alert is too short to fit."""
STILL_MOVING, MOVING_DEVIATIONS = 0.2, 0.75
"""A series has not settled while its gap moves by this share, and so many deviations, from one week to the next."""
WORSE_DEVIATIONS = 3.0
"""A period is worse than an incident's earlier ones, or than normal, if it lies so many deviations beyond them."""
RELAPSE_SHARE = 0.7
"""A relapse is also at least this share as deep as the incident was."""
PLAIN_DEVIATIONS = 2.0
"""Within so many deviations of what was expected, a period is neither a part of the incident nor an overshoot."""


def holding_out_from(tick: int, block: SeriesBlock) -> SeriesBlock:
    return block.holding_out((block.timeline.bounds()[1] > tick) & block.complete)


@dataclass(frozen=True)
class Track:
    """One member's periods from the start of its alert on. Those with no value are left out."""

    member: Member
    starts: Integers
    stops: Integers
    actual: Floats
    expected: Floats
    gap: Floats
    """From the expected value in the member's direction, in logarithms."""
    depth: Floats
    """What the gap would be if the incident went on."""
    deviation: Floats
    weights: Floats
    counts: Mask
    """False during a known event, which shows neither that an incident goes on nor that it is over."""
    settling: int
    """The number of periods that make a new level."""

    @cached_property
    def evidence(self) -> Floats:
        """The log likelihood ratio of "back" over "still off", with normal errors. An empty weekend gives none."""
        if self.member.kind == "stuck":
            return np.where(np.isclose(self.actual, self.member.actual, 1e-9, 0), -1, 1) * DEEPEST[1] ** 2 / 2
        depth = np.minimum(self.depth / self.deviation, np.clip(HALVING / self.deviation, *DEEPEST))
        return depth * (depth / 2 - np.maximum(self.gap, 0) / self.deviation) * self.counts

    def place(self, tick: int) -> int:
        return int(np.searchsorted(self.stops, tick, "right"))

    def recovery(self, earliest: int, stop: int, needed: float) -> tuple[int, int] | None:
        """The positions at which it came back, and at which that became clear: from `earliest` to before `stop`."""
        total, back = 0.0, 0
        for place, evidence in enumerate(self.evidence[:stop].tolist()):
            total += evidence
            if total <= 0:
                total, back = 0.0, place + 1
            elif place >= earliest and evidence > 0 and total > needed * math.log(1 + max(back, 1)):
                return back, place
        return None

    @property
    def has_lasted(self) -> bool:
        return int(self.counts.sum()) >= self.settling

    @property
    def leans_back(self) -> bool:
        """Whether the latest periods that say anything are more like what was expected than like the incident."""
        latest = self.evidence[self.evidence != 0][-(self.settling // 2) :]
        return not len(latest) or bool(np.median(latest) > 0)

    @property
    def is_out(self) -> bool:
        """Whether next to nothing came in a fair part of the time that a new level takes."""
        actual, expected = self.actual[-self.settling :], np.abs(self.expected[-self.settling :])
        is_empty = (np.abs(actual) <= NEARLY_NOTHING * expected) & (self.member.way < 0)
        return self.member.kind == "stuck" or bool(expected[is_empty].sum() > expected.sum() / 2) or self._ends_out

    @property
    def _ends_out(self) -> bool:
        is_sure = self.gap[-1] > WORSE_DEVIATIONS * self.deviation[-1] and self.member.way < 0
        return bool(is_sure and abs(self.actual[-1]) <= NEARLY_NOTHING * abs(self.expected[-1]))

    @property
    def is_moving(self) -> bool:
        """Whether it is still on its way back, or still getting worse."""
        half = self.settling // 2
        gaps = self.gap[self.counts]
        before, now = np.median(gaps[-2 * half : -half]), np.median(gaps[-half:])
        noise = MOVING_DEVIATIONS * np.median(self.deviation[-half:])
        is_sinking = now - before > max(STILL_MOVING * min(before, HALVING), noise) and not self.is_out
        return bool(is_sinking or before - now > max(STILL_MOVING * before, noise))

    def worsening(self, earliest: int) -> int | None:
        """The first position from `earliest` on that is so much worse than those before it as to be another event."""
        first = self.place(self.member.first)
        for place in range(max(earliest, first + 1), len(self.gap)):
            before = slice(max(place - self.settling, first), place)
            is_off = self.gap[before] > PLAIN_DEVIATIONS * self.deviation[before]
            worst = min(map(likeness, self.actual[before][is_off], self.expected[before][is_off]), default=1)
            if (
                self.counts[place]
                and self.gap[place] > max(np.median(self.gap[before]), 0) + WORSE_DEVIATIONS * self.deviation[place]
                and is_worse(likeness(self.actual[place], self.expected[place]), worst, place <= first + SAME_START)
            ):
                return place
        return None

    def relapse(self, earliest: int) -> int | None:
        """The first position from `earliest` on at which the incident is plainly back."""
        is_back = self.counts & (self.gap > np.maximum(WORSE_DEVIATIONS * self.deviation, RELAPSE_SHARE * self.depth))
        return next((int(place) + earliest for place in np.flatnonzero(is_back[earliest:])), None)

    def beyond(self, incident: Member, gap: float) -> bool:
        """Whether the periods of an incident lie plainly beyond some gap, in the incident's own direction."""
        own, side = slice(self.place(incident.first), self.place(incident.last) + 1), incident.way * self.member.way
        return bool(np.sum(side * (self.gap[own] - gap) - PLAIN_DEVIATIONS * self.deviation[own]) > 0)

    def settled_gap(self, last: int) -> float:
        """The gap in the latest periods up to a tick, of which the busy ones count most."""
        own = slice(max(self.place(last) + 1 - self.settling // 2, 0), self.place(last) + 1)
        return float(np.average(self.gap[own], weights=self.deviation[own] ** -2)) if len(self.gap[own]) else 0

    def means(self, own: slice) -> tuple[float, float]:
        """The actual and the expected value of a mean period among some."""
        weights = self.weights[own]
        return float(np.average(self.actual[own], weights=weights)), float(
            np.average(self.expected[own], weights=weights)
        )


def track_of(member: Member, alert: Alert, model: FittedModel, line: int) -> Track:
    """From a line of a model that holds out everything from the alert's `base` on."""
    block, scaled = model.block, model.scaled
    cells = np.flatnonzero(block.judge[line] & np.isfinite(block.values[line]))
    starts, stops = (edges[0, cells] for edges in block.timeline.bounds(np.array([line])))
    actual, expected = block.values[line, cells], model.expected[line, cells]
    if model.judged[line] and model.stages and model.stages.ahead:
        origin, offset = scaled.origin[line, 0], (scaled.offset * scaled.unit)[line, 0]
        deviation = np.sqrt(model.stages.ahead.variance[line, cells])
    else:
        # The series is new, or the time before the alert has dropped out of the data.
        origin = min(0, 2 * member.actual, 2 * member.expected)
        offset = NEARLY_NOTHING**2 * (max(member.actual, member.expected) - origin) or 1
        expected, deviation = np.full(len(cells), member.expected), np.full(len(cells), UNKNOWN_DEVIATION)

    def gap_of(values: Floats) -> Floats:
        return member.way * np.log(
            (np.maximum(values - origin, 0) + offset) / (np.maximum(expected - origin, 0) + offset)
        )

    own = stops > alert.first
    if alert.is_on_top and (usual := np.sum(expected[~own] - origin)) > 0:
        expected = origin + (expected - origin) * np.sum(actual[~own] - origin) / usual
    if member.is_fault or member.expected <= origin:
        lasting = np.full(len(cells), origin if member.way < 0 else member.actual)
    else:
        lasting = origin + (expected - origin) * (member.actual - origin) / (member.expected - origin)
    weights = np.ones(len(cells)) if block.weights is None else block.weights[line, cells]
    counts = np.ones(len(cells), bool) if block.events is None else block.events[line, cells] < 0
    parts = (
        starts,
        stops,
        actual,
        expected,
        gap_of(actual),
        gap_of(lasting),
        np.maximum(deviation, 1e-9),
        weights,
        counts,
    )
    starts, stops, actual, expected, gap, depth, deviation, weights, counts = (part[own] for part in parts)
    return Track(member, starts, stops, actual, expected, gap, depth, deviation, weights, counts, model.rhythm.settling)
