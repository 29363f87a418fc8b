"""What an executor does with a bucket of whole series."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import TaskContext

from offbeat import parallel
from offbeat.data.dataset import Dataset
from offbeat.data.groups import Integers
from offbeat.errors import InputError
from offbeat.spark.parcels import BUCKET, opened
from offbeat.spark.sampling import Roles, from_spark, part

Answer = TypeVar("Answer")
Tables = dict[str, pl.DataFrame]
Work = Callable[..., Tables]
"""From a table of whole series, and their incidents if it asks for them, to named result tables."""

ORDER = "_offbeat_order"
"""A struct that ranks a bucket's rows among those of all buckets."""
SKIPPED = {"rows": pl.Int64, "reason": pl.String}

# What a series can be to blame for. Running out of memory or disk should fail the task, so that Spark tries again.
_FAULTS = (ValueError, ArithmeticError, LookupError, pl.exceptions.PolarsError)


@dataclass(frozen=True)
class Job:
    roles: Roles
    work: Work
    layout: pa.Schema
    """A struct for each result table, then the bucket. A row of the answer fills in one of the structs."""

    def __call__(self, task: TaskContext, parcels: pa.Table, *more: pa.Table) -> pa.Table:
        roles, skipped = self.roles, list[pl.DataFrame]()
        rows, positions = opened(parcels)
        frame = from_spark(rows, roles.sample.columns, roles.zone)
        others = [from_spark(other, other.column_names[:-1], roles.zone) for other in more]
        with parallel.using(max(int(task.cpus()), 1)):
            table = _salvaged(roles.typed, Dataset(frame, (), by=roles.table.by, kept=positions), skipped)
            answer = (table and _salvaged(lambda sound: self.work(sound, *others), table, skipped)) or {}
        if skipped:
            answer["skipped"] = pl.concat(skipped)
        packed = [self._packed(name, found, parcels[BUCKET][0]) for name, found in answer.items()]
        return pa.Table.from_batches(packed, self.layout)

    def _packed(self, name: str, found: pl.DataFrame, bucket: pa.Scalar) -> pa.RecordBatch:
        fields = list(self.layout.field(name).type)
        columns = [column.rechunk().to_arrow().cast(field.type) for column, field in zip(found, fields, strict=True)]
        filled = {name: pa.StructArray.from_arrays(columns, fields=fields), BUCKET: pa.repeat(bucket, len(found))}
        arrays = [filled[f.name] if f.name in filled else pa.nulls(len(found), f.type) for f in self.layout]
        return pa.record_batch(arrays, schema=self.layout)


def sizes(rows: Dataset, judged: Dataset | None) -> pl.DataFrame:
    """How many rows a bucket had, how many series were judged, and the length of the longest."""
    lengths = np.empty(0, int) if judged is None else judged.groups.sizes
    return pl.DataFrame([{"rows": rows.frame.height, "series": len(lengths), "longest": int(lengths.max(initial=0))}])


def _salvaged(work: Callable[[Dataset], Answer], table: Dataset, skipped: list[pl.DataFrame]) -> Answer | None:
    """Work on all the series that allow it, if there are any. The others are added to `skipped`."""
    if table.frame.is_empty():
        return None
    try:
        return work(table)
    except _FAULTS:
        faults = list(_faults(work, table))
        if not faults:
            raise
    for series, reason in faults:
        keys = [key.alias(f"key{i}") for i, key in enumerate(series.groups.keys)]
        skipped.append(pl.DataFrame([(series.frame.height, reason)], SKIPPED, orient="row").select(*keys, *SKIPPED))
    is_sound = ~np.isin(_positions(table), np.concatenate([_positions(series) for series, _ in faults]))
    return work(part(table, np.flatnonzero(is_sound))) if is_sound.any() else None


def _faults(work: Callable[[Dataset], object], table: Dataset) -> Iterator[tuple[Dataset, str]]:
    """The series that fail on their own, and why. Halving finds them without a call for each sound series."""
    try:
        work(table)
    except _FAULTS as error:
        count = len(table.groups.sizes)
        if count == 1:
            yield table, str(error) if isinstance(error, InputError) else f"Judging it raised {error!r}."
        else:
            is_early = table.groups.of_rows() < count // 2
            for half in (is_early, ~is_early):
                yield from _faults(work, part(table, np.flatnonzero(half)))


def _positions(table: Dataset) -> Integers:
    return table.positions(np.arange(table.frame.height))
