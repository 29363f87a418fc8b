"""Many monitors, and a large access log, each as a whole process."""

import shutil
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from benchmarks import tables
from benchmarks.measure import command, duration, print_table, seconds

MONITORS, DAYS, LINES = 100, 365, 1_000_000


def monitors(folder, name, fallen):
    """A CSV file for each monitor, and a state of the morning before. Some have fallen for the last three days."""
    path, state, morning = folder / f"{name}.toml", folder / f"{name}.state", tables.FIRST_DAY + timedelta(DAYS)
    for number, table in enumerate(tables.pages(MONITORS, DAYS).partition_by("page", include_key=False)):
        has_fallen = (pl.col("date") >= morning - timedelta(3)) & (number < fallen)
        table.with_columns(pl.col("clicks") // (1 + 9 * has_fallen)).write_csv(folder / f"{name}{number}.csv")
    path.write_text("".join(f'[[monitor]]\nname = "{n}"\ndata = "{name}{n}.csv"\n' for n in range(MONITORS)))
    command("watch", path, "--as-of", morning - timedelta(1))
    before = shutil.copy(state, folder / f"{name}.before")

    def run():
        shutil.copy(before, state)
        command("watch", path, "--as-of", morning)

    return run


def access_log(folder):
    """Ten days of requests in Nginx's combined format."""
    rng, path = np.random.default_rng(0), folder / "access.log"
    requests = pl.DataFrame({"second": np.sort(rng.integers(0, 864_000, LINES)), "page": rng.zipf(1.3, LINES) % 5000})
    line = pl.format(
        '192.0.2.{} - - [{} +0000] "GET /blog/{} HTTP/1.1" 200 5120 "https://example.com/" "Mozilla/5.0 (X11; Linux)"',
        pl.col("second") % 250,
        (datetime(2025, 1, 6) + pl.duration(seconds="second")).dt.strftime("%d/%b/%Y:%H:%M:%S"),
        "page",
    )
    requests.select(line).write_csv(path, include_header=False, quote_style="never")
    (folder / "log.toml").write_text('[[monitor]]\nname = "requests"\ndata = "access.log"\nevery = "15m"\n')
    return path


def main(folder):
    log = access_log(folder)
    runs = {
        "`offbeat watch`, 100 monitors of 365 days, a CSV file each": monitors(folder, "calm", 0),
        "the same, with ten of them in an outage": monitors(folder, "some", 10),
        "the same, with all in an outage": monitors(folder, "all", MONITORS),
        "`offbeat scan access.log --every 15m`, a million lines": lambda: command("scan", log, "--every", "15m"),
        "`offbeat watch`, the same log": lambda: command("watch", folder / "log.toml", "--as-of", "2025-01-16"),
    }
    print_table(["whole process", "time"], ((name, duration(seconds(run))) for name, run in runs.items()))
