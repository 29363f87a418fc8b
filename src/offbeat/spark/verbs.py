"""The two verbs: what each settles on the driver, and what it asks of every bucket."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl
from pyspark.sql import DataFrame

from offbeat.data.dataset import Dataset
from offbeat.data.events import calendar
from offbeat.data.metrics import Metric
from offbeat.data.resampling import period_for
from offbeat.data.timeline import newest
from offbeat.data.unstacking import unstacked
from offbeat.errors import InputError
from offbeat.spark.buckets import Tables, sizes
from offbeat.spark.results import Comparison, Scan
from offbeat.spark.sampling import part
from offbeat.spark.scanning import Scanner
from offbeat.spark.source import Source, source
from offbeat.verbs import compare as local_compare
from offbeat.verbs.listed import as_rows
from offbeat.verbs.loading import in_periods, load
from offbeat.verbs.options import Checked, CompareOptions, Options, TableOptions, option, whole
from offbeat.verbs.signatures import verb

LOCAL_ONLY = ("table", "sql", "encoding", "threads")


@dataclass(frozen=True, kw_only=True)
class _OnCluster(Checked):
    buckets: int | None = option("how many tasks to share the series out over", "N", whole)


@dataclass(frozen=True)
class SparkCompareOptions(CompareOptions, _OnCluster):
    pass


@dataclass(frozen=True)
class SparkOptions(Options, _OnCluster):
    pass


@verb(SparkCompareOptions, Comparison, Comparison)
def compare(data: DataFrame, options: SparkCompareOptions) -> Comparison:
    """`offbeat.compare` for each series of `by` in a Spark DataFrame, with Spark DataFrames as its tables.

    The series are shared out over `buckets` tasks, by default one for six million cells. Missing values are skipped,
    and a series that cannot be judged goes to `.skipped` and the notes. The short tables stay cached on the cluster
    until `.unpersist()`. For example::

        offbeat.spark.compare(spark.table("daily_clicks"), by="page").outliers.show()
    """
    chosen, found = local_compare.choose_methods(options), _source(data, options, options.buckets)
    sample, options = found.roles.table, replace(options, events=_collected(options.events))
    namer = None if options.events is None else local_compare.EventNamer.of(sample, options)
    return Comparison(found, partial(_compared, chosen, namer), sample.metrics, sample.notes)


def _compared(
    methods: local_compare.Methods, namer: local_compare.EventNamer | None, names: Sequence[str], table: Dataset
) -> Tables:
    result = local_compare.Comparison[pl.DataFrame]([local_compare.Compared(table, methods, namer)])
    tallied = {"remarks": result.tally, "sizes": sizes(table, table)}
    return {name: tallied[name] if name in tallied else getattr(result, name) for name in names}


@verb(SparkOptions, Scan, Scan)
def scan(data: DataFrame, options: SparkOptions) -> Scan:
    """`offbeat.scan` for each series of `by` in a Spark DataFrame, with Spark DataFrames as its tables.

    The series are shared out over `buckets` tasks, by default one for six million cells. An absent row is missing
    data, and a series that cannot be judged goes to `.skipped` and the notes. The incidents stay cached on the
    cluster until `.unpersist()`. For example::

        offbeat.spark.scan(spark.table("daily_clicks"), by="page").incidents.show()
    """
    found = _source(data, options, options.buckets)
    spanning = found.spanning(options.as_of)  # type: ignore[arg-type]
    metrics = _judged_metrics(found.roles.table, options)
    options = replace(options, every=period_for(spanning, options.every), time=spanning.time)
    ends = in_periods(spanning, options)
    known = calendar(ends, _collected(options.events), options.holidays, options.dayfirst)
    work = Scanner(replace(options, events=None), metrics, known, ends.now, newest(ends))
    return Scan(replace(found, example=part(spanning, [0])), work, metrics, ends.source.notes, options.period)


def _judged_metrics(sample: Dataset, options: Options) -> tuple[Metric, ...]:
    """The metrics as results name them, once stacked ones are taken apart and those of two periods are paired."""
    rows = as_rows(sample, options)
    if rows and rows.periods and (sample.time or rows.kept is not None):
        raise InputError("On Spark, two periods must stand side by side in columns: pivot them, and pass `time=False`.")
    return (rows or unstacked(sample, dict(options.treat))).metrics


def _source(data: DataFrame, options: TableOptions, buckets: int | None) -> Source:
    if given := [name for name in LOCAL_ONLY if getattr(options, name) is not None]:
        raise InputError(f"`{given[0]}=` has no meaning on Spark. Leave it out.")
    return source(data, options.by, partial(load, options=replace(options, events=None)), buckets)


def _collected(events: Any) -> Any:
    return events.toArrow() if isinstance(events, DataFrame) else events
