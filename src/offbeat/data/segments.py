"""A table of segments as series: every segment summed over one shared grid of periods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock, whole_block
from offbeat.data.clock import HOUR, may_be_clock_change
from offbeat.data.dataset import Dataset, Floats, rate, result_names
from offbeat.data.groups import Integers, batches
from offbeat.data.metrics import Metric
from offbeat.data.resampling import identities
from offbeat.data.stamps import part_extents
from offbeat.data.timeline import Mask, Timeline, timelines
from offbeat.data.tree import LEAST_SHARE, segment_tree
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

    def __init__(self, dataset: Dataset, least: float = LEAST_SHARE, counted: Mask | bool = True) -> None:
        """Segments with under the share `least` of their total are judged only as parts of larger ones.

        Rows that are not `counted` add nothing to any sum.
        """
        self.metrics, self.dataset, self._counted = dataset.metrics, dataset, counted
        self.timeline, self._cell_of_row = _timeline(dataset)
        self._present, self._extents = self._coverage()
        width, sizes = self.timeline.rows.shape[1], [_sizes(dataset, metric) * counted for metric in self.metrics]
        self.tree = segment_tree(dataset, sizes, MOST_CELLS // width, least)
        self.keys, self.count, self.totals = self.tree.keys, len(self.tree.cuts), self.tree.totals
        self._standing = dataset.cutoffs and dataset.cutoffs.standing(self._added)
        self._days = self._days_covered()
        self._sums: dict[Metric, Sums] = {}
        for metric in self.metrics:
            self.sums(metric)

    def batches(self, nodes: Integers) -> list[Integers]:
        """Totals and segments never share a batch."""
        return [nodes[batch] for batch in batches(np.full(len(nodes), self._present.shape[1]), nodes >= self.totals)]

    def blocks(self, nodes: Integers, metrics: Sequence[Metric]) -> Iterator[SeriesBlock]:
        lines, sites = self.timeline.repeated(len(nodes)), self.tree.sites[nodes]
        timeline = replace(lines, series=nodes, rows=np.where(self._present[sites], lines.rows, -1))
        for metric in metrics:
            (tops, weights, absent), extents = self.sums(metric), self._extents.get(metric.name)
            measured = (tops[nodes], None) if weights is None else (rate(tops[nodes], weights[nodes]), weights[nodes])
            extents = None if extents is None else extents[sites]
            extents = part_extents(self.dataset, timeline, self._days, measured[0] if metric.adds_up else None, extents)
            block = whole_block(self.dataset, timeline, metric, measured, absent[nodes], extents)
            if self._standing:
                is_judged = self._standing.judges(metric.name)[nodes] | (nodes < self.totals)
                block = replace(block, learn=block.learn & is_judged[:, None])
            yield block

    def sums(self, metric: Metric) -> Sums:
        """Each segment's series.

        An absent row is a zero, but a period with no rows at all is a gap. So is the time before a launch, and a
        period whose empty cells would be missed.
        """
        if metric in self._sums:
            return self._sums[metric]
        (tops, weights), tree = self._amounts(metric), self.tree
        sums = self._distinct(metric) if metric.counts_distinct else self._summed(np.where(np.isfinite(tops), tops, 0))
        bases = None if weights is None else self._summed(weights)
        absent = self._emptied(metric, tops, sums, bases)
        launched = np.logical_or.accumulate(np.abs(sums if bases is None else bases) > 0, axis=1)
        launched[: tree.totals] = True
        if (cutoffs := self.dataset.cutoffs) and self._standing:
            # Only a series that is clear of the cut-off can be told from one that was there all along.
            launched |= ~self._standing.is_clear[:, None]
            if metric.adds_up:
                cells = self.dataset.of_source_rows(self._cell_of_row)
                listed = self._added(np.ones(len(cells)), cells, sums.shape[1])
                filled = cutoffs.filled(metric.name, sums, listed, self.timeline, self._standing)
                sums[tree.totals :] = filled[tree.totals :]
                absent |= launched & (listed == 0) & self._standing.is_missed[:, None] & self._present[tree.sites]
        if bases is not None and metric.is_plain_mean and not any(other.adds_up for other in self.metrics):
            # Nothing falls to zero when a rank tracker loses a keyword, so its absent row is missing data.
            absent |= (is_gone := launched & (bases == 0) & self._present[tree.sites])
            sums[is_gone], bases[is_gone] = np.nan, 1
        sums[~(launched & self._present[tree.sites])] = np.nan
        absent[: tree.totals] |= ~self._present
        absent[:, 0] &= not metric.is_cumulative
        return self._sums.setdefault(metric, Sums(sums, bases, absent))

    def _amounts(self, metric: Metric) -> tuple[Floats, Floats | None]:
        tops, weights = self.dataset.amounts(metric)
        if self._counted is True:
            return tops, weights
        return np.where(self._counted, tops, 0), None if weights is None else np.where(self._counted, weights, 0)

    def leaf_sums(self, metric: Metric, periods: Floats | Mask) -> tuple[Floats, Floats | None]:
        """Each leaf's amounts, or numerators and denominators. `periods` gives each total's periods a weight."""
        leaves, size = self.tree.leaf_of_row, self.tree.members.shape[1]
        rows = np.flatnonzero((periods.sum(axis=0) > 0)[self._cell_of_row])
        weight = periods[self.tree.members[0][leaves[rows]], self._cell_of_row[rows]]
        tops, weights = (
            None
            if part is None
            else np.bincount(leaves[rows], np.nan_to_num(part[rows], posinf=0, neginf=0) * weight, size) * 1.0
            for part in self._amounts(metric)
        )
        assert tops is not None
        return tops, weights

    def _summed(self, amounts: Floats, rows: Mask | slice = slice(None)) -> Floats:
        """Amounts for some rows, added up by segment and period."""
        return self.tree.sums(amounts, self.tree.leaf_of_row[rows], self._cell_of_row[rows], self._present.shape[1])

    def _emptied(self, metric: Metric, tops: Floats, sums: Floats, bases: Floats | None) -> Mask:
        """The periods in which a segment has only empty cells. `sums` get NaN where those would be missed."""
        leaves, known = self.tree.leaf_of_row, np.isfinite(tops)
        if bases is not None and metric.per and (blank := np.isnan(self.dataset.numbers(metric.name))).any():
            due = self._summed(np.nan_to_num(self.dataset.numbers(metric.per)[blank]), blank)
            absent = (bases == 0) & (due > 0)
            sums[absent], bases[absent] = np.nan, due[absent]
            return absent
        if known.all():
            return np.zeros(sums.shape, bool)
        usual = np.bincount(leaves, np.where(known, np.abs(tops), 0)) / np.maximum(np.bincount(leaves, known), 1)
        lost = self._summed(usual[leaves[~known]], ~known)
        absent = (lost > 0) & (sums == 0)
        sums[lost > NOTICEABLE * np.abs(sums)] = np.nan
        return absent

    def _distinct(self, metric: Metric) -> Floats:
        """The number of different values in each segment and period, which is not the sum of its parts' numbers."""
        dataset, width = self.dataset, self._present.shape[1]
        rows = dataset.of_source_rows(np.arange(dataset.frame.height))
        seen = pl.DataFrame({"row": rows, "value": identities(dataset.source, metric)}).drop_nulls().unique()
        leaves, cells = (facts[seen["row"].to_numpy()] for facts in (self.tree.leaf_of_row, self._cell_of_row))
        counts = np.zeros(self.count * width)
        for nodes in self.tree.members:
            places = seen.select("value", place=nodes[leaves].astype(np.int64) * width + cells).unique()["place"]
            counts += np.bincount(places.filter(places >= 0), minlength=len(counts))
        return counts.reshape(-1, width)

    def _added(self, amounts: Floats, cells: Integers | int, width: int) -> Floats:
        """`SegmentTree.sums` of the user's own rows."""
        return self.tree.sums(amounts, self.dataset.of_source_rows(self.tree.leaf_of_row), cells, width)

    def _days_covered(self) -> Floats | None:
        if self.dataset.days is None:
            return None
        days = np.full(self._present.shape[1], np.nan)
        np.fmax.at(days, self._cell_of_row, self.dataset.days)
        return days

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


