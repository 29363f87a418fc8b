"""Plain arrays as the blocks that the model takes, for fitting and testing it without a table."""

from datetime import date

import numpy as np
import polars as pl

from offbeat.data.block import SeriesBlock
from offbeat.data.clock import DAY, MONTH_SECONDS, SECOND, Clock, Step
from offbeat.data.metrics import Metric
from offbeat.data.timeline import Timeline
from offbeat.model import fit
from offbeat.verbs.options import FALSE_ALARMS

MONDAY = date(2024, 1, 1)


def block_of(values, step=86_400, first_days=None, weights=None, ahead=0):
    """One series in each row, `step` seconds apart or on a counter if that is None, with the last `ahead` held out.

    `first_days` are the days since 1970 on which the rows start: by default a Monday.
    """
    rows, width = values.shape
    size = 1 if step is None else -1 if step == MONTH_SECONDS else step * SECOND
    origins = np.broadcast_to((MONDAY - date(1970, 1, 1)).days if first_days is None else first_days, rows)
    cells, none, everywhere = np.where(np.isnan(values), -1, 0), np.empty(0, int), np.ones(values.shape, bool)
    timeline = Timeline(
        series=np.arange(rows),
        step=Step(size, step is not None),
        rows=cells,
        lengths=np.full(rows, width),
        origins=origins.astype(np.int64) * DAY * (step is not None),
        twins=(none, none, none),
        clock=Clock(pl.Series([MONDAY])),
        is_current=np.ones(rows, bool),
    )
    metric = Metric("value", adds_up=weights is None)
    block = SeriesBlock(timeline, metric, values, weights, everywhere, everywhere, everywhere, ~everywhere)
    return block.holding_out(everywhere & (np.arange(width) >= width - ahead)) if ahead else block


def fitted(values, *arguments, false_alarms=FALSE_ALARMS, period=None, ordered=True, **keywords):
    """The model of `block_of(values, ...)`."""
    dials = np.broadcast_to(false_alarms, len(values)).astype(float)
    return fit(block_of(values, *arguments, **keywords), dials, period, ordered=ordered)
