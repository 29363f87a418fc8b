"""One metric's gap, accounted for: the tables of totals, causes and drivers, with a `node` in place of labels."""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.dataset import rate
from offbeat.data.funnels import Funnel, factors
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.timeline import Mask
from offbeat.methods.arrays import quietly
from offbeat.model.attribution import MOVED_SHARE
from offbeat.model.causes import LEAST_OF_GAP, Leaves, find_causes
from offbeat.model.drivers import factor_values, shapley
from offbeat.model.incidents import NEARLY_NOTHING
from offbeat.model.sums import Total
from offbeat.verbs.control import levels
from offbeat.verbs.expectations import Expectation

LARGE_GAP = 0.1
"""A gap inside its range is noise if it is under this share, and the range is tight."""
TIGHT_RANGE, TIGHT_FOR_ONE = 0.13, 0.08
"""A tight range would tell a fall by the first share, plus the second over the root of the number of periods."""
LEADING_SHARE, LEADING_EVENTS = 0.01, 50
"""While the total is inside its range, segments are named only if one moves this share of it, and so many events."""
LEAST_WIDE = 0.5
"""What the named segments leave is a cause of its own if it is unusual, and this large beside them."""
SITE_WIDE_SHARE = 2 / 3
"""A change is site-wide if the total's own part is this share of what all the causes move."""
SHOWN_BEFORE, MOST_RANGES = 28, 200
"""A chart shows at least so many earlier periods. Of more than so many that were asked about, it shows some."""
NOTICEABLE_MIX = 0.01
"""Traffic may move a lot and a rate hardly at all. A mix is named if it changes the rate by this share."""


