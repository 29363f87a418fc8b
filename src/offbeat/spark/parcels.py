"""Rows on their way to a bucket, packed as Arrow.

Spark shuffles, sorts and converts rows one at a time, which takes twice as long as judging them. A parcel holds
thousands of rows, and Spark moves it as one value.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from offbeat import parallel
from offbeat.data.groups import Integers

BUCKET = "_offbeat_bucket"
"""The name is one that the user's own columns, which travel beside it, will not have."""
PARCEL = pa.schema(
    {BUCKET: pa.int32(), "partition": pa.int32(), "load": pa.int32(), "height": pa.int64(), "rows": pa.binary()}
)
"""A partition of the table is cut into loads, and a load of `height` rows into one parcel for every bucket."""
LOAD_BYTES = 32 << 20
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def packed(buckets: int, task: TaskContext, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The parcels of one partition, whose last column is the bucket. That becomes the row's place in its load."""
    parallel.keep_freed_memory()
    for number, load in enumerate(_loads(batches)):
        bucket = load[BUCKET].to_numpy().astype(np.min_scalar_type(buckets))
        order, counts = np.argsort(bucket, kind="stable"), np.bincount(bucket, minlength=buckets)
        columns = [_coded(column).take(order) for column in load.columns[:-1]]
        rows = pa.record_batch([*columns, order.astype(np.int32)], load.column_names)
        parcels = [
            _as_bytes(rows.slice(stop - count, count)) for stop, count in zip(counts.cumsum(), counts, strict=True)
        ]
        labels = ([label] * buckets for label in (task.partitionId(), number, len(load)))
        yield pa.record_batch([np.arange(buckets, dtype=np.int32), *labels, parcels], schema=PARCEL)


def opened(parcels: pa.Table) -> tuple[pa.Table, Integers]:
    """The rows of one bucket in the order of the whole table, and their positions in it.

    Every load sends a parcel, if only an empty one, so the heights of the loads before it tell where each starts.
    """
    parcels = parcels.take(np.lexsort((parcels["load"], parcels["partition"])))
    heights = parcels["height"].to_numpy()
    parts = [pa.ipc.open_stream(parcel.as_buffer(), options=_ONE_THREAD).read_all() for parcel in parcels["rows"]]
    rows = pa.concat_tables(parts)
    starts = np.repeat(heights.cumsum() - heights, [len(part) for part in parts])
    return rows.drop_columns(BUCKET), starts + rows[BUCKET].to_numpy()


def _loads(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= LOAD_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if size:
        yield pa.Table.from_batches(held)


def _coded(column: pa.ChunkedArray) -> pa.Array:
    """Text as numbers into a dictionary, since a series repeats its keys in every row."""
    return (column.dictionary_encode() if column.type in (pa.string(), pa.large_string()) else column).combine_chunks()


def _trimmed(column: pa.Array) -> pa.Array:
    """Coded text with only the words of its dictionary that it uses."""
    if not pa.types.is_dictionary(column.type):
        return column
    used = column.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary), safe=False)


def _as_bytes(rows: pa.RecordBatch) -> bytes:
    rows, sink = pa.record_batch(list(map(_trimmed, rows.columns)), schema=rows.schema), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=_COMPRESSED) as writer:
        writer.write_batch(rows)
    return bytes(sink.getvalue())
