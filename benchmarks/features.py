"""Each job of the manual through the library and the command, at its usual size and at ten times that."""

import sqlite3
import warnings
from contextlib import closing
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl

import offbeat
from benchmarks import lists, tables
from benchmarks.measure import command, print_table
from benchmarks.site import scaled, simulate_site
from benchmarks.sizes import cell

SEED = 17
SEGMENTS = {"segments": "page,device,country"}
WEEK = {"start": "2024-06-03", "end": "2024-06-09"}


def saved(table, path):
    path = path.with_suffix(".parquet" if table.height > 100_000 else ".csv")
    getattr(table, f"write_{path.suffix[1:]}")(path)
    return path


def site(path, times):
    """Half a year of 30 pages, in which the blog falls for good."""
    table = simulate_site(30 * times, 182, SEED, clicks_a_day=5000 * times)
    return saved(scaled(table, 0.6, tables.FIRST_DAY + timedelta(150), page="/blog/*"), path)


def spiky_site(path, times):
    table = tables.pages(1000 * times, order="date", seed=SEED)
    factors = np.where(np.random.default_rng(SEED).random(table.height) < 0.02, 8, 1)
    return saved(table.with_columns(pl.col("clicks") * factors), path)


def days(path, times):
    return saved(tables.pages(1, 182 * times, seed=SEED).drop("page"), path)


def listed(draw, path, times):
    return saved(draw(np.random.default_rng(SEED), 1000 * times), path)


def clients(path, times):
    path.mkdir()
    for number in range(12 * times):
        tables.pages(1, seed=number).drop("page").write_csv(path / f"client{number}.csv")
    return path


def database(path, times):
    rows = tables.pages(100 * times, order="date", seed=SEED).cast({"date": pl.String}).rows()
    with closing(sqlite3.connect(path := path.with_suffix(".db"))) as connection, connection:
        connection.execute("create table daily (date, page, clicks)")
        connection.executemany("insert into daily values (?, ?, ?)", rows)
    return path


def columns(path, times):
    """A year of 200 metrics, or of 1,000. Half of them are decimals."""
    rng = np.random.default_rng(SEED)
    metrics = {
        f"metric {n}": rng.poisson(rng.lognormal(5, 1), 365) if n % 2 else rng.normal(50, 5, 365).round(2)
        for n in range(min(200 * times, 1000))
    }
    return saved(tables.pages(1).select("date").with_columns(**metrics), path)


def nested(path, times):
    tables.nested(140 * times).write_json(path := path.with_suffix(".json"))
    return path


JOBS = {
    "`scan` with stories and trends, 49,000 rows of segments": (site, "scan", SEGMENTS),
    "`explain` with `against=`, the same rows": (site, "explain", SEGMENTS | WEEK | {"against": "previous"}),
    "`explain` with `control=`": (site, "explain", SEGMENTS | WEEK | {"control": "page=/docs/*"}),
    "`explain` with `funnel=`": (site, "explain", SEGMENTS | WEEK | {"funnel": "impressions,clicks"}),
    "`explain` of an export of two periods, 1,000 queries": (partial(listed, lists.queries_twice), "explain", {}),
    "`scan` of a list of 1,000 queries": (partial(listed, lists.queries), "scan", {}),
    "`scan` of 12 sources": (clients, "scan", {}),
    "`scan` of a SQLite query, 36,500 rows": (database, "scan", {"sql": "select * from daily", "by": "page"}),
    "`scan` of 182 days": (days, "scan", {}),
    "the same with `--html`": (days, "scan", {"html": "report.html"}),
    "`scan` of 200 columns, then 1,000": (columns, "scan", {}),
    "`compare` of 200 columns, then 1,000": (columns, "compare", {}),
    "`clean` of segments, with its scan, 7,500 incidents": (spiky_site, "clean", {"segments": "page"}),
    "`read` of 6 MB of nested JSON": (nested, "read", {}),
}


def in_library(verb, path, flags):
    options = {name: text.split(",") if name in ("segments", "funnel") else text for name, text in flags.items()}
    if control := options.get("control"):
        options["control"] = dict([control.split("=")])
    html = options.pop("html", None)
    result = getattr(offbeat, "scan" if verb == "clean" else verb)(path, **options)
    return result.clean() if verb == "clean" else result.to_html() if html else verb == "read" or result.to_json()


def as_command(verb, path, flags):
    words = [
        word for name, text in flags.items() for word in (f"--{name}", path.parent / text if name == "html" else text)
    ]
    command(verb, path, *words, "--format", "csv" if verb in ("clean", "read") else "json")


def main(folder):
    warnings.simplefilter("ignore", offbeat.DataWarning)

    def rows():
        for number, (name, (make, verb, flags)) in enumerate(JOBS.items()):
            paths = [make(folder / f"job{number}x{times}", times) for times in (1, 10)]
            yield name, *(cell(partial(run, verb, path, flags) for path in paths) for run in (in_library, as_command))

    print_table(["usual size / ten times that", "library", "command"], rows())
