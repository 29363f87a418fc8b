"""The incidents of a total and its segments, with each event kept once, where it happened."""

from dataclasses import fields

import numpy as np
import polars as pl

from offbeat.data.masks import cells
from offbeat.data.tree import SegmentTree
from offbeat.methods.arrays import Floats, Integers
from offbeat.model.attribution import SHIFT_SPAN, Changes, attribute
from offbeat.model.fitted import FittedModel
from offbeat.model.incidents import MISSING, SHIFT_DOWN, SHIFT_UP

MAJOR_SHARE, MAJOR_SPAN = 0.05, 7
"""A segment's incident is major only if, within this many periods, it moves this share of one period's total."""
RAMP_UP = 28
"""For this many periods after its launch, a segment is expected to grow."""


def changes_of(fit: FittedModel) -> pl.DataFrame:
    """For each incident, the columns of `Changes` under the prefix `c_`. Rates count by their numerators."""
    panel, found = fit.block, fit.incidents
    is_shift = np.isin(found.kind, (SHIFT_UP, SHIFT_DOWN))
    stop = np.where(is_shift, np.minimum(found.start + SHIFT_SPAN, found.end + 1), found.end + 1)
    known = (np.isfinite(panel.values) | panel.absent) & panel.complete & ~np.isnan(fit.upper)
    mass = np.where(known, 1 if panel.weights is None else panel.weights, 0)
    owners, where = cells(found.series, found.start, stop - 1)

    def mean(block: Floats) -> Floats:
        terms = np.where(known[where], block[where], 0) * mass[where]
        return np.bincount(owners, terms, len(stop)) / (stop - found.start)

    actual, expected, lower, upper = map(mean, (np.nan_to_num(panel.values), fit.expected, fit.lower, fit.upper))
    # After a shift the band follows the new level, so what the old one would have given comes from the incident.
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = np.where(
            is_shift, np.nan_to_num(actual * found.expected / found.actual, posinf=0, neginf=0), expected
        )
    size = np.abs(actual - expected)
    band = np.where(
        is_shift, size / 4, np.minimum(np.where(actual < expected, expected - lower, upper - expected), 0.99 * size)
    )
    band = np.where(found.kind == MISSING, size / 2, band)
    below, above = np.where(actual < expected, band, np.inf), np.where(actual < expected, np.inf, band)
    is_net = fit.with_peers[found.series, found.start]
    changes = Changes(
        panel.timeline.series[found.series], found.start, stop, is_shift, actual, expected, below, above, is_net
    )
    return _as_columns(changes)


def _as_columns(changes: Changes) -> pl.DataFrame:
    columns = pl.DataFrame({f"c_{name}": values for name, values in vars(changes).items()})
    return columns.cast(dict.fromkeys(["c_node", "c_start", "c_stop"], pl.Int64))


def _launches(tree: SegmentTree, tops: Floats, weights: Floats | None, length: int) -> pl.DataFrame:
    """Values of a dimension that appear after too long for it to be chance, each as a shift up from nothing."""
    firsts = np.isnan(tops).argmin(axis=1)
    lead = firsts - firsts[tree.sites]
    nodes = np.flatnonzero(tree.is_value & (lead > 0))
    start, volume = firsts[nodes], (tops if weights is None else weights)[nodes]
    often = (np.nan_to_num(volume) != 0).sum(axis=1) / (length - start)
    is_new = (lead[nodes] > 2) & ((1 - often) ** lead[nodes] < 1e-3)
    nodes, start = nodes[is_new], start[is_new]
    early = np.minimum(start[:, None] + np.arange(SHIFT_SPAN), length - 1)
    level = np.nan_to_num(tops[nodes[:, None], early]).mean(axis=1) * (weights is None)
    nothing = np.zeros(len(nodes))
    changes = Changes(nodes, start, start + SHIFT_SPAN, nothing == 0, level, nothing, nothing, nothing, nothing > 0)
    return _as_columns(changes).with_columns(series="c_node")


def trace(
    found: pl.DataFrame, tree: SegmentTree, tops: Floats, weights: Floats | None, volumes: Floats, length: int
) -> tuple[pl.DataFrame, pl.DataFrame, Integers]:
    """The incidents that are causes, the echoes of them in other segments, and the segments that are new."""
    launches = _launches(tree, tops, weights, length)
    firsts = np.isnan(tops).argmin(axis=1)
    nodes = found["series"].to_numpy()
    is_young = (firsts[nodes] > firsts[tree.sites[nodes]]) & (found["c_start"].to_numpy() < firsts[nodes] + RAMP_UP)
    found = found.filter(~(pl.Series(is_young) & (found["actual"] > found["expected"])))
    both = pl.concat([launches, found], how="diagonal")
    changes = Changes(*(both[f"c_{field.name}"].to_numpy() for field in fields(Changes)))
    settled = attribute(changes, tree, volumes, given=launches.height)

    echoing = np.flatnonzero(settled.owner >= launches.height)
    owners = both[settled.owner[echoing]]
    echoes = both[echoing].with_columns(cause_series=owners["series"], cause_mark=owners["mark"])
    causes = both[settled.causes]
    nodes, start = causes["series"].to_numpy(), causes["c_start"].to_numpy()
    whole = np.nan_to_num(np.abs(tops[tree.sites[nodes], start]))
    lengths = np.minimum(changes.stop - changes.start, MAJOR_SPAN)
    moved = (np.abs(changes.actual - changes.expected) * lengths)[settled.causes]
    causes = causes.with_columns(
        major=pl.col("major") & pl.Series((tree.cuts[nodes] == 0) | (moved >= MAJOR_SHARE * whole)),
        # A holiday moves whole countries, devices and folders, but is no reason for one page to stand out.
        event=pl.when(~(pl.col("is_holiday") & pl.Series(tree.is_page[nodes]))).then("event"),
    )
    return causes.select(pl.exclude("^c_.*$")), echoes, launches["series"].to_numpy()
