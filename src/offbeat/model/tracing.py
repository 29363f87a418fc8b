"""The incidents of a total and its segments, with each event kept once, where it happened."""

from dataclasses import fields

import numpy as np
import polars as pl

from offbeat.data.masks import cells
from offbeat.data.timeline import Timeline
from offbeat.data.tree import SegmentTree
from offbeat.methods.arrays import Floats, Integers
from offbeat.model.attribution import MOVED_SHARE, SHIFT_SPAN, Changes, attribute
from offbeat.model.fitted import FittedModel
from offbeat.model.incidents import KINDS, MISSING, NEARLY_NOTHING, SHIFT_DOWN, SHIFT_UP, SPIKE
from offbeat.model.rhythm import LASTING_DAYS
from offbeat.model.windows import divided

MAJOR_SHARE = 0.1
"""Among segments, a major incident gains or loses at least this share of a usual period of the total."""
MAJOR_PACE = 0.01
"""A long one must also cost this share of the total while it lasts, or else a whole period of it."""
SLIGHT_RISE, SLIGHT_FALL, PLAIN_SCORE = 0.02, 0.05, 8
"""Small segments burst and dip all the time. A rise or a fall needs these shares of the total, or this score."""
STEEP_FALL = 0.63
"""A fall that leaves no more than this share of its segment needs neither."""
FEWEST_EVENTS = 10
"""A segment's incident gains or loses at least so many events."""
LARGE_LAUNCH = 0.05
"""A new segment is an incident if it holds this share of the total at once."""
LAUNCH_CHANCE = 1e-3
"""A segment is new if, at its later pace, so long a wait for it had less than this chance."""
BURST_EVENTS, BULK = 100, 0.8
"""So is a large one that opens with so many events, however soon it ends. This share of a burst is most of it."""
RAMP_UP = 28
"""For this many periods after its launch, a segment is expected to grow."""


def changes_of(fit: FittedModel) -> pl.DataFrame:
    """For each incident, the columns of `Changes` under the prefix `c_`. Rates count by their numerators."""
    panel, found = fit.block, fit.incidents
    is_shift = np.isin(found.kind, (SHIFT_UP, SHIFT_DOWN))
    stop = np.where(is_shift, np.minimum(found.start + SHIFT_SPAN, found.end + 1), found.end + 1)
    known = ((np.isfinite(panel.values) & panel.complete) | panel.absent) & ~np.isnan(fit.upper)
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
    changes = Changes(panel.timeline.series[found.series], found.start, stop, is_shift, actual, expected, below, above)
    return _as_columns(changes)


def _as_columns(changes: Changes) -> pl.DataFrame:
    columns = pl.DataFrame({f"c_{name}": values for name, values in vars(changes).items()})
    return columns.cast(dict.fromkeys(["c_node", "c_start", "c_stop"], pl.Int64))


def _launches(
    tree: SegmentTree, tops: Floats, weights: Floats | None, timeline: Timeline, finished: int
) -> pl.DataFrame:
    """Values of a dimension that appear after too long for it to be chance, each as a rise from nothing.

    Periods from `finished` on are still filling. They count only for a value that is new in them.
    """
    firsts, length = np.isnan(tops).argmin(axis=1), timeline.lengths[0]
    lead = firsts - firsts[tree.sites]
    nodes = np.flatnonzero(tree.is_value & (lead > 0))
    start, volume = firsts[nodes], np.nan_to_num((tops if weights is None else weights)[nodes])
    opening = divided(np.abs(tops[nodes, start]), np.abs(tops[tree.sites[nodes], start])) * (weights is None)
    is_unlikely = (1 - (volume != 0).sum(axis=1) / (length - start)) ** lead[nodes] < LAUNCH_CHANCE
    is_sizeable = (opening >= LARGE_LAUNCH) & (np.abs(tops[nodes, start]) >= BURST_EVENTS)
    is_new = (lead[nodes] > 2) & (is_unlikely | is_sizeable)
    nodes, start, opening = nodes[is_new], start[is_new], opening[is_new]
    own, since = np.nan_to_num(tops[nodes]) * (weights is None), np.arange(tops.shape[1]) - start[:, None]
    length = np.where(start < finished, finished, length)
    own *= since < (length - start)[:, None]
    # One that is soon all but gone is a burst. It is measured until most of it has come.
    so_far = np.cumsum(np.abs(own), axis=1)
    span = (so_far >= BULK * so_far[:, -1:]).argmax(axis=1) + 1 - start
    is_burst = (span > 0) & (span < LASTING_DAYS) & (start + 2 * span < length)
    own *= ~is_burst[:, None] | (since < LASTING_DAYS)
    span, kind = np.where(is_burst, span, np.minimum(SHIFT_SPAN, length - start)), np.where(is_burst, SPIKE, SHIFT_UP)
    level, gained = (own * (since < span[:, None])).sum(axis=1) / span, own.sum(axis=1)
    end = np.where(own != 0, np.arange(own.shape[1]), 0).max(axis=1, initial=0)
    nothing, line, steps = np.zeros(len(nodes)), 0 * nodes, length - start
    changes = Changes(nodes, start, start + span, ~is_burst, level, nothing, nothing, nothing)
    numbers = {"actual": gained, "expected": nothing, "cost": np.abs(gained), "share": steps * 1.0, "steps": steps}
    return _as_columns(changes).with_columns(
        *(pl.Series(name, entries) for name, entries in numbers.items()),
        series="c_node",
        mark=pl.col("c_start") * len(KINDS) + kind,
        kind=pl.Series(KINDS)[kind],
        start=timeline.times(line, start),
        end=timeline.times(line, end),
        first="c_start",
        last=end.astype(np.int64),
        ramp=pl.lit(0, pl.Int64),
        stop=timeline.ticks(line, end + 1),
        ongoing=end == length - 1,
        is_plain=True,
        is_large=(opening >= LARGE_LAUNCH) & (np.abs(gained) >= FEWEST_EVENTS),
    )


