"""A first fit made of medians: growth, seasons, calendar, shifts and level, all in logarithms.

It is coarse, but no anomaly can bend it, so it shows which points to trust.
"""

from dataclasses import dataclass

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.clock import DAY, MONTH_SECONDS, SECOND, weekday
from offbeat.data.masks import Flags, cells, extent
from offbeat.data.timeline import RETIRED_AFTER
from offbeat.model import seasons
from offbeat.model.incidents import NEARLY_NOTHING
from offbeat.model.rhythm import Rhythm
from offbeat.model.scaling import Scaled
from offbeat.model.shifts import Shifts, accepted, candidates
from offbeat.model.windows import Block, at, count, lagged, mean, median, running_median, spread

TWICE = 1.9
"""The cycles that a row must span to show a pattern: two, less the few newest steps that may be held out."""
UNKNOWN_WEEKEND, UNKNOWN_WEEKDAY = 0.5, 0.05
"""The standard deviation of the logarithm at a weekend and on other days, in a history of under two weeks."""
PLAIN_DIP = 5
"""A shift that is soon over is one spike or drop if it is so many times the noise that every point shows it."""
STEEP_START, CLEAR_SLOPE = 3, 2
"""Young growth may have been so many times steeper at first. A slope counts beyond so many standard errors."""
FURTHEST_GROWTH = 0.4
"""Past the last known point, as in a long outage, growth goes on until it has changed the logarithm by this much."""
FEWEST_FOR_EFFECT = 20
"""Where fewer events than about this are usual, one occasion says too little about the next."""
FEWEST_STRETCHED = 50
"""Below this count, chance moves a period's total by more than its length does."""


@dataclass(frozen=True)
class Decomposition:
    """The logarithm of the expected value is `trend + calendar + season + level`."""

    logs: Block
    """The logarithms of the values, or zero."""
    trend: Block
    """Steady growth and shifts."""
    calendar: Block
    """The effects of the day of the month, the date, known events and the length of the period."""
    season: Block
    level: Block
    extra_variance: Block
    """The variance that the calendar adds, and a steep start."""
    end_variance: Block
    """The variance of `level` near an end, where its window has stopped moving."""
    learn: Flags
    excursion: Block
    """1 or -1 in a run of points that is too high or too low as a whole; else 0."""
    candidates: Shifts
    shifts: Shifts
    repeats: dict[str, Flags]
    """For each cycle, the rows that are long enough to show it."""
    patterns: dict[str, Flags]
    """For "monthly" and "yearly", the rows that have such a pattern."""
    precedented: Flags
    """The periods of events whose effect is known from other occasions."""


def decompose(block: SeriesBlock, scaled: Scaled, seen: Flags, rhythm: Rhythm, limit: Block) -> Decomposition:
    """Fit the `seen` points. Those of known events show shifts and the events' effects, but nothing else."""
    logs, learn, timeline = np.nan_to_num(scaled.logs()), seen & block.learn, block.timeline
    first, last = extent(learn)
    length = last - first + 1
    repeats = {name: length >= TWICE * period for name, period in rhythm.cycles.items()}
    calendar, extra_variance, patterns = _stretches(block, logs, learn), np.zeros_like(logs), {}
    if "weekly" in repeats and not repeats["weekly"].all():
        guessed = _weekend(block, logs, learn) & ~repeats["weekly"]
        learn, seen = learn & ~guessed, seen & ~guessed
        extra_variance += ~repeats["weekly"] * np.where(guessed, UNKNOWN_WEEKEND, UNKNOWN_WEEKDAY) ** 2

    rest = np.where(learn, logs - calendar, np.nan)
    growth, season = _growth_and_season(rest, rhythm, repeats)
    growth = np.where(
        np.arange(logs.shape[1]) > last,
        np.clip(growth, *(at(growth, last) + way * FURTHEST_GROWTH for way in (-1, 1))),
        growth,
    )
    rest -= growth + season
    level = running_median(rest, rhythm.lasting)
    noise, counting = spread(rest - level), scaled.counting_variance(growth + season + level)
    usual = mean(counting, learn.astype(np.float32))
    variance = counting + np.maximum(noise**2 - usual, noise**2 / 4) + scaled.rounding**2 + 1e-10
    # Small counts tie so often that their medians cannot show how noisy they are.
    least_noise = np.sqrt(
        median(np.where(learn, counting, np.nan)) * (scaled.grain > 1 / 5) + scaled.rounding**2 + 1e-10
    )
    noise = np.maximum(noise, least_noise)

    if "period" not in repeats and timeline.step.seconds and timeline.step.size == DAY and length.max() > 60:
        monthly = seasons.monthly_pattern(rest - level, noise, timeline)
        calendar, rest, patterns["monthly"] = calendar + monthly, rest - monthly, count(monthly != 0) > 0
    if rhythm.year and length.max() > rhythm.year:
        yearly, unsure = seasons.yearly_pattern(rest, noise, rhythm.year)
        calendar, extra_variance, patterns["yearly"] = (
            calendar + yearly,
            extra_variance + unsure,
            count(yearly != 0) > 0,
        )

    adjusted = np.where(seen, logs - calendar - growth - season, np.nan)
    weight = np.minimum(median(np.where(learn, variance, np.nan)) / variance, 1) * seen
    possible = candidates(adjusted, weight, least_noise, rhythm)
    shifts, excursion = _passing(
        accepted(possible, adjusted, growth, rhythm, limit, block.announced), block, learn, noise, rhythm
    )
    learn, steps = learn & (excursion == 0), shifts.path(logs)
    level = running_median(np.where(learn, adjusted - steps, np.nan), rhythm.lasting)

    precedented = np.zeros_like(learn)
    if block.occasions is not None and (block.occasions >= 0).any():
        residual = logs - calendar - growth - steps - season - level
        known = block.past & ~np.isnan(scaled.values) & (counting < 1 / FEWEST_FOR_EFFECT)
        effect, unsure = seasons.event_effects(residual, season, np.sqrt(variance), block.occasions, known)
        calendar, extra_variance, precedented = calendar + effect, extra_variance + unsure, effect != 0
    trend, (opening, closing) = growth + steps, _end_variances(level, growth, learn, noise, rhythm.lasting)
    extra_variance += opening
    return Decomposition(
        logs,
        trend,
        calendar,
        season,
        level,
        extra_variance,
        opening + closing,
        learn,
        excursion,
        possible,
        shifts,
        repeats,
        patterns,
        precedented,
    )


