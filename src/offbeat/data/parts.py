"""The series of a table that is too large to hold, of which one part is in memory at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from threading import Lock

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.dataset import Dataset
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.series import SeparateSeries


class SeriesInParts(SeparateSeries):
    """Series numbered from one part to the next. The `rows` of a block's timeline are those of its own part."""

    def __init__(self, outline: Dataset, firsts: Integers, read: Callable[[int], SeparateSeries]) -> None:
        """`outline` has the groups of the whole table but few of its rows. `firsts` is each part's first series."""
        super().__init__(outline)
        self._firsts, self._read, self._lock = firsts, read, Lock()
        self._held: dict[int, SeparateSeries] = {}

    def batches(self, series: Integers) -> list[Integers]:
        parts = np.searchsorted(self._firsts, series, "right")
        return [batch for part in np.unique(parts) for batch in self.dataset.groups.batches(series[parts == part])]

    def blocks(self, batch: Integers, metrics: Sequence[Metric]) -> Iterator[SeriesBlock]:
        part = int(np.searchsorted(self._firsts, batch[0], "right")) - 1
        with self._lock:
            if part not in self._held:
                self._held.clear()
                self._held[part] = self._read(part)
            blocks = list(self._held[part].blocks(batch - self._firsts[part], metrics))
        for block in blocks:
            yield replace(block, timeline=replace(block.timeline, series=block.timeline.series + self._firsts[part]))
