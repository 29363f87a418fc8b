"""A scan of a total and its segments, with each event reported once, where it happened."""

from dataclasses import fields

import numpy as np
import polars as pl

from offbeat.data.dataset import Floats
from offbeat.data.groups import Integers
from offbeat.data.resampling import Periods
from offbeat.data.site import Site, site
from offbeat.model.windows import cells
from offbeat.verbs.attribution import SHIFT_SPAN, Changes, attribute
from offbeat.verbs.coverage import Coverage, coverage
from offbeat.verbs.findings import ECHOES, Findings
from offbeat.verbs.nodes import Segments, budgets, summable
from offbeat.verbs.panels import SHIFTS, Panel
from offbeat.verbs.remarks import Remark
from offbeat.verbs.settings import Settings

SCAN_ALLOWANCE, CHECK_ALLOWANCE = 4, 1100
"""All of a site's segments together get the false alarms of this many single series."""
STEEP_FALL, CAUTION = 0.4, {"c_below": 1.25, "c_above": 1.7}
"""A check's larger allowance is for falls this steep. Other changes in a segment must pass its band by a factor."""
MAJOR_SHARE, MAJOR_SPAN = 0.05, 7
"""A segment's incident is major only if, within this many periods, it moves this share of one period's total."""
RAMP_UP = 28
"""For this many periods after its launch, a segment is expected to grow."""


def find_in_segments(periods: Periods, settings: Settings) -> Findings:
    table = periods.table
    metrics, remarks = summable(table)
    found = site(periods, metrics)
    lattice = found.lattice
    asked = budgets(found, settings.false_alarms, CHECK_ALLOWANCE if settings.last else SCAN_ALLOWANCE)
    judged = {metric: Segments(found, metric, settings, asked) for metric in metrics}
    incidents, echoes, series, coverages = [], [], [], []
    launched = np.zeros(len(lattice.cuts), bool)
    for segments in judged.values():
        totals = segments.each(np.arange(lattice.totals), lambda panel: (_changes(panel), coverage(panel, table)))
        changes = [some for some, _ in totals] + segments.each(np.arange(lattice.totals, len(lattice.cuts)), _changes)
        launches = _launches(segments)
        causes, echoed = _settled(segments, launches, pl.concat(changes))
        launched[launches["series"].to_numpy()] = True
        incidents.append(causes)
        echoes.append(echoed)
        coverages += [covered for _, covered in totals]
        series.append(_with_points([covered for _, covered in totals], causes, lattice.sites))

    remarks += [remark for covered in coverages for remark in covered.remarks]
    remarks += [
        Remark("judged, with an absent row as a zero", noun="segment", count=len(lattice.cuts) - lattice.totals),
        Remark("judged only within larger ones", noun="very small segment", count=lattice.skipped),
        _launch_remark(found, np.flatnonzero(launched)),
    ]
    return Findings(
        keys=lattice.keys,
        series=pl.concat(series),
        incidents=pl.concat(incidents),
        remarks=remarks,
        points=lambda metric, nodes: pl.concat(judged[metric].each(nodes, lambda panel: panel.points(None))),
        part_of_row=lambda: lattice.leaf_of_row,
        parts=lattice.leaves,
        echoes=pl.concat(echoes),
    )


def _changes(panel: Panel) -> pl.DataFrame:
    """A panel's incidents, with the columns of `Changes` under the prefix `c_`. Rates count by their numerators."""
    fit, found = panel.detection, panel.detection.incidents
    is_shift = np.isin(found.kind, SHIFTS)
    stop = np.where(is_shift, np.minimum(found.start + SHIFT_SPAN, found.end + 1), found.end + 1)
    known = np.isfinite(panel.values) & ~panel.incomplete & ~np.isnan(fit.upper)
    mass = np.where(known, 1 if panel.weights is None else panel.weights, 0)
    owners, where = cells(found.series, found.start, stop - 1)

    def mean(block: Floats) -> Floats:
        terms = np.where(known[where], block[where], 0) * mass[where]
        return np.bincount(owners, terms, len(stop)) / (stop - found.start)

    actual, expected, lower, upper = map(mean, (panel.values, fit.expected, fit.lower, fit.upper))
    # After a shift the band follows the new level, so what the old one would have given comes from the incident.
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = np.where(
            is_shift, np.nan_to_num(actual * found.expected / found.actual, posinf=0, neginf=0), expected
        )
    size = np.abs(actual - expected)
    band = np.where(
        is_shift, size / 4, np.minimum(np.where(actual < expected, expected - lower, upper - expected), 0.99 * size)
    )
    below, above = np.where(actual < expected, band, np.inf), np.where(actual < expected, np.inf, band)
    is_net = fit.with_peers[found.series, found.start]
    changes = Changes(
        panel.grid.series[found.series], found.start, stop, is_shift, actual, expected, below, above, is_net
    )
    return panel.incidents(_as_columns(changes))


