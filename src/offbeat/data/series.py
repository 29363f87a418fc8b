"""The series of `by`, each on a timeline of its own."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock, whole_block
from offbeat.data.dataset import Dataset
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.timeline import Timeline, newest, timelines


class SeparateSeries:
    """Unrelated series, numbered from 0. An absent row is missing data."""

    def __init__(self, dataset: Dataset, until: int | None = None) -> None:
        """`until` is the tick of the newest row, if the dataset is only part of the user's table."""
        dataset.prepare()
        self.dataset, self.metrics, self.keys = dataset, dataset.metrics, dataset.groups.keys
        self.count = self.totals = len(dataset.groups.sizes)
        self._until = newest(dataset) if until is None and self.count > 1 else until

    def batches(self, series: Integers) -> list[Integers]:
        return self.dataset.groups.batches(series)

    def blocks(self, batch: Integers, metrics: Sequence[Metric]) -> Iterator[SeriesBlock]:
        for timeline in timelines(self.dataset, batch, self._until):
            for metric in metrics:
                yield self._block(timeline.favouring(self.dataset, metric.name), metric)

    def _block(self, timeline: Timeline, metric: Metric) -> SeriesBlock:
        rows, resampled, extents = timeline.rows, self.dataset.resampled, None
        values, weights = self.dataset.measure(metric, rows)
        is_counted = resampled is not None and metric.adds_up and resampled.is_log[rows[:, :1]]
        values = timeline.blanked(values, absent=np.where(is_counted, 0, np.nan))
        absent = np.isnan(values)
        if weights is not None:
            # A rate that is empty because there was nothing to divide by has arrived all the same.
            weights = timeline.blanked(weights)
            absent &= weights != 0
            weights = np.nan_to_num(np.maximum(weights, 0), posinf=0)
        if resampled:
            extents = np.where(rows >= 0, resampled.extents[metric.name][rows], 1)
        return whole_block(self.dataset, timeline, metric, (values, weights), absent, extents)

    def members(self, series: Integers) -> pl.DataFrame:
        """Each `series` beside the finest `part`s that make it up: here, only itself."""
        return pl.DataFrame({"series": series, "part": series}).cast(pl.Int64)

    def part_of_row(self) -> Integers:
        return self.dataset.groups.of_rows()
