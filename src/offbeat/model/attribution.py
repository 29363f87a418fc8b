"""Which segment accounts for a change that shows in many.

A fall in one folder on mobile also shows in that folder, on mobile, in the total and in each of the folder's pages.
The segment in which it is most concentrated is taken as the cause. Its effect is then added to what all the
overlapping segments expected, and those that are no longer unusual are done with.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush
from itertools import chain, islice

import numpy as np

from offbeat.data.dataset import Floats
from offbeat.data.groups import Integers
from offbeat.data.masks import cells
from offbeat.data.timeline import Mask
from offbeat.data.tree import SegmentTree

SHIFT_SPAN = 28
"""A shift is measured between this many periods before its start and as many after."""
SETTLING = (-3, 7)
"""Around a shift's start, a segment that shows it less clearly may show it as a spike or drop."""
MOVED_SHARE = 0.6
"""Losses and gains in different segments are one move if the smaller is at least this share of the larger."""
UNEVENNESS = 0.35
"""No event hits all the parts of a segment alike. A part may differ by this share of the effect and still be it."""
_KEPT_SEGMENTS = 4096


@dataclass(frozen=True)
class Changes:
    """Changes in segments, each lasting from `start` up to `stop`. Amounts are means per period."""

    node: Integers
    start: Integers
    stop: Integers
    is_shift: Mask
    actual: Floats
    expected: Floats
    below: Floats
    """How far below `expected` the segment has to be in order to be unusual."""
    above: Floats


@dataclass(frozen=True)
class Attribution:
    causes: list[int]
    """The changes that no other accounts for, the strongest first."""
    expected: Floats
    """What each change expected, given the causes before it."""
    owner: Integers
    """For each change, the cause that accounts for most of it, or -1."""


def attribute(
    changes: Changes, tree: SegmentTree, volumes: Floats, given: int = 0, most: int | None = None
) -> Attribution:
    """Pick the causes among some changes. The first `given` are causes whatever their size."""
    count = len(changes.node)
    sizes = tree.sums(volumes, np.arange(len(volumes)))[:, 0] + 1e-300
    expected, is_open = changes.expected.copy(), np.ones(count, bool)
    gains, owner, claimed = _gains(changes, expected, np.arange(count)), np.full(count, -1), np.zeros(count)
    queue, neighbours = _Queue(gains, is_open), _Neighbours(changes, tree, volumes)
    causes: list[int] = []
    for cause in islice(chain(range(given), queue), most):
        causes.append(cause)
        is_open[cause] = False
        touched, shared = neighbours.of(cause, is_open)
        if not len(touched):
            continue
        node, impact = changes.node[cause], changes.actual[cause] - expected[cause]
        theirs = sizes[changes.node[touched]]
        # A larger segment takes its share of the impact; a smaller one moves by the same factor.
        by_factor = (theirs < sizes[node]) & (expected[cause] > 0)
        factor = impact / expected[cause] if expected[cause] > 0 else 0.0
        effect = np.where(by_factor, expected[touched] * factor / theirs, impact / sizes[node]) * shared
        effect *= _coincidence(changes, cause, touched)
        expected[touched] += effect
        queue.update(touched, _gains(changes, expected, touched))
        larger = touched[np.abs(effect) > claimed[touched]]
        owner[larger], claimed[touched] = cause, np.maximum(claimed[touched], np.abs(effect))
    owner[causes] = -1
    return Attribution(causes[given:], expected, owner)


class _Queue:
    """The changes that are open and unusual, the greatest gain first. An entry whose gain has changed is skipped."""

    def __init__(self, gains: Floats, is_open: Mask) -> None:
        self._gains, self._is_open = np.zeros(len(gains)), is_open
        self._heap: list[tuple[float, int]] = []
        self.update(np.arange(len(gains)), gains)

    def update(self, which: Integers, gains: Floats) -> None:
        is_new = (gains > 0) & (gains != self._gains[which])
        self._gains[which] = gains
        for entry in zip((-gains[is_new]).tolist(), which[is_new].tolist(), strict=True):
            heappush(self._heap, entry)

    def __iter__(self) -> Iterator[int]:
        while self._heap:
            negated, change = heappop(self._heap)
            if self._is_open[change] and self._gains[change] == -negated:
                yield change


class _Neighbours:
    """Finds the changes that a cause can bear on, without a look at all the others."""

    def __init__(self, changes: Changes, tree: SegmentTree, volumes: Floats) -> None:
        self._nodes, self._tree, self._volumes = changes.node, tree, volumes
        self._by_node = np.argsort(changes.node, kind="stable")
        self._edges = np.searchsorted(changes.node[self._by_node], np.arange(len(tree.cuts) + 1))
        # Outside these periods, `_coincidence` is 0.
        self._first = changes.start - SHIFT_SPAN * changes.is_shift
        self._stop = np.where(changes.is_shift, changes.start + SHIFT_SPAN, changes.stop)
        self._overlapping = lru_cache(_KEPT_SEGMENTS)(self._in_segments)

    def of(self, cause: int, is_open: Mask) -> tuple[Integers, Floats]:
        """The open changes that are near in time and in overlapping segments, and the volume that each shares."""
        which, shared = self._overlapping(int(self._nodes[cause]))
        is_near = is_open[which] & (self._first[which] < self._stop[cause]) & (self._stop[which] > self._first[cause])
        return which[is_near], shared[is_near]

    def _in_segments(self, node: int) -> tuple[Integers, Floats]:
        shared = self._tree.overlaps(node, self._volumes)
        nodes = np.flatnonzero(shared > 0)
        _, (lines, places) = cells(nodes, self._edges[nodes], self._edges[nodes + 1] - 1)
        return self._by_node[places], shared[lines]


def _gains(changes: Changes, expected: Floats, which: Integers) -> Floats:
    """How much better the data fits if each segment gets a factor of its own, or 0 if it is not unusual.

    This is close to the gain in Poisson likelihood. It grows both with the impact and with how few it is spread over.
    """
    actual, before, now = changes.actual[which], changes.expected[which], expected[which]
    factor = np.abs(np.divide(now, before, out=np.ones(len(now)), where=before != 0))
    band = np.where(actual < now, changes.below[which], changes.above[which]) * np.maximum(
        factor, np.sqrt(factor) + 1e-9
    )
    is_unusual = np.abs(actual - now) > band + UNEVENNESS * np.abs(now - before)
    length = np.where(changes.is_shift[which], SHIFT_SPAN / 2, (changes.stop - changes.start)[which])
    return np.where(is_unusual, length * (actual - now) ** 2 / (np.abs(actual) + np.abs(now) + 1e-300), 0)


def _coincidence(changes: Changes, cause: int, which: Integers) -> Floats:
    """The share of each change's periods that the cause covers; for a shift, less that share before its start."""
    first, stop, start = changes.start[cause], changes.stop[cause], changes.start[which]

    def covered(first: float, stop: float, begin: Integers, end: Integers) -> Floats:
        return np.maximum(np.minimum(end, stop) - np.maximum(begin, first), 0) / (end - begin)

    brief, lasting = (first, stop), (first, stop)
    if changes.is_shift[cause]:
        brief, lasting = (first + SETTLING[0], np.inf), (first, np.inf)
    step = covered(*lasting, start, changes.stop[which]) - covered(*lasting, start - SHIFT_SPAN, start)
    # What begins once a shift has settled is measured from the new level.
    is_later = changes.is_shift[cause] & (start >= first + SETTLING[1])
    return np.where(changes.is_shift[which], step, covered(*brief, start, changes.stop[which]) * ~is_later)
