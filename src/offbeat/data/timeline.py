"""Series laid out on an even grid of periods, one to a row, with holes where data is absent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.clock import DAY, SECOND, Clock, Step, month_number, month_start
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.groups import Integers, batches, rounded_up
from offbeat.errors import InputError

Mask = NDArray[np.bool_]

# A grid may be this long whatever its rows, and beyond that up to this many periods for each row.
ANY_GRID, PERIODS_PER_ROW = 1_000_000, 100
RETIRED_AFTER = 60
"""A series or segment that has been gone for more periods than this, and for over a week, is retired: no alarm."""

_USUAL = np.array([1, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 86400, 604800]) * SECOND
# A stamp may be early by this share of a step: a cron job's jitter, or midnight written in another zone.
_SLACK = 0.1
_JITTER = 30 * SECOND
_MONTH_ENDS = 3 * DAY
"""How far apart the last days of two months can be, counted from their first."""


@dataclass(frozen=True)
class Timeline:
    series: Integers
    step: Step
    rows: Integers
    """The table's row in each cell, or -1."""
    lengths: Integers
    origins: Integers
    """The tick at which each series' first period starts."""
    twins: tuple[Integers, Integers, Integers]
    """Line, cell and row of values that share a cell with another, because the clocks went back."""
    clock: Clock
    is_current: Mask
    """Whether each series reaches the table's newest period. One that stopped long before it is retired."""

    @cached_property
    def inside(self) -> Mask:
        return np.arange(self.rows.shape[1]) < self.lengths[:, None]

    def ticks(self, lines: Integers, cells: Integers | int) -> Integers:
        """When these periods start."""
        if self.step.size == 0:
            return self.clock.ticks(self.rows[lines, np.minimum(cells, self.lengths[lines] - 1)])
        return self.step.after(self.origins[lines], cells)

    def bounds(self, lines: Integers | None = None) -> tuple[Integers, Integers]:
        """When every period starts, and when the next does."""
        lines = np.arange(len(self.series)) if lines is None else lines
        edges = self.ticks(lines[:, None], np.arange(self.rows.shape[1] + 1))
        return edges[:, :-1], edges[:, 1:] if self.step.size else edges[:, :-1] + 1

    def times(self, lines: Integers, cells: Integers) -> pl.Series:
        """The table's own stamps for these periods, or the one that it would have where it has none."""
        rows = self.rows[lines, cells]
        stamps = self.clock.column[np.maximum(rows, 0)].alias("time")
        if (rows < 0).any():
            is_end = self.clock.stamps_end and self.step.is_long
            ticks = self.ticks(lines, cells + 1) - DAY if is_end else self.ticks(lines, cells)
            stamps = stamps.zip_with(pl.Series(rows >= 0), self.clock.times(ticks))
        return stamps

    def favouring(self, table: Dataset, column: str) -> "Timeline":
        """Of two rows in one cell, put there the one farther from the period before, so that no spike is lost."""
        lines, cells, others = self.twins
        if not len(lines):
            return self
        rows, holders = self.rows.copy(), self.rows[lines, cells]
        before = table.numbers(column, self.rows[lines, np.maximum(cells - 1, 0)])
        swap = np.abs(table.numbers(column, others) - before) > np.abs(table.numbers(column, holders) - before)
        rows[lines, cells] = np.where(swap, others, holders)
        return replace(self, rows=rows, twins=(lines, cells, np.where(swap, holders, others)))

    def repeated(self, times: int) -> "Timeline":
        """All its lines, and then all of them again, so many times over. Twins are left behind."""
        lines = np.tile(np.arange(len(self.series)), times)
        per_line = {name: getattr(self, name)[lines] for name in ("series", "rows", "lengths", "origins", "is_current")}
        return replace(self, twins=(lines[:0],) * 3, **per_line)

    def blanked(self, values: Floats, absent: float | Floats = np.nan) -> Floats:
        """Values read at `rows`, with `absent` for periods that have no row and NaN past the end."""
        return np.where(self.rows >= 0, values, np.where(self.inside, absent, np.nan))


def newest(table: Dataset) -> int | None:
    """The tick of the table's newest row, if it has times."""
    return None if table.time is None else int(table.clock.ticks(table.clock.instants.argmax()))


