"""The newest period, judged from the past alone."""

import re
from dataclasses import replace
from datetime import timedelta
from numbers import Real
from typing import Any, Unpack

import numpy as np
import polars as pl

from offbeat import parallel
from offbeat.data.calendar import Calendar
from offbeat.data.clock import DAY, HOUR, SECOND, month_number
from offbeat.data.dataset import Dataset
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.timeline import Step
from offbeat.errors import InputError
from offbeat.verbs.findings import Findings
from offbeat.verbs.options import ScanOptions, whole
from offbeat.verbs.remarks import Remark
from offbeat.verbs.scan import Scan, find
from offbeat.verbs.settings import Settings, load_table, set_up

RETIRED_AFTER = 60
"""A series or segment that has been gone for more periods than this, and for over a week, is retired: no alarm."""
ESTABLISHED = 10
"""A series with fewer values has not shown how often it sends them, and is not missed."""

_SILENT = -2  # The mark of an outage that has no points.
_NOT_JUDGED = "the newest period has no value or too little history, and was not judged"
_AGE = re.compile(r"(\d+(?:\.\d+)?)\s*(w|weeks?|d|days?|h|hours?|m|min|minutes?|)")
_AGE_UNITS = {"w": 7 * DAY, "d": DAY, "": DAY, "h": HOUR, "m": 60 * SECOND}


def check(
    data: Any, last: int = 1, max_age: str | float | timedelta | None = None, **options: Unpack[ScanOptions]
) -> Scan:
    """Are the `last` newest complete periods normal, judged only from those before them?

    An incident that began earlier and still goes on is reported from its start, and so is a series of `by` that has
    stopped sending rows. If the newest period ended more than `max_age` ago ("36h", "2d", or a number of days),
    this raises `InputError`. The other options are those of `scan`.

    >>> visits = [100 + day * 7 % 11 for day in range(40)]
    >>> check([*visits, 3]).incidents.select("kind", "start", "ongoing").rows()
    [('outage', 40, True)]
    """
    last, oldest = whole("last", last) or 1, _ticks(max_age)
    with parallel.using(whole("threads", options.get("threads"))):
        periods, settings = set_up(load_table(data, options), options)
        table = periods.table
        if oldest is not None and not table.clock.is_dated:
            raise InputError("`max_age=` needs dates, and the data has none. Name the date column with `time=`.")
        findings = _up_to_date(table, find(periods, replace(settings, last=last)), settings, oldest)
        return Scan(periods, findings)


def _ticks(age: Any) -> float | None:
    if age is None:
        return None
    if isinstance(age, timedelta):
        return age.total_seconds() * SECOND
    match = _AGE.fullmatch(str(age).strip().lower()) if isinstance(age, str | Real) else None
    if not match:
        raise InputError(f"`max_age=` takes a length of time such as '36h', '2d' or '1w', not {age!r}.")
    return float(match[1]) * _AGE_UNITS[match[2][:1]]


def _up_to_date(table: Dataset, findings: Findings, settings: Settings, oldest: float | None) -> Findings:
    """Keep the findings about the table's newest periods, and add the series that have no rows for them."""
    series = _due(findings.series.filter("has_period"), has_time=table.time is not None)
    current = series.filter(pl.col("newest") >= pl.col("asked"))
    if current.height and oldest is not None:
        _refuse_stale(table, current.sort("due").row(-1, named=True), settings.now, oldest)
    if not current["is_judged"].any():
        newest = f" ({table.clock.text(current['newest'].to_numpy().max())})" if current.height and table.time else ""
        raise InputError(
            f"The newest period{newest} cannot be judged: it has no value, or too little history before it "
            f"({findings.series['n'].to_numpy().max()} values in all). Give at least two weeks of days, or 14 periods."
        )

    first, last = current.filter("is_judged").select(pl.col("since").max().over("step").min(), pl.max("due")).row(0)
    asked, is_total = series.select("metric", "series", "step", "asked"), pl.col("series") < len(table.groups.sizes)
    recent = findings.incidents.join(asked, ["metric", "series"]).filter(pl.col("last_tick") >= pl.col("asked"))
    silent = [_silent(table, part, settings.calendar) for part in series.filter(is_total).partition_by("step")]
    found = pl.concat([recent, *silent], how="diagonal_relaxed")
    is_silent, steps = pl.col("mark") == _SILENT, pl.col("steps")
    is_old = (steps > RETIRED_AFTER) & ~(steps * pl.col("step")).is_between(1, 7 * DAY * table.clock.is_dated)
    is_retired = (is_silent | ~is_total) & is_old & (pl.col("kind") == "outage")
    retired = found.filter(is_retired)["series"].n_unique()
    remarks = [
        Remark(f"checked {table.clock.span_text(first, last)}, with a baseline from earlier periods only"),
        *findings.remarks,
        *_remarks("rows have stopped arriving", found.filter(is_silent, ~is_retired)),
        *_remarks(_NOT_JUDGED, current.filter(is_total, is_judged=False)),
        Remark(f"taken as retired, after over {RETIRED_AFTER} periods of nothing", noun="source", count=retired),
    ]

    def points(metric: Metric, chosen: Integers) -> pl.DataFrame:
        some = findings.points(metric, chosen)
        some = some.join(asked.filter(metric=metric.name), "series", "left", maintain_order="left")
        return some.with_columns(is_asked=pl.col("is_asked") & (pl.col("tick") >= pl.col("asked")))

    incidents = found.filter(~is_retired).select(findings.incidents.columns)
    return replace(findings, incidents=incidents, remarks=remarks, points=points, checked=(first, last))


