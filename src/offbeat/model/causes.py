"""One metric's gap over a window, split among the segments that account for it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.dataset import rate
from offbeat.data.metrics import Metric
from offbeat.data.tree import SegmentTree
from offbeat.methods.arrays import Floats, Integers
from offbeat.model.attribution import Changes, attribute
from offbeat.model.fitted import FittedModel
from offbeat.model.incidents import NEARLY_NOTHING

LEAST_PART = 0.025
"""A cause that moves less than this share of the gap, or of what the largest cause moves, is left over."""
MOST_CAUSES = 10


class Sums(NamedTuple):
    """Each node's sums over the window, on its ordinary periods (column 0) and those of known events (column 1)."""

    actual: Floats
    expected: Floats
    below: Floats
    above: Floats
    mass: Floats
    """The denominators of a rate; otherwise the number of periods."""


def causes_of(
    tree: SegmentTree,
    metric: Metric,
    sums: Sums,
    bases: Sums | None,
    volumes: Floats,
    event: str | None,
    is_holiday: bool,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The causes and the totals, with a `node` in place of labels. `bases` are the sums of a rate's denominator."""
    totals = np.arange(tree.totals)
    mixed = pl.DataFrame(schema={"node": pl.Int64, "known": pl.Boolean, "mix": pl.Float64})
    expected = sums.expected[totals].sum(axis=1)
    if bases:
        sums, mixed, expected = _mix(tree, bases, sums, volumes)
    moved = _moved(tree, sums, volumes).rename({"impact": "within"})

    causes = moved.join(mixed, ["node", "known"], "full", coalesce=True).fill_null(0)
    nodes, known, within, mix = (causes[name].to_numpy() for name in ("node", "known", "within", "mix"))
    sites = tree.sites[nodes]
    mass = np.ones(len(tree.cuts)) if metric.adds_up else sums.mass.sum(axis=1)
    actual = rate(sums.actual.sum(axis=1), mass)
    gaps = actual[totals] - rate(expected, mass[totals])
    own = np.where(known & metric.adds_up, sums.actual[nodes, 1], actual[nodes])
    # A holiday is no reason for one page to stand out, or for nearly nothing to be left.
    is_outage = sums.actual[nodes, 1] < NEARLY_NOTHING * sums.expected[nodes, 1]
    is_excused = known & ~(is_holiday & (tree.is_page[nodes] | is_outage))
    impact = rate(within + mix, mass[sites])
    figures = {"actual": own, "expected": own - rate(within, mass[nodes]), "impact": impact}
    figures |= {"share": impact / np.where(gaps == 0, np.nan, gaps)[sites]}
    figures |= {name: rate(part, mass[sites] * bool(metric.per)) for name, part in (("mix", mix), ("within", within))}
    causes = pl.DataFrame({"node": nodes, "site": sites, **figures}, nan_to_null=True).with_columns(
        metric=pl.lit(metric.name), event=pl.when(pl.Series(is_excused)).then(pl.lit(event, pl.String))
    )
    size = pl.col("impact").abs()
    is_large = size >= LEAST_PART * pl.max_horizontal(size.max().over("site"), pl.Series(np.abs(gaps[sites])))
    causes = causes.filter(is_large).sort("site", -size, "node")
    causes = causes.filter(pl.int_range(pl.len()).over("site") < MOST_CAUSES)
    summary = pl.DataFrame(
        {"node": totals, "actual": actual[totals], "expected": actual[totals] - gaps, "impact": gaps}
    )
    has_data = sums.mass[totals].sum(axis=1) > 0
    return causes, _totals(summary.filter(has_data), causes, metric)


def sums_of(model: FittedModel) -> Floats:
    """The fields of `Sums` for one block."""
    block = model.block
    known = np.zeros(block.values.shape, bool) if block.events is None else block.events >= 0
    out = []
    for periods in (block.judge & ~known, block.judge & known):
        t = model.total(periods)
        out.append(
            [
                t.actual,
                t.expected,
                (t.expected - t.origin) * -np.expm1(-3 * t.deviation),
                (t.expected - t.origin) * np.expm1(3 * t.deviation),
                t.mass,
            ]
        )
    return np.nan_to_num(np.stack(out, axis=2))


def _moved(tree: SegmentTree, sums: Sums, volumes: Floats) -> pl.DataFrame:
    """The segments that moved, and by how much: first on ordinary periods, then what known events add to that."""
    nodes = np.arange(len(sums.actual))

    def changes(which: Integers, actual: Floats, expected: Floats, below: Floats, above: Floats) -> Changes:
        start = np.zeros(len(which), int)
        return Changes(which, start, start + 1, start > 0, actual, expected, below, above)

    most = 2 * MOST_CAUSES * tree.totals
    ordinary = attribute(changes(nodes, *(block[:, 0] for block in sums[:4])), tree, volumes, most=most)
    first = np.array(ordinary.causes, int)
    impacts = (sums.actual[:, 0] - ordinary.expected)[first]
    # What moved on the ordinary periods presumably went on during the event, and is not the event's doing.
    carried = impacts * np.nan_to_num(rate(sums.expected[first, 1], sums.expected[first, 0]))
    again = np.concatenate([first, nodes])
    both = changes(again, *(block[again, 1] for block in sums[:4]))
    both.actual[: len(first)] = both.expected[: len(first)] + carried
    special = attribute(both, tree, volumes, given=len(first), most=len(first) + most)
    second = np.array(special.causes, int)
    return pl.DataFrame(
        {
            "node": np.concatenate([first, both.node[second]]),
            "known": np.arange(len(first) + len(second)) >= len(first),
            "impact": np.concatenate([impacts + carried, (both.actual - special.expected)[second]]),
        }
    )


def _mix(tree: SegmentTree, bases: Sums, sums: Sums, volumes: Floats) -> tuple[Sums, pl.DataFrame, Floats]:
    """Segments whose traffic moved, and what that alone does to a rate's numerator.

    Also gives the sums with that effect expected, and the totals' expected numerators without it.
    """
    moved = _moved(tree, bases, volumes)
    usual = rate(sums.expected.sum(axis=1), sums.mass.sum(axis=1))
    usual = np.where(np.isnan(usual), usual[tree.sites], usual)
    expected, effects = sums.expected.copy(), []
    sizes = tree.sums(volumes, np.arange(len(volumes)))[:, 0]
    for node, known, impact in moved.rows():
        shared = tree.overlaps(node, volumes)
        # A segment that lies wholly inside the one that grew sees no change in its own mix.
        effect = np.nan_to_num(impact * shared / sizes[node] * (usual[node] - usual) * (shared < 0.999 * sizes))
        share = np.nan_to_num(rate(sums.mass, sums.mass.sum(axis=1, keepdims=True)))
        expected += effect[:, None] * (np.array([0, 1]) if known else share)
        effects.append(effect[tree.sites[node]])
    mixed = moved.select("node", "known", mix=pl.Series(effects, dtype=pl.Float64))
    # Traffic may move a lot and the rate hardly at all: a quarter of its band is about one standard deviation.
    noticeable = sums.above.sum(axis=1)[tree.sites[moved["node"].to_numpy()]] / 4
    mixed = mixed.filter(np.abs(effects) > noticeable)
    return sums._replace(expected=expected), mixed, sums.expected[: tree.totals].sum(axis=1)


def _totals(summary: pl.DataFrame, causes: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    named = causes.group_by("site").agg(
        named=pl.col("impact").sum(),
        event=pl.when(pl.col("event").is_not_null().all()).then(pl.col("event").first()),
        verdict=pl.when((pl.col("node") == pl.col("site")).all())
        .then(pl.lit("site-wide"))
        .otherwise(pl.lit("segments")),
    )
    return summary.join(named, left_on="node", right_on="site", how="left", maintain_order="left").with_columns(
        pl.col("verdict").fill_null("noise"),
        metric=pl.lit(metric.name),
        left_over=pl.col("impact") - pl.col("named").fill_null(0),
    )
