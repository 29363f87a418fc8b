"""A simulated site: clicks and impressions for each day, page, device and country."""

from datetime import date, timedelta

import numpy as np
import polars as pl

FOLDERS = ("blog", "docs", "store", "forum")
DEVICES = {"mobile": 0.52, "desktop": 0.42, "tablet": 0.06}
COUNTRIES = {"usa": 0.6, "can": 0.25, "fra": 0.15}


def simulate_site(pages=300, days=480, seed=0, start=date(2024, 1, 1), clicks_a_day=12_000) -> pl.DataFrame:
    """Each folder has its own week, each page its own drift, and every day a factor that the whole site shares."""
    rng = np.random.default_rng(seed)
    day, folder = np.arange(days), np.arange(pages) % len(FOLDERS)
    weekend = (day + start.weekday()) % 7 >= 5
    size = 1 / np.arange(1, pages + 1) ** 0.85 * rng.lognormal(0, 0.2, pages)
    shared = 0.12 * np.sin(2 * np.pi * day / 365 + rng.uniform(0, 6)) + rng.normal(0, 0.035, days)
    own = rng.normal(0, 0.01, (pages, days)).cumsum(axis=1) + rng.normal(0, 0.1, (pages, days))
    mean = clicks_a_day * (size / size.sum())[:, None] * np.exp(shared + own)
    mean *= np.where(weekend, rng.uniform(0.45, 1.1, len(FOLDERS))[folder, None], 1)
    split = np.outer(list(DEVICES.values()), list(COUNTRIES.values())).ravel()
    mean = mean.T[:, :, None] * split * rng.lognormal(0, 0.2, (pages, len(split)))
    ctr = rng.uniform(0.02, 0.08, (pages, 1))
    impressions = rng.poisson(mean / ctr)
    when, page, cell = np.nonzero(impressions)
    return pl.DataFrame(
        {
            "date": pl.date_range(start, start + timedelta(days - 1), eager=True).gather(when),
            "page": pl.Series([f"/{FOLDERS[f]}/p{i:03}" for i, f in enumerate(folder)]).gather(page),
            "device": pl.Series(list(DEVICES)).gather(cell // len(COUNTRIES)),
            "country": pl.Series(list(COUNTRIES)).gather(cell % len(COUNTRIES)),
            "clicks": rng.binomial(impressions, ctr)[when, page, cell],
            "impressions": impressions[when, page, cell],
        }
    )


def scaled(site: pl.DataFrame, factor, start, end=None, columns=("clicks",), **segment) -> pl.DataFrame:
    """The site with an event planted in a segment, from `start` to `end` or for good. A label may end in `*`."""
    inside = [
        pl.col(name).str.starts_with(label[:-1]) if label.endswith("*") else pl.col(name) == label
        for name, label in segment.items()
    ]
    jitter = pl.Series(np.random.default_rng(0).random(site.height))  # Small counts keep their mean.
    hit = pl.when(pl.col("date").is_between(start, end or date.max), *inside)
    return site.with_columns(
        hit.then((pl.col(name) * factor + jitter).cast(pl.Int64)).otherwise(name).alias(name) for name in columns
    )
