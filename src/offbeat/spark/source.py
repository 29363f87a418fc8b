"""The user's DataFrame on the driver: sampled, and spread over the cluster in buckets of whole series."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl
from pyspark import TaskContext, cloudpickle
from pyspark.sql import Column, DataFrame, GroupedData, SparkSession, types
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from offbeat.data.dataset import Dataset, result_names
from offbeat.data.strays import without_strays
from offbeat.data.timeline import Mask
from offbeat.errors import InputError
from offbeat.spark.buckets import SKIPPED, Job, Tables, Work
from offbeat.spark.parcels import BUCKET, PARCEL, packed
from offbeat.spark.sampling import Load, Roles, from_spark, known_zone, part, settle

SAMPLE_ROWS = 5_000
BUCKET_CELLS = 6_000_000
"""Rows times columns. Enough to drown the cost of starting a task, and well under a gigabyte in a Python worker."""

_BATCH_BYTES, _NO_LIMIT = "spark.sql.execution.arrow.maxBytesPerBatch", 2**31 - 1
_TIMES = (types.DateType, types.TimestampType, types.TimestampNTZType)
_USABLE = (types.NumericType, types.StringType, types.BooleanType, types.NullType, *_TIMES)


@dataclass(frozen=True)
class Source:
    columns: DataFrame
    """The columns of `roles.sample` under plain names, since Spark reads dots and backticks in a name as syntax."""
    roles: Roles
    height: int
    buckets: int
    example: Dataset
    """One row. Judging it on the driver checks the options and shows the types of the results."""

    def spread(self, work: Work, incidents: DataFrame | None = None) -> DataFrame:
        """Run `work` on each bucket, with its share of `incidents` if given. `unpacked` takes the answer apart."""
        names = self.roles.sample.columns
        keys = [self.columns.columns[names.index(name)] for name in self.roles.keys]
        rows = self.columns.withColumn(BUCKET, sql.pmod(sql.xxhash64(*keys), self.buckets).cast("int"))
        parcels = rows.mapInArrow(_on_executor(partial(packed, self.buckets)), from_arrow_schema(PARCEL))
        groups = self._dealt(parcels)
        layout = self._layout(work(self.example))
        run = _on_executor(Job(self.roles, work, layout.toArrow().schema))
        if incidents is None:
            return groups.applyInArrow(lambda parcels: run(parcels), layout.schema)
        both = groups.cogroup(self._dealt(incidents))
        return both.applyInArrow(lambda parcels, incidents: run(parcels, incidents), layout.schema)

    def _dealt(self, rows: DataFrame) -> GroupedData:
        """With a set number of partitions, Spark does not merge tasks that are small in bytes but long in work."""
        if not hasattr(DataFrame, "repartitionById"):  # Before PySpark 4.1, some tasks get two buckets and some none.
            return rows.repartition(self.buckets, BUCKET).groupBy(BUCKET)
        return rows.repartitionById(self.buckets, BUCKET).groupBy(BUCKET)

    def _layout(self, examples: Tables) -> DataFrame:
        """An empty DataFrame with the columns of `Job.layout`."""
        by, first = self.roles.table.by, next(iter(examples.values()))
        shown = result_names(first.columns[: len(by)], SKIPPED)
        keys = [self.roles.table.frame[name].clear().alias(new) for name, new in zip(by, shown, strict=False)]
        examples = examples | {"skipped": pl.DataFrame([*keys, *pl.DataFrame(schema=SKIPPED)])}
        structs = [
            sql.lit(None).cast(from_arrow_schema(example.to_arrow().schema, prefer_timestamp_ntz=True)).alias(name)
            for name, example in examples.items()
        ]
        return self.columns.sparkSession.range(0).select(*structs, sql.lit(None).cast("int").alias(BUCKET))

    def spanning(self, until: date | None) -> Dataset:
        """Two rows that hold the first and the last time of the whole table up to `until`, strays aside."""
        table, time, sample = part(self.roles.table, [0, 0]), self.roles.table.time, self.roles.sample
        if time is None:
            return table

        def ends_of(times: DataFrame) -> pl.Series:
            ends = from_spark(times.agg(sql.min("time"), sql.max("time")).toArrow(), ["first", "last"], self.roles.zone)
            return pl.concat(ends.get_columns()).cast(table.frame[time].dtype).alias("time")

        span = None
        if sample.schema.get(time) == table.frame[time].dtype:
            span = ends_of(self.columns.select(self.columns.columns[sample.columns.index(time)]).toDF("time"))
            seen = Dataset(pl.concat([span, self.roles.table.clock.column]).to_frame(), (), "time")
            span = span if without_strays(seen) is seen and is_past(seen, until).all() else None
        if span is None:
            span = ends_of(unpacked(self.spread(partial(_extremes, until)), "times"))
        if span.has_nulls():
            raise InputError(f"The data starts after {until}. Choose a later date with `as_of=`.")
        return replace(table, frame=table.frame.replace_column(table.frame.get_column_index(time), span.alias(time)))


def source(data: Any, by: Any, load: Load, buckets: int | None) -> Source:
    """Count the rows and settle the roles from a sample."""
    if not isinstance(data, DataFrame) or data.isStreaming:
        raise InputError("offbeat.spark takes a Spark DataFrame that is not a stream. For other data, use offbeat.")
    if not by:
        raise InputError("Spark shares out whole series, so name the columns that tell them apart with `by=`.")
    names = data.columns
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two columns are named {twice[0]!r}. Rename or drop one of them.")
    plain = data.toDF(*(f"c{i}" for i in range(len(names))))
    kinds = {name: field.dataType for name, field in zip(names, plain.schema, strict=True)}
    zone = str(data.sparkSession.conf.get("spark.sql.session.timeZone"))
    zone = known_zone(zone) if types.TimestampType() in kinds.values() else "UTC"

    height = plain.count()
    usable = plain.select(*(f.name if isinstance(f.dataType, _USABLE) else sql.lit(None) for f in plain.schema))
    sample = usable.sample(fraction=min(1.0, SAMPLE_ROWS / max(height, 1)), seed=0).toArrow()
    roles = settle(from_spark(sample, names, zone), load, zone)
    for name in roles.table.frame.columns:
        if name in kinds and not isinstance(kinds[name], _USABLE):
            raise InputError(f"Column {name!r} is of type {kinds[name].simpleString()}. Cast it to text or a number.")
    needed = [names.index(name) for name in roles.sample.columns]
    columns = usable.toDF(*plain.columns).select(*(plain.columns[i] for i in needed))
    return Source(columns, roles, height, buckets or -(-height * len(needed) // BUCKET_CELLS), part(roles.table, [0]))


@contextmanager
def unweighed_batches(session: SparkSession) -> Iterator[None]:
    """Have Spark limit a batch for Python by its rows alone, unless the user has set a limit in bytes.

    Under any such limit Spark weighs the batch anew after every row, which doubles the time that rows take to arrive.
    """
    if session.conf.get(_BATCH_BYTES, None) is not None:
        yield
        return
    session.conf.set(_BATCH_BYTES, str(_NO_LIMIT))
    try:
        yield
    finally:
        session.conf.unset(_BATCH_BYTES)


def unpacked(answer: DataFrame, name: str, *more: str) -> DataFrame:
    """One of the tables in the answer of `spread`."""
    return answer.where(sql.col(name).isNotNull()).select(f"{name}.*", *more)


def numbered(frame: DataFrame, name: str) -> DataFrame:
    """The rows numbered from 0 in their order, with every partition staying where it is."""
    if hasattr(DataFrame, "zipWithIndex"):
        return frame.zipWithIndex(name)
    from pyspark.sql.internal import InternalFunction  # Before PySpark 4.2, the same step has no public name.

    return frame.withColumn(name, InternalFunction.distributed_sequence_id())


def column(name: str) -> Column:
    """The column with exactly this name."""
    return sql.col("`" + name.replace("`", "``") + "`")


def is_past(table: Dataset, until: date | None) -> Mask:
    """The rows that are no later than a moment, if there is one."""
    if until is None or not table.clock.is_dated:
        return np.ones(table.frame.height, bool)
    return table.clock.ticks(slice(None)) <= table.clock.tick_of(until)


def _extremes(until: date | None, table: Dataset) -> Tables:
    table = without_strays(table)
    times = table.clock.column.filter(is_past(table, until)).to_frame("time")
    return {"times": pl.concat([times.min(), times.max()])}


def _on_executor(job: Callable[..., Any]) -> Callable[..., Any]:
    """The job as a function for Spark to call. The job itself gets the task as its first argument."""
    # The token keeps Spark from answering with what it cached of an earlier call, when the data may have changed.
    pickled = cloudpickle.dumps((job, uuid4()))  # type: ignore[no-untyped-call]

    # Polars sizes its thread pool on import, so this function imports nothing of ours until it has set the limit.
    # NumPy needs none: Spark sets OMP_NUM_THREADS to the task's cores.
    def run(*tables: Any) -> Any:
        task = TaskContext.get()
        os.environ.setdefault("POLARS_MAX_THREADS", str(max(int(task.cpus()), 1) if task else 1))
        return cloudpickle.loads(pickled)[0](task, *tables)

    return run
