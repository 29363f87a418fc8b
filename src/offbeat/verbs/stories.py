"""Incidents that are one event, across metrics and segments, gathered into stories."""

from collections.abc import Sequence

import polars as pl

from offbeat.data.funnels import by_importance
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.model.attribution import MOVED_SHARE
from offbeat.verbs.findings import Findings

STORIES = ("metric", "kind", "start", "end", "ongoing", "impact", "change", "severity", "event", "driver", "text")
SAME_START = 3
"""Lasting changes are one event if they start within this many periods of each other, or of the other's rollout."""
LONGEST_BRIEF = 7
"""An incident that is over within this many periods is brief."""
MOST_MOVED = 4
"""More segments than this that lose and gain alike do so by chance."""
WEIGHT = ("is_known", "is_minor", "lead_rank", "slight")
"""The columns of `gathered` that stories are ranked by, before their series."""

_IS_UP = pl.col("actual") > pl.col("expected")


def gathered(findings: Findings, places: Integers, ranking: Sequence[Metric]) -> pl.DataFrame:
    """The incidents, with the number of their `story` from 0: the weightiest first, and then by the series' `places`.

    In each story the one that leads comes first. `moved` marks those between which traffic moved. Incidents that were
    passed over are there if their story has another that `is_kept`. `ranking` has the metrics of the whole table.
    """
    series, metrics = findings.run.series, findings.run.series.metrics
    order = {metric.name: place for place, metric in enumerate(by_importance(ranking))}
    kept, rest = findings.incidents, findings.passed_over
    every = pl.concat(
        [kept.with_columns(is_kept=True), (kept.clear() if rest is None else rest).with_columns(is_kept=False)]
    )
    found = (
        every.with_columns(place=places[every["series"].to_numpy()])
        .lazy()
        .with_columns(
            is_total=pl.col("series") < series.totals,
            rank=pl.col("metric").replace_strict(order, return_dtype=pl.Int32),
            is_lasting=pl.col("kind").str.starts_with("shift")
            | pl.col("ongoing")
            | (pl.col("last") - pl.col("first") >= LONGEST_BRIEF),
        )
    )
    if findings.run.dataset.time is None and findings.run.dataset.labels:
        found = found.with_columns(is_lasting=False)
    lead = [~pl.col("is_kept"), pl.col("rank"), -pl.col("cost")]
    reach = pl.when("is_lasting").then(pl.col("first") + pl.col("ramp") + SAME_START).otherwise("last")
    found = _chained(found, ["series", "is_lasting"], reach) if len(metrics) > 1 else found.with_row_index("story")
    found = found.with_columns(moved=False).sort(*lead, "series", "mark")
    if isinstance(series, SegmentSeries):
        sites = pl.lit(pl.Series(series.tree.sites)).gather("series")
        found = _across_segments(found.with_columns(site=sites), series.totals, metrics)
    is_source = pl.col("moved") & ~_IS_UP
    weight = {
        "is_known": (pl.col("event").is_not_null() | ~pl.col("is_kept")).all(),
        "is_minor": ~(pl.col("major") & pl.col("is_kept")).any(),
        "lead_rank": pl.first("rank"),
        "slight": -(pl.col("cost") * _alike()).sum(),
        "lead_place": pl.first("place"),
        "lead_mark": pl.first("mark"),
    }
    found = found.sort(lead[0], ~is_source, maintain_order=True).filter(pl.col("is_kept").any().over("story"))
    found = found.with_columns(**{name: term.over("story") for name, term in weight.items()})
    found = found.sort(*WEIGHT, "lead_place", "lead_mark", maintain_order=True)
    return found.with_columns(pl.col("story").rle_id().cast(pl.Int64)).collect()


def _alike() -> pl.Expr:
    """Within a story, the incidents that add up with the first: those of its metric and direction.

    A total holds its segments, so it is never added to them.
    """
    is_same = (pl.col("metric") == pl.first("metric")) & (pl.col("is_total") == pl.first("is_total"))
    return is_same & (_IS_UP.first() == _IS_UP) & pl.col("is_kept")


