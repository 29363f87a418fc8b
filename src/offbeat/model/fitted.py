"""The fitted model, which every verb puts its questions to."""

from dataclasses import dataclass, replace

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.clock import MONTH_SECONDS, SECOND
from offbeat.data.masks import cells
from offbeat.methods.arrays import Flags, Floats
from offbeat.model.detection import Detection, detect, detect_unordered
from offbeat.model.habits import find_missing
from offbeat.model.incidents import MISSING, Incidents
from offbeat.model.peers import Peers
from offbeat.model.rhythm import rhythm_of

FEWEST_STRETCHED = 50
"""Below this count, chance moves a period's total by more than its length does."""
PERSISTENCE = 0.4
"""The part of the noise that lasts from period to period, and so does not average out over a sum."""


@dataclass(frozen=True)
class FittedModel(Detection):
    block: SeriesBlock

    def total(self, periods: Flags) -> Floats:
        """Each series' sum over some periods: actual, expected, the range below and above that, and the weight."""
        values, weights = self.block.values, self.block.weights
        asked = periods & np.isfinite(values)
        mass = asked * (1.0 if weights is None else weights)
        # Nothing was expected of a segment that is new in these periods; a new rate is taken as it comes.
        expected = np.where(np.isnan(self.expected), 0 if weights is None else values, self.expected)
        blocks = values, expected, np.nan_to_num(expected - self.lower), np.nan_to_num(self.upper - expected)
        actual, usual, below, above = (np.where(asked, block, 0) * mass for block in blocks)
        bands = (
            np.sqrt(PERSISTENCE * b.sum(axis=1) ** 2 + (1 - PERSISTENCE) * (b**2).sum(axis=1)) for b in (below, above)
        )
        return np.stack([actual.sum(axis=1), usual.sum(axis=1), *bands, mass.sum(axis=1)])


def fit(block: SeriesBlock, false_alarms: Floats, period: int | None, timed: bool, peers: Peers | None) -> FittedModel:
    values, seconds = np.where(block.complete, block.values, np.nan), block.timeline.step.seconds
    values = np.where(np.logical_or.accumulate(block.asked[:, ::-1], axis=1)[:, ::-1], values, np.nan)
    held_out = ~block.learn & (block.judge | ~np.isnan(values))
    if not timed and period is None and not held_out.any():
        return FittedModel(
            **vars(detect_unordered(values, false_alarms=false_alarms, weights=block.weights)), block=block
        )
    stretch = _stretches(block, values) if block.metric.adds_up else None
    found = detect(
        values if stretch is None else values / stretch,
        step=seconds,
        period=period,
        false_alarms=false_alarms,
        weights=block.weights,
        held_out=held_out if held_out.any() else None,
        peers=None if stretch is not None else peers,
    )
    found = found if stretch is None else _stretched(found, values, stretch)
    rhythm = rhythm_of(seconds, period)
    row, start, end = find_missing(block.absent, block.complete & ~block.absent, rhythm.longest, rhythm.per_year)
    number, place = cells(row, start, end)
    found.incident[place] = len(found.incidents.start) + number
    steps, nothing = end - start + 1, np.zeros(len(row))
    due = np.bincount(number, found.expected[place], len(row)).astype(float)
    ongoing = end == (block.complete * np.arange(values.shape[1])).max(axis=1)[row]
    missing = Incidents(row, start, end, 0 * row + MISSING, ongoing, nothing, due, steps, nothing, ongoing)
    both = {name: np.concatenate([own, getattr(missing, name)]) for name, own in vars(found.incidents).items()}
    return FittedModel(**vars(replace(found, incidents=Incidents(**both))), block=block)


def _stretches(block: SeriesBlock, values: Floats) -> Floats | None:
    """How much more than usual each period holds, by its `extents` if it was summed here, or else as a month.

    That counts only for the series whose baseline values it makes smoother: totals, but not levels.
    """
    grid, extents = block.timeline, block.extents
    if extents is None and grid.step.size == -1:
        starts, stops = grid.bounds()
        extents = (stops - starts) / (MONTH_SECONDS * SECOND)
    if extents is None or not (np.abs(extents - 1) > 0).any():
        return None
    learnt = np.isfinite(values) & block.learn
    extents, known = np.nan_to_num(extents, nan=1), np.where(learnt, values, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        plain, even = (np.nansum(np.abs(np.diff(v, axis=1)), axis=1) for v in (known, known / extents))
    is_large = (np.abs(known) >= FEWEST_STRETCHED).sum(axis=1) > (np.abs(known) < FEWEST_STRETCHED).sum(axis=1)
    return np.where((is_large & (even < plain))[:, None], extents, 1.0)


def _stretched(fit: Detection, values: Floats, stretch: Floats) -> Detection:
    """A detection on `values / stretch`, back in the units of `values`."""
    found, cells = fit.incidents, np.arange(values.shape[1])
    within = (found.start[:, None] <= cells) & (cells <= found.end[:, None]) & ~np.isnan(values[found.series])
    mean = (stretch[found.series] * within).sum(axis=1) / within.sum(axis=1)
    found = replace(found, actual=np.where(within, values[found.series], 0).sum(axis=1), expected=found.expected * mean)
    scaled = {name: getattr(fit, name) * stretch for name in ("expected", "lower", "upper")}
    return replace(fit, incidents=found, season=scaled["expected"] - fit.trend, **scaled)
