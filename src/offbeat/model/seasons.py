"""What recurs in the logarithms of a series: by weekday or hour, by day of the month, by date, and at known events.

All are measured with medians, so that one odd occurrence changes nothing.
"""

import numpy as np
from numpy.typing import NDArray

from offbeat.data.clock import DAY, month_number, month_start
from offbeat.data.masks import Flags, Integers
from offbeat.data.timeline import Timeline
from offbeat.methods import row_medians
from offbeat.model.windows import Block, around, at, count, lagged, median, running_median, spread

FEWEST_CHANGES, CLEAR_DRIFT = 9, 3
"""A drift needs this many changes to go by, and their median must be this many standard errors from zero."""
FEW_STEPS = 36
"""A shorter row's pattern is measured against the median of one cycle. A wider one would smear a shift over all."""
FEWEST_MONTHS, CLEAR_DAY = 3, (2, 5.5)
"""A day of the month has a pattern if, over this many months, it is 2 standard deviations and 5.5 errors out."""
CLEAR_DATE, CLEAR_SEASON = 2.5, 1.5
"""A date has a yearly pattern if it is so many standard deviations out, or the nine steps around it are."""
REMEMBERED = 3
"""An event is expected to do what it did on its last so many occasions."""
CLEAR_EVENT = 2.5
"""An event has an effect if that is so many standard errors out."""
EFFECT_ERROR = 0.15
"""No occasion is just like the last: the standard error of an effect is at least this share of it."""


def drift(logs: Block, lag: int) -> Block:
    """A line with the median change per step (Sen, 1968), or a flat one if the changes are too few or too mixed."""
    change = logs - lagged(logs, lag)
    typical, size = median(change), count(~np.isnan(change))
    clear = (size >= FEWEST_CHANGES) & (
        np.abs(typical) * np.sqrt(size) > CLEAR_DRIFT * median(np.abs(change - typical))
    )
    # One step makes `lag` changes alike. Where that is a large part of them, two in three must agree.
    few = np.flatnonzero(size <= 3 * lag)
    clear[few] &= count(change[few] / typical[few] > 1 / 2) > 2 / 3 * size[few]
    return np.where(clear, typical / lag, 0) * np.arange(logs.shape[1], dtype=np.float32)


def _typical(detail: Block, phase: Integers, cycle: Integers) -> tuple[Block, Block]:
    """For each point, the median of its phase over all cycles, and how many that has been seen in.

    Zero breaks ties, so of two cycles a pattern must show in both.
    """
    table = np.full((len(detail), phase.max() + 1, cycle.max() + 2), np.nan, np.float32)
    table[np.arange(len(detail))[:, None] if len(phase) > 1 else slice(None), phase.squeeze(), cycle.squeeze()] = detail
    seen = (~np.isnan(table)).sum(axis=2, dtype=np.float32)
    table[..., -1] = np.where(seen % 2, np.nan, 0)
    typical = median(table)[..., 0]
    return (at(typical, phase), at(seen, phase)) if len(phase) > 1 else (typical[:, phase[0]], seen[:, phase[0]])


def _phases(width: int, period: float) -> tuple[Integers, Integers]:
    cycle, phase = np.divmod(np.arange(width)[None] + 0.5, period)
    return phase.astype(np.intp), cycle.astype(np.intp)


def cycle_pattern(logs: Block, period: int, lasting: int) -> Block:
    """The pattern that repeats every `period` steps."""
    detail = logs - running_median(
        logs, period // 2 if 3 * period < logs.shape[1] < FEW_STEPS else max(2 * period, lasting)
    )
    typical, seen = _typical(detail, *_phases(logs.shape[1], period))
    # A phase that was seen once must not explain itself.
    return typical * ((seen > 1) | np.isnan(detail))


def monthly_pattern(residual: Block, noise: Block, timeline: Timeline) -> Block:
    """The days of the month that stand out, such as the first. The last day counts as one, whatever its number."""
    origins, copies = np.unique(timeline.origins, return_inverse=True)
    ticks = origins[:, None] + DAY * np.arange(residual.shape[1])
    month = month_number(ticks)
    day = np.where(month_number(ticks + DAY) > month, 0, (ticks - month_start(month)) // DAY + 1)
    lines = copies if len(origins) > 1 else slice(None)
    typical, seen = _typical(residual, day[lines], (month - month[:, :1])[lines])
    deviations, errors = CLEAR_DAY
    return typical * (
        (seen >= FEWEST_MONTHS) & (np.abs(typical) > noise * np.maximum(deviations, errors / np.sqrt(seen)))
    )


def yearly_pattern(logs: Block, noise: Block, year: float) -> tuple[Block, Block]:
    """The dates that stand out from the months around them in two years or more, and the variance of that."""
    detail = logs - running_median(logs, round(year / 6))
    typical, seen = _typical(detail, *_phases(logs.shape[1], year))
    typical, noise = typical * (seen > 1), np.maximum(spread(detail), noise)
    nearby = (around(typical, [4])[0] + typical) / 9
    pattern = typical * ((np.abs(typical) > CLEAR_DATE * noise) | (np.abs(nearby) > CLEAR_SEASON * noise))
    # Leap years and weekdays move the edges of a pattern by a step.
    edge = np.maximum(*(np.abs(pattern - lagged(pattern, lag, 0)) for lag in (-1, 1)))
    return pattern, (EFFECT_ERROR * pattern) ** 2 + (edge / 3) ** 2


def event_effects(
    residual: Block, season: Block, noise: Block, occasions: NDArray[np.integer], known: Flags
) -> tuple[Block, Block]:
    """What each period of an event is expected to do, from the same period of its other occasions, and the variance.

    Periods with the same number in `occasions` are alike, and -1 is no event. Earlier occasions count or, if there are
    none, later ones. Only `known` periods are learnt from.
    """
    row, column = np.nonzero(occasions >= 0)
    key = row * (int(occasions.max()) + 1) + occasions[row, column]
    order = np.lexsort((column, key))
    row, column, key = row[order], column[order], key[order]
    back = np.arange(1, REMEMBERED + 1)

    def others(way: int) -> tuple[Block, Block]:
        index = np.arange(len(key))[:, None] + way * back
        near = np.clip(index, 0, len(key) - 1)
        is_alike = (near == index) & (key[near] == key[:, None]) & known[row, column][near]
        return np.where(is_alike, residual[row, column][near], np.nan), season[row, column][near]

    earlier, later = others(-1), others(1)
    effects, weekdays = np.where(np.isnan(earlier[0]).all(axis=1, keepdims=True), later, earlier)
    # A holiday on another weekday may replace the weekly pattern or come on top of it, so expect something between.
    gap = (weekdays - season[row, column, None]) / 2 * (effects + weekdays < 0)
    effect, seen = row_medians(effects + gap), (~np.isnan(effects)).sum(axis=1)
    scatter = row_medians((effects + gap - effect[:, None]) ** 2 + gap**2)
    error = noise[row, column] / np.sqrt(seen)
    is_clear = np.abs(effect) > CLEAR_EVENT * error
    found = np.zeros((2, *residual.shape), np.float32)
    found[:, row, column] = np.where(is_clear, [effect, error**2 + scatter + (EFFECT_ERROR * effect) ** 2], 0)
    return found[0], found[1]