def with_plain_means(table: Dataset) -> Dataset:
    """The table with a weight of 1 for each row of an average that has no other, which gives it a total."""
    plain = [metric.name for metric in table.metrics if not (metric.adds_up or metric.per)]
    if not (plain and table.segments):
        return table
    (ones,) = result_names(["rows"], table.frame.columns)
    metrics = tuple(
        replace(metric, per=ones, is_plain_mean=True) if metric.name in plain else metric for metric in table.metrics
    )
    note = f"Over segments, each row counts alike in the mean of {listing(plain, 12)}. To weight them, use `per=`."
    return table.having({ones: pl.ones(table.frame.height, pl.Int8, eager=True)}, metrics=metrics).noting(note)


def _timeline(table: Dataset) -> tuple[Timeline, Integers]:
    """The grid of the table's periods, and the cell of each row."""
    times = table.clock.column.unique().sort()
    # Segments may be stamped moments apart. The one with the most rows shows how far apart periods are.
    longest = table.leaves.rows(np.argmax(table.leaves.sizes, keepdims=True))[0]
    apart = np.diff(np.unique(table.clock.instants[longest]))
    opens = np.append(True, np.diff(times.to_physical().to_numpy()) > (apart.min() / 10 if len(apart) > 9 else 0))
    name = table.time or "time"
    facts = {"timezone": table.timezone, "stamps_end": table.stamps_end, "resampled": table.resampled}
    periods = Dataset(pl.DataFrame({name: times.filter(opens)}), (), name).but(**facts)
    timeline = next(timelines(periods, np.array([0])))
    cells = np.zeros(opens.sum(), np.int32)
    cells[timeline.rows[timeline.rows >= 0]] = np.flatnonzero(timeline.rows >= 0)
    cells[timeline.twins[2]] = timeline.twins[1]
    of_time = pl.Series(cells[np.cumsum(opens) - 1])
    return timeline, table.clock.column.to_physical().replace_strict(times.to_physical(), of_time).to_numpy()


def _sizes(table: Dataset, metric: Metric) -> Floats:
    return np.nan_to_num(np.abs(table.numbers(metric.per or metric.name)), copy=False, posinf=0)
