"""Slow, sustained changes, found in the levels of months of four weeks.

Each series is fitted with a line that may bend once, beside a yearly wave. What follows the bend is a trend if it is
large, steadier than a random walk, no single step, and borne out by the plain levels and by those a year earlier.
"""

from dataclasses import dataclass

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.clock import MONTH_SECONDS
from offbeat.data.masks import Flags, Integers, extent
from offbeat.methods import row_medians
from offbeat.methods.arrays import Floats, quietly

YEAR = 13
"""Months of four weeks in a year."""
SHORTEST, LONGEST = 5, 3 * YEAR
"""A trend has lasted at least this many months. No more than so many are looked at."""
WAVES_FROM = (15, 24)
"""The months from which the yearly wave is given one harmonic, and two."""
BEND_GAIN = 0.45
"""A bend must leave no more than this share of the squared errors that a straight line does."""
LEAST_CHANGE, LEAST_SLOPE = 0.22, 0.012
"""A trend changes the logarithm by this much in all, which is a fall of a fifth, and by so much each month."""
STEADINESS = 3.3
"""Student's t of a trend's changes. A random walk seldom reaches it."""
STRIDES, LONGEST_STRIDE = 5, 6
"""Those changes are taken over a fifth of the trend, and at most six months."""
BORNE_OUT = 0.5
"""The share of a trend that must be left without its steepest stretch, and must show in plain levels."""
FEWEST_EVENTS = 100
"""A series of counts has at least this many in its best month."""


@dataclass(frozen=True)
class Months:
    """The newest months of some series, aligned at their ends."""

    levels: Floats
    """The mean value of a period in the median week; NaN for a month that lacks most of its data."""
    last: Integers
    """The column at which each series' newest month ends."""
    periods: int
    """The periods in a month."""
    per_calendar_month: float


@dataclass(frozen=True)
class Trends:
    """One entry for each series that has a trend."""

    row: Integers
    months: Integers
    """How many months it has lasted."""
    slope: Floats
    """The change in the logarithm each month."""
    impact: Floats
    """The sum of the monthly levels, less what they would have been without the trend."""


