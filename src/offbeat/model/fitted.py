"""The fitted model, which every verb puts its questions to, and the stages that lead to it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from offbeat.data.block import SeriesBlock
from offbeat.data.masks import Flags, cells, extent
from offbeat.methods.arrays import quietly
from offbeat.model import habits
from offbeat.model.band import among_peers, band_of
from offbeat.model.decomposition import Decomposition, decompose
from offbeat.model.forecasting import Forecast, forecast
from offbeat.model.incidents import (
    MISSING,
    SHIFT_DOWN,
    SHIFT_UP,
    STUCK,
    Band,
    Incidents,
    Spans,
    describe,
    joined,
    spans_of,
    stretches,
    unshifted,
)
from offbeat.model.peers import Peers
from offbeat.model.rhythm import Rhythm, rhythm_of
from offbeat.model.scaling import Scaled, scale
from offbeat.model.shifts import borne_out
from offbeat.model.smoothing import Smoothed, smooth
from offbeat.model.sums import NORMAL_LIMIT, Total, log_range
from offbeat.model.unordered import list_band, list_spans
from offbeat.model.windows import Block, at, count, divided

FEWEST_POINTS = 5
"""A row with fewer points to learn from is not judged, unless a fit is given another number as `fewest`."""


@dataclass(frozen=True)
class Stages:
    """What each stage of a fit gave."""

    parts: Decomposition
    smoothed: Smoothed
    ahead: Forecast | None


@dataclass(frozen=True)
class FittedModel:
    """Arrays have the shape and the units of the block's values, and hold NaN in a row that is not `judged`."""

    block: SeriesBlock
    expected: Block
    lower: Block
    upper: Block
    score: Block
    """Like a standard normal score in a clean series; NaN at a gap."""
    judged: Flags
    incidents: Incidents
    incident: NDArray[np.int32]
    """A position in `incidents`, or -1. Of a shift only the first step is marked."""
    scaled: Scaled
    rhythm: Rhythm
    stages: Stages | None
    """None for a list, whose rows have no order."""

    @property
    def flagged(self) -> Flags:
        """Exactly the values outside `lower` to `upper`."""
        return ((self.block.values < self.lower) | (self.block.values > self.upper)) & ~np.isnan(self.score)

    @property
    def trend(self) -> Block:
        """The expected value without its seasons."""
        if self.stages is None:
            return self.expected
        seasonal = self.stages.parts.calendar + self.stages.smoothed.season
        level = (self.expected - self.scaled.origin) / self.scaled.unit + self.scaled.offset
        return self.scaled.to_data(np.maximum(level * np.exp(-seasonal) - self.scaled.offset, 0))

    @property
    @quietly
    def unshifted(self) -> Block:
        """While a shift lasts, what the level before it would have given; of several, the latest. Else NaN."""
        found, old = self.incidents, np.full(self.expected.shape, np.nan)
        # A series that is new has no old level.
        shifts = np.flatnonzero(np.isin(found.kind, (SHIFT_UP, SHIFT_DOWN)) & np.isfinite(found.size))
        number, place = cells(found.series[shifts], found.start[shifts], found.end[shifts])
        old[place] = unshifted(found, shifts[number], place[1], self.expected[place], self.scaled.origin[place[0], 0])
        return old

    @property
    def seasons(self) -> dict[str, Flags]:
        """For each pattern by name, the rows that have it."""
        found = {} if self.stages is None else self.stages.smoothed.cycles | self.stages.parts.patterns
        return {name: rows[:, 0] & self.judged for name, rows in found.items()}

    @quietly
    def total(self, periods: Flags, is_relative: bool = False) -> Total:
        """The sum over some held-out periods, with what was expected of it and how far off that may be."""
        assert self.stages and self.stages.ahead
        values, weights, ahead = self.block.values, self.block.weights, self.stages.ahead
        asked = periods & np.isfinite(values)
        mass = asked * (1.0 if weights is None else weights)
        # Nothing was expected of a segment that is new in these periods; a new rate is taken as it comes.
        expected = np.where(np.isnan(self.expected), 0 if weights is None else values, self.expected)
        actual, usual = ((np.where(asked, block, 0) * mass).sum(axis=1) for block in (values, expected))
        origin = self.scaled.origin[:, 0] * mass.sum(axis=1)
        shares = divided(np.nan_to_num((expected - self.scaled.origin) * mass), (usual - origin)[:, None])
        independent = np.sqrt((shares**2 * ahead.variance).sum(axis=1))
        steps, freedom = max(int(asked.sum(axis=1).max()), 1), self.stages.smoothed.freedom[:, 0]
        independent *= special.stdtrit(freedom, special.ndtr(NORMAL_LIMIT)) / NORMAL_LIMIT
        backtest = ahead.outlook.backtest(steps)[:, 0]
        ends = origin + (usual - origin) * np.exp(log_range(independent, backtest, steps, is_relative))
        return Total(actual, usual, ends[0], ends[1], np.maximum(independent, backtest), mass.sum(axis=1))