def timelines(table: Dataset, series: Integers, until: int | None = None) -> Iterator[Timeline]:
    """Lay out a batch of series, each at its own step unless the table has one. A timeline has one step and width.

    A series that has stopped lately is carried on, with empty periods, up to the tick `until` of the newest row.
    """
    clock, sizes, step = table.clock, table.groups.sizes[series], table.step
    rows = table.lines(series)
    ticks = clock.ticks(rows) if table.time else np.broadcast_to(np.arange(rows.shape[1]), rows.shape)
    real = np.arange(rows.shape[1]) < sizes[:, None]
    # The series of a table mostly have the same times, and then one is placed for all.
    placed = slice(1 if real.all() and (ticks == ticks[0]).all() else None)
    # When clocks go back, the wall shows times that it has shown already.
    fresh = real.copy()
    fresh[:, 1:] &= ticks[placed, 1:] > np.maximum.accumulate(ticks[placed], axis=1)[:, :-1]
    steps, origins, cells = (
        np.broadcast_to(found, (len(rows), *found.shape[1:]))
        for found in _place(ticks[placed], fresh[placed], clock.is_dated, step)
    )
    lengths = np.where(real, cells, 0).max(axis=1) + 1
    _refuse_vast(table, series, ticks, lengths, sizes)
    behind = np.zeros_like(lengths) if until is None else _behind(steps, ticks[np.arange(len(sizes)), sizes - 1], until)
    is_current = (behind <= RETIRED_AFTER) | (clock.is_dated & (steps > 0) & (behind * steps <= 7 * DAY))
    # A series that has left a list of top rows goes on below its cut-off.
    is_current |= table.cutoffs is not None
    lengths += np.maximum(behind, 0) * is_current
    widths = rounded_up(lengths)
    for lines in batches(widths, steps):
        laid, taken = np.full((len(lines), widths[lines[0]]), -1), fresh[lines]
        places = cells[lines] + np.arange(0, laid.size, laid.shape[1])[:, None]
        laid.ravel()[places[taken]] = rows[lines][taken]
        line, place = np.divmod(np.flatnonzero(real[lines] & ~taken), rows.shape[1])
        twins = line, cells[lines[line], place], rows[lines[line], place]
        step_here = Step(int(steps[lines[0]]), clock.is_dated)
        firsts = origins[lines]
        if clock.stamps_end and step_here.is_long:
            firsts = step_here.after(firsts + DAY if step_here.size > 0 else month_start(month_number(firsts) + 1), -1)
        yield Timeline(series[lines], step_here, laid, lengths[lines], firsts, twins, clock, is_current[lines])


def step_of(ticks: Integers, is_dated: bool) -> Step:
    """The step of one series, from its sorted times."""
    return Step(int(_place(ticks[None], np.ones((1, len(ticks)), bool), is_dated, None)[0][0]), is_dated)


def _behind(steps: Integers, lasts: Integers, until: int) -> Integers:
    """How many more rows each series would have had by `until`, had it kept its pace since its last."""
    fixed = (until - lasts + (steps * _SLACK).astype(np.int64)) // np.maximum(steps, 1)
    months = (month_number(np.array(until)) - month_number(lasts)) // np.maximum(-steps, 1)
    # A monthly row may come as late as its month's end, unless the newest row shows that it comes on the same day.
    apart = np.abs(until - month_start(month_number(np.array(until))) - lasts + month_start(month_number(lasts)))
    return np.select([steps > 0, steps < 0], [fixed, months - (apart > _MONTH_ENDS)], 0)


