"""Whether `scan`, `check` and `explain` name the right segment of a simulated site."""

from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl

import offbeat
from benchmarks.site import COUNTRIES, DEVICES, FOLDERS, scaled, simulate_site

DIMENSIONS = ["page", "device", "country"]
SITES, MORNINGS, QUESTIONS = 4, 25, 15


def largest_pages(site, count):
    return site.group_by("page").agg(pl.sum("clicks")).sort("clicks", "page", descending=True)["page"][:count].to_list()


def some_segment(rng, pages):
    """A large page, or one or two of folder, device and country."""
    if rng.random() < 0.2:
        return {"page": str(rng.choice(pages))}
    labels = {"page": [f"/{folder}/*" for folder in FOLDERS], "device": list(DEVICES)[:2], "country": list(COUNTRIES)}
    return {str(name): str(rng.choice(labels[name])) for name in rng.choice(DIMENSIONS, rng.integers(1, 3), False)}


def as_row(segment):
    return tuple(segment.get(name) for name in DIMENSIONS)


def scanning(site, rng):
    planted, pages = set(), largest_pages(site, 10)
    for start in site["date"].unique().sort()[40::45]:
        segment = some_segment(rng, pages) if rng.random() < 0.75 else {}
        site = scaled(site, rng.choice([0, 0.4, 2.5]), start, start + timedelta(int(rng.integers(3))), **segment)
        planted.add((*as_row(segment), start))
    named = set(offbeat.scan(site, "clicks", segments=DIMENSIONS).incidents.select(*DIMENSIONS, "start").rows())
    return Counter(events=len(planted), found=len(named & planted), false=len(named - planted))


def checking(site, rng):
    counts, pages = Counter(), site.group_by("date", "page").agg(pl.sum("clicks")).sort("date", "page")
    for day in pages["date"].unique().sort()[-MORNINGS:]:
        history = pages.filter(pl.col("date").is_between(day - timedelta(91), day))
        broken = rng.choice(largest_pages(history, 100), 10, replace=False).tolist()
        for i, page in enumerate(broken):
            history = scaled(history, 0 if i < 5 else 0.5, day, page=page)
        named = set(offbeat.check(history, segments="page").incidents["page"].drop_nulls())
        wrong = [page for page in named if page not in broken and not page.endswith("*")]
        counts.update(gone=len(named & set(broken[:5])), halved=len(named & set(broken[5:])), alarms=len(wrong))
    return counts


def explaining(site, rng):
    counts, last, pages = Counter(), site["date"].max(), largest_pages(site, 10)
    site = site.filter(pl.col("date") > last - timedelta(100))
    for _ in range(QUESTIONS):
        segment, start = some_segment(rng, pages), last - timedelta(int(rng.integers(7)))
        changed = scaled(site, rng.choice([0.3, 0.6, 2]), start, **segment)
        named = offbeat.explain(changed, start, last, value="clicks", segments=DIMENSIONS).causes[DIMENSIONS].rows()
        counts.update(right=as_row(segment) in named, named=len(named))
    return counts


def results():
    counts = Counter()
    for seed in range(SITES):
        site, rng = simulate_site(seed=seed), np.random.default_rng(seed)
        for drill in scanning, checking, explaining:
            counts.update(drill(site, rng))
    mornings = SITES * MORNINGS
    return [
        ("`scan`: events found, in the right segment and on the right day", f"{counts['found']} of {counts['events']}"),
        ("`scan`: other incidents, for each site's 480 days", f"{counts['false'] / SITES:.1f}"),
        ("`check`: top-100 pages caught on the day that they vanish", f"{counts['gone'] / (5 * mornings):.0%}"),
        ("`check`: the same, halved", f"{counts['halved'] / (5 * mornings):.0%}"),
        ("`check`: other pages named, each morning", f"{counts['alarms'] / mornings:.2f}"),
        ("`explain`: F1 of the segments named", f"{2 * counts['right'] / (counts['named'] + SITES * QUESTIONS):.2f}"),
    ]