@quietly
def fit(
    block: SeriesBlock,
    false_alarms: Block,
    period: int | None = None,
    *,
    ordered: bool = True,
    peers: Peers | None = None,
    fewest: int = FEWEST_POINTS,
) -> FittedModel:
    """Fit every row of a block. No row's result depends on the other rows.

    `false_alarms`, one number for each row, counts per year, or per 365 steps if they are longer than a day. `period`
    replaces the cycles that follow from the step. Infinity is flagged and left out of the estimates.
    """
    rhythm = rhythm_of(block.timeline.step, period, block.values.shape[1])
    wanted = np.logical_or.accumulate(block.asked[:, ::-1], axis=1)[:, ::-1] & block.complete
    values = np.where(wanted if block.weights is None else wanted & (block.weights > 0), block.values, np.nan)
    tail = np.clip(false_alarms[:, None] / rhythm.per_year / 2, 1e-30, 1 / 4)
    if ordered:
        return _fit_series(block, values, rhythm, tail, peers, fewest)
    known = block.learn & np.isfinite(values)
    judged = count(known) >= FEWEST_POINTS
    scaled = scale(values, block.weights, known & judged, block.metric.adds_up, 1)
    band = list_band(block, values, scaled, known & judged, tail)
    spans = list_spans(block, values, band)
    incidents, marks = describe(spans, values, block.weights, band, scaled.origin)
    if block.metric.is_predicted:
        incidents = replace(incidents, kind=spans.kind)  # Few clicks are no outage.
    return FittedModel(block, *band, judged[:, 0], incidents, marks, scaled, rhythm, None)


def _fit_series(
    block: SeriesBlock, values: Block, rhythm: Rhythm, tail: Block, peers: Peers | None, fewest: int
) -> FittedModel:
    # What is stuck, has not begun or has fallen silent is not learnt from.
    stuck, moving = spans_of(*habits.find_stuck(values, tail), STUCK), values.copy()
    moving[cells(stuck.series, stuck.start, stuck.end)[1]] = np.nan
    steps, launch = np.arange(values.shape[1]), habits.find_launches(np.where(block.past, values, np.nan), rhythm)
    seen = block.past & np.isfinite(moving) & (steps >= launch)
    judged = count(seen & block.learn) >= fewest
    seen &= judged
    scaled = scale(values, block.weights, seen & block.learn, block.metric.adds_up, rhythm.longest)
    silent = habits.find_silences(scaled, seen & block.learn, rhythm, tail)

    limit = -special.ndtri(tail).astype(np.float32)
    parts = decompose(block, scaled, seen & ~silent, rhythm, limit)
    smoothed = smooth(parts, scaled, rhythm, limit)
    ahead = forecast(parts, smoothed, scaled, rhythm) if block.is_forecast else None
    band = band_of(scaled, parts, smoothed, ahead, tail)
    if peers and block.extents is None:
        band = among_peers(band, scaled, peers, tail)
    band = _in_data_units(Band(*(part * (steps >= launch) for part in band)), scaled, values, judged)

    excursion, bridging, shifts = smoothed.excursion - silent, band.score, parts.shifts
    if ahead:
        excursion, shifts = np.where(excursion == 0, ahead.excursion, excursion), shifts[~ahead.fresh]
        # A score that is merely low carries only a run, and no lone flag, into the newest period.
        newest = extent(block.asked)[1]
        bridging = np.where((steps >= newest) & (at(excursion, newest - 1) == 0), 0, bridging)
    shifts, new = borne_out(shifts, scaled.values, rhythm), np.flatnonzero((launch > 0) & judged)
    spans = joined(
        Spans(
            shifts.row,
            shifts.start,
            shifts.end,
            np.where(shifts.size > 0, SHIFT_UP, SHIFT_DOWN),
            shifts.size,
            shifts.ramp,
        ),
        spans_of(new, launch[new, 0], extent(~np.isnan(values))[1][new, 0], SHIFT_UP, size=np.inf),
        stretches(moving, band._replace(score=bridging), excursion),
        spans_of(*habits.find_missing(block.absent & judged, block.complete & ~block.absent, rhythm), MISSING),
        stuck,
    )
    incidents, marks = describe(spans, np.where(block.absent, block.values, values), block.weights, band, scaled.origin)
    incidents.score[: len(shifts.score)] = shifts.score
    return FittedModel(block, *band, judged[:, 0], incidents, marks, scaled, rhythm, Stages(parts, smoothed, ahead))


def _in_data_units(band: Band, scaled: Scaled, values: Block, judged: Flags) -> Band:
    expected, lower, upper = (np.where(judged, scaled.to_data(part), np.nan) for part in band[:3])
    return Band(expected, lower, upper, np.where(judged & ~np.isnan(values), band.score, np.nan).astype(float))