def _as_columns(changes: Changes) -> pl.DataFrame:
    columns = pl.DataFrame({f"c_{name}": values for name, values in vars(changes).items()})
    return columns.cast(dict.fromkeys(["c_node", "c_start", "c_stop"], pl.Int64))


def _launches(segments: Segments) -> pl.DataFrame:
    """Values of a dimension that appear after too long for it to be chance, each as a shift up from nothing."""
    lattice, (tops, weights) = segments.site.lattice, segments.sums
    firsts = np.isnan(tops).argmin(axis=1)
    lead = firsts - firsts[lattice.sites]
    nodes = np.flatnonzero(lattice.is_value & (lead > 0))
    start, volume = firsts[nodes], (tops if weights is None else weights)[nodes]
    often = (np.nan_to_num(volume) != 0).sum(axis=1) / (segments.site.timeline.lengths[0] - start)
    is_new = (lead[nodes] > 2) & ((1 - often) ** lead[nodes] < 1e-3)
    nodes, start = nodes[is_new], start[is_new]
    early = np.minimum(start[:, None] + np.arange(SHIFT_SPAN), segments.site.timeline.lengths[0] - 1)
    level = np.nan_to_num(tops[nodes[:, None], early]).mean(axis=1) * (weights is None)
    nothing = np.zeros(len(nodes))
    changes = Changes(nodes, start, start + SHIFT_SPAN, nothing == 0, level, nothing, nothing, nothing, nothing > 0)
    return _as_columns(changes).with_columns(series="c_node")


def _settled(segments: Segments, launches: pl.DataFrame, found: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The incidents that are causes, and the echoes of them in other segments."""
    lattice, (tops, _) = segments.site.lattice, segments.sums
    firsts = np.isnan(tops).argmin(axis=1)
    nodes = found["series"].to_numpy()
    is_young = (firsts[nodes] > firsts[lattice.sites[nodes]]) & (found["c_start"].to_numpy() < firsts[nodes] + RAMP_UP)
    if segments.settings.last:
        is_mild = pl.Series(lattice.cuts[nodes] > 0) & (pl.col("c_actual") > (1 - STEEP_FALL) * pl.col("c_expected"))
        found = found.with_columns(
            pl.col(band) * pl.when(is_mild).then(by).otherwise(1) for band, by in CAUTION.items()
        )
    found = found.filter(~(pl.Series(is_young) & (found["actual"] > found["expected"])))
    both = pl.concat([launches, found], how="diagonal")
    changes = Changes(*(both[f"c_{field.name}"].to_numpy() for field in fields(Changes)))
    settled = attribute(changes, lattice, segments.site.volumes(segments.metric), given=launches.height)

    echoing = np.flatnonzero(settled.owner >= launches.height)
    owners = both[settled.owner[echoing]]
    echoes = both[echoing].with_columns(cause_series=owners["series"], cause_mark=owners["mark"]).select(*ECHOES)
    causes = both[settled.causes]
    nodes, start = causes["series"].to_numpy(), causes["c_start"].to_numpy()
    whole = np.nan_to_num(np.abs(tops[lattice.sites[nodes], start]))
    lengths = np.minimum(changes.stop - changes.start, MAJOR_SPAN)
    moved = (np.abs(changes.actual - changes.expected) * lengths)[settled.causes]
    causes = causes.with_columns(
        major=pl.col("major") & pl.Series((lattice.cuts[nodes] == 0) | (moved >= MAJOR_SHARE * whole)),
        # A holiday moves whole countries, devices and folders, but is no reason for one page to stand out.
        event=pl.when(~(pl.col("is_holiday") & pl.Series(lattice.is_page[nodes]))).then("event"),
    )
    return causes.select(pl.exclude("^c_.*$")), echoes


def _with_points(totals: list[Coverage], causes: pl.DataFrame, sites: Integers) -> pl.DataFrame:
    """The totals and the segments that have an incident, each described by its total."""
    described = pl.concat(covered.series for covered in totals)
    nodes = np.union1d(described["series"], causes["series"])
    return described[sites[nodes]].with_columns(series=nodes)


def _launch_remark(found: Site, nodes: Integers) -> Remark:
    names = (
        repr(" ".join(str(label) for label in row if label is not None)) for row in found.lattice.keys[nodes].rows()
    )
    examples = dict(zip(names, found.lattice.shares[nodes], strict=True))
    return Remark("new ({}), and not flagged for appearing", noun="segment", count=len(nodes), examples=examples)
