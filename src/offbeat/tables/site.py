"""A table of segments as series: every segment summed over one shared grid of periods."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from offbeat.tables.clock import HOUR, may_be_clock_change
from offbeat.tables.grid import Grid, Mask, grids
from offbeat.tables.groups import Integers
from offbeat.tables.lattice import LEAST_SHARE, Lattice, lattice
from offbeat.tables.metrics import Metric
from offbeat.tables.periods import Periods
from offbeat.tables.table import Floats, Table

MOST_CELLS = 30_000_000
"""Segments times periods. Past this, the smallest segments are judged only as parts of larger ones."""


@dataclass(frozen=True)
class Site:
    table: Table
    lattice: Lattice
    timeline: Grid
    """One line, with every period of the table."""
    cell_of_row: Integers
    present: Mask
    """For each site and period, whether it has any row."""
    partial: Mask

    def grid(self, nodes: Integers) -> Grid:
        line, none = self.timeline, np.empty(0, int)
        rows = np.where(self.present[self.lattice.sites[nodes]], line.rows, -1)
        lengths, origins = (np.repeat(one, len(nodes)) for one in (line.lengths, line.origins))
        return replace(line, series=nodes, rows=rows, lengths=lengths, origins=origins, twins=(none, none, none))

    def sums(self, metric: Metric) -> tuple[Floats, Floats | None]:
        """Each segment's series or, for a rate, its numerators and denominators.

        An absent row is a zero, but a period with no value at all is a gap, and so is the time before a launch.
        """
        tops, weights = self.table.amounts(metric)
        leaves, width = self.lattice.leaf_of_row, self.present.shape[1]
        known = np.isfinite(tops)
        measured = self.present
        if not known.all():
            measured = _counts(self.table, self.cell_of_row, width, known) > 0
            tops = np.where(known, tops, 0)
        sums = self.lattice.sums(tops, leaves, self.cell_of_row, width)
        bases = None if weights is None else self.lattice.sums(weights, leaves, self.cell_of_row, width)
        launched = np.logical_or.accumulate((sums if bases is None else bases) != 0, axis=1)
        launched[: self.lattice.totals] = True
        sums[~(launched & measured[self.lattice.sites])] = np.nan
        return sums, bases

    def volumes(self, metric: Metric) -> Floats:
        """The size of each leaf."""
        return np.bincount(self.lattice.leaf_of_row, _sizes(self.table, metric))


def site(periods: Periods, metrics: list[Metric], least: float = LEAST_SHARE) -> Site:
    table = periods.table
    times = table.clock.column.unique().sort()
    distinct = Table(times.to_frame(), (), times.name)
    timeline = next(grids(distinct, np.array([0]), periods.step))
    width = timeline.rows.shape[1]
    cells = np.zeros(len(times), np.int32)
    cells[timeline.rows[timeline.rows >= 0]] = np.flatnonzero(timeline.rows >= 0)
    cells[timeline.twins[2]] = timeline.twins[1]
    cell_of_row = table.clock.column.to_physical().replace_strict(times.to_physical(), pl.Series(cells)).to_numpy()
    counts = _counts(table, cell_of_row, width)
    partial = (
        np.zeros(counts.shape, bool)
        if periods.partial is None
        else _counts(table, cell_of_row, width, periods.partial) > 0
    )
    if 0 < timeline.step.size <= HOUR and table.clock.is_dated:
        # When the clocks go back, one period holds the rows of two.
        partial |= may_be_clock_change(timeline.bounds()[0]) & (counts > 1.5 * np.roll(counts, 1, axis=1))
    found = lattice(table, [_sizes(table, metric) for metric in metrics], MOST_CELLS // width, least)
    return Site(table, found, timeline, cell_of_row, counts > 0, partial)


def _sizes(table: Table, metric: Metric) -> Floats:
    return np.nan_to_num(np.abs(table.numbers(metric.per or metric.name)), copy=False, posinf=0)


def _counts(table: Table, cell_of_row: Integers, width: int, which: Mask | None = None) -> Floats:
    """The number of rows in each site and period."""
    sites = len(table.groups.sizes)
    places = cell_of_row + table.groups.of_rows().astype(np.int64) * width if sites > 1 else cell_of_row
    return np.bincount(places, which, sites * width).reshape(sites, width)
