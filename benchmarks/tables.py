"""Invented tables of many series, in the shapes that the speed benchmarks use."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

FIRST_DAY = date(2024, 1, 1)


def pages(series, days=365, order="key", seed=0) -> pl.DataFrame:
    """Daily clicks of pages, with a weekly pattern and a few spikes. `order` is key, date or shuffled."""
    rng = np.random.default_rng(seed)
    week = np.array([1.1, 1.15, 1.1, 1.05, 1.0, 0.7, 0.75])[np.arange(days) % 7]
    clicks = rng.poisson(rng.lognormal(5, 1, (series, 1)) * week * rng.lognormal(0, 0.08, (series, days)))
    clicks.ravel()[rng.integers(0, clicks.size, max(clicks.size // 500, 1))] *= 3
    page, day = np.indices((series, days), np.uint32)
    layout = "F" if order == "date" else "C"
    table = pl.DataFrame(
        {
            "date": pl.date_range(FIRST_DAY, FIRST_DAY + timedelta(days - 1), eager=True).gather(day.ravel(layout)),
            "page": ("/blog/article-" + pl.int_range(series, eager=True).cast(pl.String)).gather(page.ravel(layout)),
            "clicks": clicks.ravel(layout),
        }
    )
    return table.sample(fraction=1, shuffle=True, seed=seed) if order == "shuffled" else table


def unequal(table) -> pl.DataFrame:
    """Each page starts on a day of its own."""
    return table.filter(
        pl.col("date").to_physical() - (FIRST_DAY - date(1970, 1, 1)).days >= pl.col("page").hash() % 335
    )


def with_missing(table) -> pl.DataFrame:
    known = pl.Series(np.random.default_rng(1).random(table.height) > 0.05)
    return table.with_columns(pl.when(known).then("clicks"))


def with_three_keys(table) -> pl.DataFrame:
    number = pl.col("page").str.strip_prefix("/blog/article-").cast(pl.Int32)
    device = (number % 3).replace_strict({0: "mobile", 1: "desktop", 2: "tablet"})
    return table.with_columns(
        page="/blog/article-" + (number // 30).cast(pl.String), device=device, market=number // 3 % 10
    )


def nested(series) -> pl.DataFrame:
    """Pages as an API sends them, with records inside records."""
    metrics = pl.struct("clicks", impressions=pl.col("clicks") * 20)
    page = pl.struct(path="page", type=pl.lit("post"))
    return pages(series, order="date").select("date", page=page, metrics=metrics)


def hours(count) -> pl.DataFrame:
    """One hourly series."""
    rng, first = np.random.default_rng(0), datetime(1900, 1, 1)
    mean = 500 * (1 + 0.5 * np.sin(np.arange(count) * 2 * np.pi / 24)) * rng.lognormal(0, 0.05, count)
    times = pl.datetime_range(first, first + timedelta(hours=count - 1), "1h", eager=True)
    return pl.DataFrame({"date": times, "clicks": rng.poisson(mean)})


def sparse_site(rows_a_day=50_000, days=90) -> pl.DataFrame:
    """20,000 pages, 3 devices and 50 countries, with rows only where there was a click."""
    rng, count = np.random.default_rng(0), rows_a_day * days * 2

    def drawn(labels, skew):
        chances = 1 / np.arange(1, len(labels) + 1) ** skew
        return pl.Series(labels).gather(rng.choice(len(labels), count, p=chances / chances.sum()))

    clicks = {
        "date": drawn([FIRST_DAY + timedelta(day) for day in range(days)], 0),
        "page": drawn([f"/section-{i % 12}/topic-{i % 200}/page-{i}" for i in range(20_000)], 0.9),
        "device": drawn(["mobile", "desktop", "tablet"], 1.2),
        "country": drawn([f"c{i:02}" for i in range(50)], 1.5),
    }
    return pl.DataFrame(clicks).group_by(list(clicks)).len("clicks").sort("date")


def numbers(count, outliers=0) -> np.ndarray:
    values = np.random.default_rng(0).normal(100, 10, count)
    values[:outliers] += 200
    return values
