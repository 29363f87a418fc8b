"""A scan of separate series: each is judged on its own."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from offbeat import parallel
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.resampling import Periods
from offbeat.data.timeline import Timeline, grids
from offbeat.verbs.coverage import coverage
from offbeat.verbs.findings import Findings
from offbeat.verbs.panels import Panel, judge
from offbeat.verbs.settings import Settings

Answer = TypeVar("Answer")


def find_in_series(periods: Periods, settings: Settings) -> Findings:
    table = periods.table
    table.prepare()
    is_given = periods.row_of_source is None

    def each(metrics: Sequence[Metric], series: Integers, ask: Callable[[Panel], Answer]) -> list[Answer]:
        def work(batch: Integers) -> list[Answer]:
            laid = grids(table, batch, periods.step)
            return [ask(_panel(periods, grid, metric, settings)) for grid in laid for metric in metrics]

        answers = parallel.run(work, table.groups.batches(series))
        return [answer for some in answers for answer in some]

    everyone = np.arange(len(table.groups.sizes))
    found = each(table.metrics, everyone, lambda panel: (panel.incidents(), coverage(panel, table)))
    return Findings(
        keys=table.groups.keys,
        series=pl.concat((covered.series for _, covered in found), rechunk=True),
        incidents=pl.concat((incidents for incidents, _ in found), rechunk=True),
        remarks=[remark for _, covered in found for remark in covered.remarks],
        points=lambda metric, series: pl.concat(
            each([metric], series, lambda p: p.points(table if is_given else None))
        ),
        part_of_row=table.groups.of_rows,
    )


def _panel(periods: Periods, grid: Timeline, metric: Metric, settings: Settings) -> Panel:
    table = periods.table
    grid = grid.favouring(table, metric.name)
    values, weights = table.measure(metric, grid.rows)
    is_counted = periods.is_log is not None and metric.adds_up and periods.is_log[grid.rows[:, :1]]
    values = grid.blanked(values, absent=np.where(is_counted, 0, np.nan))
    weights = None if weights is None else np.nan_to_num(np.maximum(grid.blanked(weights), 0), posinf=0)
    extents = np.where(grid.rows >= 0, periods.extents[metric.name][grid.rows], 1) if periods.extents else None
    return judge(table, grid, metric, (values, weights), extents, settings, settings.false_alarms)
