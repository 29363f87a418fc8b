"""Rows come out of their parcels as they went in, and know their places in the whole table."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

pytest.importorskip("offbeat.spark", reason="PySpark is not installed; it comes with the spark extra")

import pyarrow as pa

from offbeat.spark import parcels
from offbeat.spark.sampling import from_spark


@pytest.mark.parametrize("buckets", [1, 5, 300])
def test_each_bucket_gets_its_rows_in_order_from_many_loads_and_partitions(monkeypatch, buckets):
    monkeypatch.setattr(parcels, "LOAD_BYTES", 2000)
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"text": pl.Series(["a", "é", "", None]).gather(rng.integers(0, 4, 500)), "n": range(500)})
    bucket = rng.choice([0, buckets // 2, buckets - 1], 500)
    rows = table.to_arrow().append_column(parcels.BUCKET, pa.array(bucket))
    sent = []
    for number, (start, stop) in enumerate([(0, 300), (300, 300), (300, 301), (301, 500)]):
        task = SimpleNamespace(partitionId=lambda number=number: number)
        sent += parcels.packed(buckets, task, rows[start:stop].to_batches(40))
    assert len(sent) > 4
    arrived = pa.Table.from_batches(sent[::-1])
    for number in {0, 1 % buckets, buckets - 1}:
        found, positions = parcels.opened(arrived.filter(arrived[parcels.BUCKET].to_numpy() == number))
        assert positions.tolist() == np.flatnonzero(bucket == number).tolist()
        assert from_spark(found, table.columns, "UTC").equals(table.filter(bucket == number))
