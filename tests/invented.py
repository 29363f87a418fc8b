"""Small invented tables for tests."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import offbeat

# With a false alarm once a century, a test can list the incidents exactly.
scan = partial(offbeat.scan, false_alarms=0.01)

EXAMPLES = Path(__file__).parents[1] / "examples"
DATA = Path(__file__).parent / "data"
MONDAY = date(2024, 1, 1)
WEEK = np.array([1.1, 1.15, 1.12, 1.08, 1.0, 0.7, 0.75])


def day(offset):
    return MONDAY + timedelta(offset)


def traffic(days=140, seed=0, level=1000, start=MONDAY, factors=None):
    """Daily visits with a weekly pattern. `factors` maps a day, or a range of them, to what multiplies it."""
    rng = np.random.default_rng(seed)
    mean = level * WEEK[(np.arange(days) + start.weekday()) % 7] * rng.lognormal(0, 0.03, days)
    for when, factor in (factors or {}).items():
        mean[when] *= factor
    dates = pl.date_range(start, start + timedelta(days - 1), eager=True)
    return pl.DataFrame({"date": dates, "visits": rng.poisson(mean)})


def stacked(key="page", **tables):
    return pl.concat(table.with_columns(pl.lit(name).alias(key)) for name, table in tables.items())


def pages(count, days=90, seed=0, level=9000):
    """Daily clicks of pages, of which the first are far larger than the last."""
    parts = {f"/f{n % 4}/{n}": traffic(days, 1000 * seed + n, level / (n + 5)) for n in range(count)}
    return stacked(**parts).rename({"visits": "clicks"})


def total(result, metric, *keys):
    """The values of a metric in the total, where all the keys are null."""
    return result.points.filter(*(pl.col(key).is_null() for key in keys), metric=metric)["value"].to_list()


def lines(result, *columns):
    return result.incidents.select(columns or ("kind", "start", "end")).rows()


def noted(result, *words):
    return any(all(word in note for word in words) for note in result.notes)
