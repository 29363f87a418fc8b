"""The two verbs: what each settles on the driver, and what it asks of every bucket."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl
from pyspark.sql import DataFrame

from offbeat.data.calendar import Calendar
from offbeat.data.dataset import Dataset
from offbeat.data.events import calendar
from offbeat.data.resampling import period_for
from offbeat.data.timeline import newest
from offbeat.errors import InputError
from offbeat.spark.buckets import Tables
from offbeat.spark.results import Comparison, Scan
from offbeat.spark.source import Source, source
from offbeat.verbs import compare as local_compare
from offbeat.verbs import scan as local_scan
from offbeat.verbs.findings import find, prepare
from offbeat.verbs.listed import list_findings
from offbeat.verbs.loading import in_periods, load
from offbeat.verbs.options import Checked, CompareOptions, Options, TableOptions, option, whole
from offbeat.verbs.remarks import Remark
from offbeat.verbs.result import Result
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

    The series are shared out over `buckets` tasks, by default one for every 500,000 rows. Missing values are skipped,
    and a series that cannot be judged goes to `.skipped` and the notes. The short tables stay cached on the cluster
    until `.unpersist()`. For example::

        offbeat.spark.compare(spark.table("daily_clicks"), by="page").outliers.show()
    """
    chosen, found = local_compare.choose_methods(options), _source(data, options, options.buckets)
    sample, options = found.roles.table, replace(options, events=_collected(options.events))
    namer = None if options.events is None else local_compare.EventNamer.of(sample, options)
    return Comparison(found, partial(_compared, chosen, namer), sample.notes)


def _compared(
    methods: local_compare.Methods, namer: local_compare.EventNamer | None, names: Sequence[str], table: Dataset
) -> Tables:
    result = local_compare.Comparison[pl.DataFrame]([local_compare.Compared(table, methods, namer)])
    tallied = _for_notes(table, table, result)
    return {name: tallied[name] if name in tallied else getattr(result, name) for name in names}


@verb(SparkOptions, Scan, Scan)
def scan(data: DataFrame, options: SparkOptions) -> Scan:
    """`offbeat.scan` for each series of `by` in a Spark DataFrame, with Spark DataFrames as its tables.

    The series are shared out over `buckets` tasks, by default one for every 500,000 rows. An absent row is missing
    data, and a series that cannot be judged goes to `.skipped` and the notes. The incidents stay cached on the
    cluster until `.unpersist()`. For example::

        offbeat.spark.scan(spark.table("daily_clicks"), by="page").incidents.show()
    """
    found = _source(data, options, options.buckets)
    spanning = found.spanning()
    options = replace(options, every=period_for(spanning, options.every))
    ends = in_periods(spanning, options)
    known = calendar(ends, _collected(options.events), options.holidays, options.dayfirst)
    work = partial(_scanned, replace(options, events=None), known, ends.now, newest(ends))
    return Scan(found, work, ends.source.notes, options.period)


def _source(data: DataFrame, options: TableOptions, buckets: int | None) -> Source:
    if given := [name for name in LOCAL_ONLY if getattr(options, name) is not None]:
        raise InputError(f"`{given[0]}=` has no meaning on Spark. Leave it out.")
    return source(data, options.by, partial(load, options=replace(options, events=None)), buckets)


def _scanned(
    options: Options,
    known: Calendar,
    now: int | None,
    newest: int | None,
    names: Sequence[str],
    table: Dataset,
    ranked: pl.DataFrame | None = None,
) -> Tables:
    """With `ranked`, this bucket's part of the whole table's incidents, the points refer to those."""
    dataset = in_periods(replace(table, now=now, kept=table.kept if table.time else None), options)
    if table.time is None and (findings := list_findings(dataset, options)):
        # The totals that a list tells in a routine note would be those of this bucket alone.
        dataset, told = findings.run.dataset, [remark for remark in findings.remarks if remark.brief != ""]
        findings = replace(findings, remarks=told)
    else:
        findings = find(prepare(dataset, options, known, newest=newest))
    # What a bucket has made of its own rows, such as a running total, reaches the notes as remarks do.
    remarks = [*(Remark(note.removesuffix(".")) for note in dataset.source.notes), *findings.remarks]
    result = local_scan.Scan[pl.DataFrame]([replace(findings, remarks=remarks)])
    tallied = _for_notes(table, dataset, result)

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


def _for_notes(source: Dataset, judged: Dataset, result: Result[Any]) -> Tables:
    sizes = judged.groups.sizes
    counts = {"rows": source.frame.height, "series": len(sizes), "longest": int(sizes.max())}
    return {"remarks": result.tally, "sizes": pl.DataFrame([counts])}


def _identities(incidents: list[pl.Series]) -> pl.DataFrame:
    """The `id` of incidents, beside the columns after it that tell each from all others: keys, metric, kind, start."""
    identity = pl.DataFrame(column.alias(f"part{i}") for i, column in enumerate(incidents[1:])).to_struct()
    return pl.DataFrame({"id": incidents[0], "identity": identity})


def _collected(events: Any) -> Any:
    return events.toArrow() if isinstance(events, DataFrame) else events
