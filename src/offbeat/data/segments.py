"""A table of segments as series: every segment summed over one shared grid of periods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock, whole_block
from offbeat.data.clock import HOUR, may_be_clock_change
from offbeat.data.dataset import Dataset, Floats, rate
from offbeat.data.groups import Integers, batches
from offbeat.data.metrics import Metric
from offbeat.data.timeline import Mask, Timeline, timelines
from offbeat.data.tree import LEAST_SHARE, segment_tree
from offbeat.errors import InputError
from offbeat.reading import listing

MOST_CELLS = 30_000_000
"""Segments times periods. Past this, the smallest segments are judged only as parts of larger ones."""
NOTICEABLE = 0.02
"""Empty cells that usually hold this share of a segment make its period a gap."""


class Sums(NamedTuple):
    """One metric, with a line for each segment."""

    tops: Floats
    """The sums or, for a rate, its numerators."""
    weights: Floats | None
    absent: Mask


class SegmentSeries:
    """The totals and their segments, numbered as the nodes of a `SegmentTree`. An absent row is a zero."""

    def __init__(self, dataset: Dataset, least: float = LEAST_SHARE) -> None:
        """Segments with under the share `least` of their total are judged only as parts of larger ones."""
        self.metrics, self.dataset = _summable(dataset)
        self.timeline, self._cell_of_row = _timeline(dataset)
        self._present, self._extents = self._coverage()
        width, sizes = self.timeline.rows.shape[1], [_sizes(dataset, metric) for metric in self.metrics]
        self.tree = segment_tree(dataset, sizes, MOST_CELLS // width, least)
        self.keys, self.count, self.totals = self.tree.keys, len(self.tree.cuts), self.tree.totals
        self._sums: dict[Metric, Sums] = {}
        for metric in self.metrics:
            self.sums(metric)

    def batches(self, nodes: Integers) -> list[Integers]:
        """Totals and segments never share a batch."""
        return [nodes[batch] for batch in batches(np.full(len(nodes), self._present.shape[1]), nodes >= self.totals)]

    def blocks(self, nodes: Integers, metrics: Sequence[Metric]) -> Iterator[SeriesBlock]:
        line, none, sites = self.timeline, np.empty(0, int), self.tree.sites[nodes]
        alike: dict[str, Any] = {
            name: np.repeat(getattr(line, name), len(nodes)) for name in ("lengths", "origins", "is_current")
        }
        rows = np.where(self._present[sites], line.rows, -1)
        timeline = replace(line, series=nodes, rows=rows, twins=(none, none, none), **alike)
        for metric in metrics:
            (tops, weights, absent), extents = self.sums(metric), self._extents.get(metric.name)
            measured = (tops[nodes], None) if weights is None else (rate(tops[nodes], weights[nodes]), weights[nodes])
            extents = None if extents is None else extents[sites]
            yield whole_block(self.dataset, timeline, metric, measured, absent[nodes], extents)

    def sums(self, metric: Metric) -> Sums:
        """Each segment's series.

        An absent row is a zero, but a period with no rows at all is a gap. So is the time before a launch, and a
        period whose empty cells would be missed.
        """
        if metric in self._sums:
            return self._sums[metric]
        tops, weights = self.dataset.amounts(metric)
        tree, leaves, cells, width = self.tree, self.tree.leaf_of_row, self._cell_of_row, self._present.shape[1]
        known = np.isfinite(tops)
        sums = tree.sums(np.where(known, tops, 0), leaves, cells, width)
        absent = np.zeros(sums.shape, bool)
        if not known.all():
            usual = np.bincount(leaves, np.where(known, np.abs(tops), 0)) / np.maximum(np.bincount(leaves, known), 1)
            lost = tree.sums(usual[leaves[~known]], leaves[~known], cells[~known], width)
            absent = (lost > 0) & (sums == 0)
            sums[lost > NOTICEABLE * np.abs(sums)] = np.nan
        bases = None if weights is None else tree.sums(weights, leaves, cells, width)
        launched = np.logical_or.accumulate(np.abs(sums if bases is None else bases) > 0, axis=1)
        launched[: tree.totals] = True
        sums[~(launched & self._present[tree.sites])] = np.nan
        absent[: tree.totals] |= ~self._present
        return self._sums.setdefault(metric, Sums(sums, bases, absent))

    def volumes(self, metric: Metric) -> Floats:
        """The size of each leaf."""
        return np.bincount(self.tree.leaf_of_row, _sizes(self.dataset, metric))

    def members(self, nodes: Integers) -> pl.DataFrame:
        """Each `series` beside the finest `part`s that make it up: its leaves."""
        pairs = [np.empty((0, 2), np.int64)]
        for holders in self.tree.members[np.unique(self.tree.cuts[nodes])]:
            leaves = np.flatnonzero(np.isin(holders, nodes))
            pairs.append(np.column_stack([holders[leaves], leaves]))
        return pl.DataFrame(np.concatenate(pairs), ["series", "part"], orient="row")

    def part_of_row(self) -> Integers:
        return self.tree.leaf_of_row

    def _coverage(self) -> tuple[Mask, dict[str, Floats]]:
        """Whether each total has data for each period and, for some metrics, the periods' `SeriesBlock.extents`."""
        counts, resampled, line = self._counts(), self.dataset.resampled, self.timeline
        present = counts > 0
        if resampled:
            divisor = np.maximum(counts, 1)
            extents = {name: np.where(present, self._counts(x) / divisor, 1) for name, x in resampled.extents.items()}
            # In a log, a period with rows before and after it has data: nothing happened.
            begun, unended = (np.logical_or.accumulate(present[:, ::way], axis=1)[:, ::way] for way in (1, -1))
            return present | (begun & unended & self._counts(resampled.is_log).any(axis=1, keepdims=True)), extents
        if 0 < line.step.size <= HOUR and line.step.is_dated:
            # When the clocks go back, one period holds the rows of two.
            doubled = may_be_clock_change(line.bounds()[0]) & (counts > 1.5 * np.roll(counts, 1, axis=1))
            return present, {metric.name: np.where(doubled, np.nan, 1) for metric in self.metrics}
        return present, {}

    def _counts(self, weights: Floats | None = None) -> Floats:
        """The number of rows in each total and period, or the sum of their `weights`."""
        groups, cells, width = self.dataset.groups, self._cell_of_row, self.timeline.rows.shape[1]
        places = cells + groups.of_rows().astype(np.int64) * width if len(groups.sizes) > 1 else cells
        return np.bincount(places, weights, len(groups.sizes) * width).reshape(-1, width)


