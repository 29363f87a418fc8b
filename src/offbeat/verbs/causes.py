"""One metric's gap over a window, split among the segments that account for it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat.data.dataset import Floats, rate
from offbeat.data.groups import Integers
from offbeat.data.metrics import Metric
from offbeat.data.site import Site
from offbeat.errors import InputError
from offbeat.model.incidents import NEARLY_NOTHING
from offbeat.verbs.attribution import Changes, attribute
from offbeat.verbs.coverage import coverage
from offbeat.verbs.nodes import Segments, budgets
from offbeat.verbs.panels import Panel
from offbeat.verbs.remarks import Remark
from offbeat.verbs.settings import Settings

ALLOWANCE = 40
"""Whoever asks about a period has a reason to, so segments share more false alarms than in a scan."""
PERSISTENCE = 0.4
"""The part of the noise that lasts from period to period, and so does not average out over the window."""
LEAST_PART = 0.025
"""A cause that moves less than this share of the gap, or of what the largest cause moves, is left over."""
VERDICTS = {"noise": "the change is within the usual noise", "site-wide": "the change is site-wide"}
MOST_CAUSES = 10


class Sums(NamedTuple):
    """Each node's sums over the window, on its ordinary periods (column 0) and those of known events (column 1)."""

    actual: Floats
    expected: Floats
    below: Floats
    above: Floats
    mass: Floats
    """The denominators of a rate; otherwise the number of periods."""


def causes_of(found: Site, metric: Metric, settings: Settings) -> tuple[pl.DataFrame, pl.DataFrame, list[Remark]]:
    """The causes, the totals and some remarks. Both tables have a `node` in place of labels."""
    lattice, totals = found.lattice, np.arange(found.lattice.totals)
    segments = Segments(found, metric, settings, budgets(found, settings.false_alarms, ALLOWANCE))
    panels = segments.each(totals, lambda panel: panel)
    event, is_holiday = _event(found, panels, settings)
    sums = _sums(segments)
    mixed = pl.DataFrame(schema={"node": pl.Int64, "known": pl.Boolean, "mix": pl.Float64})
    expected = sums.expected[totals].sum(axis=1)
    volumes = found.volumes(metric)
    if metric.per:
        sums, mixed, expected = _mix(replace(segments, metric=Metric(metric.per)), sums, volumes)
    moved = _moved(found, sums, volumes).rename({"impact": "within"})

    causes = moved.join(mixed, ["node", "known"], "full", coalesce=True).fill_null(0)
    nodes, known, within, mix = (causes[name].to_numpy() for name in ("node", "known", "within", "mix"))
    sites = lattice.sites[nodes]
    mass = np.ones(len(lattice.cuts)) if metric.adds_up else sums.mass.sum(axis=1)
    actual = rate(sums.actual.sum(axis=1), mass)
    gaps = actual[totals] - rate(expected, mass[totals])
    own = np.where(known & metric.adds_up, sums.actual[nodes, 1], actual[nodes])
    # A holiday is no reason for one page to stand out, or for nearly nothing to be left.
    is_outage = sums.actual[nodes, 1] < NEARLY_NOTHING * sums.expected[nodes, 1]
    is_excused = known & ~(is_holiday & (lattice.is_page[nodes] | is_outage))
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
    summary = _totals(summary.filter(has_data), causes, metric)
    remarks = [remark for panel in panels for remark in coverage(panel, found.table).remarks]
    remarks.append(Remark("there is no data for the period", metric.name, totals[~has_data]))
    remarks += [
        Remark(text, metric.name, summary.filter(verdict=name)["node"].to_numpy()) for name, text in VERDICTS.items()
    ]
    return causes, summary, remarks


def _event(found: Site, totals: list[Panel], settings: Settings) -> tuple[str | None, bool]:
    """The names of the window's known events, and whether all are holidays. Refuses a window that cannot be judged."""
    panel = totals[0]
    assert panel.window is not None and settings.window is not None
    when = found.table.clock.text(settings.window[0])
    if not any((p.window & ~np.isnan(p.values)).any() for p in totals):
        raise InputError(f"The period from {when} has no complete data for {panel.metric.name!r}. Choose another.")
    if all(np.isnan(p.detection.upper[p.window]).all() for p in totals):
        raise InputError(
            f"There is too little history before {when} to say what was expected. "
            "Give at least two weeks of days, or 14 other periods, before `start=`."
        )
    events = [] if panel.events is None else np.unique(panel.events[panel.window & (panel.events >= 0)]).tolist()
    names = dict.fromkeys(settings.calendar.names[event] for event in events)
    return ", ".join(names) or None, all(event >= settings.calendar.own for event in events)


