"""What an executor does with a bucket of whole series."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from offbeat import parallel
from offbeat.errors import InputError
from offbeat.spark.roles import Roles, from_spark, part
from offbeat.tables.table import Table

Answer = TypeVar("Answer")
Tables = dict[str, pl.DataFrame]
Work = Callable[..., Tables]
"""From a table of whole series, and their incidents if it asks for them, to named result tables."""

BUCKET, ROW = "bucket", "row"
SKIPPED = {"rows": pl.Int64, "reason": pl.String}

# What a series can be to blame for. Running out of memory or disk should fail the task, so that Spark tries again.
_FAULTS = (ValueError, ArithmeticError, LookupError, pl.exceptions.PolarsError)


@dataclass(frozen=True)
class Job:
    roles: Roles
    work: Work
    layout: pa.Schema
    """A struct for each result table, then the bucket. A row of the answer fills in one of the structs."""

    def __call__(self, threads: int, rows: pa.Table, *more: pa.Table) -> pa.Table:
        roles, skipped = self.roles, list[pl.DataFrame]()
        if not len(rows):
            return self.layout.empty_table()
        positions = rows[ROW].to_numpy()
        order = np.argsort(positions, kind="stable")
        frame = from_spark(rows, roles.sample.columns, roles.zone)[order]
        others = [from_spark(other, other.column_names[:-1], roles.zone) for other in more]
        with parallel.using(threads):
            tables = _salvaged(roles.typed, Table(frame, (), by=roles.table.by, kept=positions[order]), skipped)
            answers = [a for table in tables for a in _salvaged(lambda t: self.work(t, *others), table, skipped)]
        if skipped:
            answers.append({"skipped": pl.concat(skipped)})
        bucket = rows[BUCKET][0]
        packed = [self._packed(name, found, bucket) for answer in answers for name, found in answer.items()]
        return pa.Table.from_batches(packed, self.layout)

    def _packed(self, name: str, found: pl.DataFrame, bucket: pa.Scalar) -> pa.RecordBatch:
        fields = list(self.layout.field(name).type)
        columns = [column.rechunk().to_arrow().cast(field.type) for column, field in zip(found, fields, strict=True)]
        filled = {name: pa.StructArray.from_arrays(columns, fields=fields), BUCKET: pa.repeat(bucket, len(found))}
        arrays = [filled[f.name] if f.name in filled else pa.nulls(len(found), f.type) for f in self.layout]
        return pa.record_batch(arrays, schema=self.layout)


def _salvaged(work: Callable[[Table], Answer], table: Table, skipped: list[pl.DataFrame]) -> list[Answer]:
    """Work on all the series at once. If that fails, on each half, until the series at fault stand alone."""
    if table.frame.is_empty():
        return []
    try:
        return [work(table)]
    except _FAULTS as error:
        reason = str(error) if isinstance(error, InputError) else f"Judging it raised {error!r}."
    keys = table.groups.keys
    if keys.height == 1:
        plain = [key.alias(f"key{i}") for i, key in enumerate(keys)]
        skipped.append(pl.DataFrame([(table.frame.height, reason)], SKIPPED, orient="row").select(*plain, *SKIPPED))
        return []
    is_early = table.groups.of_rows() < keys.height // 2
    halves = (part(table, np.flatnonzero(half)) for half in (is_early, ~is_early))
    return [answer for half in halves for answer in _salvaged(work, half, skipped)]
