"""Exports of each period's top rows, in which an absent row is at most the last one listed, and not zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offbeat.data.clock import Step
from offbeat.data.dataset import Floats
from offbeat.data.groups import Integers
from offbeat.data.timeline import Mask, Timeline

Adder = Callable[[Floats, Integers | int, int], Floats]
"""Adds up an amount for each row, given the rows' columns and how many there are, into a line for each series."""

_FEWEST_CLEAR = 5
_MANY_ROWS = 20
"""In a segment that always has this many rows, those that come and go even out, and it is left as it is."""
_NOTICEABLE = 0.1
"""In other metrics than the ranked one, absent rows that may hold this share of a period make it a gap."""


class Standing(NamedTuple):
    """How each of some series stands to the cut-offs."""

    shares: Floats
    """The share of its rows that is in each list."""
    is_clear: Mask
    """Whether it is usually clear of the cut-off, so that to vanish is to fall."""
    was_far: Mask
    """Whether it was ever far above it."""
    is_missed: Mask
    """Whether it is usually far above it while the ranked column is not judged: its absence is then missing data."""
    ranked: str

    def of(self, series: Integers) -> "Standing":
        shares, is_clear, was_far, is_missed = (facts[series] for facts in self[:-1])
        return Standing(shares, is_clear, was_far, is_missed, self.ranked)

    def judges(self, metric: str) -> Mask:
        """The series that get a verdict. The others come and go by chance."""
        return self.is_clear | (self.was_far & (metric == self.ranked))


@dataclass(frozen=True)
class Cutoffs:
    """The table holds one list for each period, or one for each period and label of a key, such as the site."""

    ranked: str
    """The column that the lists are sorted by."""
    is_judged: bool
    """Whether that column is a metric."""
    step: Step
    ticks: Integers
    """The periods that have rows."""
    is_sent: Mask
    """For each list and period, whether it has any rows."""
    lowest: dict[str, Floats]
    """For each column, list and period, the value of the last row, or 0 if the list is not full."""
    list_of_row: Integers
    is_clear: Mask
    is_far: Mask

    def standing(self, add: Adder) -> Standing:
        counts = add(np.ones(len(self.is_far)), self.list_of_row, len(self.is_sent))
        rows, clear, far = counts.sum(axis=1), add(self.is_clear * 1.0, 0, 1)[:, 0], add(self.is_far * 1.0, 0, 1)[:, 0]
        periods = np.minimum(rows, len(self.ticks))
        is_clear = (2 * clear >= periods) & (clear >= _FEWEST_CLEAR)
        is_missed = is_clear & (2 * far >= periods) & (not self.is_judged)
        return Standing(counts / np.maximum(rows, 1)[:, None], is_clear, far > 0, is_missed, self.ranked)

    def sent(self, timeline: Timeline, standing: Standing) -> Floats:
        """How many of the table's periods lie in each of a timeline's, which may be longer."""
        return self._within(timeline, standing, self.is_sent)

    def filled(self, name: str, values: Floats, listed: Floats, timeline: Timeline, standing: Standing) -> Floats:
        """Sums of `listed` rows each, plus the cut-off for each row that a series has in other periods and lacks."""
        sent = np.maximum(self.sent(timeline, standing), 1e-9)
        lacking = (listed / sent).max(axis=1, keepdims=True) - listed / sent
        lacking *= ((listed < _MANY_ROWS * sent) & (sent > 1e-9)).any(axis=1, keepdims=True)
        unknown = lacking * self._within(timeline, standing, self.lowest[name])
        is_gap = (name != self.ranked) & ((unknown > _NOTICEABLE * np.abs(values)) | (listed == 0))
        return np.where(is_gap & standing.is_clear[:, None], np.nan, values + unknown.round(6))

    def _within(self, timeline: Timeline, standing: Standing, amounts: Floats) -> Floats:
        running = np.pad(np.cumsum(amounts, axis=1), ((0, 0), (1, 0)))
        first, stop = (np.searchsorted(self.ticks, edges) for edges in timeline.bounds())
        found = np.zeros((len(standing.shares), first.shape[1]))
        for shares, own in zip(standing.shares.T, running, strict=True):
            lines = np.flatnonzero(shares)
            at = lines if len(first) > 1 else [0]
            found[lines] += shares[lines, None] * (own[stop[at]] - own[first[at]])
        return found