def _took_over(launches: pl.DataFrame, causes: pl.DataFrame) -> pl.Series:
    """Which new segments gained about what another lost from the same period on, as a page that has moved does."""
    losses = causes.filter(pl.col("c_actual") < NEARLY_NOTHING * pl.col("c_expected")).select(
        "c_start", lost="c_expected"
    )
    pairs = launches.select("c_start", "c_actual", "series").join(losses, "c_start")
    alike = pairs.filter((pl.col("c_actual") / pl.col("lost")).is_between(MOVED_SHARE, 1 / MOVED_SHARE))
    return launches["series"].is_in(alike["series"].implode())


def _is_slight(share: pl.Expr, age: pl.Series) -> pl.Expr:
    """Whether a segment's incident is too small to tell, by its `share` of a usual period of the total, or too early.

    `age` is the periods since the segment's launch.
    """
    is_young = pl.lit(age < RAMP_UP)
    actual, expected, is_faint = pl.col("actual"), pl.col("expected"), pl.col("score").abs() < PLAIN_SCORE
    is_slight_rise = (is_faint & (share < SLIGHT_RISE)) | is_young
    is_slight_fall = is_faint & (share < SLIGHT_FALL) & (actual > STEEP_FALL * expected)
    # A segment that has been gone for longer than it was there had a burst, and no level to fall from.
    is_slight_fall |= is_young & (pl.col("steps") > age)
    is_few = pl.col("is_counted") & (pl.col("cost") < FEWEST_EVENTS)
    return is_few | pl.when(actual > expected).then(is_slight_rise).otherwise(is_slight_fall)


def trace(
    found: pl.DataFrame,
    tree: SegmentTree,
    tops: Floats,
    weights: Floats | None,
    volumes: Floats,
    timeline: Timeline,
    asked: range,
) -> tuple[pl.DataFrame, pl.DataFrame, Integers]:
    """The incidents that are causes, the echoes of them in other segments, and the small segments that are new."""
    launches = _launches(tree, tops, weights, timeline, asked.stop)
    known = ~np.isnan(tops)
    usual = divided(np.abs(np.where(known, tops, 0)).sum(axis=1), known.sum(axis=1))
    standing, firsts, nodes = divided(usual, usual[tree.sites]), known.argmax(axis=1), found["series"].to_numpy()
    age = np.where(firsts[nodes] > firsts[tree.sites[nodes]], found["c_start"].to_numpy() - firsts[nodes], np.inf)
    is_idle = _is_slight(pl.col("share") * standing[nodes], pl.Series(age)) & pl.Series(tree.cuts[nodes] > 0)
    both = pl.concat([launches, found.filter(~is_idle)], how="diagonal")
    changes = Changes(*(both[f"c_{field.name}"].to_numpy() for field in fields(Changes)))
    settled = attribute(changes, tree, volumes, given=launches.height)

    is_large = launches["is_large"] | _took_over(launches, both[settled.causes])
    is_current = (launches["last"] >= asked.start) & (launches["c_start"] + LASTING_DAYS >= asked.start)
    is_told = np.append((is_large & (is_current | (launches["c_start"] >= asked.start))).to_numpy(), True)
    echoing = np.flatnonzero((settled.owner >= 0) & is_told[np.minimum(settled.owner, launches.height)])
    owners = both[settled.owner[echoing]]
    echoes = both[echoing].with_columns(cause_series=owners["series"], cause_mark=owners["mark"])
    causes = both[[*np.flatnonzero(is_told[:-1]), *settled.causes]]
    nodes = causes["series"].to_numpy()
    share = pl.col("share") * standing[nodes]
    causes = causes.with_columns(
        share=share,
        major=pl.col("is_plain") & (share >= (MAJOR_PACE * pl.col("steps")).clip(MAJOR_SHARE, 1)),
        # A holiday moves whole countries, devices and folders, but is no reason for one page to stand out.
        event=pl.when(~(pl.col("is_holiday") & pl.Series(tree.is_page[nodes]))).then("event"),
    )
    return causes.select(pl.exclude("^c_.*$", "is_large")), echoes, launches["series"].to_numpy()[~is_told[:-1]]
