"""A real Spark cluster of two one-core executors, beside the local verbs: python -m benchmarks.spark [SERIES]"""

import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import polars as pl

import offbeat
from benchmarks.measure import duration, print_table
from benchmarks.tables import pages

CORES = 2
FILE_SERIES = 30_000
PARENT, CPU_TICKS = 1, slice(11, 13)
"""Fields of /proc/PID/stat, counted from after the name."""
HEADER = [
    "job",
    "rows",
    "time on Spark",
    "rows a second per core",
    "local",
    "share",
    "rows a CPU second",
    "local",
    "share",
]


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


def ticks_below():
    """The CPU time of each process below this one: the JVMs and their Python workers. It needs Linux."""
    stats, family = {}, [str(os.getpid())]
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            stats[path.parent.name] = path.read_text().rpartition(")")[2].split()
    for parent in family:
        family += [process for process in stats if stats[process][PARENT] == parent]
    return {process: sum(map(int, stats[process][CPU_TICKS])) for process in family[1:]}


def timed(run):
    """The seconds that a job takes on the clock and on the CPUs, and its answer."""
    start, used = time.perf_counter(), time.process_time()
    answer = run()
    return time.perf_counter() - start, time.process_time() - used, answer


def timed_with_cluster(run):
    """The same with the processes below. They are looked at every second, since a worker may end before the job."""
    before, after = ticks_below(), {}
    with ThreadPoolExecutor(1) as pool:
        job, is_done = pool.submit(timed, run), False
        while not is_done:
            is_done = bool(wait([job], timeout=1).done)
            after |= ticks_below()
    taken, used, answer = job.result()
    ticks = sum(count - before.get(process, 0) for process, count in after.items())
    return taken, used + ticks / os.sysconf("SC_CLK_TCK") if after else float("nan"), answer


def measured(session, path, verb, tables):
    """One job from Parquet to its last row, on Spark and then here on as many cores. Both must find as much."""

    def on_spark():
        result = getattr(offbeat.spark, verb)(session.read.parquet(str(path)), by="page")
        for name in tables:
            getattr(result, name).write.format("noop").mode("overwrite").save()
        return result

    def here():
        result = getattr(offbeat, verb)(pl.read_parquet(path), by="page", threads=CORES)
        return [getattr(result, name).height for name in tables]

    (taken, used, result), (taken_here, used_here, heights) = timed_with_cluster(on_spark), timed(here)
    if getattr(result, tables[0]).count() != heights[0]:
        raise AssertionError(f"Spark's {tables[0]} are not the local ones.")
    result.unpersist()
    rows = pl.scan_parquet(path).select(pl.len()).collect().item()

    def compared(seconds, seconds_here):
        return *(f"{round(rows / each, -3):,.0f}" for each in (seconds, seconds_here)), f"{seconds_here / seconds:.2f}"

    job = f"`{verb}`, {' and '.join(tables)}"
    return job, f"{rows:,}", duration(taken), *compared(taken * CORES, taken_here * CORES), *compared(used, used_here)


def written(folder, series):
    """A folder of Parquet files that hold a year of so many pages."""
    (path := folder / f"{series}-pages").mkdir(exist_ok=True)
    for first in range(0, series, FILE_SERIES):
        table = pages(min(FILE_SERIES, series - first), order="date", seed=first)
        table = table.with_columns(page=pl.format("/{}{}", first // FILE_SERIES, "page"))
        table.write_parquet(path / f"{first}.parquet", row_group_size=250_000)
    return path


def main(folder, most_series=300_000):
    usual, large = written(folder, FILE_SERIES), written(folder, most_series)
    jobs = [
        (usual, "compare", ["outliers"]),
        (usual, "scan", ["incidents", "points"]),
        (usual, "scan", ["incidents"]),
        (large, "scan", ["incidents"]),
    ]
    with cluster(folder) as session:
        # A long job pays only once for starting the Python workers and warming up the JVM.
        measured(session, written(folder, 2_000), "scan", ["incidents"])
        print_table(HEADER, (measured(session, *job) for job in jobs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
