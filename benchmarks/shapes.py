"""Tables in awkward shapes, and a site with segments."""

from datetime import timedelta

import offbeat
from benchmarks import tables
from benchmarks.measure import duration, print_table, seconds
from benchmarks.peers import beside_polars
from benchmarks.site import simulate_site

DIMENSIONS = ["page", "device", "country"]
SHAPES = {
    "unequal lengths": lambda: tables.unequal(tables.pages(20_000)),
    "unequal lengths, date order": lambda: tables.unequal(tables.pages(20_000, order="date")),
    "5% missing values": lambda: tables.with_missing(tables.pages(10_000)),
    "shuffled rows": lambda: tables.pages(10_000, order="shuffled"),
    "three key columns": lambda: tables.with_three_keys(tables.pages(10_000, order="date")),
    "a million series of 12": lambda: tables.pages(1_000_000, days=12),
    "one hourly series": lambda: tables.hours(1_000_000).with_columns(page=1),
}


def shapes():
    for name, make in SHAPES.items():
        table = make()
        keys = table.drop("date", "clicks").columns
        _, ours, _, theirs, ratio = beside_polars(name, table, keys)
        scanned = seconds(lambda table=table, keys=keys: offbeat.scan(table, "clicks", by=keys).incidents)
        yield name, f"{table.height:,}", ours, theirs, ratio, duration(scanned)


def sites():
    for name, site in (
        ("300 pages × 3 × 3, 480 days", simulate_site()),
        ("20,000 × 3 × 50, 90 days", tables.sparse_site()),
    ):
        options, last = {"value": "clicks", "segments": DIMENSIONS, "holidays": "US"}, site["date"].max()
        runs = (
            lambda site=site, options=options: offbeat.scan(site, **options).incidents,
            lambda site=site, options=options: offbeat.check(site, **options).incidents,
            lambda site=site, options=options, last=last: offbeat.explain(site, last - timedelta(6), last, **options),
        )
        yield name, f"{site.height:,}", *(duration(seconds(run)) for run in runs)


def main(_):
    print_table(["shape", "rows", "`compare`, z and Tukey", "best Polars query", "speed-up", "`scan`"], shapes())
    print()
    print_table(["pages × devices × countries", "rows", "`scan`", "`check`", "`explain`"], sites())
