"""Throughput on a real Spark cluster of two one-core executors on this machine: python -m benchmarks.spark [SERIES]"""

import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import offbeat
from benchmarks.measure import duration, print_table
from benchmarks.tables import pages

CORES = 2


@contextmanager
def cluster(folder, **settings):
    """A session whose executors are processes of their own, as on any cluster. All of it listens on loopback only."""
    import pyspark
    from pyspark.sql import SparkSession

    home = Path(pyspark.__file__).parent
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    } | settings
    with patch.dict(os.environ, environment):
        session = SparkSession.builder.master(f"local-cluster[{CORES},1,1024]").config(map=settings).getOrCreate()
        java, logs = pyspark.SparkContext._gateway.proc, home / "work" / session.sparkContext.applicationId
        try:
            yield session
        finally:
            session.stop()
            java.stdin.close()  # The driver's JVM outlives its session, and ends when its input does.
            java.wait()
            shutil.rmtree(logs, ignore_errors=True)


def measured(session, path, series):
    """Each job from Parquet to its last row, after checking that it finds what one machine finds."""
    table = pages(series, order="date")
    table.write_parquet(path, row_group_size=250_000)
    for verb, short in (("compare", "outliers"), ("scan", "incidents")):
        start = time.perf_counter()
        result = getattr(offbeat.spark, verb)(session.read.parquet(str(path)), by="page")
        for name in (short, "points"):
            getattr(result, name).write.format("noop").mode("overwrite").save()
            taken = time.perf_counter() - start
            rate = f"{round(table.height / taken / CORES, -3):,.0f}"
            yield f"`{verb}`, {short}" + " and points" * (name != short), f"{table.height:,}", duration(taken), rate
        if getattr(result, short).count() != getattr(getattr(offbeat, verb)(table, by="page"), short).height:
            raise AssertionError(f"Spark's {short} are not the local ones.")
        result.unpersist()


def main(folder, series=30_000):
    with cluster(folder) as session:
        # A long job pays only once for starting the Python workers and warming up the JVM.
        list(measured(session, folder / "warm-up.parquet", 2_000))
        rows = measured(session, folder / "pages.parquet", series)
        print_table(["job on Spark", "rows", "time", "rows a second per core"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
