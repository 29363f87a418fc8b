"""Which periods of a source have arrived, or were restated, since the last run."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.clock import DAY, Clock
from offbeat.data.groups import Integers
from offbeat.data.timeline import Mask
from offbeat.verbs.run import Run, everything

REMEMBERED_PERIODS, REMEMBERED_DAYS, MOST_REMEMBERED = 90, 14, 2100
"""A restatement is noticed within the longer of the first two spans, but no more periods back than the third."""
RESTATED = 0.05
"""A period is judged again when the logarithms of its values have changed by this much in all."""
PRESENT, TINY = 100, 1e-9
"""A value adds the first to its period's digest, so that it differs from none. The second gives zero a logarithm."""
REWRITTEN = 0.9
"""If this share of the remembered periods changes, the query or the unit has. That is no news about any of them."""
MOST_WINDOWS = 12
"""Periods are judged one by one, as daily runs would have done, or in about so many groups where they are more."""


@dataclass(frozen=True)
class Periods:
    """The complete periods of a source's totals, oldest first."""

    starts: Integers
    stops: Integers
    is_live: Mask
    """Whether any total has a value other than zero."""
    length: int
    """That of a usual period, in ticks."""
    clock: Clock

    @property
    def recent(self) -> slice:
        days = REMEMBERED_DAYS * DAY // self.length if self.clock.is_dated else 0
        return slice(-min(max(REMEMBERED_PERIODS, days), MOST_REMEMBERED), None)

    def place(self, tick: int) -> int:
        """The position of the period that holds a tick."""
        return int(np.searchsorted(self.stops, tick, "right"))


def periods_of(run: Run) -> Periods:
    """Where series have periods of different lengths, those that stop together count as one."""
    whole, bounds, live = replace(run, masking=everything), [], []
    for batch in run.series.batches(np.arange(run.series.totals)):
        for block in whole.blocks(batch, run.series.metrics):
            starts, stops = block.timeline.bounds()
            own, places = np.unique(stops[block.complete], return_index=True)
            bounds.append(np.stack([own, starts[block.complete][places]]))
            live.append(np.unique(stops[block.complete & (np.abs(block.values) > 0)]))
    stops, starts = np.unique(np.hstack(bounds), axis=1)
    shortest = np.diff(stops, append=np.iinfo(np.int64).max) != 0
    starts, stops = starts[shortest], stops[shortest]
    length = int(np.median(np.diff(stops))) if len(stops) > 1 else 1
    return Periods(starts, stops, np.isin(stops, np.concatenate(live)), length, run.dataset.clock)


def digests_of(run: Run, periods: Periods) -> dict[int, float]:
    """For each recent period, the sum of its values' logarithms. It moves as much for a small series as a large one."""
    dataset, stops = run.dataset, periods.stops[periods.recent]
    ticks = dataset.clock.ticks(slice(None))
    rows = np.flatnonzero((ticks >= periods.starts[periods.recent][0]) & (ticks < stops[-1]))
    places, sums = np.searchsorted(stops, ticks[rows], "right"), np.zeros(len(stops))
    for metric in dataset.metrics:
        terms = np.log(np.abs(dataset.measure(metric, rows)[0]) + TINY) + PRESENT
        sums += np.bincount(places, np.where(np.isfinite(terms), terms, 0), len(stops))
    return dict(zip(stops.tolist(), sums.round(3).tolist(), strict=True))


def unjudged(periods: Periods, digests: dict[int, float], judged: dict[int, float]) -> tuple[Mask, dict[int, float]]:
    """The periods to judge now, and the digests to remember. At first, history is taken as known."""
    known = [stop for stop in digests if stop in judged]
    same = {stop: judged[stop] for stop in known if abs(digests[stop] - judged[stop]) <= RESTATED}
    newest = max((stop for stop in judged if stop <= periods.stops[-1]), default=periods.stops[-1])
    due = periods.stops > newest
    if len(same) >= (1 - REWRITTEN) * len(known):
        due |= np.isin(periods.stops, [stop for stop in known if stop not in same])
    # A digest stays as it was when judged, so small changes add up. Periods that have vanished may come back.
    vanished = {stop: digest for stop, digest in judged.items() if stop > periods.stops[-1]}
    return due, digests | same | vanished


def windows(periods: Periods, due: Mask) -> list[tuple[int, int]]:
    """The positions of the first and last period of each group to judge. Hours are judged up to a day at a time."""
    places = np.flatnonzero(due)
    size = max(math.ceil(len(places) / MOST_WINDOWS), DAY // periods.length if periods.clock.is_dated else 1, 1)
    cuts = [0, *np.flatnonzero(np.diff(places) > 1) + 1, len(places)]
    return [
        (int(places[max(end - size, first)]), int(places[end - 1]))
        for first, stop in pairwise(cuts)
        for end in reversed(range(stop, first, -size))
    ]


def holding_out_stops(first: int, last: int, block: SeriesBlock) -> SeriesBlock:
    """Hold out the complete periods that stop at or between these ticks."""
    stops = block.timeline.bounds()[1]
    return block.holding_out((stops >= first) & (stops <= last) & block.complete)
