"""The series of `by`, each on a timeline of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock, whole_block
from offbeat.data.clock import SECOND
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.stamps import WHOLE, part_extents
from offbeat.data.timeline import Timeline, newest, timelines


class SeparateSeries:
    """Unrelated series, numbered from 0. An absent row is missing data."""

    def __init__(self, dataset: Dataset, until: int | None = None) -> None:
        """`until` is the tick of the newest row, if the dataset is only part of the user's table."""
        dataset.prepare()
        self.dataset, self.metrics, self.keys = dataset, dataset.metrics, dataset.groups.keys
        self.count = self.totals = len(dataset.groups.sizes)
        self._until = newest(dataset) if until is None and self.count > 1 else until
        self._standing = dataset.cutoffs and dataset.cutoffs.standing(self._added)
        self._listed = np.bincount(dataset.resampled.row_of_source) if dataset.resampled and dataset.cutoffs else None

    def batches(self, series: Integers) -> list[Integers]:
        return self.dataset.groups.batches(series)

    def blocks(self, batch: Integers, metrics: Sequence[Metric]) -> Iterator[SeriesBlock]:
        for timeline in timelines(self.dataset, batch, self._until):
            for metric in metrics:
                yield self._block(timeline.favouring(self.dataset, metric.name), metric)

    def _block(self, timeline: Timeline, metric: Metric) -> SeriesBlock:
        dataset, rows, resampled, extents = self.dataset, timeline.rows, self.dataset.resampled, None
        values, weights = dataset.measure(metric, rows)
        is_counted = resampled is not None and metric.adds_up and resampled.is_log[rows[:, :1]]
        values = timeline.blanked(values, absent=np.where(is_counted, 0, np.nan))
        absent = np.isnan(values)
        if weights is not None:
            # A rate that is empty because there was nothing to divide by has arrived all the same.
            weights = timeline.blanked(weights)
            absent &= weights != 0
            values = np.where(weights == 0, np.nan, values)
            weights = np.nan_to_num(np.maximum(weights, 0), posinf=0)
        absent[:, 0] &= not metric.is_cumulative
        if resampled and resampled.extents:
            extents = np.where(rows >= 0, resampled.extents[metric.name][rows], 1)
        days = None if dataset.days is None else timeline.blanked(dataset.days[rows])
        extents = part_extents(dataset, timeline, days, values if metric.adds_up else None, extents)
        block = whole_block(dataset, timeline, metric, (values, weights), absent, extents)
        if dataset.time is None:
            trials, ranking = (
                dataset.numbers(name, rows) if name else None for name in (metric.trials, metric.ranking)
            )
            before = dataset.measure(metric.before, rows) if metric.before else None
            return replace(block, before=before, trials=trials, ranking=ranking)
        return self._cut_off(block) if dataset.cutoffs else block

    def _cut_off(self, block: SeriesBlock) -> SeriesBlock:
        """A block of series that have a row only while they are among the top ones."""
        cutoffs, timeline, metric, values = self.dataset.cutoffs, block.timeline, block.metric, block.values
        assert cutoffs and self._standing
        standing, extents = self._standing.of(timeline.series), block.extents
        sent = cutoffs.sent(timeline, standing)
        is_unlisted = (timeline.rows < 0) & timeline.inside & (sent > 0)
        if metric.adds_up:
            listed = (timeline.rows >= 0) * (1.0 if self._listed is None else self._listed[timeline.rows])
            values = cutoffs.filled(metric.name, np.where(is_unlisted, 0, values), listed, timeline, standing)
        if self._listed is not None and cutoffs.step.seconds and timeline.step.seconds:
            # A week is whole if the table has all its days, whether or not this series is listed on them.
            starts, stops = timeline.bounds()
            is_whole = sent * cutoffs.step.seconds * SECOND >= WHOLE * (stops - starts)
            extents = np.where(is_whole | (sent == 0), (stops - starts) / (timeline.step.seconds * SECOND), np.nan)
        absent = np.where(is_unlisted, standing.is_missed[:, None], block.absent)
        block = whole_block(self.dataset, timeline, metric, (values, block.weights), absent, extents)
        return replace(block, learn=block.learn & standing.judges(metric.name)[:, None])

    def _added(self, amounts: Floats, cells: Integers | int, width: int) -> Floats:
        places = self.dataset.of_source_rows(self.part_of_row()).astype(np.int64) * width + cells
        return np.bincount(places, amounts, self.count * width).reshape(-1, width)

    def members(self, series: Integers) -> pl.DataFrame:
        """Each `series` beside the finest `part`s that make it up: here, only itself."""
        return pl.DataFrame({"series": series, "part": series}).cast(pl.Int64)

    def part_of_row(self) -> Integers:
        return self.dataset.groups.of_rows()