def _growth_and_season(logs: Block, rhythm: Rhythm, repeats: dict[str, Flags]) -> tuple[Block, Block]:
    # Changes over a row's longest cycle hold no season.
    lags = np.full(len(logs), 2)
    for name, period in rhythm.cycles.items():
        lags[repeats[name][:, 0]] = period
    growth, season = np.zeros_like(logs), np.zeros_like(logs)
    for lag in set(lags.tolist()):
        growth[lags == lag] = seasons.drift(logs[lags == lag], lag)
    for name, period in rhythm.cycles.items():
        if repeats[name].any():
            season += seasons.cycle_pattern(logs - growth - season, period, rhythm.lasting) * repeats[name]
    return growth, season


def _end_variances(level: Block, growth: Block, learn: Flags, noise: Block, lasting: int) -> tuple[Block, Block]:
    """How far off the level may be near the start and near the end, given its slope further in."""
    steps, (first, last), found = np.arange(level.shape[1], dtype=np.float32), extent(learn), []
    reach = np.minimum(lasting, np.maximum((last - first) // 3, 1))
    for curve, end, inward, times in ((level + np.maximum(growth, 0), first, 1, STEEP_START), (level, last, -1, 1)):
        rise = np.abs(at(curve, end + 2 * inward * reach) - at(curve, end + inward * reach))
        slope = (np.maximum(rise - CLEAR_SLOPE * noise / np.sqrt(reach), 0) / reach).astype(np.float32)
        within = np.clip(
            reach.astype(np.float32) - inward * (steps - end.astype(np.float32)), 0, reach.astype(np.float32)
        )
        found.append((times * slope * within) ** 2)
    return found[0], found[1]


def _passing(shifts: Shifts, block: SeriesBlock, learn: Flags, noise: Block, rhythm: Rhythm) -> tuple[Shifts, Block]:
    """The shifts that are new levels, and the sign of the points in those that are not.

    A collapse to nearly nothing is an outage until the series would be retired. A change that lasts just as long as a
    known event is that event's spike or drop.
    """
    length = shifts.end - shifts.start + 1
    is_passing = (shifts.size < np.log(NEARLY_NOTHING)) & (length <= max(RETIRED_AFTER, rhythm.settling))
    shift, place = cells(shifts.row, shifts.start, shifts.end)
    if block.events is not None:
        is_passing |= np.bincount(shift, block.events[place] >= 0, len(length)) > 4 / 5 * length
    is_plain = np.abs(shifts.size) > PLAIN_DIP * noise[shifts.row, 0]
    is_passing |= is_plain & (length <= rhythm.lasting + 2) & (shifts.end < extent(learn)[1][shifts.row, 0])
    is_passing &= shifts.reported
    excursion = np.zeros(learn.shape, np.float32)
    inside = is_passing[shift]
    excursion[place[0][inside], place[1][inside]] = np.sign(shifts.size)[shift[inside]]
    is_return = (
        shifts.has_next() & (np.roll(shifts.start, -1) <= shifts.end + 1) & (np.roll(shifts.size, -1) * shifts.size < 0)
    )
    return shifts[~is_passing & ~np.roll(is_passing & is_return, 1)], excursion


def _weekend(block: SeriesBlock, logs: Block, learn: Flags) -> Flags:
    """Saturdays and Sundays or, where steps have no dates, the two days in a row that are lowest."""
    if block.timeline.step.seconds:
        return weekday(block.timeline.bounds()[0]) >= 5
    known = np.where(learn, logs, np.inf)
    saturday = np.maximum(known, lagged(known, -1, np.inf)).argmin(axis=1, keepdims=True)
    return ((np.arange(logs.shape[1]) - saturday) % 7 < 2) & (count(learn) > 6)


def _stretches(block: SeriesBlock, logs: Block, learn: Flags) -> Block:
    """The logarithm of how much more than usual each period holds, by its `extents` or as a month.

    That counts only for the series that it makes smoother: totals, but not levels.
    """
    extents = block.extents
    if extents is None and block.timeline.step.size == -1:
        starts, stops = block.timeline.bounds()
        extents = (stops - starts) / (MONTH_SECONDS * SECOND)
    if extents is None or not block.metric.adds_up:
        return np.zeros_like(logs)
    stretch, known = np.log(np.nan_to_num(extents, nan=1)).astype(np.float32), np.where(learn, logs, np.nan)
    plain, even = (np.nansum(np.abs(np.diff(v, axis=1)), axis=1, keepdims=True) for v in (known, known - stretch))
    is_large = median(np.where(learn, np.abs(block.values), np.nan)) >= FEWEST_STRETCHED
    return stretch * (is_large & (even < plain))