def _summable(dataset: Dataset) -> tuple[tuple[Metric, ...], Dataset]:
    """The metrics that have a total, and the dataset with a note on the others."""
    metrics = tuple(metric for metric in dataset.metrics if metric.adds_up or metric.per or not dataset.segments)
    if len(metrics) == len(dataset.metrics):
        return metrics, dataset
    others = listing([metric.name for metric in dataset.metrics if metric not in metrics])
    remedy = "Name a weight with `per=`, or judge each series alone with `by=`."
    if not metrics:
        raise InputError(f"{others} cannot be added up over segments, so there is no total. {remedy}")
    return metrics, dataset.noting(f"{others} cannot be added up over segments, and was not judged. {remedy}")


def _timeline(table: Dataset) -> tuple[Timeline, Integers]:
    """The grid of the table's periods, and the cell of each row."""
    times = table.clock.column.unique().sort()
    # Segments may be stamped moments apart. The one with the most rows shows how far apart periods are.
    longest = table.leaves.rows(np.argmax(table.leaves.sizes, keepdims=True))[0]
    apart = np.diff(np.unique(table.clock.instants[longest]))
    opens = np.append(True, np.diff(times.to_physical().to_numpy()) > (apart.min() / 10 if len(apart) > 9 else 0))
    name = table.time or "time"
    timeline = next(
        timelines(
            Dataset(pl.DataFrame({name: times.filter(opens)}), (), name, resampled=table.resampled), np.array([0])
        )
    )
    cells = np.zeros(opens.sum(), np.int32)
    cells[timeline.rows[timeline.rows >= 0]] = np.flatnonzero(timeline.rows >= 0)
    cells[timeline.twins[2]] = timeline.twins[1]
    of_time = pl.Series(cells[np.cumsum(opens) - 1])
    return timeline, table.clock.column.to_physical().replace_strict(times.to_physical(), of_time).to_numpy()


def _sizes(table: Dataset, metric: Metric) -> Floats:
    return np.nan_to_num(np.abs(table.numbers(metric.per or metric.name)), copy=False, posinf=0)
