"""A fitted model's answers as rows of incidents and of points. Series go by number, and incidents by their mark."""

import numpy as np
import polars as pl

from offbeat.data.calendar import Calendar
from offbeat.data.dataset import Dataset
from offbeat.data.groups import Integers
from offbeat.model import KINDS, FittedModel
from offbeat.model.known_events import accounting_events
from offbeat.model.severity import costs


def marks(model: FittedModel) -> Integers:
    """What tells a series' incidents apart, in any block that holds it."""
    return model.incidents.start.astype(np.int64) * len(KINDS) + model.incidents.kind


def incident_rows(model: FittedModel, calendar: Calendar, *more: pl.Series) -> pl.DataFrame:
    """The incidents that reach into the judged periods, with `more` columns that have a value for every incident."""
    found, block, timeline = model.incidents, model.block, model.block.timeline
    events = accounting_events(model, calendar)
    numbers = {name: getattr(found, name) for name in ("ongoing", "actual", "expected", "steps", "score")}
    numbers |= costs(model)
    if not block.metric.adds_up and block.weights is None:
        numbers |= {name: numbers[name] / found.steps for name in ("actual", "expected")}
    columns = dict(
        series=timeline.series[found.series].astype(np.int64),
        mark=marks(model),
        **numbers,
        **{column.name: column for column in (*more, calendar.named(events))},
        metric=block.metric_of(found.series),
        kind=pl.Series(KINDS)[found.kind],
        start=timeline.times(found.series, found.start),
        end=timeline.times(found.series, found.end),
        first=found.start.astype(np.int64),
        last=found.end.astype(np.int64),
        ramp=found.ramp.astype(np.int64),
        stop=timeline.ticks(found.series, found.end + 1),
        row=timeline.rows[found.series, found.start],
        is_holiday=events >= calendar.own,
    )
    judged = model.incident[block.judge | (block.asked & block.absent)]
    reach = np.bincount(judged[judged >= 0], minlength=len(found.series)) + block.judge[found.series, found.start]
    return pl.DataFrame(columns)[np.flatnonzero(reach)]


def point_rows(model: FittedModel, dataset: Dataset | None) -> pl.DataFrame:
    """One row for each period, gaps included. `dataset` is the one whose rows the block holds, if it is the user's."""
    block, timeline = model.block, model.block.timeline
    lines, cells = np.nonzero(timeline.inside)
    rows, values, times = timeline.rows[lines, cells], block.values[lines, cells], timeline.times(lines, cells)
    if dataset and len(twins := timeline.twins[2]):
        lines, cells, rows = (np.append(*pair) for pair in zip((lines, cells, rows), timeline.twins, strict=True))
        values = np.append(values, dataset.measure(block.metric, twins)[0])
        times = times.append(timeline.clock.column.gather(twins))
    lower, upper = (np.where(block.complete, limit, np.nan)[lines, cells] for limit in (model.lower, model.upper))
    numbers = {"value": values, "expected": model.expected[lines, cells], "lower": lower, "upper": upper}
    numbers |= {"score": model.score[lines, cells], "trend": (trend := model.trend[lines, cells])}
    numbers["season"] = numbers["expected"] - trend
    numbers["unshifted"] = model.unshifted[lines, cells]
    points = pl.DataFrame(numbers, nan_to_null=True).with_columns(
        times,
        series=timeline.series[lines].astype(np.int64),
        row=pl.Series(dataset.positions(rows)).set(pl.Series(rows < 0), None) if dataset else pl.lit(None, pl.Int64),
        flagged=(values < lower) | (values > upper),
        mark=np.append(marks(model), -1)[model.incident[lines, cells]],
        event=pl.lit(-1, pl.Int32) if block.events is None else block.events[lines, cells].astype(np.int32),
        is_gap=(rows < 0) & np.isnan(values),
        is_asked=block.asked[lines, cells],
    )
    return points.filter(times.is_not_null())
