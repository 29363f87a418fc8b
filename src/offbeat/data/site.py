"""A table of segments as series: every segment summed over one shared grid of periods."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from offbeat.data.clock import HOUR, may_be_clock_change
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.groups import Integers
from offbeat.data.lattice import LEAST_SHARE, Lattice, lattice
from offbeat.data.metrics import Metric
from offbeat.data.resampling import Periods
from offbeat.data.timeline import Mask, Step, Timeline, grids

MOST_CELLS = 30_000_000
"""Segments times periods. Past this, the smallest segments are judged only as parts of larger ones."""
NOTICEABLE = 0.02
"""Empty cells that usually hold this share of a segment make its period a gap."""


@dataclass(frozen=True)
class Site:
    table: Dataset
    lattice: Lattice
    timeline: Timeline
    """One line, with every period of the table."""
    cell_of_row: Integers
    present: Mask
    """For each site and period, whether there is data: a row or, in a log, rows before and after."""
    extents: dict[str, Floats]
    """For some metrics, each site's periods as in `Periods.extents`."""

    def grid(self, nodes: Integers) -> Timeline:
        line, none = self.timeline, np.empty(0, int)
        rows = np.where(self.present[self.lattice.sites[nodes]], line.rows, -1)
        lengths, origins = (np.repeat(one, len(nodes)) for one in (line.lengths, line.origins))
        return replace(line, series=nodes, rows=rows, lengths=lengths, origins=origins, twins=(none, none, none))

    def sums(self, metric: Metric) -> tuple[Floats, Floats | None]:
        """Each segment's series or, for a rate, its numerators and denominators.

        An absent row is a zero, but a period with no rows at all is a gap. So is the time before a launch, and a
        period whose empty cells would be missed.
        """
        tops, weights = self.table.amounts(metric)
        leaves, width = self.lattice.leaf_of_row, self.present.shape[1]
        known = np.isfinite(tops)
        sums = self.lattice.sums(np.where(known, tops, 0), leaves, self.cell_of_row, width)
        if not known.all():
            usual = np.bincount(leaves, np.where(known, np.abs(tops), 0)) / np.maximum(np.bincount(leaves, known), 1)
            lost = self.lattice.sums(usual[leaves[~known]], leaves[~known], self.cell_of_row[~known], width)
            sums[lost > NOTICEABLE * np.abs(sums)] = np.nan
        bases = None if weights is None else self.lattice.sums(weights, leaves, self.cell_of_row, width)
        launched = np.logical_or.accumulate(np.abs(sums if bases is None else bases) > 0, axis=1)
        launched[: self.lattice.totals] = True
        sums[~(launched & self.present[self.lattice.sites])] = np.nan
        return sums, bases

    def volumes(self, metric: Metric) -> Floats:
        """The size of each leaf."""
        return np.bincount(self.lattice.leaf_of_row, _sizes(self.table, metric))


def site(periods: Periods, metrics: list[Metric], least: float = LEAST_SHARE) -> Site:
    table = periods.table
    timeline, cell_of_row = _timeline(table, periods.step)
    width = timeline.rows.shape[1]
    counts = _counts(table, cell_of_row, width)
    present, divisor = counts > 0, np.maximum(counts, 1)
    extents = {
        name: np.where(present, _counts(table, cell_of_row, width, of_row) / divisor, 1)
        for name, of_row in periods.extents.items()
    }
    if periods.is_log is not None:
        between = (
            np.logical_or.accumulate(present, axis=1) & np.logical_or.accumulate(present[:, ::-1], axis=1)[:, ::-1]
        )
        present = present | (between & _counts(table, cell_of_row, width, periods.is_log).any(axis=1, keepdims=True))
    elif 0 < timeline.step.size <= HOUR and table.clock.is_dated:
        # When the clocks go back, one period holds the rows of two.
        doubled = may_be_clock_change(timeline.bounds()[0]) & (counts > 1.5 * np.roll(counts, 1, axis=1))
        extents = {metric.name: np.where(doubled, np.nan, 1) for metric in metrics}
    found = lattice(table, [_sizes(table, metric) for metric in metrics], MOST_CELLS // width, least)
    return Site(table, found, timeline, cell_of_row, present, extents)


def _timeline(table: Dataset, step: Step | None) -> tuple[Timeline, Integers]:
    """The grid of the table's periods, and the cell of each row."""
    times = table.clock.column.unique().sort()
    # Segments may be stamped moments apart. The one with the most rows shows how far apart periods are.
    longest = table.leaves.rows(np.argmax(table.leaves.sizes, keepdims=True))[0]
    apart = np.diff(np.unique(table.clock.instants[longest]))
    opens = np.append(True, np.diff(times.to_physical().to_numpy()) > (apart.min() / 10 if len(apart) > 9 else 0))
    name = table.time or "time"
    timeline = next(grids(Dataset(pl.DataFrame({name: times.filter(opens)}), (), name), np.array([0]), step))
    cells = np.zeros(opens.sum(), np.int32)
    cells[timeline.rows[timeline.rows >= 0]] = np.flatnonzero(timeline.rows >= 0)
    cells[timeline.twins[2]] = timeline.twins[1]
    of_time = pl.Series(cells[np.cumsum(opens) - 1])
    return timeline, table.clock.column.to_physical().replace_strict(times.to_physical(), of_time).to_numpy()


def _sizes(table: Dataset, metric: Metric) -> Floats:
    return np.nan_to_num(np.abs(table.numbers(metric.per or metric.name)), copy=False, posinf=0)


def _counts(table: Dataset, cell_of_row: Integers, width: int, weights: Floats | None = None) -> Floats:
    """The number of rows in each site and period, or the sum of their `weights`."""
    sites = len(table.groups.sizes)
    places = cell_of_row + table.groups.of_rows().astype(np.int64) * width if sites > 1 else cell_of_row
    return np.bincount(places, weights, sites * width).reshape(sites, width)