@quietly
def months_of(block: SeriesBlock) -> Months | None:
    """None where the steps have no dates or are longer than a month."""
    seconds = block.timeline.step.seconds
    if not seconds or seconds > MONTH_SECONDS:
        return None
    periods = 4 * round(12 * MONTH_SECONDS / YEAR / seconds / 4) or 1
    weeks, usable = min(periods, 4), block.learn & np.isfinite(block.values)
    last, count = extent(usable)[1], min(block.values.shape[1] // periods, LONGEST)
    columns = last + np.arange(1 - count * periods, 1)
    known = np.take_along_axis(usable, np.maximum(columns, 0), 1) & (columns >= 0)
    values = np.where(known, np.take_along_axis(block.values, np.maximum(columns, 0), 1), 0)
    sums, seen = (part.reshape(len(last), count, weeks, periods // weeks).sum(axis=3) for part in (values, known))
    levels = row_medians(np.where(seen > periods / weeks / 2, sums / seen, np.nan).reshape(-1, weeks))
    padded = np.pad(levels.reshape(len(last), count), ((0, 0), (LONGEST - count, 0)), constant_values=np.nan)
    return Months(padded, last[:, 0], periods, MONTH_SECONDS / seconds / periods)


@quietly
def find_trends(levels: Floats, reference: Floats, periods: int) -> Trends:
    """The trends in monthly `levels`, net of the `reference` that each row shares in, such as its site's total."""
    # Two events a month keep the logarithm of nothing finite.
    peak = np.nanmax(levels, axis=1, keepdims=True, initial=0)
    plain = np.log(levels + np.minimum(2 / periods, peak / 100))
    net = plain - np.log(reference)
    is_small = (peak[:, 0] * periods < FEWEST_EVENTS) & (peak[:, 0] * periods >= 1)
    lengths = np.logical_and.accumulate(np.isfinite(net[:, ::-1]), axis=1).sum(axis=1) * ~is_small
    year = YEAR if periods > 1 else 12
    found = [(lengths[:0], lengths[:0], peak[:0, 0], peak[:0, 0])]
    for length in np.unique(lengths[lengths > SHORTEST]):
        rows = np.flatnonzero(lengths == length)
        onset, slope, adjusted = _fit(_smoothed(net[rows, -length:]), year)
        kept = _is_trend(adjusted, plain[rows, -length:], net[rows, -length:], onset, slope, year)
        rows, onset, slope = rows[kept], onset[kept], slope[kept]
        since = np.maximum(np.arange(length) - onset[:, None], 0)
        impact = (levels[rows, -length:] * -np.expm1(-slope[:, None] * since)).sum(axis=1)
        found.append((rows, length - 1 - onset, slope, impact))
    return Trends(*map(np.concatenate, zip(*found, strict=True)))


def _smoothed(logs: Floats) -> Floats:
    """Running medians of three (Tukey, 1977), which drop one odd month and leave steps and slopes as they are."""
    inner = np.median([logs[:, :-2], logs[:, 1:-1], logs[:, 2:]], axis=0)
    ends = (
        np.median([logs[:, end], inner[:, end], 3 * inner[:, end] - 2 * inner[:, next_in]], axis=0)
        for end, next_in in ((0, 1), (-1, -2))
    )
    first, last = ends
    return np.column_stack([first, inner, last])


def _fit(logs: Floats, year: int) -> tuple[Integers, Floats, Floats]:
    """The month of the bend or 0, the slope after it, and the logarithms without their yearly wave."""
    steps = np.arange(logs.shape[1])
    angles = [2 * np.pi * steps * (n + 1) / year for n, least in enumerate(WAVES_FROM) if len(steps) >= least]
    waves = np.array([wave(angle) for angle in angles for wave in (np.sin, np.cos)]).reshape(-1, len(steps))
    least, onset, slope, adjusted = np.full(len(logs), np.inf), np.zeros(len(logs), int), logs[:, 0], logs
    for bend in (0, *range(2, len(steps) - SHORTEST)):
        design = np.vstack([np.maximum(steps - bend, 0), np.minimum(steps - bend, 0), np.ones(len(steps)), waves])
        weights = np.einsum("ij,jk->ik", logs, np.linalg.pinv(design))
        errors = ((logs - np.einsum("ij,jk->ik", weights, design)) ** 2).sum(axis=1) * (1 if bend else BEND_GAIN)
        better = errors < least
        least, onset, slope = (
            np.minimum(errors, least),
            np.where(better, bend, onset),
            np.where(better, weights[:, 0], slope),
        )
        adjusted = np.where(better[:, None], logs - np.einsum("ij,jk->ik", weights[:, 3:], waves), adjusted)
    return onset, slope, adjusted


def _is_trend(adjusted: Floats, plain: Floats, net: Floats, onset: Integers, slope: Floats, year: int) -> Flags:
    rows, steps, way = np.arange(len(onset)), np.arange(adjusted.shape[1]), np.sign(slope)[:, None]
    months, size = steps[-1] - onset, np.abs(slope) * (steps[-1] - onset)
    moves = np.where(steps[1:] > onset[:, None], way * np.diff(adjusted, axis=1), np.nan)
    # Over several months noise cancels and wandering does not, so longer strides measure the wandering.
    stride, walk = np.clip(months // STRIDES, 1, LONGEST_STRIDE), np.cumsum(np.nan_to_num(moves), axis=1)
    back = np.maximum(steps[:-1] - stride[:, None], 0)
    strides = np.where(
        steps[1:] >= (onset + stride)[:, None],
        walk - np.take_along_axis(walk, back, 1) * (steps[:-1] >= stride[:, None]),
        np.nan,
    )
    is_steady = walk[:, -1] > STEADINESS * np.nanstd(strides, axis=1, ddof=1) * np.sqrt(months / stride)
    # A step in the middle of a month shows as two moves.
    is_gradual = np.nansum(moves, axis=1) - np.nanmax(moves[:, 1:] + moves[:, :-1], axis=1) > BORNE_OUT * size
    starts = plain[rows[:, None], np.clip(onset[:, None] + [-1, 0, 1], 0, None)]
    is_plain = (way * (plain[:, -1:] - starts)).min(axis=1) > BORNE_OUT * size * (1 - 1 / months)
    if len(steps) > year:
        is_plain &= way[:, 0] * (net[:, -1] - net[:, -1 - year]) > BORNE_OUT * np.abs(slope) * np.minimum(months, year)
    return (size >= LEAST_CHANGE) & (np.abs(slope) >= LEAST_SLOPE) & is_steady & is_gradual & is_plain