def _place(ticks: Integers, fresh: Mask, is_dated: bool, given: Step | None) -> tuple[Integers, Integers, Integers]:
    """Each series' step, the start of its first period, and the period of each of its ticks."""
    counted = fresh[:, 1:] & fresh[:, :-1]
    apart = np.where(counted, np.diff(ticks, axis=1), 0)
    if given:
        steps = np.full(len(ticks), given.size)
        return steps, *_cells(ticks, fresh, steps)[:2]

    # The step is the shortest distance that is common. Absent rows only ever make distances longer.
    ranked = np.sort(np.column_stack([apart, np.zeros(len(ticks), np.int64)]), axis=1)
    count = counted.sum(axis=1)
    steps = ranked[np.arange(len(ticks)), -np.maximum(count - (count + 5) // 10, 1)]
    steps = np.where(steps > 0, steps, DAY if is_dated else 1)
    if is_dated:
        steps = _rounded(steps, ticks, counted, apart)
    origins, cells, fits = _cells(ticks, fresh, steps)
    if not fits.all():
        # Sparse rows may show no distance of a single step, but every distance is a multiple of it.
        finest = np.maximum(np.gcd.reduce(apart, axis=1), 1)
        plausible = (finest * 20 >= steps) & (steps > 0) | (is_dated & (finest % DAY == 0))
        steps = np.where(fits, steps, np.where(plausible, finest, 0))
        origins, cells, _ = _cells(ticks, fresh, steps)
    return steps, origins, cells


def _rounded(steps: Integers, ticks: Integers, counted: Mask, apart: Integers) -> Integers:
    """Steps as the round durations or calendar months that they are close to."""
    nearest = _USUAL[np.abs(np.log(steps[:, None] / _USUAL)).argmin(axis=1)]
    steps = np.where(np.abs(steps - nearest) <= _SLACK * nearest, nearest, steps)
    long = np.flatnonzero(steps >= 27 * DAY)
    if len(long):
        months = np.gcd.reduce(np.where(counted[long], np.diff(_months(ticks[long]), axis=1), 0), axis=1)
        # Every 28 or 30 days is a fixed step, though it looks much like months.
        fixed = (np.gcd.reduce(apart[long], axis=1) == steps[long]) & (counted[long].sum(axis=1) > 4)
        steps[long] = np.where(fixed & (steps[long] < 360 * DAY), steps[long], -np.maximum(months, 1))
    return steps


def _months(ticks: Integers) -> Integers:
    return month_number(ticks + int(_SLACK * DAY))


def _cells(ticks: Integers, fresh: Mask, steps: Integers) -> tuple[Integers, Integers, Mask]:
    """Origins and cells, and whether each series really does sit on such a grid."""
    size = np.maximum(steps, 1)[:, None]
    # The middle row anchors the grid, because an export's first week often starts late.
    anchors = np.take_along_axis(ticks, fresh.sum(axis=1, keepdims=True) // 2, axis=1)
    slack = (size * _SLACK).astype(np.int64)
    cells, late = np.divmod(ticks - anchors + slack, size)
    on_time = late <= 2 * slack
    origins = (anchors + cells[:, :1] * size)[:, 0]
    # A day's row stands for the calendar day, at whatever hour it was stamped.
    origins = np.where(steps % DAY == 0, (origins + _JITTER) // DAY * DAY, origins)
    if (monthly := steps < 0).any():
        months = _months(ticks[monthly])
        cells[monthly], origins[monthly], on_time[monthly] = (
            months // -steps[monthly, None],
            month_start(months[:, 0]),
            True,
        )
    if (irregular := steps == 0).any():
        cells[irregular] = np.cumsum(fresh[irregular], axis=1)
    collide = ((np.diff(cells, axis=1) == 0) & fresh[:, 1:] & fresh[:, :-1]).any(axis=1)
    mostly = (on_time & fresh).sum(axis=1) >= 0.9 * fresh.sum(axis=1) - 1
    return origins, np.maximum(cells - cells[:, :1], 0), mostly & ~collide


def _refuse_vast(table: Dataset, series: Integers, ticks: Integers, lengths: Integers, sizes: Integers) -> None:
    for line in np.flatnonzero(lengths > np.maximum(ANY_GRID, PERIODS_PER_ROW * sizes))[:1]:
        jump = np.diff(ticks[line, : sizes[line]]).argmax()
        before, after = (table.clock.text(tick) for tick in ticks[line, jump : jump + 2])
        where = f" for {table.series_name(series[line])}" if table.by else ""
        raise InputError(
            f"Column {table.time!r} jumps from {before} to {after}{where}, so its {sizes[line]:,} rows would spread "
            f"over {lengths[line]:,} periods. Correct or remove the stray time, separate the series with `by=`, "
            "or use longer periods with `every=`."
        )
