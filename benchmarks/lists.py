"""False alarms in clean lists with no dates. Run `python -m benchmarks.lists`."""

import numpy as np
import polars as pl

import offbeat

SIZES = {8: 200, 20: 200, 200: 200, 2000: 100, 100_000: 10}
"""For each number of rows, how many lists are drawn."""


def named(**columns):
    rows = len(next(iter(columns.values())))
    return pl.DataFrame({"Page": [f"/p{row}" for row in range(rows)], **columns})


def queries(rng, rows, scatter=0.4):
    """Search Console's columns, with a CTR that falls with the position."""
    position = np.exp(rng.uniform(0, np.log(60), rows)).round(2)
    impressions = (30 * rng.pareto(0.9, rows) + 1).astype(int)
    clicks = rng.binomial(impressions, (0.25 / position**1.2 * rng.lognormal(0, scatter, rows)).clip(0, 1))
    return named(Clicks=clicks, Impressions=impressions, CTR=(100 * clicks / impressions).round(2), Position=position)


def pages(rng, rows):
    """Sessions with a share that are engaged, and a mean of uneven durations."""
    sessions = (3 * rng.pareto(0.9, rows) + 1).astype(int)
    engaged = rng.binomial(sessions, rng.beta(12, 8, rows))
    seconds = rng.gamma(sessions / 2, 2 / sessions) * rng.lognormal(4, 0.4, rows)
    return named(Sessions=sessions, Engaged=engaged, **{"Engagement rate": engaged / sessions, "Avg. time": seconds})


def before_and_after(rng, rows, scatter=0.2, shared=0.8, least=5):
    level = least * (rng.pareto(0.9, rows) + 0.2)
    changes = shared * rng.lognormal(0, scatter, rows)
    return named(**{"Current Clicks": rng.poisson(level * changes), "Previous Clicks": rng.poisson(level)})


def queries_twice(rng, rows):
    older = queries(rng, rows)
    impressions = rng.poisson(older["Impressions"] * rng.lognormal(0, 0.25, rows))
    position = (older["Position"].to_numpy() * rng.lognormal(0, 0.1, rows)).clip(1)
    rate = (0.25 / older["Position"].to_numpy() ** 1.2 * rng.lognormal(0, 0.4, rows)).clip(0, 1)
    columns = {}
    for tag, shown, place in (("Last", impressions, position), ("Previous", older["Impressions"], older["Position"])):
        shown = np.asarray(shown)
        clicks = rng.binomial(shown, rate)
        own = {"Clicks": clicks, "Impressions": shown, "CTR": (100 * clicks / np.maximum(shown, 1)).round(2)}
        own["Position"] = np.where(shown > 0, place, 0).round(2)
        columns |= {f"{tag} 28 days {name}": values for name, values in own.items()}
    return named(**columns)


def revenue_twice(rng, rows):
    orders = before_and_after(rng, rows, least=1)
    return named(
        **{c.name.replace("Clicks", "Revenue"): rng.gamma(2.0 * c.to_numpy(), 30).round(2) for c in orders[:, 1:]}
    )


SHAPES = {
    "normal": lambda rng, rows: named(Weight=rng.normal(250, 20, rows)),
    "Pareto": lambda rng, rows: named(Views=(10 * rng.pareto(1, rows) + 1).astype(int)),
    "Zipf, mostly 0 or 1": lambda rng, rows: named(Views=rng.poisson(rows / 2 / np.arange(1, rows + 1))),
    "log-normal": lambda rng, rows: named(Views=rng.lognormal(3, 2, rows).round()),
    "queries": queries,
    "pages with averages": pages,
    "two periods": before_and_after,
    "two steady periods": lambda rng, rows: before_and_after(rng, rows, 0.03, 1, 500),
    "two restless periods": lambda rng, rows: before_and_after(rng, rows, 0.7),
    "two periods of queries": queries_twice,
    "two periods of revenue": revenue_twice,
}

if __name__ == "__main__":
    print("incidents in a clean list", *SIZES, sep=" | ")
    for shape, draw in SHAPES.items():
        found = (
            [offbeat.scan(draw(np.random.default_rng(seed), rows)).incidents.height for seed in range(lists)]
            for rows, lists in SIZES.items()
        )
        print(shape, *(f"{np.mean(counts):.2f}" for counts in found), sep=" | ")