@quietly
def account(expectation: Expectation, event: str | None, is_holiday: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The causes and the totals. `event` names the known events in the periods, which may all be holidays."""
    tree, metric, total = expectation.segments.tree, expectation.metric, expectation.total(expectation.asked)
    during = np.concatenate([b.judge & False if b.events is None else b.events >= 0 for b in expectation.blocks])
    parts = {known: part for known in (False, True) if (part := expectation.asked & (during == known)).any()}
    leaves = expectation.leaves(list(parts.values()))
    mixes: list[pl.DataFrame] = []
    if metric.per:
        leaves, mixes = _mixes(expectation, parts, leaves, total)
    moves = [*(move.rename({"impact": "within"}) for move in _moves(expectation, parts, leaves)), *mixes]
    causes = pl.concat([pl.DataFrame(schema={"mix": float}), *moves], how="diagonal").filter(pl.col("node") >= 0)
    causes = causes.group_by("node", "known").agg(pl.sum("within", "mix"))

    nodes, known, within, mix = (causes[name].to_numpy() for name in ("node", "known", "within", "mix"))
    sites, everything = tree.sites[nodes], np.arange(len(leaves[0].actual))
    on_events, whole = (
        tree.sums(a, everything)[nodes, 0] for a in (leaves[-1].actual, np.sum([x.actual for x in leaves], axis=0))
    )
    own = np.where(known & metric.adds_up, on_events, whole)
    mass, own_mass = np.ones_like(total.mass), np.ones_like(own)
    if not metric.adds_up:
        weights = expectation.segments.leaf_sums(metric, expectation.asked)[1]
        mass, own_mass = total.mass, total.mass[sites] if weights is None else tree.sums(weights, everything)[nodes, 0]
    totals = pl.DataFrame({name: rate(getattr(total, name), mass) for name in ("actual", "expected", "lower", "upper")})
    totals = totals.with_columns(site=np.arange(tree.totals), impact=pl.col("actual") - pl.col("expected"))
    impact, gaps = rate(within + mix, mass[sites]), totals["impact"].to_numpy()[sites]
    # A holiday is no reason for one page to stand out, or for nearly nothing to be left.
    is_excused = known & ~(is_holiday & (tree.is_page[nodes] | (on_events < NEARLY_NOTHING * (on_events - within))))
    figures = {"actual": rate(own, own_mass), "expected": rate(own - within, own_mass), "impact": impact}
    figures |= {name: rate(part, mass[sites] * bool(metric.per)) for name, part in (("mix", mix), ("within", within))}
    causes = pl.DataFrame(
        {"node": nodes, "site": sites, "share": rate(impact * np.sign(gaps), np.abs(gaps)), **figures}, nan_to_null=True
    )
    causes = causes.with_columns(event=pl.when(pl.Series(is_excused)).then(pl.lit(event, pl.String)))
    size = pl.col("impact").abs()
    is_large = size >= LEAST_OF_GAP * pl.max_horizontal(size.max().over("site"), pl.Series(np.abs(gaps)))
    causes = causes.filter(is_large).sort("site", -size, "node", "event")
    totals = _verdicts(
        totals.with_columns(periods=expectation.asked.sum(axis=1)).filter(pl.col("periods") > 0),
        causes,
        expectation,
    )
    causes = _paired(causes.join(totals.filter("has_causes"), "site", "semi", maintain_order="left"))
    return causes.with_columns(metric=pl.lit(metric.name)), totals.with_columns(metric=pl.lit(metric.name))


def _moves(expectation: Expectation, parts: dict[bool, Mask], leaves: list[Leaves]) -> list[pl.DataFrame]:
    """Tables with a row for each leaf: the `node` that is its cause or -1, its `impact`, and whether that is `known`.

    Causes are sought first in the ordinary periods, and then in what known events add to them.
    """
    tree, moves = expectation.segments.tree, list[pl.DataFrame]()
    sites, factor = tree.members[0], np.ones(tree.members.shape[1])
    for (known, periods), own in zip(parts.items(), leaves, strict=True):
        # What moved in the ordinary periods presumably went on during the event, and is not the event's doing.
        moves += [move.with_columns(impact=own.expected * (factor - 1)) for move in moves]
        own = replace(own, expected=own.expected * factor)
        causes, place = find_causes(tree, own, expectation.run.false_alarms)
        nodes, gaps, total = np.append(causes, -1)[place], own.actual - own.expected, expectation.total(periods)
        rest, due = (np.bincount(sites, amounts * (nodes < 0)) for amounts in (gaps, own.expected))
        gap, reach = (
            total.actual - total.expected,
            np.where(rest < 0, total.expected - total.lower, total.upper - total.expected),
        )
        is_unusual = (total.actual < total.lower) | (total.actual > total.upper)
        is_wide = (np.abs(rest * total.expected) > reach * np.abs(due)) | (is_unusual & (rest / gap > 1 / 2))
        named = np.bincount(tree.sites[causes], np.abs(np.bincount(place + 1, gaps)[1:]), tree.totals)
        is_wide &= np.abs(rest) > LEAST_WIDE * named
        nodes = np.where((nodes < 0) & is_wide[sites], sites, nodes)
        moves.append(pl.DataFrame({"node": nodes.astype(np.int64), "known": known, "impact": gaps}))
        ratios = rate(np.bincount(nodes + 1, own.actual), np.bincount(nodes + 1, own.expected))
        factor = np.where(nodes < 0, 1, np.nan_to_num(ratios, nan=1)[nodes + 1])
    return moves


def _mixes(
    expectation: Expectation, parts: dict[bool, Mask], leaves: list[Leaves], total: Total
) -> tuple[list[Leaves], list[pl.DataFrame]]:
    """A rate's leaves at the level that their total expects, and `_moves` of its denominator with their `mix`."""
    assert expectation.metric.per
    base, sites = expectation.of(Metric(expectation.metric.per)), expectation.segments.tree.members[0]
    traffic, scaled, distances = base.leaves(list(parts.values())), [], 0
    for periods, own, usual in zip(parts.values(), leaves, traffic, strict=True):
        level, rates = expectation.level(periods), expectation.usual_rates(periods)
        factor = np.nan_to_num(
            level / rate(np.bincount(sites, usual.expected * rates), np.bincount(sites, usual.expected)), nan=1
        )
        scaled.append(replace(own, expected=own.expected * factor[sites]))
        distances += np.nan_to_num(rates * factor[sites] - level[sites]) / len(parts)
    mix, noticeable = pl.col("impact") * distances, pl.lit(pl.Series(NOTICEABLE_MIX * np.abs(total.expected)[sites]))
    moves = [move.select("node", "known", mix=mix) for move in _moves(base, parts, traffic)]
    is_named = (pl.col("node") != pl.Series(sites)) & (pl.sum("mix").over("node").abs() > noticeable)
    return scaled, [move.filter(is_named) for move in moves]


def _verdicts(totals: pl.DataFrame, causes: pl.DataFrame, expectation: Expectation) -> pl.DataFrame:
    size, expected = pl.col("impact").abs(), pl.col("expected").abs()
    named = causes.group_by("site").agg(
        named=pl.sum("impact"),
        largest=size.max(),
        is_wide=(size * (pl.col("node") == pl.col("site"))).sum() >= SITE_WIDE_SHARE * size.sum(),
        event=pl.when(pl.col("event").is_not_null().all()).then(pl.first("event")),
    )
    least = pl.max_horizontal(LEADING_SHARE * expected, LEADING_EVENTS * (pl.col("actual") % 1 == 0))
    is_outside = ~pl.col("actual").is_between("lower", "upper")
    # On a real site some segment has nearly always moved by itself. Beside a control that would pass for an effect.
    stands_out = ~pl.col("is_wide") & (pl.col("largest") >= least) & (expectation.control is None)
    has_causes = (is_outside | stands_out).fill_null(False)
    tight = TIGHT_RANGE + TIGHT_FOR_ONE / pl.col("periods").sqrt()
    is_noise = (size <= LARGE_GAP * expected) & (pl.col("expected") - pl.col("lower") <= tight * expected)
    where = (
        pl.when(pl.col("is_wide").fill_null(True))
        .then(pl.lit("site-wide" if expectation.run.dataset.segments else "unusual"))
        .otherwise(pl.lit("segments"))
    )
    return totals.join(named, "site", "left", maintain_order="left").with_columns(
        has_causes=has_causes,
        verdict=pl.when(has_causes).then(where).when(is_noise).then(pl.lit("noise")).otherwise(pl.lit("unclear")),
        left_over=pl.col("impact") - pl.col("named").fill_null(0) * has_causes,
        event=pl.when(has_causes).then("event"),
    )


def _paired(causes: pl.DataFrame) -> pl.DataFrame:
    """The causes with their `partner`: the node that came from nothing as they went to nothing, or the reverse."""
    size = pl.col("impact").abs()
    gone = causes.filter(pl.col("actual").abs() <= NEARLY_NOTHING * pl.col("expected")).select(
        "site", "node", lost=size
    )
    new = causes.filter(pl.col("expected").abs() <= NEARLY_NOTHING * pl.col("actual")).select(
        "site", partner="node", gained=size
    )
    distance = (pl.col("gained") / pl.col("lost")).log().abs()
    pairs = gone.join(new, "site").filter(distance < -np.log(MOVED_SHARE)).sort(distance)
    pairs = pairs.unique("node", keep="first", maintain_order=True).unique("partner", keep="first")
    both = pl.concat([pairs.select("node", "partner"), pairs.select(node="partner", partner="node")])
    return causes.join(both, "node", "left", maintain_order="left")


@quietly
def drivers_of(expectation: Expectation, funnel: Funnel, sites: Integers) -> pl.DataFrame:
    """For some totals, a row for each factor of a funnel."""
    asked, own = expectation.asked, expectation.total(expectation.asked)
    first = expectation.of(Metric(funnel[0])).total(asked)
    # Ratios are steadier than their stages, so each is forecast itself, and the first stage is what they leave.
    rates = [expectation.of(Metric(top, False, per, top)) for top, per in factors(funnel)[1:]]
    now = np.array([first.actual, *(each.total(asked).actual for each in rates)])[:, sites]
    usual = np.array([each.level(asked) for each in rates])[:, sites]
    stages = np.cumprod([own.expected[sites] / usual.prod(axis=0), *usual], axis=0)
    actual, expected = factor_values(now, stages)
    impacts = shapley(actual, expected)
    # Where a stage is empty and a later one is not, the ratios miss a part of the gap. It is the last factor's.
    impacts[-1] += (own.actual - own.expected)[sites] - impacts.sum(axis=0)
    columns = {
        "site": np.tile(sites, len(funnel)),
        "actual": actual.ravel(),
        "expected": expected.ravel(),
        "impact": impacts.ravel(),
    }
    names = pl.DataFrame(factors(funnel), dict.fromkeys(["numerator", "denominator"], pl.String), orient="row")
    rows = names[np.repeat(range(len(funnel)), len(sites))].with_columns(**columns, metric=pl.lit(funnel[-1]))
    return rows.sort("site", maintain_order=True)


def periods_of(expectation: Expectation, cells: Integers) -> pl.DataFrame:
    """`ExplanationView.periods` of one metric, with a `site` for each total."""
    asked, metric, timeline = expectation.asked, expectation.metric, expectation.segments.timeline
    shown, steps = np.arange(max(cells[0] - max(len(cells), SHOWN_BEFORE), 0), cells[-1] + 1), np.arange(asked.shape[1])
    figures = np.full((6, *asked.shape), np.nan)
    stride = -(-len(cells) // MOST_RANGES)
    for cell in {*cells[::stride], cells[-1]}:
        one, so_far = (expectation.total(asked & which) for which in (steps == cell, steps <= cell))
        figures[:3, :, cell] = rate(np.array([one.expected, one.lower, one.upper]), one.mass)
        if metric.adds_up:
            figures[3:, :, cell] = np.array([so_far.actual, so_far.lower, so_far.upper]) - so_far.expected
    shown = shown[((shown - cells[0]) % stride == 0) | (shown == cells[-1])]
    names = ("value", "expected", "lower", "upper", "gap", "gap_lower", "gap_upper")
    columns = dict(
        zip(names, (block[:, shown].ravel() for block in (levels(expectation.segments, metric), *figures)), strict=True)
    )
    sites, places = np.repeat(np.arange(len(asked)), len(shown)), np.tile(shown, len(asked))
    return pl.DataFrame(columns, nan_to_null=True).with_columns(
        site=sites, time=timeline.times(0 * sites, places), metric=pl.lit(metric.name)
    )
