"""The trends of a run's series, as a table. Among segments each is kept once, where it happens."""

from typing import Any

import numpy as np
import polars as pl

from offbeat import parallel
from offbeat.data.block import stacked
from offbeat.data.groups import Integers, key_ranks
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.methods.arrays import Floats
from offbeat.model.attribution import Changes, attribute
from offbeat.model.trends import LEAST_CHANGE, Months, find_trends, months_of
from offbeat.verbs.run import Run

TRENDS = ("metric", "start", "per_month", "change", "impact")


def trends_of(run: Run, metrics: list[Metric]) -> pl.DataFrame:
    """The columns of `TRENDS` for numbered `series`; within a metric, the largest loss first."""
    series = run.series
    numbers = dict.fromkeys([*TRENDS[2:], "level"], pl.Float64)
    schema: dict[str, Any] = {"series": pl.Int64, "start": run.dataset.clock.times(np.empty(0, int)).dtype, **numbers}
    found = [pl.DataFrame(schema=schema | {"metric": pl.String})]
    with parallel.using(run.threads):
        if isinstance(series, SegmentSeries):
            for metric in metrics:
                rows = pl.concat([found[0], *_found(run, [metric], _totals(run, series, metric))])
                found.append(_traced(rows, series, metric))
        else:
            found += _found(run, metrics, None)
    rows = pl.concat(found)
    places = key_ranks(series.keys[rows["series"]]) if run.dataset.by else rows["series"]
    ranks = pl.col("metric").cast(pl.Enum([metric.name for metric in metrics]))
    return rows.sort(ranks, "impact", pl.Series(places))


def _totals(run: Run, segments: SegmentSeries, metric: Metric) -> Floats | None:
    """The monthly levels of each site's total."""
    batches = segments.batches(np.arange(segments.totals))
    months = [months_of(block) for batch in batches for block in run.blocks(batch, [metric])]
    return np.concatenate([some.levels for some in months if some]) if all(months) else None


def _found(run: Run, metrics: list[Metric], totals: Floats | None) -> list[pl.DataFrame]:
    series = run.series

    def reference(nodes: Integers, months: Months) -> Floats:
        if totals is None or not isinstance(series, SegmentSeries) or nodes[0] < series.totals:
            return np.ones_like(months.levels)
        return totals[series.tree.sites[nodes]]

    def work(batch: Integers) -> list[pl.DataFrame]:
        tables = []
        for block in stacked(run.blocks(batch, metrics)):
            if months := months_of(block):
                nodes = block.timeline.series
                found = find_trends(months.levels, reference(nodes, months), months.periods)
                # The level of a month is that at its middle.
                first = months.last[found.row] - found.months * months.periods - months.periods // 2
                columns = {
                    "series": nodes[found.row].astype(np.int64),
                    "start": block.timeline.times(found.row, first),
                    "per_month": np.expm1(found.slope * months.per_calendar_month),
                    "change": np.expm1(found.slope * found.months),
                    "impact": found.impact * months.periods,
                    "level": months.levels[found.row, -1],
                    "metric": block.metric_of(found.row),
                }
                tables.append(pl.DataFrame(columns))
        return tables

    return [table for some in parallel.run(work, series.batches(np.arange(series.count))) for table in some]


def _traced(rows: pl.DataFrame, segments: SegmentSeries, metric: Metric) -> pl.DataFrame:
    """The totals' trends, and those of the segments that no other segment's accounts for."""
    totals, rows = rows.filter(pl.col("series") < segments.totals), rows.filter(pl.col("series") >= segments.totals)
    nodes, level = rows["series"].to_numpy(), rows["level"].to_numpy()
    without = level / (1 + rows["change"].to_numpy())
    band, start = LEAST_CHANGE / 2 * np.minimum(without, level), 0 * nodes
    changes = Changes(nodes, start, start + 1, start > 0, level, without, band, band)
    return pl.concat([totals, rows[attribute(changes, segments.tree, segments.volumes(metric)).causes]])