def _chained(found: pl.LazyFrame, keys: list[str], reach: pl.Expr) -> pl.LazyFrame:
    """Give one `story` to the rows with the same `keys` that start within the `reach` of an earlier one."""
    opens = (pl.col("first") > reach.cum_max().shift().over(keys)).fill_null(True)
    return found.sort(*keys, "first").with_columns(story=opens.cum_sum())


def _across_segments(found: pl.LazyFrame, totals: int, metrics: Sequence[Metric]) -> pl.LazyFrame:
    """Join the stories of a site that start together and go the same way, or that are one move."""
    leads = found.unique("story", keep="first", maintain_order=True).with_columns(
        own="story", is_up=_IS_UP, is_long=pl.col("last") > pl.col("first"), is_known=pl.col("event").is_not_null()
    )
    leads = leads.with_columns(
        pl.col("is_long") | pl.col("is_lasting"), is_fault=pl.col("kind").is_in(["missing", "stuck"])
    )
    reach = pl.col("first") + SAME_START * pl.col("is_lasting")
    leads = _chained(leads, ["site", "is_lasting", "is_long", "is_known", "is_fault"], reach)
    can_move = pl.col("metric").is_in([m.name for m in metrics if m.adds_up]) & (pl.col("series") >= totals)
    pace = pl.col("cost") / pl.col("steps") * can_move
    # Small incidents that happen to start at the same time are no part of the move.
    pace = pace * (pace >= pace.max().over("story", "metric") / MOST_MOVED / 2)
    leads = leads.with_columns(pace=pace)
    lost, gained = ((pl.col("pace") * side).sum() for side in (~pl.col("is_up"), pl.col("is_up")))
    is_move = (pl.min_horizontal(lost, gained) > MOVED_SHARE * pl.max_horizontal(lost, gained)) & (
        (pl.col("pace") > 0).sum() <= MOST_MOVED
    )
    leads = leads.with_columns(is_move=is_move.over("story", "metric") & (pl.col("pace") > 0))
    way = pl.when("is_move").then(2).otherwise(pl.col("is_up").cast(pl.Int32))
    links = leads.select("is_move", story="own", joint=3 * pl.col("story") + way, lead_metric="metric")
    found = found.join(links, "story", maintain_order="left")
    return found.with_columns(story="joint", moved=pl.col("is_move") & (pl.col("metric") == pl.col("lead_metric")))


def summed(members: pl.DataFrame, metrics: Sequence[Metric]) -> pl.DataFrame:
    """One row for each story of `gathered`: the incident that leads it, with the figures of all that are like it."""
    adds_up = pl.col("metric").is_in([metric.name for metric in metrics if metric.adds_up])
    counts = _alike() & (adds_up | (pl.int_range(pl.len()) == 0))
    own = ["series", "row", "metric", "start", "end", "first", "last", "ongoing", "score", "steps", *WEIGHT]
    stories = members.group_by("story", maintain_order=True).agg(
        pl.col(*own).first(),
        pl.col("actual", "expected").filter(counts).sum(),
        own_expected=pl.first("expected"),
        kind=pl.when(pl.first("moved")).then(pl.lit("move")).otherwise(pl.first("kind")),
        event=pl.when(pl.first("is_known")).then(pl.first("event")),
    )
    impact, size = pl.col("actual") - pl.col("expected"), pl.col("expected").abs()
    # A baseline within two standard deviations of zero gives a percentage no meaning.
    is_near_zero = (impact.abs() > size) & (size * pl.col("score").abs() < 2 * impact.abs() * pl.col("steps").sqrt())
    return stories.with_columns(
        impact=impact,
        change=pl.when((size > 0) & ~is_near_zero.fill_null(False)).then(impact / size),
        severity=pl.when("is_minor").then(pl.lit("minor")).otherwise(pl.lit("major")),
    )
