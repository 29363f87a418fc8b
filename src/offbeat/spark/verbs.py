"""The two verbs: what each settles on the driver, and what it asks of every bucket."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import DataFrame

from offbeat.data.calendar import Calendar, calendar
from offbeat.data.dataset import Dataset
from offbeat.data.resampling import summed
from offbeat.data.roles import load
from offbeat.spark.buckets import Tables
from offbeat.spark.results import Comparison, Scan
from offbeat.spark.source import source
from offbeat.verbs import compare as local_compare
from offbeat.verbs import scan as local_scan
from offbeat.verbs.options import ScanOptions, whole
from offbeat.verbs.result import Result
from offbeat.verbs.settings import Settings, load_table, set_up


def compare(
    data: DataFrame,
    value: Any = None,
    time: Any = None,
    by: Any = None,
    *,
    methods: str | Sequence[str] | Mapping[str, Mapping[str, Any] | None] = local_compare.DEFAULT_METHODS,
    threshold: float = 3.0,
    k: float = 1.5,
    alpha: float = 0.05,
    events: Any = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    buckets: int | None = None,
) -> Comparison:
    """`offbeat.compare` for each series of `by` in a Spark DataFrame, with Spark DataFrames as its tables.

    The series are shared out over `buckets` tasks, by default one for every 500,000 rows. Missing values are skipped,
    and a series that cannot be judged goes to `.skipped` and the notes. The short tables stay cached on the cluster
    until `.unpersist()`. For example::

        offbeat.spark.compare(spark.table("daily_clicks"), by="page").outliers.show()
    """
    chosen = local_compare.choose_methods(methods, threshold, k, alpha)
    found = source(data, by, partial(load, value=value, time=time, by=by, dayfirst=dayfirst, decimal=decimal), buckets)
    sample = found.roles.table
    known = None if events is None else calendar(sample.clock, _collected(events), None, dayfirst)
    apart = np.diff(np.unique(sample.clock.ticks(slice(None))))
    return Comparison(found, partial(_compared, chosen, known, apart.min() if len(apart) else 1), sample.notes)


def _compared(
    methods: local_compare.Methods, known: Calendar | None, step: int, names: Sequence[str], table: Dataset
) -> Tables:
    events = None
    if known:
        ticks = table.clock.ticks(slice(None)) if table.time else table.positions(np.arange(table.frame.height))
        events = known.named(known.during(ticks, ticks + step))
    result = local_compare.Comparison(table, methods, events)
    tallied = _for_notes(table, table, result)
    return {name: tallied[name] if name in tallied else getattr(result, name) for name in names}


def scan(
    data: DataFrame,
    value: Any = None,
    time: Any = None,
    by: Any = None,
    *,
    segments: Any = None,
    per: Any = None,
    every: str | None = None,
    period: int | None = None,
    holidays: str | None = None,
    events: Any = None,
    false_alarms: float | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    buckets: int | None = None,
) -> Scan:
    """`offbeat.scan` for each series of `by` in a Spark DataFrame, with Spark DataFrames as its tables.

    The series are shared out over `buckets` tasks, by default one for every 500,000 rows. An absent row is missing
    data, and a series that cannot be judged goes to `.skipped` and the notes. The incidents stay cached on the
    cluster until `.unpersist()`. For example::

        offbeat.spark.scan(spark.table("daily_clicks"), by="page").incidents.show()
    """
    period = whole("period", period, least=2)
    options = ScanOptions(
        value=value, time=time, by=by, segments=segments, per=per, every=every, dayfirst=dayfirst, decimal=decimal
    )
    found = source(data, by, partial(load_table, options=options), buckets)
    options = options | ScanOptions(holidays=holidays, events=_collected(events), false_alarms=false_alarms)
    periods, settings = set_up(found.roles.example if holidays is None else found.spanning(), options)
    return Scan(found, partial(_scanned, replace(settings, period=period), every), periods.source.notes, period)


def _scanned(
    settings: Settings, every: str | None, names: Sequence[str], table: Dataset, ranked: pl.DataFrame | None = None
) -> Tables:
    """With `ranked`, this bucket's part of the whole table's incidents, the points refer to those."""
    periods = summed(table if table.time else replace(table, kept=None), every)
    result = local_scan.Scan(periods, local_scan.find(periods, settings))
    tallied = _for_notes(table, periods.table, result)

    def named(name: str) -> pl.DataFrame:
        found = tallied[name] if name in tallied else getattr(result, name)
        # With no time column, times are positions, which the local scan counted within this bucket.
        places = [] if table.time else [c for c in found if c.name in ("row", "time", "start", "end")]
        return found.with_columns(pl.Series(c.name, table.positions(c.to_numpy()), pl.Int64) for c in places)

    tables = {name: named(name) for name in names}
    if ranked is not None:
        own = named("incidents")
        ids = _identities(own.get_columns()[: ranked.width]).join(_identities(ranked.get_columns()), "identity")
        incident = tables["points"]["incident"].replace_strict(ids["id"], ids["id_right"], default=None)
        tables["points"] = tables["points"].with_columns(incident)
    return tables


def _for_notes(source: Dataset, judged: Dataset, result: Result) -> Tables:
    sizes = judged.groups.sizes
    counts = {"rows": source.frame.height, "series": len(sizes), "longest": int(sizes.max())}
    return {"remarks": result.tally, "sizes": pl.DataFrame([counts])}


def _identities(incidents: list[pl.Series]) -> pl.DataFrame:
    """The `id` of incidents, beside the columns after it that tell each from all others: keys, metric, kind, start."""
    identity = pl.DataFrame(column.alias(f"part{i}") for i, column in enumerate(incidents[1:])).to_struct()
    return pl.DataFrame({"id": incidents[0], "identity": identity})


def _collected(events: Any) -> Any:
    return events.toArrow() if isinstance(events, DataFrame) else events
