"""Running totals, which are judged by their increments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.axis import is_steady
from offbeat.data.clock import DAY, month_number
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.frames import spread_rows
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.timeline import Mask
from offbeat.data.vocabulary import CUMULATIVE, hints_at_average, says
from offbeat.reading import listing

_SAMPLED_SERIES, _SAMPLED_ROWS = 8, 1000
_MOST_FALLS = 0.02
"""A running total may be corrected downwards in this share of its steps."""
_FEWEST_STEPS, _LEAST_RISES = (25, 6), (0.5, 0.05)
"""What it takes to be a running total, without and with a name that says so."""
_LEAST_CORRELATION = -0.25
"""Between successive increments. It is 0 or more for a running total, and -0.5 for a steep trend with noise."""


class RunningTotal(NamedTuple):
    """The rows that have a value, series by series in time order."""

    rows: Integers
    values: Floats
    is_first: Mask
    is_reset: Mask
    """Where the total starts again from nothing, as one for the month or the year to date does."""
    apart: Integers
    """The ticks since the row before."""

    @property
    def increments(self) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            rises = np.diff(self.values, prepend=np.nan)
        return np.where(self.is_first, np.nan, np.where(self.is_reset, self.values, rises))

    @property
    def periods(self) -> Floats:
        """How many periods each increment took. The one after a gap covers the whole gap."""
        apart = self.apart[~self.is_first]
        if not (len(apart) and is_steady(np.cumsum(apart))):
            return np.ones(len(self.rows))
        return np.maximum(np.round(self.apart / np.median(apart)), 1)


def steps_of(
    table: Dataset, values: Floats, rows: Integers | None = None, series: Integers | None = None
) -> RunningTotal:
    """The steps of all the table's series or, with `rows` and the `series` of each, of some."""
    rows, series = (
        (np.arange(len(values)), table.leaves.of_rows()) if rows is None or series is None else (rows, series)
    )
    order = np.lexsort((table.clock.instants[rows], series))
    order = order[~np.isnan(values[order])]
    values, ticks, is_first = values[order], table.clock.ticks(rows[order]), np.diff(series[order], prepend=-1) != 0
    is_new_month = np.diff(month_number(ticks), prepend=0) != 0
    is_reset = is_new_month & (values < np.roll(values, 1) / 2) & table.clock.is_dated
    return RunningTotal(rows[order], values, is_first, is_reset, np.diff(ticks, prepend=0))


def as_increments(table: Dataset, treat: Mapping[str, str]) -> Dataset:
    """The table with the increments of each running total in its place."""
    names = _running_totals(table, treat) if table.time else []
    if not names:
        return table
    columns = {}
    for name in names:
        steps, increments = steps_of(table, table.numbers(name)), np.full(table.frame.height, np.nan)
        increments[steps.rows] = steps.increments / steps.periods
        columns[name] = pl.Series(increments, nan_to_null=True)

    def changed(metric: Metric) -> Metric:
        if metric.is_derived:
            return replace(metric, is_cumulative=metric.name in names)
        if metric.name in names:
            return replace(metric, adds_up=True, per=None, is_cumulative=True)
        return replace(metric, per=None, top=None) if {metric.top, metric.per} & {*names} else metric

    note = f"Running totals are judged by how much they grow in each period: {listing(names, 12)}."
    return table.having(columns, metrics=tuple(map(changed, table.metrics))).noting(note)


def _running_totals(table: Dataset, treat: Mapping[str, str]) -> list[str]:
    plain = (m for m in table.metrics if m.top in (None, m.name) and not (m.counts_rows or m.counts_distinct))
    names = dict.fromkeys(name for m in plain for name in (m.name, m.per if m.is_derived else None) if name)
    doubtful = [name for name in names if name not in treat and not (table.is_events or hints_at_average(name))]
    found = [name for name in names if treat.get(name) == "cumulative"]
    if not doubtful:
        return found
    leaves = table.leaves
    longest = np.flatnonzero(leaves.sizes >= np.median(leaves.sizes))
    chosen = longest[spread_rows(len(longest), _SAMPLED_SERIES)]
    lines = leaves.rows(chosen, _SAMPLED_ROWS)
    series, place = np.nonzero(np.arange(lines.shape[1]) < leaves.sizes[chosen, None])
    rows = lines[series, place]
    for name in doubtful:
        is_named = says(CUMULATIVE, name)
        if _is_running(steps_of(table, table.numbers(name, rows), rows, series), is_named):
            found += [name] * _is_running(steps_of(table, table.numbers(name)), is_named)
    return found


def _is_running(steps: RunningTotal, is_named: bool) -> bool:
    rises, apart = steps.increments[~steps.is_first], steps.apart[~steps.is_first]
    if len(rises) < _FEWEST_STEPS[is_named] or np.mean(apart == 0) > _MOST_FALLS:
        return False
    if np.mean(rises < 0) > _MOST_FALLS or np.mean(rises > 0) < _LEAST_RISES[is_named]:
        return False
    if is_named:
        return True
    # A business may well grow in every month, and a straight line is better judged as one.
    if np.median(apart) > 7 * DAY or np.mean(np.isclose(rises, np.median(rises))) > 0.9:
        return False
    # Within each series, and by rank, so that neither their sizes nor one jump decides.
    frame = pl.DataFrame({"series": np.cumsum(steps.is_first)[~steps.is_first], "rise": rises})
    ranks = frame.select((pl.col("rise").rank() / (pl.len() + 1) - 0.5).over("series")).to_series().to_numpy()
    return bool(ranks[1:] @ ranks[:-1] > _LEAST_CORRELATION * (ranks @ ranks))