def _sums(segments: Segments) -> Sums:
    def summed(panel: Panel) -> Floats:
        fit, values = panel.detection, panel.values
        known = np.zeros(values.shape, bool) if panel.events is None else panel.events >= 0
        asked = panel.window & np.isfinite(values)
        mass = np.stack([asked & ~known, asked & known], axis=2) * (
            1.0 if panel.weights is None else panel.weights[..., None]
        )
        # Nothing was expected of a segment that is new in the window; a new rate is taken as it comes.
        expected = np.where(np.isnan(fit.expected), 0 if panel.weights is None else values, fit.expected)
        blocks = values, expected, np.nan_to_num(expected - fit.lower), np.nan_to_num(fit.upper - expected)
        actual, usual, below, above = (np.where(asked, block, 0)[..., None] * mass for block in blocks)
        bands = (
            np.sqrt(PERSISTENCE * b.sum(axis=1) ** 2 + (1 - PERSISTENCE) * (b**2).sum(axis=1)) for b in (below, above)
        )
        return np.stack([actual.sum(axis=1), usual.sum(axis=1), *bands, mass.sum(axis=1)])

    nodes = np.arange(len(segments.site.lattice.cuts))
    return Sums(*np.concatenate(segments.each(nodes, summed), axis=1))


def _moved(found: Site, sums: Sums, volumes: Floats) -> pl.DataFrame:
    """The segments that moved, and by how much: first on ordinary periods, then what known events add to that."""
    lattice, nodes = found.lattice, np.arange(len(sums.actual))

    def changes(which: Integers, actual: Floats, expected: Floats, below: Floats, above: Floats) -> Changes:
        start = np.zeros(len(which), int)
        return Changes(which, start, start + 1, start > 0, actual, expected, below, above, start > 0)

    most = 2 * MOST_CAUSES * lattice.totals
    ordinary = attribute(changes(nodes, *(block[:, 0] for block in sums[:4])), lattice, volumes, most=most)
    first = np.array(ordinary.causes, int)
    impacts = (sums.actual[:, 0] - ordinary.expected)[first]
    # What moved on the ordinary periods presumably went on during the event, and is not the event's doing.
    carried = impacts * np.nan_to_num(rate(sums.expected[first, 1], sums.expected[first, 0]))
    again = np.concatenate([first, nodes])
    both = changes(again, *(block[again, 1] for block in sums[:4]))
    both.actual[: len(first)] = both.expected[: len(first)] + carried
    special = attribute(both, lattice, volumes, given=len(first), most=len(first) + most)
    second = np.array(special.causes, int)
    return pl.DataFrame(
        {
            "node": np.concatenate([first, both.node[second]]),
            "known": np.arange(len(first) + len(second)) >= len(first),
            "impact": np.concatenate([impacts + carried, (both.actual - special.expected)[second]]),
        }
    )


def _mix(bases: Segments, sums: Sums, volumes: Floats) -> tuple[Sums, pl.DataFrame, Floats]:
    """Segments whose traffic moved, and what that alone does to a rate's numerator.

    Also gives the sums with that effect expected, and the totals' expected numerators without it.
    """
    lattice = bases.site.lattice
    moved = _moved(bases.site, _sums(bases), volumes)
    usual = rate(sums.expected.sum(axis=1), sums.mass.sum(axis=1))
    usual = np.where(np.isnan(usual), usual[lattice.sites], usual)
    expected, effects = sums.expected.copy(), []
    sizes = lattice.sums(volumes, np.arange(len(volumes)))[:, 0]
    for node, known, impact in moved.rows():
        shared = lattice.overlaps(node, volumes)
        # A segment that lies wholly inside the one that grew sees no change in its own mix.
        effect = np.nan_to_num(impact * shared / sizes[node] * (usual[node] - usual) * (shared < 0.999 * sizes))
        share = np.nan_to_num(rate(sums.mass, sums.mass.sum(axis=1, keepdims=True)))
        expected += effect[:, None] * (np.array([0, 1]) if known else share)
        effects.append(effect[lattice.sites[node]])
    mixed = moved.select("node", "known", mix=pl.Series(effects, dtype=pl.Float64))
    # Traffic may move a lot and the rate hardly at all: a quarter of its band is about one standard deviation.
    noticeable = sums.above.sum(axis=1)[lattice.sites[moved["node"].to_numpy()]] / 4
    mixed = mixed.filter(np.abs(effects) > noticeable)
    return sums._replace(expected=expected), mixed, sums.expected[: lattice.totals].sum(axis=1)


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