def _remarks(text: str, series: pl.DataFrame) -> list[Remark]:
    return [Remark(text, part["metric"][0], part["series"].to_numpy()) for part in series.partition_by("metric")]


def _due(series: pl.DataFrame, has_time: bool) -> pl.DataFrame:
    """When each series' newest period should start (`due`), and the earliest start of one that is `asked` about."""
    if not has_time:
        return series.with_columns(due="newest", asked="since", due_value="heard")
    # Series of one step share their newest period, give or take how they stamp it. None may lag far behind the table.
    length = pl.when(pl.col("step") < 0).then(pl.col("step") * -31 * DAY).otherwise("step")
    behind = pl.when(pl.col("step") != 0).then(pl.col("newest").max() - 2 * length)
    return series.with_columns(
        due=pl.max_horizontal(pl.col("newest").max().over("step"), behind),
        asked=pl.col("since").max().over("step") - (pl.col("step") - 1).clip(0),
        due_value=pl.max_horizontal(pl.col("heard").max().over("step", "metric"), behind),
    ).with_columns(asked=pl.when(pl.col("newest") < behind).then("due").otherwise("asked"))


def _refuse_stale(table: Dataset, newest: dict[str, Any], now: int, oldest: float) -> None:
    age = now - Step(newest["step"], is_dated=True).after(np.array([newest["due"]]), 1)[0]
    if age > oldest:
        ago = f"{age / DAY:.1f} days" if age >= 2 * DAY else f"{age / HOUR:.1f} hours"
        raise InputError(
            f"The data is stale: its newest complete period is {table.clock.text(newest['due'])}, which ended {ago} "
            "ago. Refresh the data, or allow more with `max_age=`."
        )


def _silent(table: Dataset, series: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """An outage for each of these series, all of one step, whose values are far later than they have ever been."""
    step = Step(series["step"][0], table.clock.is_dated)
    heard, due = series["heard"].to_numpy(), series["due_value"].to_numpy()
    apart = month_number(due) - month_number(heard) if step.size < 0 else due - heard + step.size // 10
    late = apart // max(abs(step.size), 1)
    start, end = step.after(heard, 1), step.after(heard, late)
    events = calendar.during(end, step.after(end, 1))
    silent = series.with_columns(
        calendar.named(np.where(calendar.excuses_outage(events, step.after(end, 1) - start), events, -1)),
        steps=late,
        start=table.clock.times(start),
        end=table.clock.times(end),
    )
    is_late = (pl.col("steps") >= (2 * pl.col("patience") - 1).clip(1)) & (pl.col("n") >= ESTABLISHED)
    adds_up = pl.col("metric").is_in([metric.name for metric in table.metrics if metric.adds_up])
    return silent.filter(is_late, pl.col("step") != 0).select(
        "metric", "series", "step", "steps", "start", "end", "event",
        mark=pl.lit(_SILENT), kind=pl.lit("outage"), ongoing=True, major=True, actual=0.0,
        expected=pl.col("typical") * pl.when(adds_up).then("steps").otherwise(1),
    )  # fmt: skip
